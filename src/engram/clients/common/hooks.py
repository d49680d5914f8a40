"""Hooks, in terms that are the same for every client.

Engram reads these fields of a payload, which most clients share. `Client.read_payload` renames any that differ.

    always           hook_event_name, session_id, cwd, transcript_path; agent_id inside a subagent
    at the start     source, which may be "resume" or "compact"
    at a prompt      prompt; speaker, if that is not the user
    at a tool call   tool_name, tool_input; afterwards tool_response, or error
    at a reply       last_assistant_message
    where it is so   group: others read the answer; untrusted: the speaker is not the user; no_notices: none is shown

Any of tool_use_id, prompt_id, turn_id and timestamp tells a second delivery from the same thing said again. Without
them the transcript's size does, and without that too every delivery is logged.
"""

from enum import Enum
from typing import NamedTuple


class Moment(Enum):
    """A point in a session. Its value is the name that most clients have for the event."""

    START = "SessionStart"
    SUBAGENT = "SubagentStart"
    PROMPT = "UserPromptSubmit"
    BEFORE_TOOL = "PreToolUse"
    TOOL = "PostToolUse"
    REPLY = "Stop"
    COMPACT = "PreCompact"
    END = "SessionEnd"


class Hook(NamedTuple):
    """An event for which the client runs `engram hook NAME`."""

    event: str
    moment: Moment
    timeout: int = 10
    """In the client's own unit."""
    matcher: str = ""
    """The tools that it is for. Empty: all."""
    adds_context: bool = True
    """If not, the briefing comes with the next event that does, and the rules of a tool call come after the call."""


class Answer(NamedTuple):
    context: str = ""
    """For the model."""
    refusal: str = ""
    """Why the tool call must not run."""
    notice: str = ""
    """For the user."""
