"""Stores the claims of a file: like `remember`, but a bad claim is reported, and nothing old comes back."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace

from engram.core import limits
from engram.core.checks import checked_list, required_text
from engram.core.errors import InvalidInput, NotAllowed, NotFound
from engram.core.kinds import IN_USE, Action, Kind, Layer, Origin, Scope, Status
from engram.core.memory_marks import edited_source, without_headings
from engram.core.records import Draft, Memory, Remembered
from engram.db import memories
from engram.db.database import Connection, chunks, marks, new_id
from engram.db.fingerprints import Fingerprints
from engram.db.view import View, view_of
from engram.features.importing.earlier import Earlier, agrees, file_of, is_removed
from engram.features.importing.reports import FileImport, Imported
from engram.features.importing.rows import starting_with, was_updated
from engram.jobs import GAP_SECONDS
from engram.language.secrets import redact
from engram.language.shape import make_title
from engram.memories.apply import apply
from engram.memories.disputes import check_backdated
from engram.memories.drafts import Candidate, origin_of, prepare
from engram.memories.echoes import less_forgotten
from engram.memories.plan import succession
from engram.memories.remember import Batch, Writer, destinations
from engram.runtime import Context, operation

_TO_DO = re.compile(r"\b(?:to[ -]?do|fixme|next|still|pending|remaining|needs? to|follow[ -]up)\b", re.IGNORECASE)
_EDITED = "its file was edited"
_TURN_SECONDS, _FEWEST_STEPS = 0.3, 40
PROGRESS: ContextVar[Callable[[int], None] | None] = ContextVar("progress", default=None)
"""Hears how many claims are done, where the operation runs in its caller's thread."""


class _DryRun(Exception):
    """Rolls the transaction back, so that a dry run is what the import itself would do."""


@operation()
def import_drafts(ctx: Context, drafts: list[tuple[str, Draft]], file: FileImport, embed: bool = True) -> Imported:
    """Each draft comes with the place in its file, for messages.

    A long file takes many short transactions. If it is cut off, the next import finds the first part stored.
    """
    candidates, problems = _prepared(ctx, checked_list(drafts, "claims in the file", limits.BATCH_ITEMS), file)
    prepared = [candidate for _, candidate in candidates]
    homes = {each.memory.namespace for each in prepared} or {ctx.caller.writable(None if drafts else file.namespace)}
    shared = None if destinations(prepared) is None else homes
    claims = _FileClaims(ctx, candidates, file, homes, problems, embed=embed)
    steps, is_first = claims.steps(), True
    while True:
        with suppress(_DryRun), ctx.write(shared=shared) as (db, view):
            claims.enter(db, view)
            if is_done := _run_for_a_while(steps):
                check_backdated(db, view, [result.memory for result in claims.imported.results])
            if file.dry_run:
                raise _DryRun
            if not is_done:
                claims.batch.lookalikes.pass_over(view_of(db, ctx.caller))
            elif is_first:  # a longer import is safe to repeat, and its report too large to keep
                ctx.conclude(db, claims.imported)
        if is_done:
            break
        is_first = False
        time.sleep(GAP_SECONDS)
        if report := PROGRESS.get():
            report(len(claims.imported.results))
    if not file.dry_run:
        claims.batch.indexer.finish()
    return claims.imported


@operation(reads=True)
def check_drafts(ctx: Context, drafts: list[tuple[str, Draft]]) -> None:
    """Raises for the first claim that could not be stored, for a file that is taken whole or not at all."""
    _, problems = _prepared(ctx, checked_list(drafts, "claims in the file", limits.BATCH_ITEMS), FileImport(path=""))
    if problems:
        raise InvalidInput(f"{problems[0]} Nothing was imported.")


def _run_for_a_while(steps: Iterator[None]) -> bool:
    """Whether none is left. A short file is never split."""
    until = time.monotonic() + _TURN_SECONDS
    return all(done < _FEWEST_STEPS or time.monotonic() < until for done, _ in enumerate(steps))


@operation(reads=True)
def imported_files(ctx: Context, folder: str) -> list[FileImport]:
    """The files in a folder that memories still stem from."""
    with ctx.read() as (db, view):
        found = memories.select(db, starting_with(view.memories().also("m.origin <> 'user'"), _path(folder)))
    mine = (each for each in found if each.author == ctx.caller.agent and not is_removed(each))
    files = {(file, each.namespace) for each in mine if (file := file_of(each))}
    return [FileImport(path=path, namespace=namespace) for path, namespace in sorted(files)]


@operation(reads=True)
def logged_events(ctx: Context, events: list[str]) -> list[str]:
    """Those of these deliveries that the log has had."""
    sql = "SELECT event FROM turns WHERE namespace = ? AND event IN "
    with ctx.read() as (db, view):
        return [row[0] for some in chunks(events) for row in db.rows(sql + marks(some), [view.agent, *some])]


class _FileClaims:
    """One file's claims. They are matched with what is stored before any transaction, and placed within one."""

    def __init__(
        self,
        ctx: Context,
        candidates: list[tuple[str, Candidate]],
        file: FileImport,
        homes: set[str],
        problems: list[str],
        *,
        embed: bool,
    ) -> None:
        self._ctx, self._file, self._homes = ctx, file, homes
        with ctx.read() as (db, view):
            erased = {name: Fingerprints(db, name) for name in homes}
            left = ((place, less_forgotten(it, erased[it.memory.namespace])) for place, it in candidates)
            self._wanted = [(place, each) for place, each in left if each]
            claims = [each for _, each in self._wanted]
            self.earlier = Earlier(db, view, _path(file.path), homes, file.written)
            self._known = {each.memory.id: self.earlier.unchanged(each) for each in claims}
            new = [each for each in claims if not self._known[each.memory.id]]
            self._edits = self.earlier.predecessors(new)
        redacted = sorted({sort for _, each in candidates for sort in each.redacted})
        forgotten = len(candidates) - len(claims)
        self.imported = Imported(forgotten=forgotten, problems=problems, redacted=redacted)
        said, folder = {memories.digest(each.memory.text) for each in claims}, file.folder and _path(file.folder)

        def is_still_said(old: Memory) -> bool:
            return memories.digest(old.text) in said or bool(folder and (old.source or "").startswith(folder))

        self.batch = Batch(ctx, new, embed=embed and not file.dry_run, spares=is_still_said)

    def enter(self, db: Connection, view: View) -> None:
        """Call as each transaction begins."""
        self._db, self._writer = db, Writer(self._ctx, db, view, self.batch)
        self._erased = {name: Fingerprints(db, name) for name in self._homes}
        self.earlier.enter(db, self._writer.versions)

    def steps(self) -> Iterator[None]:
        """Fills in `imported`. A transaction may end after any step."""
        results, problems = self.imported.results, self.imported.problems
        for place, candidate in self._wanted:
            try:
                if self._is_erased(candidate.memory):
                    self.imported = replace(self.imported, forgotten=self.imported.forgotten + 1)
                elif same := self._known[candidate.memory.id]:
                    results.append(replace(self._keep(candidate, same), redacted=candidate.redacted))
                else:
                    result = self._place(candidate, self._edits.get(candidate.memory.id))
                    results.append(replace(result, redacted=candidate.redacted))
            except (InvalidInput, NotAllowed, NotFound) as error:  # raised before anything is written
                problems.append(f"{place}: {error}")
            yield
        replaced = {old.id for result in results for old in result.replaced}
        for retired in self.earlier.retire_rest(self._ctx, replaced, is_whole=self._file.is_whole and not problems):
            self.imported.retired.extend(filter(None, [retired]))
            yield

    def _keep(self, candidate: Candidate, same: Memory) -> Remembered:
        """A repeat stands for the memory that holds it. What was replaced stands for itself."""
        same = self.earlier.in_place(same, candidate)
        latest = memories.latest_version(self._db, same)
        if memories.digest(latest.text) == memories.digest(same.text):
            return Remembered(memory=latest, action=Action.DUPLICATE)
        self._trace(latest, same)
        return Remembered(memory=same, action=Action.DUPLICATE)

    def _trace(self, edit: Memory, first: Memory) -> None:
        """On a memory that the user edited, the first release left the file's title and headings, and no source."""
        is_untraced = edit.origin is Origin.USER and not edit.source and edit.status in IN_USE
        if (
            is_untraced
            and self._ctx.caller.trust is Origin.USER
            and was_updated(self._db, first.id, first.superseded_by or "")
        ):
            title = make_title(edit.text) if edit.title == first.title else edit.title
            data = without_headings(edit) if edit.context == first.context else edit.data
            source = edited_source(first, Origin.USER)
            traced = replace(edit, id=new_id(), title=title, data=data, source=source, recorded_at=self._ctx.now)
            self._writer.versions.begin()
            stored, _ = self._writer.versions.supersede([edit], traced)
            self._writer.versions.record(self._ctx, Action.MERGED, "traced to its file", [stored, edit])

    def _place(self, candidate: Candidate, edited: Memory | None) -> Remembered:
        if candidate.memory.origin is Origin.IMPORT:
            if restored := self.earlier.restore(self._ctx, candidate):
                return Remembered(memory=restored, action=Action.CREATED)
            if "key" not in candidate.stated and (old := self.earlier.reworked(candidate) or edited):
                old = memories.reread(self._db, old)
                if correction := self.earlier.correction_of(old):
                    return self._writer.contest(candidate, correction)
                is_elsewhere = "scope" in candidate.stated and candidate.memory.scope is not old.scope
                if old.status is not Status.SUPERSEDED and not is_elsewhere:
                    return self._succeed(candidate, old)
        outdated = self._outdated_twin(candidate)
        if outdated and not self.earlier.was_removed(candidate) and not self._was_only_edited(outdated):
            return Remembered(memory=outdated, action=Action.DUPLICATE)
        return self._writer.place(candidate)

    def _outdated_twin(self, candidate: Candidate) -> Memory | None:
        """An earlier version with the same words, if no current memory has them."""
        alike = self._writer.versions.with_words_of(candidate.memory)
        twins = [each for each in alike if "key" not in candidate.stated or each.key == candidate.memory.key]
        return twins[0] if twins and all(twin.status is Status.SUPERSEDED for twin in twins) else None

    def _was_only_edited(self, outdated: Memory) -> bool:
        """One file dropping a claim is no correction of another file that makes it."""
        return is_removed(outdated) and memories.latest_version(self._db, outdated).origin is Origin.IMPORT

    def _succeed(self, candidate: Candidate, old: Memory) -> Remembered:
        new = candidate.memory
        if new.layer is Layer.INVARIANT and new.scope is not old.scope:
            return self._writer.place(candidate)
        successor = candidate.changed(key=old.key, scope=old.scope, observed_at=max(new.observed_at, old.observed_at))
        action = Action.MERGED if memories.digest(new.text) == memories.digest(old.text) else Action.SUPERSEDED
        updated, data = self.earlier.updates(old)
        if action is Action.SUPERSEDED:
            updated.pop("title", None)
        successor = replace(successor.changed(**updated, data=new.data | data), stated=successor.stated | {*updated})
        if (updated or data) and agrees(successor, old):
            return Remembered(memory=self.earlier.in_place(old, candidate), action=Action.DUPLICATE)
        return apply(self._ctx, self._writer.versions, succession(successor, [old], action, _EDITED, self._ctx.now))

    def _is_erased(self, memory: Memory) -> bool:
        return any(text in self._erased[memory.namespace] for text in self.earlier.spellings(memory))


def _prepared(
    ctx: Context, drafts: list[tuple[str, Draft]], file: FileImport
) -> tuple[list[tuple[str, Candidate]], list[str]]:
    candidates, problems = [], []
    for place, draft in drafts:
        try:
            origin = origin_of(ctx, draft.origin, Origin.IMPORT).capped_at(Origin.IMPORT)
            candidate = _kept_in_project(ctx, _without_bold_guesses(prepare(ctx, replace(draft, origin=origin))))
        except (InvalidInput, NotAllowed) as error:
            problems.append(f"{place}: {error}")
        else:
            stated = candidate.stated if file.keys_replace else candidate.stated - {"key"}
            candidates.append((place, replace(candidate, stated=stated)))
    return candidates, problems


def _path(given: str) -> str:
    """As it stands in a memory's source."""
    return redact(required_text(given, "path", limits.PATH_CHARS))[0]


def _without_bold_guesses(candidate: Candidate) -> Candidate:
    """Identities and tasks stand in every briefing, and any manual that says "you" or gives an order reads like one."""
    memory = candidate.memory
    if "kind" in candidate.stated:
        return candidate
    if memory.kind is Kind.TASK and not memory.until and not _TO_DO.search(memory.text):
        layer = memory.layer if "layer" in candidate.stated else Layer.LONG
        return candidate.changed(kind=Kind.FACT, type=Kind.FACT.type, domain=Kind.FACT.domain, layer=layer)
    return candidate.changed(kind=Kind.FEEDBACK) if memory.kind is Kind.IDENTITY else candidate


def _kept_in_project(ctx: Context, candidate: Candidate) -> Candidate:
    """Nobody checks an import claim by claim, so a guess at the kind must not carry one into every other project."""
    is_meant = candidate.stated & {"kind", "scope"} or candidate.memory.layer is Layer.INVARIANT
    return candidate if is_meant or ctx.caller.project is None else candidate.changed(scope=Scope.PROJECT)
