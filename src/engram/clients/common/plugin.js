import { execFile } from "node:child_process";

// Longer than a hook's own deadline, and shorter than what makes a client give up on its plugin.
const PATIENCE_MS = 12_000;

/** Runs `engram hook`. Whatever goes wrong, the answer is an empty one. */
function ask(event, payload) {
  return new Promise((resolve) => {
    const [program, ...words] = ENGRAM.command;
    const options = { env: { ...process.env, ...ENGRAM.environment }, timeout: PATIENCE_MS, windowsHide: true };
    setTimeout(resolve, PATIENCE_MS).unref(); // a child of that process could keep the pipe open
    const child = execFile(program, words, options, (_, printed) => resolve(printed));
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify({ hook_event_name: event, ...payload }));
  })
    .then(JSON.parse)
    .then(({ hookSpecificOutput: said, systemMessage: notice }) => ({
      context: said?.additionalContext,
      refusal: said?.permissionDecisionReason,
      notice,
    }))
    .catch(() => ({}));
}

/** A handler that throws would stop the client's turn or tool. */
function safely(handler) {
  return async (...given) => {
    try {
      return await handler(...given);
    } catch {
      return undefined;
    }
  };
}

const joined = (...texts) => texts.filter(Boolean).join("\n\n");

const textOf = (blocks) =>
  typeof blocks === "string" ? blocks : joined(...(blocks ?? []).map((each) => each.type === "text" && each.text));
