"""The job that proposes, as a skill, a sequence of commands that recurs across sessions."""

from dataclasses import replace
from datetime import timedelta

from engram.curate.job import in_project
from engram.curate.sequences import Run, recurring
from engram.domain.capture import CAPTURED
from engram.domain.curation import Work
from engram.domain.kinds import Kind, Origin, Status, Topic
from engram.domain.records import Turn
from engram.domain.requests import Draft
from engram.domain.skills import script_of, steps_of
from engram.domain.times import to_micros
from engram.recall.embedding import Indexer
from engram.runtime import Context
from engram.store import memories, summaries, turns
from engram.store.database import Connection, marks
from engram.store.fingerprints import Fingerprints
from engram.store.view import View, Where
from engram.text.triggers import telling
from engram.text.words import tokens
from engram.write.drafting import prepare
from engram.write.versions import Versions

_WINDOW = timedelta(days=31)
_MOST_TURNS = 20_000
_MOST_A_RUN = 2
_SESSIONS_CITED = 5
_TRIGGER_WORDS = 4
_PROMPT_CHARS = 500


def propose_skills(ctx: Context) -> Work:
    if not ctx.settings.skills.recurs_sessions:
        return Work()
    since = to_micros(ctx.now - _WINDOW)
    recent = Where("t.namespace = ? AND t.role IN ('user', 'tool') AND t.at >= ?", (ctx.caller.agent, since))
    with ctx.runtime.database.read() as db:
        projects = db.rows(f"SELECT DISTINCT t.project FROM turns t WHERE {recent.sql}", recent.parameters)
    counts = (_propose(in_project(ctx, project), recent.also("t.project = ?", project)) for (project,) in projects)
    return Work({"proposed": sum(counts)})


def _propose(ctx: Context, recent: Where) -> int:
    with ctx.runtime.database.read() as db:
        log = turns.select(db, recent, "t.seq DESC", _MOST_TURNS)[::-1]
    if not (found := recurring(log, ctx.settings.skills.fewest_steps, ctx.settings.skills.recurs_sessions)):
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
    memory, versions = prepare(ctx, draft).memory, Versions(db, view, Indexer(ctx, [], embed=False))
    stored = versions.add(replace(memory, key=versions.free_key(memory.key), status=Status.ARCHIVED))
    summaries.record_turns(db, stored.namespace, stored.id, _sources(runs))
    versions.ask(ctx, Topic.SKILL, [stored])
    versions.record(ctx, "proposed", "these commands recur across sessions", [stored], "skills")


def _program(line: str) -> str:
    return next((word for word in line.split() if "=" not in word), line)
