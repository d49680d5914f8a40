"""The events that `engram setup` registers for each client. The command is `engram hook CLIENT` for all of them."""

from typing import NamedTuple


class Hook(NamedTuple):
    event: str
    timeout: int
    """In the client's own unit, ready to be written: seconds, but milliseconds for Gemini CLI."""
    matcher: str | None = None
    """None: leave the key out, which matches everything."""


_SECONDS = 10
_END_SECONDS = 3  # the most that Codex allows
_SHARED = ("SessionStart", "SubagentStart", "UserPromptSubmit", "PostToolUse", "Stop", "PreCompact")

# Codex asks for approval again whenever a definition changes, so these stay as they are across upgrades.
HOOKS: dict[str, tuple[Hook, ...]] = {
    "claude": (
        *(Hook(event, _SECONDS) for event in (*_SHARED, "PostToolUseFailure")),
        Hook("PreToolUse", _SECONDS, "Bash|PowerShell|Read|Edit|MultiEdit|Write|NotebookEdit"),
        Hook("SessionEnd", _END_SECONDS),
    ),
    "codex": (*(Hook(event, _SECONDS) for event in (*_SHARED, "PreToolUse")), Hook("SessionEnd", _END_SECONDS)),
    # PreCompress is left out: it fires before every request, whether or not anything is compressed.
    # BeforeTool can stop a call, but cannot add to the context. Corrections come with AfterTool, in the same request.
    "gemini": (
        *(Hook(event, _SECONDS * 1000) for event in ("SessionStart", "BeforeAgent", "AfterTool", "AfterAgent")),
        Hook("BeforeTool", _SECONDS * 1000, "run_shell_command|read_file|write_file|replace"),
        Hook("SessionEnd", _SECONDS * 1000),
    ),
}
