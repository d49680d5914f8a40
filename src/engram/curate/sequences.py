"""Finds the runs of shell commands that several sessions share."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from engram.curate.commands import command_of, is_unfit
from engram.domain.kinds import Role
from engram.domain.records import Turn

_MOST_STEPS = 10
_LONGEST = 160
_OUTPUT_FILTER = re.compile(r"\s*+(?:head|tail|grep|cat|less)\b[^;&]*+")
_MESSAGE = re.compile(r"""(?<!\S)(-[a-z]*m|--message|--title|--body|--notes)[ =](?:"[^"]*"|'[^']*')""")
_VERSION = re.compile(r"(?<!\S)(v?)\d+\.\d+\.\d+(?!\S)")
_LOOKING = re.compile(
    r"(?:ls|cat|cd|pwd|grep|rg|find|head|tail|sed|awk|echo|which|wc|tree|sleep|engram"
    r"|git (?:status|diff|log|show|branch|blame|grep)|gh \w+ (?:view|list|status))(?!\S)"
)


class Step(NamedTuple):
    line: str
    turn: Turn
    prompt: Turn | None
    """What the user had last said."""


Run = list[Step]


def recurring(log: list[Turn], fewest_steps: int, fewest_sessions: int) -> list[list[Run]]:
    """For each sequence, its latest run in each session. The longest sequences come first."""
    found: defaultdict[tuple[str, ...], dict[str, Run]] = defaultdict(dict)
    for run in _runs(log):
        for start in range(len(run)):
            for end in range(start + fewest_steps, min(start + _MOST_STEPS, len(run)) + 1):
                lines = tuple(step.line for step in run[start:end])
                if len(set(lines)) == len(lines):  # going round in circles is no procedure
                    found[lines][run[0].turn.session] = run[start:end]
    shared = [list(runs.values()) for runs in found.values() if len(runs) >= fewest_sessions]
    return sorted(shared, key=lambda runs: (-len(runs[0]), -len(runs)))


def _runs(log: list[Turn]) -> Iterator[Run]:
    """A command that cannot be recommended ends a run, since the steps around it would mislead without it."""
    runs: defaultdict[str, Run] = defaultdict(list)
    prompts: dict[str, Turn] = {}
    for turn in log:
        if turn.role is Role.USER:
            prompts[turn.session] = turn
        for line in _lines(turn):
            run = runs[turn.session]
            if len(line) > _LONGEST or is_unfit(line):
                yield runs.pop(turn.session)
            elif not run or run[-1].line != line:
                run.append(Step(line, turn, prompts.get(turn.session)))
    yield from runs.values()


def _lines(turn: Turn) -> list[str]:
    """What a call did that worked, with the parts that differ each time as placeholders."""
    if not (command := command_of(turn)) or command.failure is not None:
        return []
    general = _VERSION.sub(r"\1VERSION", _MESSAGE.sub(r"\1 TEXT", command.line))
    lines = (_unfiltered(part) for part in general.split(" && "))
    return [line for line in lines if line and not _LOOKING.match(line)]


def _unfiltered(pipeline: str) -> str:
    stages = pipeline.split("|")
    while len(stages) > 1 and _OUTPUT_FILTER.fullmatch(stages[-1]):
        stages.pop()
    return "|".join(stages).strip()
