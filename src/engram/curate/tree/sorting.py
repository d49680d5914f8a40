"""The job that keeps the tree. It works out the changes while only reading, and then writes them at once."""

from collections import Counter

from engram.curate.llm_writing import summarise
from engram.curate.tree import leaves
from engram.curate.tree.leaves import SORTED, WORDS
from engram.curate.tree.shaping import Shaper, epoch_of
from engram.domain.curation import Work
from engram.runtime import Context
from engram.store import branches, journal, memories
from engram.store.database import Connection
from engram.store.view import Where

ACTOR = "tree"
_EXAMPLES = 3


def is_due(ctx: Context) -> bool:
    with ctx.runtime.database.read() as db:
        return bool(_due(db, ctx.caller.agent))


def run(ctx: Context) -> Work:
    namespace, done = ctx.caller.agent, Counter[str]()
    with ctx.read() as (db, view):
        revision, due = view.versions[namespace].revision, _due(db, namespace)
    for project in due:
        if not (shaper := _sort_scope(ctx, namespace, project)):
            return Work(dict(+done))
        done.update(shaper.counts)
        _reword(ctx, shaper)
    if due:
        with ctx.runtime.database.write({namespace}) as db:
            db.run("UPDATE branches SET revision = ? WHERE namespace = ? AND parent = ''", [revision, namespace])
    return Work(dict(+done))


def _due(db: Connection, namespace: str) -> list[str]:
    ((reached,),) = db.rows("SELECT min(revision) FROM branches WHERE namespace = ? AND parent = ''", [namespace])
    rows = db.rows(
        "SELECT project FROM memories WHERE namespace = ? AND revision > ?"
        " UNION SELECT project FROM branches WHERE namespace = ? AND changed = 1 AND retired = 0",
        [namespace, reached or 0, namespace],
    )
    return sorted(project for (project,) in rows)


def _sort_scope(ctx: Context, namespace: str, project: str) -> Shaper | None:
    with ctx.runtime.database.read() as db:
        space = leaves.space_of(db, namespace) if ctx.runtime.encoders.enabled else WORDS
        shaper = Shaper(db, ctx.settings.tree, namespace, project, space)
        since = shaper.root.revision
        touched = Where("m.namespace = ? AND m.revision > ? AND m.project = ?", (namespace, since, project))
        current = db.rows(f"SELECT m.id FROM memories m WHERE {touched.sql} AND {SORTED}", touched.parameters)
        shaper.shape(leaves.load(db, touched, space), {id_ for (id_,) in current})
    with ctx.runtime.database.write({namespace}) as db:
        if _is_overtaken(db, shaper):
            return None
        _save(ctx, db, shaper)
    return shaper


def _reword(ctx: Context, shaper: Shaper) -> None:
    """With an LLM, some of the changed branches get a sentence in place of their key phrases."""
    limits, namespace = ctx.settings.tree, shaper.root.namespace
    for branch, texts in sorted(shaper.texts.items(), key=lambda each: -len(each[1]))[: limits.llm_summaries]:
        if not (summary := summarise(ctx, texts, limits.summary_chars)):
            continue
        with ctx.runtime.database.write({namespace}) as db:
            if epoch_of(db, namespace) != shaper.epoch:
                return
            db.run("UPDATE branches SET summary = ? WHERE id = ? AND changed = 0", [summary, branch])


def _is_overtaken(db: Connection, shaper: Shaper) -> bool:
    """Something was erased, placed or undone meanwhile. The next run starts again."""
    root = shaper.root
    chosen = {id_ for id_, place in branches.places(db, list(shaper.moved)).items() if place.by_hand}
    return (
        epoch_of(db, root.namespace) != shaper.epoch
        or branches.of_scope(db, root.namespace, root.project) != shaper.stored
        or any(not shaper.moved[id_].by_hand for id_ in chosen)
    )


def _save(ctx: Context, db: Connection, shaper: Shaper) -> None:
    root, stored = shaper.root, {node.id: node for node in shaper.stored}
    changed = [node.id for node in shaper.forest.nodes.values() if node.changed]
    for id_ in changed:
        shaper.forest.nodes[id_].changed = 0
    branches.save(
        db, [*shaper.retired, *(node for node in shaper.forest.nodes.values() if node != stored.get(node.id))]
    )
    centres = {id_: shaper.sums[id_].tobytes() if id_ in shaper.sums else None for id_ in changed}
    branches.set_centres(db, centres | dict.fromkeys(node.id for node in shaper.retired))
    branches.place(db, root.namespace, shaper.moved)
    for action, reason, effects in shaper.steps:
        moved = list(effects.placed)[:_EXAMPLES]
        which = memories.with_ids(moved) if moved else branches.hanging_in(list(effects.grafted))
        if about := memories.select(db, which, limit=_EXAMPLES):
            journal.add(db, about, effects, at=ctx.now, actor=ACTOR, action=action, reason=reason)
