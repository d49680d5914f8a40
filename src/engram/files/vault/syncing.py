"""Takes the user's edits in a vault back into the store."""

from contextlib import suppress
from typing import Any

from engram.domain.copies import Synced
from engram.domain.errors import InvalidInput, NotAllowed, NotFound
from engram.domain.kinds import Action, Link
from engram.domain.records import Memory
from engram.domain.times import zone_named
from engram.files.folder import Folder
from engram.files.properties import Note, read_note
from engram.files.store_side import StoreSide
from engram.files.vault import manifest as manifests
from engram.files.vault.manifest import Entry, Manifest, digest, stem_of, text_of
from engram.files.vault.notes import changes_in, extra_in, links_in, note_text
from engram.files.vault.refreshing import Refresh, home_of, noting
from engram.repo.checkout import root_of

_HOMES = ("Global/", "Projects/", "Shared/")


def sync_vault(store: StoreSide, root: str, *, create: bool) -> Synced:
    """Call with the mirrors' lock held."""
    folder, caller = Folder(root), store.caller
    manifest = manifests.load(folder)
    if not manifest and not create:
        raise InvalidInput(f"There is no vault in {folder.root}. Make one with `engram vault`, or check the path.")
    manifest = manifest or Manifest(caller.agent, caller.timezone)
    if manifest.agent != caller.agent:
        raise InvalidInput(f"{folder.root} is the vault of the agent {manifest.agent}. Give that --agent.")
    report = Synced(folder=str(folder.root))
    if create and (checkout := root_of(folder.root)):
        report.warnings.append(f"A vault holds personal memories, and this one is in the git repository {checkout}.")
    sync = _Sync(store, folder, manifest, report)
    try:
        sync.run()
    finally:
        manifest.save(folder)
    manifest.timezone = caller.timezone
    Refresh(folder, manifest, store.look, report).run()
    return report


class _Sync:
    def __init__(self, store: StoreSide, folder: Folder, manifest: Manifest, report: Synced) -> None:
        self._store, self._folder, self._files, self._report = store, folder, manifest.files, report
        self._zone, self._present = zone_named(manifest.timezone), folder.names(ending=".md")
        self._strays = dict(manifests.strays(folder, manifest, self._present))
        self._seen = store.look(sorted({*manifest.ids, *self._strays.values()}))
        self._moved: dict[str, str] = {}
        if manifest.ids and not (self._seen.latest or self._seen.erased):
            raise InvalidInput(f"{folder.root} is the vault of another store. Give that --store, or another folder.")

    def run(self) -> None:
        self._follow_moves()
        in_use, erased = {each.memory.id for each in self._seen.filed}, set(self._seen.erased)
        for name, entry in list(self._files.items()):
            if entry.id and entry.id not in erased:
                with noting(self._report):
                    try:
                        self._take(name, entry, in_use)
                    except (NotAllowed, NotFound) as error:
                        raise InvalidInput(f"{name}: {error}") from None

    def _follow_moves(self) -> None:
        """A note is known by its id wherever it is. That also finds the notes again if the manifest was lost."""
        latest, present = self._seen.latest, set(self._present)
        places = {latest[entry.id]: name for name, entry in self._files.items() if entry.id in latest}
        shown = {entry.id: name for name, entry in self._files.items() if entry.id}
        for name in [each for each in self._present if each not in self._files]:
            id_ = self._strays.get(name, "")
            old = shown.pop(id_, None) or places.get(latest.get(id_, ""))
            if id_ in latest and old not in present:
                self._files[name] = entry = self._files.pop(old) if old else Entry("", id_)
                places[latest[id_]], self._moved[name] = name, old or name
                if old and stem_of(old) != stem_of(name):
                    entry.name = stem_of(name)
            elif old:
                self._report.problems.append(f"{name} is a copy of {old}, and was not read. Merge the two by hand.")
            elif name.startswith(_HOMES) and id_ not in self._seen.erased:
                self._report.warnings.append(f"{name} is your own note, not a memory. `engram import` takes it in.")

    def _take(self, name: str, entry: Entry, in_use: set[str]) -> None:
        text = text_of(self._folder, name)
        if not (current := self._seen.latest.get(entry.id)):
            if text is None:
                del self._files[name]
                return
            raise InvalidInput(f"{name} shows a memory that this store does not have. Import the note, or delete it.")
        if digest(text) == entry.digest and name not in self._moved:
            if entry.is_held and current in self._seen.waiting:
                self._report.asked.append(name)
        elif text is not None:
            if entry.is_held and not entry.digest:
                self._store.withdraw_question(current)
            self._take_edit(name, entry, text)
        elif current in in_use:
            self._store.report_deleted(current)
            entry.digest, entry.is_held = "", True
            self._report.asked.append(name)

    def _take_edit(self, name: str, entry: Entry, text: str) -> None:
        edited = read_note(text, name)
        base = self._base(name, entry, edited)
        written = read_note(note_text(base, [], self._zone), name)
        changes, links = changes_in(edited, written, base, name), self._links(name, entry, edited)
        self._mind_status(changes, entry, edited)
        changes |= self._branch(name, base)
        if edited.text("observed") not in ("", written.text("observed")):
            self._report.warnings.append(f"{name}: observed is the day it was said, and cannot be edited.")
        is_held = False
        if changes:
            try:
                result = self._store.take_edit(base.id, changes)
            except InvalidInput as error:
                raise InvalidInput(f"{name}: {error}") from None
            is_held = result.action is Action.CREATED
            if result.action is not Action.DUPLICATE:
                (self._report.asked if is_held else self._report.taken).append(name)
            self._report.warnings.extend(f"{name}: {each}" for each in result.warnings)
            if result.redacted:
                self._report.warnings.append(f"{name}: removed before storing: {', '.join(result.redacted)}.")
        if self._relink(entry, links) and name not in self._report.taken:
            self._report.taken.append(name)
        entry.digest, entry.extra, entry.is_held = digest(text), extra_in(edited), is_held

    def _base(self, name: str, entry: Entry, edited: Note) -> Memory:
        """The version that the user had open, which an editor may have saved over a newer one."""
        if not (id_ := edited.text("id").lower()):
            raise InvalidInput(f"{name}:1: the frontmatter has lost its id. Put back the line `id: {entry.id}`.")
        if id_ != entry.id and id_ not in {each.id for each in self._store.history(entry.id)}:
            raise InvalidInput(f"{edited.properties['id'].place}: the id was changed. Put back {entry.id}.")
        return self._store.get(id_)

    @staticmethod
    def _mind_status(changes: dict[str, Any], entry: Entry, edited: Note) -> None:
        """A status changes without a new version, so only the manifest knows which one the note showed."""
        changes.pop("status", None)
        if entry.status and (status := edited.text("status").lower()) not in ("", entry.status):
            changes["status"] = status

    def _branch(self, name: str, base: Memory) -> dict[str, str]:
        place, home = name.rpartition("/")[0], home_of(base)
        if place == self._moved.get(name, name).rpartition("/")[0]:
            return {}
        if f"{place}/".startswith(f"{home}/"):
            return {"branch": place.removeprefix(home).strip("/")}
        self._report.warnings.append(f"{name} goes back under {home}. `engram update --scope` moves a memory.")
        return {}

    def _links(self, name: str, entry: Entry, edited: Note) -> set[tuple[str, str]]:
        known = {stem_of(path): each.id for path, each in self._files.items() if each.id} | entry.mentions
        ids = {stem.casefold(): id_ for stem, id_ in known.items()}
        found = set()
        for link, target in links_in(edited):
            if target.casefold() not in ids:
                place = edited.properties[link].place
                raise InvalidInput(
                    f"{place}: [[{target}]] is not a memory's note. Fix the link, or move it to the text."
                )
            found.add((str(link), ids[target.casefold()]))
        return found

    def _relink(self, entry: Entry, links: set[tuple[str, str]]) -> bool:
        latest = self._seen.latest
        before, after = ({(link, latest[id_]) for link, id_ in each if id_ in latest} for each in (entry.links, links))
        for link, target in sorted(after - before):
            self._store.relink(entry.id, target, Link(link), True)
        for link, target in sorted(before - after):
            with suppress(NotFound):  # it was removed from the other end too
                self._store.relink(entry.id, target, Link(link), False)
        entry.links = sorted(links)
        return before != after
