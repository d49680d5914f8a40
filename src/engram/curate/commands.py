"""The shell commands in the log."""

import re
from typing import NamedTuple

from engram.domain.kinds import Role
from engram.domain.records import Turn

_CALL = re.compile(
    r"(?:Bash|PowerShell|shell|local_shell|shell_command|exec_command|run_shell_command): ([^\n]+)(?:\nFailed: (.*))?",
    re.DOTALL | re.IGNORECASE,
)
_TRIMMINGS = re.compile(r"^cd \S+ && |(?<!\s)\s++2>(?:&1|/dev/null)")
# Whatever chains, redirects, fetches or destroys must not be recommended to later sessions on a tool's word.
_UNFIT = re.compile(r"[;|&<>`…\"']|\$\(|://|\[(?i:redacted)|\b(?:sudo|rm|eval)\b|--force|--no-verify|--hard")


class Command(NamedTuple):
    line: str
    failure: str | None


def command_of(turn: Turn) -> Command | None:
    """The shell command in a tool event, as the hooks log it."""
    call = _CALL.fullmatch(turn.text) if turn.role is Role.TOOL else None
    return Command(_TRIMMINGS.sub("", call[1]).strip(), call[2]) if call else None


def is_unfit(line: str) -> bool:
    return bool(_UNFIT.search(line))
