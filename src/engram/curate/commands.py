"""Finds a command that failed, followed by the one that worked. No word of their output is kept."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from engram.curate.distilling import Claim, Stretch
from engram.domain.kinds import Kind, Role
from engram.domain.records import Turn

_CALL = re.compile(
    r"(?:Bash|PowerShell|shell|local_shell|shell_command|exec_command|run_shell_command): ([^\n]+)(?:\nFailed: (.*))?",
    re.DOTALL | re.IGNORECASE,
)
_TRIMMINGS = re.compile(r"^cd \S+ && |(?<!\s)\s++2>(?:&1|/dev/null)")
# Whatever chains, redirects, fetches or destroys must not be recommended to later sessions on a tool's word.
_UNFIT = re.compile(r"[;|&<>`…\"']|\$\(|://|\[(?i:redacted)|\b(?:sudo|rm|eval)\b|--force|--no-verify|--hard")
_LOOKING = frozenset({"ls", "cat", "cd", "grep", "rg", "find", "head", "tail", "sed", "echo", "which", "git", "gh"})
_CALLED_WRONGLY = re.compile(
    r"not found|not recognized|no module named|unknown (?:option|flag|command|argument)|unrecognized|missing script"
    r"|no rule to make|invalid (?:option|choice)|usage:|not set|environment|permission denied|unsupported|requires?\b"
    r"|no such (?:option|command)|unexpected argument|ERESOLVE|exit code:? 12[67]",
    re.IGNORECASE,
)
_PATH = re.compile(r"[^-=]*/[^=]*|[^-=]+\.\w{1,4}")
_LONGEST = 160
_REACH = 4
_LEAST_LIKENESS = 0.5
_CONFIDENCE = 0.7


class Command(NamedTuple):
    line: str
    failure: str | None


def command_of(turn: Turn) -> Command | None:
    """The shell command in a tool event, as the hooks log it."""
    call = _CALL.fullmatch(turn.text) if turn.role is Role.TOOL else None
    return Command(_TRIMMINGS.sub("", call[1]).strip(), call[2]) if call else None


def corrected_commands(stretch: Stretch) -> Iterator[Claim]:
    fresh = {turn.id for turn in stretch.turns}
    failed: list[tuple[int, Turn, Command]] = []
    calls = (turn for turn in (*stretch.before, *stretch.turns) if turn.role is Role.TOOL)
    for position, turn in enumerate(calls):
        if not (command := command_of(turn)):
            continue
        if command.failure is not None:
            failed.append((position, turn, command))
            continue
        failed = [each for each in failed if position - each[0] <= _REACH and each[2].line != command.line]
        if fixed := [each for each in failed if _corrects(command, each[2])]:
            failed = [each for each in failed if each not in fixed]
            _, attempt, wrong = fixed[0]
            if turn.id in fresh:
                yield Claim(
                    text=f"`{command.line}` worked where `{wrong.line}` failed.",
                    kind=Kind.SKILL,
                    turn=turn.id,
                    confidence=_CONFIDENCE,
                    also_from=(attempt.id,),
                    is_command=True,
                )


def _corrects(right: Command, wrong: Command) -> bool:
    """The same job, called in another way: a failing test or a mistyped path teaches nothing."""
    if not (_is_fit(right.line) and _is_fit(wrong.line) and _CALLED_WRONGLY.search(wrong.failure or "")):
        return False
    new, old = right.line.split(), wrong.line.split()
    if {"install", "add", "--help", "--version"} & (set(new) - set(old)):
        return False
    if new[0] == old[0] and all(map(_PATH.fullmatch, set(new) ^ set(old))):
        return False
    is_wrapped = [word.rpartition("/")[2] for word in new[-len(old) :]] == old
    return is_wrapped or SequenceMatcher(None, new, old).ratio() >= _LEAST_LIKENESS


def _is_fit(line: str) -> bool:
    return 0 < len(line) <= _LONGEST and line.split()[0] not in _LOOKING and not is_unfit(line)


def is_unfit(line: str) -> bool:
    return bool(_UNFIT.search(line))
