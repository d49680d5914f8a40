"""Stores the claims of a file: like `remember`, but a bad claim is reported, and nothing old comes back."""

import re
from contextlib import suppress
from dataclasses import replace

from engram.domain import limits
from engram.domain.checks import checked_list, required_text
from engram.domain.errors import InvalidInput, NotAllowed, NotFound
from engram.domain.kinds import Action, Kind, Layer, Origin, Scope, Status
from engram.domain.records import Imported, Memory, Remembered
from engram.domain.requests import Draft, FileImport
from engram.runtime import Context
from engram.store import memories
from engram.store.database import Connection, chunks, marks
from engram.store.fingerprints import Fingerprints
from engram.store.imported import starting_with
from engram.store.view import View
from engram.text.secrets import redact
from engram.write.disputing import check_backdated
from engram.write.drafting import Candidate, origin_of, prepare
from engram.write.placing import destinations
from engram.write.reconciling import Batch, Reconciler
from engram.write.sources import Earlier, file_of, is_removed

_TO_DO = re.compile(r"\b(?:to[ -]?do|fixme|next|still|pending|remaining|needs? to|follow[ -]up)\b", re.IGNORECASE)
_EDITED = "its file was edited"


class _DryRun(Exception):
    """Rolls the transaction back, so that a dry run is what the import itself would do."""


def import_drafts(ctx: Context, drafts: list[tuple[str, Draft]], embed: bool, file: FileImport) -> Imported:
    """Each draft comes with the place in its file, for messages."""
    candidates, problems = _prepared(ctx, checked_list(drafts, "claims in the file", limits.BATCH_ITEMS), file)
    prepared = [candidate for _, candidate in candidates]
    homes = {each.memory.namespace for each in prepared} or {ctx.caller.writable(None if drafts else file.namespace)}
    batch = Batch(ctx, prepared, embed=embed and not file.dry_run, is_one_file=True)
    if folder := file.folder and _path(file.folder):
        batch.spares = lambda old: (old.source or "").startswith(folder)
    with suppress(_DryRun), ctx.write(shared=None if destinations(prepared) is None else homes) as (db, view):
        placing = _Placing(ctx, db, view, batch, _path(file.path), homes)
        results, forgotten = placing.place_all(candidates, problems)
        retired = placing.earlier.retire_rest(ctx, is_whole=file.is_whole and not problems)
        check_backdated(ctx, db, view, [result.memory for result in results])
        redacted = sorted({sort for candidate in prepared for sort in candidate.redacted})
        imported = Imported(results=results, forgotten=forgotten, problems=problems, redacted=redacted, retired=retired)
        if file.dry_run:
            raise _DryRun
        ctx.conclude(db, imported)
    if not file.dry_run:
        batch.indexer.finish()
    return imported


def imported_files(ctx: Context, folder: str) -> list[FileImport]:
    """The files in a folder that memories still stem from."""
    with ctx.read() as (db, view):
        found = memories.select(db, starting_with(view.memories().also("m.origin <> 'user'"), _path(folder)))
    mine = (each for each in found if each.author == ctx.caller.agent and not is_removed(each))
    files = {(file, each.namespace) for each in mine if (file := file_of(each))}
    return [FileImport(path=path, namespace=namespace) for path, namespace in sorted(files)]


def logged_events(ctx: Context, events: list[str]) -> list[str]:
    """Those of these deliveries that the log has had."""
    sql = "SELECT event FROM turns WHERE namespace = ? AND event IN "
    with ctx.read() as (db, view):
        return [row[0] for some in chunks(events) for row in db.rows(sql + marks(some), [view.agent, *some])]


class _Placing:
    def __init__(self, ctx: Context, db: Connection, view: View, batch: Batch, file: str, homes: set[str]) -> None:
        self._ctx, self._db = ctx, db
        self._reconciler = Reconciler(ctx, db, view, batch)
        self._placer = self._reconciler.placer
        self._erased = {name: Fingerprints(db, name) for name in homes}
        self.earlier = Earlier(db, view, self._placer.versions, file, homes)

    def place_all(self, candidates: list[tuple[str, Candidate]], problems: list[str]) -> tuple[list[Remembered], int]:
        """The results, and how many claims the user had erased. What cannot be placed joins `problems`."""
        wanted = [(place, each) for place, each in candidates if not self._is_erased(each.memory)]
        known = {each.memory.id: self.earlier.unchanged(each) for _, each in wanted}
        edits = self.earlier.predecessors([each for _, each in wanted if not known[each.memory.id]])
        results = []
        for place, candidate in wanted:
            try:
                if same := known[candidate.memory.id]:
                    result = Remembered(memory=self._holder(same), action=Action.DUPLICATE)
                else:
                    result = self._place(candidate, edits.get(candidate.memory.id))
                results.append(replace(result, redacted=candidate.redacted))
            except (InvalidInput, NotAllowed, NotFound) as error:  # raised before anything is written
                problems.append(f"{place}: {error}")
        return results, len(candidates) - len(wanted)

    def _place(self, candidate: Candidate, edited: Memory | None) -> Remembered:
        if candidate.memory.origin is Origin.IMPORT:
            if restored := self.earlier.restore(self._ctx, candidate):
                return Remembered(memory=restored, action=Action.CREATED)
            if "key" not in candidate.stated and (old := self.earlier.reworked(candidate) or edited):
                old = memories.reread(self._db, old)
                if correction := self.earlier.correction_of(old):
                    return self._reconciler.contest(candidate, correction)
                if old.status is not Status.SUPERSEDED and (
                    "scope" not in candidate.stated or _is_beside(candidate, old)
                ):
                    return self._succeed(candidate, old)
        outdated = self._placer.outdated_twin(candidate)
        if outdated and not self.earlier.was_removed(candidate) and not self._was_only_edited(outdated):
            return Remembered(memory=outdated, action=Action.DUPLICATE)
        return self._reconciler.place(candidate)

    def _was_only_edited(self, outdated: Memory) -> bool:
        """One file dropping a claim is no correction of another file that makes it."""
        return is_removed(outdated) and memories.latest_version(self._db, outdated).origin is Origin.IMPORT

    def _succeed(self, candidate: Candidate, old: Memory) -> Remembered:
        new = candidate.memory
        scope = new.scope if new.layer is Layer.INVARIANT else old.scope
        if scope is not old.scope:
            return self._reconciler.place(candidate)
        successor = candidate.changed(key=old.key, scope=scope, observed_at=max(new.observed_at, old.observed_at))
        action = Action.MERGED if memories.digest(new.text) == memories.digest(old.text) else Action.SUPERSEDED
        self._placer.versions.begin()
        return self._placer.succeed(successor, [old], action, _EDITED)

    def _holder(self, version: Memory) -> Memory:
        """A repeat stands for the memory that holds it. What was replaced stands for itself."""
        latest = memories.latest_version(self._db, version)
        return latest if memories.digest(latest.text) == memories.digest(version.text) else version

    def _is_erased(self, memory: Memory) -> bool:
        return memory.text in self._erased[memory.namespace]


def _is_beside(candidate: Candidate, old: Memory) -> bool:
    return candidate.memory.scope is old.scope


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
