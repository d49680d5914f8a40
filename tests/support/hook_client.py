"""A coding client as the hooks see it."""

import json
import time
from itertools import count

from engram.hooks.events import Spool

_IDS = count()
_GEMINI = {"UserPromptSubmit": "BeforeAgent", "PostToolUse": "AfterTool", "Stop": "AfterAgent"}


class Client:
    def __init__(self, engram, name="claude", session="s1", **options):
        self._engram, self.name, self.session, self._options = engram, name, session, options
        self.notices = []

    def payload(self, event, **fields):
        name = _GEMINI.get(event, event) if self.name == "gemini" else event
        delivery = {"timestamp" if self.name == "gemini" else "prompt_id": str(next(_IDS))}
        return {"session_id": self.session, "hook_event_name": name, **delivery, **fields}

    def deliver(self, payload):
        """The injected text."""
        done = self._engram("hook", self.name, input=json.dumps(payload, ensure_ascii=False), **self._options)
        assert (done.returncode, done.stderr) == (0, "")
        if not done.stdout:
            return ""
        output = json.loads(done.stdout)
        self.notices += output.pop("systemMessage", "").splitlines()
        if not output:
            return ""
        text = output["hookSpecificOutput"]["additionalContext"]
        assert output == {
            "hookSpecificOutput": {"hookEventName": payload["hook_event_name"], "additionalContext": text}
        }
        return text

    def send(self, event, **fields):
        return self.deliver(self.payload(event, **fields))

    def start(self, source="startup", **fields):
        return self.send("SessionStart", source=source, **fields)

    def prompt(self, text, **fields):
        return self.send("UserPromptSubmit", prompt=text, **fields)

    def run(self, command, response="", **fields):
        return self.send(
            "PostToolUse", tool_name="Bash", tool_input={"command": command}, tool_response=response, **fields
        )


def eventually(condition):
    """For what happens in the background. The limit only keeps a failure from hanging."""
    limit = time.monotonic() + 90
    while not (result := condition()):
        assert time.monotonic() < limit
        time.sleep(0.05)
    return result


def wait_until_stored(memory):
    """On a busy machine the resident may store an event after its hook has ended."""
    eventually(lambda: not Spool(memory.store).waiting())


def logged(memory):
    return [turn.text for turn in memory.turns(limit=1000)]
