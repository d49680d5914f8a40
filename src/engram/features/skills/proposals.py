"""The job that proposes, as a skill, a sequence of commands that recurs across sessions."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from engram.core.kinds import Answer, Kind, Origin, Role, Status, Topic
from engram.core.memory_marks import CAPTURED
from engram.core.records import Draft, Turn
from engram.core.skills import script_of, steps_of
from engram.core.times import to_micros
from engram.db import memories, turns
from engram.db.database import Connection, marks
from engram.db.fingerprints import Fingerprints
from engram.db.view import View, Where
from engram.features.learning.cures import command_of, is_unfit
from engram.features.summaries import rows as summaries_rows
from engram.jobs import DAILY, Job, Work, in_project
from engram.language.shape import one_line
from engram.language.triggers import telling
from engram.language.words import tokens
from engram.memories.drafts import prepare
from engram.memories.questions import (
    NO,
    YES,
    Case,
    Question,
    confirmed,
)
from engram.memories.versions import Versions
from engram.runtime import Context

_MOST_STEPS = 10
_LONGEST = 160
_OUTPUT_FILTER = re.compile(r"\s*+(?:head|tail|grep|cat|less)\b[^;&]*+")
_MESSAGE = re.compile(r"""(?<!\S)(-[a-z]*m|--message|--title|--body|--notes)[ =](?:"[^"]*"|'[^']*')""")
_VERSION = re.compile(r"(?<!\S)(v?)\d+\.\d+\.\d+(?!\S)")
_LOOKING = re.compile(
    r"(?:ls|cat|cd|pwd|grep|rg|find|head|tail|sed|awk|echo|which|wc|tree|sleep|engram"
    r"|git (?:status|diff|log|show|branch|blame|grep)|gh \w+ (?:view|list|status))(?!\S)"
)
_WINDOW = timedelta(days=31)
_MOST_TURNS = 20_000
_MOST_A_RUN = 2
_SESSIONS_CITED = 5
_TRIGGER_WORDS = 4
_PROMPT_CHARS = 500
_FEWEST_SESSIONS = 3  # commands that recur in this many sessions of a month are proposed
_FEWEST_STEPS = 3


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


def propose_skills(ctx: Context) -> Work:
    since = to_micros(ctx.now - _WINDOW)
    recent = Where("t.namespace = ? AND t.role IN ('user', 'tool') AND t.at >= ?", (ctx.caller.agent, since))
    with ctx.runtime.database.read() as db:
        projects = db.rows(f"SELECT DISTINCT t.project FROM turns t WHERE {recent.sql}", recent.parameters)
    counts = (_propose(in_project(ctx, project), recent.also("t.project = ?", project)) for (project,) in projects)
    return Work({"proposed": sum(counts)})


def _propose(ctx: Context, recent: Where) -> int:
    with ctx.runtime.database.read() as db:
        log = turns.select(db, recent, "t.seq DESC", _MOST_TURNS)[::-1]
    if not (found := recurring(log, _FEWEST_STEPS, _FEWEST_SESSIONS)):
        return 0
    proposed = 0
    with ctx.write(shared=()) as (db, view):
        known, forgotten = _known(db, view), Fingerprints(db, ctx.caller.agent)
        for runs in found:
            lines = [step.line for step in runs[0]]
            if any(2 * sum(line in skill for line in lines) > len(lines) for skill in known):
                continue
            known.append(text := _text(lines))
            if text not in forgotten and _is_still_logged(db, runs):
                _ask(ctx, db, view, runs)
                if (proposed := proposed + 1) == _MOST_A_RUN:
                    break
    return proposed


def _known(db: Connection, view: View) -> list[str]:
    """Skills in any status, so that what the user declined is not asked again."""
    skills = memories.select(db, view.memories().also("m.kind = ?", Kind.SKILL))
    return ["\n".join([each.text, *steps_of(each), script_of(each) or ""]) for each in skills]


def _text(lines: list[str]) -> str:
    return f"Run {', then '.join(f'`{line}`' for line in lines)}."


def _sources(runs: list[Run]) -> dict[str, Turn]:
    cited = runs[-_SESSIONS_CITED:]
    return {turn.id: turn for run in cited for turn in (run[0].prompt, *(step.turn for step in run)) if turn}


def _is_still_logged(db: Connection, runs: list[Run]) -> bool:
    """Something may have been forgotten since the log was read."""
    read = _sources(runs)
    return {turn.id: turn for turn in turns.select(db, Where(f"t.id IN {marks(read)}", tuple(read)))} == read


def _trigger(runs: list[Run]) -> str | None:
    """The words that most of the prompts before it share."""
    prompts = [run[0].prompt.text[:_PROMPT_CHARS] for run in runs[-_SESSIONS_CITED:] if run[0].prompt]
    said = [telling(prompt) for prompt in prompts]
    words = {each.term: each.surface.lower() for prompt in prompts for each in tokens(prompt)}
    shared = [word for term, word in words.items() if sum(term in each for each in said) > max(len(said) / 2, 1)]
    return " ".join(shared[:_TRIGGER_WORDS]) or None


def _ask(ctx: Context, db: Connection, view: View, runs: list[Run]) -> None:
    lines = [step.line for step in runs[0]]
    draft = Draft(
        text=_text(lines),
        kind=Kind.SKILL,
        why=f"These commands ran in this order in {len(runs)} sessions.",
        trigger=_trigger(runs),
        origin=Origin.UNTRUSTED,
        source=f"sessions {', '.join(run[0].turn.session for run in runs[-_SESSIONS_CITED:])}",
        data={CAPTURED: "sequence", "steps": lines, "tools": list(dict.fromkeys(map(_program, lines)))},
    )
    memory, versions = prepare(ctx, draft).memory, Versions.of(ctx, db, view)
    stored = versions.add(replace(memory, key=versions.free_key(memory.key), status=Status.ARCHIVED))
    summaries_rows.record_turns(db, stored.namespace, stored.id, _sources(runs))
    versions.ask(ctx, Topic.SKILL, [stored])
    versions.record(ctx, "proposed", "these commands recur across sessions", [stored], "skills")


def _program(line: str) -> str:
    return next((word for word in line.split() if "=" not in word), line)


def _about_sequence(case: Case) -> list[str]:
    return [
        f"They were seen in {one_line(case.memory.source or 'the log')}.",
        "They come from tool calls, so read them first. Agents are offered them only once you accept.",
    ]


SKILL = Question(
    "These commands keep recurring. Keep them as a skill?",
    {YES: lambda case, versions: confirmed(versions, case.memory, status=Status.OPEN), NO: None},
    _about_sequence,
    Answer.ACCEPT,
    ("Skill", "Skill"),
)

JOB = Job("skills", propose_skills, every=DAILY)
