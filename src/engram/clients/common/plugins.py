"""For a client that runs no commands, but loads JavaScript: a plugin which starts `engram hook` at each event.

It is `plugin.js` followed by the client's own `NAME.js`, and its payloads have the names that `hooks` lists.
"""

import json
from pathlib import Path

from engram.clients.common.documents import as_stored
from engram.clients.common.json_values import Record, object_in, string_in, texts_in
from engram.clients.common.parts import HOOKS, Part, Wiring
from engram.clients.common.textfile import Malformed
from engram.language.frame import OPENING, without_frames
from engram.language.tool_calls import ToolCall, as_patch, read_call

SIGN = "Written by `engram setup`, which also updates and removes it."


def plugin(client: str, path: Path, wiring: Wiring, **more: str) -> Part:
    """The script knows `more` as fields of `ENGRAM`."""
    values = {"command": [*wiring.program, "hook", client], "environment": wiring.environment, **more}
    here = Path(__file__).parent
    scripts = (each.read_text("utf-8") for each in (here / "plugin.js", here.parent / f"{client}.js"))
    return signed_file(path, "\n".join([f"// {SIGN}\nconst ENGRAM = {json.dumps(as_stored(values))};", *scripts]))


def signed_file(path: Path, text: str, sign: str = SIGN) -> Part:
    """One with `sign` in it. Other projects are called engram too, and their plugins are left alone."""

    def add(present: str) -> str:
        if present and sign not in present:
            raise Malformed("it belongs to another plugin called engram, which needs a different name")
        return text

    return Part(HOOKS, path, add, lambda present: "" if sign in present else present, is_whole_file=True)


def read_result(payload: Record, exit_code: object, patch: str) -> ToolCall:
    """A call whose `tool_response` has `content`. `patch` names the argument of `apply_patch`."""
    call = read_call(payload)
    if call.name.startswith("engram_"):
        return call._replace(name=f"mcp__{call.name}")
    if exit_code and not call.failure:
        output = "\n".join(texts_in(object_in(payload.get("tool_response")).get("content")))
        call = call._replace(failure=without_frames(output) or "no reason was given")
    if call.failure.startswith(OPENING):  # a guard stopped it, so it was never made
        return read_call({})
    call = call._replace(failure=without_frames(call.failure))
    return as_patch(call, string_in(call.given.get(patch))) if call.name == "apply_patch" else call
