const BRIEFING_MS = 3_600_000; // its sessions last for days
const MOST_KEPT = 1000;
const OWN_TOOL = /(?:^|__)engram(?:__|\.)(\w+)$/;
const OWN_COMMAND = /(?<![\w.-])engram(?:\.exe)?["']?[ \t]+[a-z-]/;
const NOT_HERE =
  "Others may read this conversation, or the owner is not the one who asks. So of Engram's tools only `recall` and" +
  ' `boot` work here, with `audience: "group"`, and its command does not. What the owner says is logged all the same.';

// OpenClaw may load this file more than once.
const known = (globalThis[Symbol.for("engram")] ??= { rooms: new Map(), verdicts: new Map(), runs: new Map(), briefings: new Map() });

function keep(map, key, value) {
  map.delete(key);
  map.set(key, value);
  if (map.size > MOST_KEPT) map.delete(map.keys().next().value);
}

/** Who speaks, and who will read the answer. What cannot be told counts as a stranger and a group. */
function company(run, config) {
  const { sessionKey = "", senderId, channel, trigger, inputProvenance } = run;
  const verdict = known.verdicts.get(sessionKey);
  const isListed = senderId && config.commands?.ownerAllowFrom?.includes(`${channel}:${senderId}`);
  const isPerson = trigger === "user" && (inputProvenance?.kind ?? "external_user") === "external_user";
  const isOwner = isPerson && (verdict && verdict.senderId === senderId ? verdict.isOwner : isListed);
  const isRoom = /:(?:group|channel):/.test(sessionKey) || (known.rooms.get(sessionKey) ?? (channel ?? "webchat") !== "webchat");
  return { isPerson, names: { speaker: isOwner ? undefined : senderId, untrusted: !isOwner, group: !isOwner || isRoom } };
}

function register(api) {
  const on = (name, handler) => api.on(name, safely(handler));
  const namesOf = ({ runId, sessionId }) => known.runs.get(runId)?.names ?? { session_id: sessionId, untrusted: true, group: true };
  const tell = (run, event, fields) => ask(event, { ...namesOf(run), no_notices: true, ...fields });

  // A hook is not told whether the owner speaks. The maker of a tool is, just before the prompt is built.
  api.registerTool(
    ({ sessionKey, requesterSenderId, senderIsOwner }) => {
      keep(known.verdicts, sessionKey, { senderId: requesterSenderId || undefined, isOwner: senderIsOwner === true });
      return null;
    },
    { name: "engram_owner" },
  );
  // Groups can be set to share the main session. It then stays a group's.
  on("before_dispatch", ({ sessionKey, isGroup }) => keep(known.rooms, sessionKey, known.rooms.get(sessionKey) || isGroup !== false));

  on("before_prompt_build", async ({ prompt, currentUserMessage }, run) => {
    const { isPerson, names } = company(run, api.config);
    const { entries, defaults } = api.config.agents ?? {};
    const cwd = entries?.[run.agentId]?.cwd ?? defaults?.cwd ?? run.workspaceDir;
    keep(known.runs, run.runId, { isPerson, names: { ...names, session_id: run.sessionId, cwd } });

    const key = `${run.sessionId} ${names.group}`;
    let briefing = known.briefings.get(key);
    if (!briefing?.text || Date.now() > briefing.until) {
      const { context: text } = await tell(run, "SessionStart", { source: briefing?.source ?? "startup" });
      keep(known.briefings, key, (briefing = { text, until: Date.now() + BRIEFING_MS }));
    }
    const said = { prompt: currentUserMessage ?? prompt, prompt_id: run.runId };
    const { context } = isPerson ? await tell(run, "UserPromptSubmit", said) : {};
    return { appendSystemContext: briefing.text, prependContext: context };
  });

  on("before_tool_call", async ({ toolName, params, toolCallId }, run) => {
    if (namesOf(run).group) {
      const own = OWN_TOOL.exec(toolName)?.[1];
      const isForGroups = ["recall", "boot"].includes(own) && params.audience === "group";
      if (own ? !isForGroups : OWN_COMMAND.test(params.command ?? "")) return { block: true, blockReason: NOT_HERE };
    }
    const { refusal } = await tell(run, "PreToolUse", { tool_name: toolName, tool_input: params, tool_use_id: toolCallId });
    return refusal ? { block: true, blockReason: refusal } : undefined;
  });

  api.registerAgentToolResultMiddleware?.(
    safely(async ({ toolName, args, toolCallId, result, isError }, run) => {
      const tool_response = { content: textOf(result.content), details: result.details, isError };
      const call = { tool_name: toolName, tool_input: args, tool_use_id: toolCallId, tool_response };
      const { context: text } = await tell(run, "PostToolUse", call);
      return text ? { result: { ...result, content: [...result.content, { type: "text", text }] } } : undefined;
    }),
    { runtimes: ["openclaw", "codex"] },
  );

  on("agent_end", async ({ messages, success }, run) => {
    known.verdicts.delete(run.sessionKey);
    const last = messages.findLast((each) => each.role === "assistant");
    if (success && last && known.runs.get(run.runId)?.isPerson)
      await tell(run, "Stop", { last_assistant_message: textOf(last.content), turn_id: run.runId });
  });

  on("reply_payload_sending", async ({ payload, kind, runId }) => {
    if (kind !== "final" || !payload.text || namesOf({ runId }).group) return undefined;
    const { notice } = await tell({ runId }, "Stop", { no_notices: false });
    return notice ? { payload: { ...payload, text: joined(payload.text, notice) } } : undefined;
  });

  on("after_compaction", async (_, run) => {
    for (const group of [true, false]) keep(known.briefings, `${run.sessionId} ${group}`, { source: "compact" });
    await tell(run, "PreCompact");
  });
  on("session_end", async ({ sessionId }) => void (await tell({ sessionId }, "SessionEnd")));
}

export default { id: "engram", name: "Engram", register };
