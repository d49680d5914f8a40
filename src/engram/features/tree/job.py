"""The job that keeps the tree. It works out the changes while only reading, and then writes them at once."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from engram.core.checks import storable
from engram.core.errors import LlmError
from engram.db import journal, memories
from engram.db.database import Connection
from engram.db.view import Where
from engram.features.tree import names, rows
from engram.features.tree.names import SORTED, WORDS
from engram.features.tree.rows import EDITION, Place
from engram.features.tree.shape import Shaper, epoch_of
from engram.jobs import GAP_SECONDS, Job, Reach, Work, run_round, switched_on
from engram.language.shape import clip, one_line
from engram.llm.grounding import DATA_ONLY, TURN_CHARS, is_grounded, shortened
from engram.llm.model import TEXT, record
from engram.runtime import Context, operation

ACTOR = "tree"
_EXAMPLES = 3
_MOST_SUMMARIES = 5  # the branches of a scope that an LLM sums up in one run
_SUMMARY_CHARS = 140
_LEAST_CHARS = 200
_PLACED_AT_ONCE = 10_000  # in one transaction, while other writers wait


def is_due(ctx: Context) -> bool:
    with ctx.runtime.database.read() as db:
        return bool(_due(db, ctx.caller.agent))


@operation()
def sort_imported(ctx: Context) -> list[str]:
    """Bring the tree up to date at the end of an import. Returns what went wrong."""
    jobs = switched_on(ctx, [replace(JOB, run=partial(run, is_import=True))])
    failed = run_round(ctx, jobs, (), all_agents=False, may_go_on=lambda: True).failed
    return [f"The memories are stored, but not yet sorted into the tree. {job.error}" for job in failed]


def run(ctx: Context, *, is_import: bool = False) -> Work:
    """An import waits for no LLM, and leaves its own entries last in the journal, where `undo` looks."""
    namespace, done = ctx.caller.agent, Counter[str]()
    with ctx.read() as (db, view):
        revision, due = view.versions[namespace].revision, _due(db, namespace)
    for project in due:
        shaper = _shaped(ctx, namespace, project)
        if is_import:
            shaper.steps, shaper.texts = [], {}
        if not _store(ctx, shaper):
            return Work(dict(+done))
        done.update(shaper.counts)
        _reword(ctx, shaper)
    if due:
        with ctx.runtime.database.write({namespace}) as db:
            db.run("UPDATE branches SET revision = ? WHERE namespace = ? AND parent = ''", [revision, namespace])
    return Work(dict(+done))


def _due(db: Connection, namespace: str) -> list[str]:
    reached = db.value("SELECT min(revision) FROM branches WHERE namespace = ? AND parent = ''", [namespace])
    rows = db.rows(
        "SELECT project FROM memories WHERE namespace = ? AND revision > ?"
        " UNION SELECT project FROM branches WHERE namespace = ? AND retired = 0"
        " AND (changed = 1 OR (parent = '' AND named_at <> ?))",
        [namespace, reached or 0, namespace, EDITION],
    )
    return sorted(project for (project,) in rows)


def _shaped(ctx: Context, namespace: str, project: str) -> Shaper:
    with ctx.runtime.database.read() as db:
        space = names.space_of(db, namespace) if ctx.runtime.encoders.enabled else WORDS
        shaper = Shaper(db, namespace, project, space)
        since = shaper.root.revision
        touched = Where("m.namespace = ? AND m.revision > ? AND m.project = ?", (namespace, since, project))
        current = db.rows(f"SELECT m.id FROM memories m WHERE {touched.sql} AND {SORTED}", touched.parameters)
        shaper.shape(names.load(db, touched, space), {id_ for (id_,) in current})
    return shaper


def _store(ctx: Context, shaper: Shaper) -> bool:
    """Many places take several transactions. If those are cut off, the next run goes through the scope again."""
    root, moved = shaper.root, list(shaper.moved.items())
    while True:
        some, moved = dict(moved[:_PLACED_AT_ONCE]), moved[_PLACED_AT_ONCE:]
        with ctx.runtime.database.write({root.namespace}) as db:
            if _is_overtaken(db, shaper, some):
                return False
            if not moved:
                _save(ctx, db, shaper, some)
                return True
            unfinished = (replace(node, summary="", revision=0) for node in shaper.forest.nodes.values())
            rows.save(db, [*shaper.retired, *unfinished])
            rows.place(db, root.namespace, some)
            shaper.stored = rows.of_scope(db, root.namespace, root.project)
        time.sleep(GAP_SECONDS)


def _reword(ctx: Context, shaper: Shaper) -> None:
    """With an LLM, some of the changed branches get a sentence in place of their key phrases."""
    namespace = shaper.root.namespace
    for branch, texts in sorted(shaper.texts.items(), key=lambda each: -len(each[1]))[:_MOST_SUMMARIES]:
        if not (summary := summarise(ctx, texts, _SUMMARY_CHARS)):
            continue
        with ctx.runtime.database.write({namespace}) as db:
            if epoch_of(db, namespace) != shaper.epoch:
                return
            db.run("UPDATE branches SET summary = ? WHERE id = ? AND changed = 0", [summary, branch])


def _is_overtaken(db: Connection, shaper: Shaper, moved: dict[str, Place]) -> bool:
    """Something was erased, placed or undone meanwhile. The next run starts again."""
    root = shaper.root
    chosen = {id_ for id_, place in rows.places(db, list(moved)).items() if place.by_hand}
    return (
        epoch_of(db, root.namespace) != shaper.epoch
        or rows.of_scope(db, root.namespace, root.project) != shaper.stored
        or any(not moved[id_].by_hand for id_ in chosen)
    )


def _save(ctx: Context, db: Connection, shaper: Shaper, moved: dict[str, Place]) -> None:
    root, stored = shaper.root, {node.id: node for node in shaper.stored}
    changed = [node.id for node in shaper.forest.nodes.values() if node.changed]
    for id_ in changed:
        shaper.forest.nodes[id_].changed = 0
    rows.save(db, [*shaper.retired, *(node for node in shaper.forest.nodes.values() if node != stored.get(node.id))])
    centres = {id_: shaper.sums[id_].tobytes() if id_ in shaper.sums else None for id_ in changed}
    rows.set_centres(db, centres | dict.fromkeys(node.id for node in shaper.retired))
    rows.place(db, root.namespace, moved)
    for action, reason, effects in shaper.steps:
        examples = list(effects.placed)[:_EXAMPLES]
        which = memories.with_ids(examples) if examples else rows.hanging_in(list(effects.grafted))
        if about := memories.select(db, which, limit=_EXAMPLES):
            journal.add(db, about, effects, at=ctx.now, actor=ACTOR, action=action, reason=reason)


JOB = Job("tree", run, is_due=is_due, reach=Reach.NAMESPACES)


def summarise(ctx: Context, texts: Sequence[str], chars: int, purpose: str = "summary") -> str | None:
    """One line of at most `chars`. None with no LLM, or if it fails or strays from the texts.

    Call it outside any transaction, with no untrusted text, and with what matters most first.
    """
    if not (llm := ctx.llm) or not texts or not llm.settings.summaries:
        return None
    room = llm.settings.input_chars * 3 // 4
    texts = texts[: room // _LEAST_CHARS]
    notes = [shortened(text, min(room // len(texts), TURN_CHARS)) for text in texts]
    instructions = f"Sum up these notes in under {chars} characters, in their own words. Add nothing. {DATA_ONLY}"
    try:
        answer = llm.ask(purpose, instructions, {"notes": notes}, record(summary=TEXT))
    except LlmError:  # counted, and shown by `engram llm`
        return None
    summary = clip(one_line(storable(answer["summary"])), chars)
    return summary if is_grounded(summary, notes) else None
