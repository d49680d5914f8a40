import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const MCP_START_MS = 30_000; // as long as 1.x waits by itself
const MCP_TOOLS_MS = 3_000;

// With two folders of settings, there may be two copies of this plugin.
const briefed = (globalThis[Symbol.for("engram.briefed")] ??= new WeakSet());
const isFirstAt = (system) => !briefed.has(system) && briefed.add(system);

/** By name. A file has a description, an empty line and a prompt, after any lines that begin with #. */
const commands = safely(() => {
  const files = readdirSync(ENGRAM.commands).filter((name) => name.endsWith(".md"));
  const read = (name) => {
    const text = readFileSync(join(ENGRAM.commands, name), "utf8").replace(/^(?:#.*\r?\n)*/, "");
    const [description, ...prompt] = text.split("\n");
    return [`engram:${name.slice(0, -3)}`, { description: description.trim(), prompt: prompt.join("\n").trim() }];
  };
  return new Map(files.map(read));
});

/** What both lines of OpenCode do. `find` gives a session's record, and `show` a notice to the user. */
function connect(directory, find, show) {
  const sessions = new Map();

  async function open(id) {
    if (!sessions.has(id)) {
      const found = await find(id);
      const parent = found.parentID && (await open(found.parentID));
      const cwd = found.directory ?? found.location?.directory ?? directory;
      const names = parent ? { session_id: parent.names.session_id, agent_id: id } : { session_id: id };
      if (!sessions.has(id)) sessions.set(id, { names: { ...names, cwd, no_notices: !show } });
    }
    return sessions.get(id);
  }

  async function tell(id, event, fields) {
    const answer = await ask(event, { ...(await open(id)).names, ...fields });
    if (answer.notice && show) safely(show)(answer.notice);
    return answer;
  }

  /** It goes into the system prompt, which is made anew for each request. */
  async function briefing(id) {
    const session = await open(id);
    const event = session.names.agent_id ? "SubagentStart" : "SessionStart";
    session.briefing ??= tell(id, event, { source: session.source ?? "startup" });
    return (await session.briefing).context;
  }

  return {
    tell,
    briefing,
    async prompt(id, prompt, prompt_id) {
      const session = await open(id);
      if (session.names.agent_id) return ""; // its parent wrote that, not the user
      if (session.briefing && !(await briefing(id))) session.briefing = undefined;
      await briefing(id);
      const { context } = await tell(id, "UserPromptSubmit", { prompt, prompt_id });
      return joined(context, (await commands())?.get(/^\/(engram:\w+)/.exec(prompt)?.[1])?.prompt);
    },
    async reply(id, text, turn_id) {
      if (!(await open(id)).names.agent_id) await tell(id, "Stop", { last_assistant_message: text, turn_id });
    },
    async compact(id) {
      const session = await open(id);
      if (!session.names.agent_id) await tell(id, "PreCompact");
      Object.assign(session, { briefing: undefined, source: "compact" });
    },
  };
}

/** Throwing is how a plugin stops a call, so nothing else may throw. */
async function guard(engram, id, tool_name, tool_input, tool_use_id) {
  const answer = await safely(engram.tell)(id, "PreToolUse", { tool_name, tool_input, tool_use_id });
  if (answer?.refusal) throw new Error(answer.refusal);
}

/** OpenCode 1.x. */
async function server({ client, directory }) {
  const find = async (id) => (await client.session.get({ path: { id } })).data;
  const engram = connect(directory, find, (message) => client.tui.showToast({ body: { message, variant: "info" } }));
  const replies = new Map();
  let told = Promise.resolve();

  const observe = safely(async ({ type, properties: { sessionID, part } }) => {
    if (type === "session.compacted") replies.delete(sessionID);
    if (type === "session.idle" && replies.has(sessionID)) {
      const reply = replies.get(sessionID);
      replies.delete(sessionID);
      await engram.reply(sessionID, ...reply);
    }
    if (type === "message.part.updated" && part.state?.status === "error") {
      const call = { tool_name: part.tool, tool_input: part.state.input, tool_use_id: part.callID };
      await engram.tell(part.sessionID, "PostToolUseFailure", { ...call, error: part.state.error });
    }
  });

  return {
    // It does not wait for this one, except when it ends.
    event: async ({ event }) => void (told = Promise.all([told, observe(event)]).then(() => {})),
    dispose: () => told,
    config: safely(async (config) => {
      // Without a placeholder it would add what the user typed to the template, and run any !`command` in that.
      for (const [name, { description }] of await commands())
        (config.command ??= {})[name] ??= { description, template: "$9999" };
    }),
    "command.execute.before": safely(async (typed, { parts }) => {
      if (!(await commands()).has(typed.command)) return;
      parts.splice(0, parts.length, { type: "text", text: `/${typed.command} ${typed.arguments}`.trim() });
    }),
    "chat.message": safely(async ({ sessionID }, { message, parts }) => {
      const text = await engram.prompt(sessionID, textOf(parts.filter((each) => !each.synthetic)), message.id);
      const names = { id: `${parts.at(-1).id}e`, sessionID, messageID: message.id };
      if (text) parts.push({ ...names, type: "text", text, synthetic: true });
    }),
    "experimental.chat.system.transform": safely(async ({ sessionID }, { system }) => {
      const isAside = /^You are a (?:title generator|context summarization)/.test(system[0]);
      const text = sessionID && !isAside && (await engram.briefing(sessionID));
      // Some models take only one system message.
      if (text && isFirstAt(system)) system.push(joined(system.pop(), text));
    }),
    "experimental.session.compacting": safely(({ sessionID }) => engram.compact(sessionID)),
    "experimental.text.complete": safely(({ sessionID, partID }, { text }) => void replies.set(sessionID, [text, partID])),
    "tool.execute.before": ({ sessionID, tool, callID }, { args }) => guard(engram, sessionID, tool, args, callID),
    "tool.execute.after": safely(async ({ sessionID, tool, args, callID }, result) => {
      const tool_response = { content: result.output, exit: result.metadata?.exit };
      const call = { tool_name: tool, tool_input: args, tool_use_id: callID, tool_response };
      const { context } = await engram.tell(sessionID, "PostToolUse", call);
      if (context && result.content) result.content.push({ type: "text", text: context });
      else if (context) result.output = joined(result.output, context);
    }),
  };
}

async function until(condition, milliseconds) {
  for (const end = Date.now() + milliseconds; Date.now() < end && !(await condition()); )
    await new Promise((resolve) => setTimeout(resolve, 100));
}

/** OpenCode 2.x. Late versions of 1.x call this too, without sessions. */
async function setup({ location, session, tool, mcp, command }) {
  if (!session) return;
  const engram = connect(location.directory, (sessionID) => session.get({ sessionID }));
  const on = (name, handler) => session.hook(name, safely(handler));

  // It would send the first request without the tools.
  const toolsAreReady = safely(async () => {
    const isPending = (each) => each.name === "engram" && each.status.status === "pending";
    await until(async () => !(await mcp.list()).data.some(isPending), MCP_START_MS);
    await until(async () => (await tool.list()).some((each) => each.id.startsWith("engram")), MCP_TOOLS_MS);
  });

  let ready;
  await on("prompt", async (said) => {
    ready ??= toolsAreReady();
    const text = await engram.prompt(said.sessionID, said.prompt.text, said.messageID);
    await ready;
    if (text) said.metadata = { ...said.metadata, engram: text };
  });
  await on("context", async ({ sessionID, system, messages }) => {
    const text = await engram.briefing(sessionID);
    if (text && isFirstAt(system)) system.push({ type: "text", text });
    for (const { metadata, content } of messages)
      if (metadata?.engram && content.at(-1)?.text !== metadata.engram) content.push({ type: "text", text: metadata.engram });
  });
  await on("compaction", ({ sessionID }) => engram.compact(sessionID));
  await on("experimental.idle", async ({ sessionID }) => {
    const last = (await session.context({ sessionID })).findLast((each) => each.type === "assistant");
    await engram.reply(sessionID, textOf(last.content), last.id);
  });
  await tool.hook("execute.before", (call) => guard(engram, call.sessionID, call.tool, call.input, call.id));
  await tool.hook(
    "execute.after",
    safely(async (done) => {
      const call = { tool_name: done.tool, tool_input: done.input, tool_use_id: done.id };
      if (done.error) return void (await engram.tell(done.sessionID, "PostToolUseFailure", { ...call, error: done.error.message }));
      const { content, metadata } = done.result;
      const tool_response = { content: textOf(content), exit: metadata?.exit };
      const { context: text } = await engram.tell(done.sessionID, "PostToolUse", { ...call, tool_response });
      const added = typeof content === "string" ? joined(content, text) : content?.concat({ type: "text", text });
      if (text && added) done.result = { ...done.result, content: added };
    }),
  );
  // Else the tools could be reached only from a script. In the settings, this key would stop 1.x.
  await mcp.transform((servers) => servers.get("engram") && servers.update("engram", (ours) => void (ours.codemode ??= false)));
  const known = (await commands()) ?? [];
  await command.transform((editor) => {
    for (const [name, { description }] of known) {
      const execute = async ({ sessionID, prompt, delivery }) =>
        void (await session.prompt({ sessionID, ...prompt, text: `/${name} ${prompt.text}`.trim(), delivery }));
      editor.add({ name, description, execute });
    }
  });
}

export default { id: "engram", server, setup: safely(setup) };
