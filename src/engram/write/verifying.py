"""The operation `record_findings`: the store's half of `verify`."""

from collections.abc import Iterator
from dataclasses import replace

from engram.domain.anchors import AnchorSort, AnchorState, Finding, Mark
from engram.domain.checks import optional_text, required_text
from engram.domain.errors import InvalidInput, NotAllowed
from engram.domain.kinds import Answer, Kind, Origin, Status, Topic
from engram.domain.records import Memory
from engram.domain.requests import from_mapping
from engram.recall.embedding import Indexer
from engram.runtime import Context
from engram.store import inbox, journal, marks, memories
from engram.store.database import Connection, chunks
from engram.store.lapsed import RETIRED, lapsed
from engram.store.view import View
from engram.text.conditions import stored_condition
from engram.write.drafting import is_guarded
from engram.write.versions import Versions

# What happened stays true when the code moves on.
_NEVER_STALE = (Kind.EVENT, Kind.HANDOFF)
_LONGEST_PATH = 200
_LONGEST_TARGET = 5000
_DECISIONS = {
    Status.RESOLVED: (RETIRED, "Its until has come."),
    Status.STALE: ("stale", "Something it names is gone from the default branch."),
    Status.OPEN: ("recovered", "What it names is back on the default branch."),
}


def record_findings(ctx: Context, findings: list[Finding]) -> list[Memory]:
    """Keep the marks for the caller's checkout, and return the memories whose status changed."""
    if ctx.caller.trust is Origin.UNTRUSTED:
        raise NotAllowed("An untrusted caller cannot verify memories. Use a token with more trust.")
    by_id = {required_text(finding.id, "id"): finding for finding in findings}
    progress = max(map(_checked_progress, findings), default=0)
    with ctx.write() as (db, view):
        checked = list(_live(db, view, list(by_id)))
        if ctx.caller.worktree:
            kept = {memory.id: _credible(memory, by_id[memory.id]) for memory in checked}
            marks.keep(db, view.agent, ctx.caller.worktree, kept)
            marks.drop_abandoned(db, view.agent, ctx.caller.worktree, ctx.now)
        versions = Versions(db, view, Indexer(ctx, [], embed=False))
        due = [(memory, status) for memory in checked if (status := _verdict(ctx, db, memory, by_id[memory.id]))]
        changed = _apply(ctx, db, versions, due, progress)
        ended = _live(db, view, list(lapsed(db, view, ctx.now, ctx.zone)))
        changed += _apply(ctx, db, versions, [(memory, Status.RESOLVED) for memory in ended], progress)
        return ctx.conclude(db, changed)


def _live(db: Connection, view: View, ids: list[str]) -> Iterator[Memory]:
    for some in chunks(ids):
        yield from memories.select(db, memories.with_ids(some).tested(view.memories().also(memories.LIVE)))


def _credible(memory: Memory, finding: Finding) -> list[Mark]:
    """Marks are shown to agents, so they bring in no text but the memory's own and a plain path."""
    text = memory.text.replace("\\", "/")
    return [
        mark if _is_plain(mark.moved_to or "") else replace(mark, moved_to="another path")
        for mark in _checked_marks(finding.marks)
        if mark.name in text
    ]


def _checked_marks(given: object) -> Iterator[Mark]:
    """Through a server they arrive as mappings."""
    if not isinstance(given, list):
        raise InvalidInput(f"The marks must be a list, not {type(given).__name__}. Pass a list.")
    for each in given:
        mark = each if isinstance(each, Mark) else from_mapping(Mark, each)
        name, target = required_text(mark.name, "anchor"), optional_text(mark.moved_to, "path", _LONGEST_TARGET)
        yield Mark(AnchorSort.parse(mark.sort), name, AnchorState.parse(mark.state), target)


def _checked_progress(finding: Finding) -> int:
    if type(finding.progress) is not int:
        raise InvalidInput(f"The progress cannot be {finding.progress!r}. Use a whole number.")
    return finding.progress


def _is_plain(path: str) -> bool:
    return len(path) <= _LONGEST_PATH and path.isprintable() and path.count(" ") <= 2


def _verdict(ctx: Context, db: Connection, memory: Memory, finding: Finding) -> Status | None:
    may_retire = ctx.caller.trust is Origin.USER or not is_guarded(memory)
    if finding.ended and may_retire and stored_condition(memory.until or "").needs_checkout:
        return Status.RESOLVED
    if finding.missing and memory.status is Status.OPEN and memory.kind not in _NEVER_STALE:
        is_vouched_for = Answer.KEEP in inbox.answers_about(db, Topic.STALE, memory)
        return None if is_vouched_for or _lags(ctx, db, memory, finding) else Status.STALE
    if finding.missing is False and memory.status is Status.STALE:
        return None if _lags(ctx, db, memory, finding) else Status.OPEN
    return None


def _lags(ctx: Context, db: Connection, memory: Memory, finding: Finding) -> bool:
    """To overturn another checkout's word takes a later commit, or two clones would take turns for ever."""
    last = journal.latest_effects(db, [_DECISIONS[each][0] for each in (Status.STALE, Status.OPEN)], memory.id)
    if not (last and last.witness):
        return False
    checkout, progress = last.witness
    return checkout != ctx.caller.worktree and finding.progress <= progress


def _apply(
    ctx: Context, db: Connection, versions: Versions, due: list[tuple[Memory, Status]], progress: int
) -> list[Memory]:
    """What the user has undone once is not done to that memory again."""
    changed = []
    for memory, status in due:
        action, reason = _DECISIONS[status]
        if ctx.caller.may_write(memory.namespace) and not journal.was_undone(db, action, [memory.id]):
            changed.append(versions.change(memory, status=status))
            versions.witnessed(ctx.caller.worktree, progress)
            versions.record(ctx, action, reason, [memory], actor="verify")
    return changed
