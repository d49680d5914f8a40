"""Finds a command that failed, followed by the one that worked. No word of their output is kept."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from engram.core.kinds import Role
from engram.core.records import Turn
from engram.db.evidence import Evidence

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


_LOOKING = frozenset({"ls", "cat", "cd", "grep", "rg", "find", "head", "tail", "sed", "echo", "which", "git", "gh"})
_CALLED_WRONGLY = re.compile(
    r"not found|not recognized|no module named|unknown (?:option|flag|command|argument)|unrecognized|missing script"
    r"|no rule to make|invalid (?:option|choice)|usage:|not set|environment|permission denied|unsupported|requires?\b"
    r"|no such (?:option|command)|unexpected argument|ERESOLVE|exit code:? 12[67]",
    re.IGNORECASE,
)
_OTHER_JOBS = frozenset({"install", "add", "help", "version", "fix", "write", "update"})
_PATH = re.compile(r"[^-=]*/[^=]*|[^-=]+\.\w{1,4}")
_LONGEST = 160
_REACH = 4
_LEAST_LIKENESS = 0.5


def cures_in(turns: Sequence[Turn]) -> Iterator[Evidence]:
    failed: list[tuple[int, Command]] = []
    for position, turn in enumerate(each for each in turns if each.role is Role.TOOL):
        if not (command := command_of(turn)):
            continue
        if command.failure is not None:
            failed.append((position, command))
            continue
        failed = [(at, each) for at, each in failed if position - at <= _REACH and each.line != command.line]
        if cured := [each for _, each in failed if _corrects(command, each)]:
            failed = [(at, each) for at, each in failed if each not in cured]
            right, wrong = command.line.split(), cured[0].line.split()
            while len(wrong) > 1 and right[-1] == wrong[-1] and _PATH.fullmatch(wrong[-1]):  # that day's files
                del right[-1], wrong[-1]
            yield Evidence(turn.id, 0, f"`{' '.join(right)}` worked where `{' '.join(wrong)}` failed.", is_cure=1)


def _corrects(right: Command, wrong: Command) -> bool:
    """The same job, called in another way: a failing test or a mistyped path teaches nothing."""
    if not (_is_fit(right.line) and _is_fit(wrong.line) and _CALLED_WRONGLY.search(wrong.failure or "")):
        return False
    new, old = right.line.split(), wrong.line.split()
    if _OTHER_JOBS & (set(re.split(r"[\s:-]", right.line)) - set(re.split(r"[\s:-]", wrong.line))):
        return False
    if new[0] == old[0] and all(map(_PATH.fullmatch, set(new) ^ set(old))):
        return False
    is_wrapped = [word.rpartition("/")[2] for word in new[-len(old) :]] == old
    return is_wrapped or SequenceMatcher(None, new, old).ratio() >= _LEAST_LIKENESS


def _is_fit(line: str) -> bool:
    return 0 < len(line) <= _LONGEST and line.split()[0] not in _LOOKING and not is_unfit(line)
