"""`verify`: the caller checks memories against its checkout, and `record_findings` keeps what it found."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from engram.core.anchors import Checked, Finding, Mark, Verified
from engram.core.caller import ProjectRef
from engram.core.checkouts import detect_project, top_of, worktree_of
from engram.core.checks import optional_text, required_text
from engram.core.errors import NotAllowed
from engram.core.kinds import Action, Answer, Kind, Origin, Status, Topic
from engram.core.records import Memory, Remembered
from engram.core.requests import Filters
from engram.core.settings import Settings
from engram.db import inbox, jobs, journal, marks, memories
from engram.db.database import Connection, chunks
from engram.db.lapsed import RETIRED, lapsed
from engram.db.view import View
from engram.features.verify.anchors import inspect
from engram.features.verify.checkout import Checkout, root_of
from engram.features.verify.repeats import Documents
from engram.handle import Handle, absolute
from engram.language.conditions import stored_condition
from engram.language.shape import one_line
from engram.memories.drafts import is_guarded
from engram.memories.questions import STILL_TRUE, Case, Question
from engram.memories.versions import Versions
from engram.runtime import Context, operation
from engram.search.lookup import list_memories

_LAST_CHECKED = "verify: "
_KEPT_DAYS = 14
# What happened stays true when the code moves on.
_NEVER_STALE = (Kind.EVENT, Kind.HANDOFF)
_LONGEST_PATH = 200
_LONGEST_TARGET = 5000
_DECISIONS = {
    Status.RESOLVED: (RETIRED, "Its until has come."),
    Status.STALE: ("stale", "Something it names is gone from the default branch."),
    Status.OPEN: ("recovered", "What it names is back on the default branch."),
}


def checkout_of(folder: Path | None, project: ProjectRef | None, settings: Settings) -> Checkout | None:
    """None unless the folder is in a checkout of this project: another's says nothing about its memories."""
    if not (folder and project and root_of(folder) and (root := top_of(Path(os.path.realpath(folder))))):
        return None
    found = detect_project(folder.absolute(), settings.user.projects)
    in_common = set(found.aliases) & set(project.aliases) if found else set()
    is_same = found and (found.name == project.name or any(not each.startswith("root:") for each in in_common))
    return Checkout(root, settings.verify.git_seconds) if is_same else None


def verify(memory: Handle, *, folder: str | os.PathLike[str] | None = None) -> Verified:
    """Check this project's memories against the checkout, or the one at `folder`. It flags, and deletes nothing."""
    checkout = checkout_of(absolute(folder) if folder else memory.folder, memory.caller.project, memory.settings)
    stored = memory.run(list_memories, Filters(scope="project"), None) if checkout else []
    live = [each for each in stored if each.status != Status.RESOLVED]
    findings = inspect(checkout, live) if checkout else []
    there = memory.acting_as(replace(memory.caller, worktree=worktree_of(checkout.root))) if checkout else memory
    return _report(checkout, live, findings, there.run(record_findings, findings))


def _report(
    checkout: Checkout | None, memories: Sequence[Memory], findings: Sequence[Finding], changed: Sequence[Memory]
) -> Verified:
    now = {memory.id: replace(memory, notes=()) for memory in (*memories, *changed)}
    return Verified(
        checkout=str(checkout.root) if checkout else None,
        default_branch=checkout.default_branch if checkout else None,
        checked=[Checked(now[finding.id], finding.marks) for finding in findings if finding.marks],
        changed=list(changed),
        complete=not (checkout and checkout.failures),
    )


def warned_of_repeats(folder: Path | None, results: list[Remembered]) -> list[Remembered]:
    if not (folder and (root := root_of(folder))):
        return results
    documents = Documents(root)
    return [_warned(documents, result) for result in results]


def _warned(documents: Documents, result: Remembered) -> Remembered:
    memory = result.memory
    # A reason or an end is something that the file does not say.
    is_bare = memory.project and not memory.why and not memory.until and memory.origin is not Origin.IMPORT
    if not (is_bare and result.action is Action.CREATED and (file := documents.saying(memory.text))):
        return result
    warning = f"{file} says this already. A copy can go out of date: keep it only if it adds something, such as why."
    return replace(result, warnings=[*result.warnings, warning])


@operation()
def record_findings(ctx: Context, findings: list[Finding]) -> list[Memory]:
    """Keep the marks for the caller's checkout, and return the memories whose status changed."""
    if ctx.caller.trust is Origin.UNTRUSTED:
        raise NotAllowed("An untrusted caller cannot verify memories. Use a token with more trust.")
    by_id = {required_text(finding.id, "id"): finding for finding in findings}
    progress = max((each.progress for each in findings), default=0)
    with ctx.write() as (db, view):
        checked = list(_live(db, view, list(by_id)))
        if ctx.caller.worktree:
            kept = {memory.id: _credible(memory, by_id[memory.id]) for memory in checked}
            marks.keep(db, view.agent, ctx.caller.worktree, kept)
            _drop_abandoned_marks(db, view.agent, ctx.caller.worktree, ctx.now)
        versions = Versions.of(ctx, db, view)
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
        for mark in map(_checked, finding.marks)
        if mark.name in text
    ]


def _checked(mark: Mark) -> Mark:
    target = optional_text(mark.moved_to, "path", _LONGEST_TARGET)
    return replace(mark, name=required_text(mark.name, "anchor"), moved_to=target)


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


def _drop_abandoned_marks(db: Connection, agent: str, checked: str, now: datetime) -> None:
    """Nobody reports a deleted worktree, so marks go once their checkout has not been checked for a while."""
    today = now.toordinal()
    if jobs.cursor(db, agent, _LAST_CHECKED + checked) == today:
        return
    jobs.set_cursor(db, agent, _LAST_CHECKED + checked, today)
    ours = "namespace = ? AND name LIKE ?"
    db.run(f"DELETE FROM cursors WHERE {ours} AND position < ?", [agent, f"{_LAST_CHECKED}%", today - _KEPT_DAYS])
    in_use = f"SELECT substr(name, {len(_LAST_CHECKED) + 1}) FROM cursors WHERE {ours}"
    db.run(
        f"DELETE FROM anchor_marks WHERE namespace = ? AND checkout NOT IN ({in_use})",
        [agent, agent, f"{_LAST_CHECKED}%"],
    )


def _about_stale(case: Case) -> list[str]:
    found = marks.of(case.db, case.view.agent, case.ctx.caller.worktree or "", [case.memory.id])
    return [
        "Something that it names is gone from the default branch.",
        *(f"{one_line(mark.name)}: {mark.state}" for mark in found.get(case.memory.id, [])),
    ]


STALE = Question("The code has moved on. Is this still true?", STILL_TRUE, _about_stale, Answer.ARCHIVE)
