"""A vault: a note for each memory of one agent, and a journal. An edit of a note is the user's own word."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from engram.core.errors import InvalidInput, NotFound
from engram.core.folder import Folder, file_stem
from engram.core.kinds import Action
from engram.core.records import Memory
from engram.core.times import zone_named
from engram.core.wire import from_json, to_json
from engram.features.sync import vault_notes
from engram.features.sync.engine import UNREAD, Entry, Look, Plan, Synced, SyncedFolder, Write, digest, stem_of
from engram.features.sync.register import Mirror
from engram.features.sync.store import Deed, Filed, Snapshot, take_edit, take_link
from engram.handle import Handle
from engram.language.frontmatter import Note, read_note
from engram.memories.markdown import LINKS, links_in
from engram.search import lookup

_MANIFEST = ".engram/vault.json"
_ID = re.compile(r"""^id[ \t]*:[ \t]*["']?(\w+)""", re.MULTILINE | re.IGNORECASE)


@dataclass
class Page(Entry):
    """A note, or with no id a day of the journal."""

    status: str = ""
    """As the note showed it, since a status changes without a new version."""
    mentions: dict[str, str] = field(default_factory=dict)
    """The ids behind the names in it."""
    links: list[tuple[str, str]] = field(default_factory=list)
    """Each link's type, and the id that it leads to."""
    extra: str = ""
    """The frontmatter that the user added."""
    name: str = ""
    """The name that the user gave the file."""
    is_held: bool = False
    """Whether its edit was put in the inbox."""


@dataclass
class Manifest:
    agent: str
    timezone: str
    """In which the notes were written."""
    files: dict[str, Page] = field(default_factory=dict)

    @property
    def ids(self) -> set[str]:
        return {id_ for each in self.files.values() for id_ in (each.id, *each.mentions.values()) if id_}


class Vault(SyncedFolder[Page]):
    def __init__(self, mirror: Mirror, look: Look, new: Manifest | None = None) -> None:
        """With `new`, a folder that is no vault yet becomes one."""
        folder = Folder(mirror.folder)
        if not (manifest := _load(folder) or new):
            raise InvalidInput(
                f"There is no vault in {folder.root}. Check the path, or run `engram vault` on it, or with --stop."
            )
        if manifest.agent != mirror.agent:
            raise InvalidInput(f"{folder.root} is the vault of the agent {manifest.agent}. Give that --agent.")
        self._manifest, self._zone = manifest, zone_named(manifest.timezone)
        self._moved_from: dict[str, str] = {}
        super().__init__(folder, manifest.files, look)

    def sync(self, memory: Handle) -> Synced:
        if self._manifest.ids and not (self.seen.latest or self.seen.erased):
            raise InvalidInput(
                f"{self.folder.root} is the vault of another store. Give that --store, or another folder."
            )
        return super().sync(memory)

    def take_changes(self, memory: Handle) -> None:
        super().take_changes(memory)
        self._manifest.timezone, self._zone = memory.caller.timezone, zone_named(memory.caller.timezone)

    def save(self) -> None:
        self.folder.write(_MANIFEST, json.dumps(to_json(self._manifest)))

    def snapshot(self) -> Snapshot:
        self._present = set(self.folder.names(ending=".md"))
        self._strays = {name: id_ for name in sorted(self._present - {*self.entries}) if (id_ := self._id_in(name))}
        """The files that carry an id and are not where one was written."""
        return self.look(sorted({*self._manifest.ids, *self._strays.values()}), project_only=False)

    def _id_in(self, name: str) -> str | None:
        with suppress(InvalidInput):
            head = (self.text_of(name) or "").lstrip().partition("\n---")[0]
            if head.startswith("---") and (found := _ID.search(head)):
                return found[1].lower()
        return None

    def memory_of(self, name: str) -> str | None:
        return self.seen.latest.get(self.entries[name].id)

    def offered_by(self, name: str) -> str | None:
        return self.memory_of(name) if self.entries[name].is_held else None

    def erase(self) -> None:
        """Other files lose their links to what was forgotten, even edited ones."""
        self._erased = {*self.seen.erased, *self._forgotten_orphans()}
        super().erase()
        for name, page in self.entries.items():
            if traces := [trace for trace, id_ in page.mentions.items() if id_ in self._erased]:
                with self.noting():
                    self._scrub(name, page, traces)

    def forgotten_files(self) -> list[str]:
        return [name for name, id_ in self._ids().items() if id_ in self._erased]

    def _ids(self) -> dict[str, str]:
        return {name: page.id for name, page in self.entries.items() if page.id} | self._strays

    def _forgotten_orphans(self) -> list[str]:
        """A restore can leave notes whose ids the store does not know. Their words tell if they were forgotten."""
        known, texts = {*self.seen.latest, *self.seen.erased}, {}
        for name, id_ in self._ids().items():
            with suppress(InvalidInput):
                if id_ not in known and (text := self.text_of(name)):
                    texts[id_] = read_note(text, name).body
        return self.look(sorted(texts), project_only=False, texts=texts).erased if texts else []

    def _scrub(self, name: str, page: Page, traces: list[str]) -> None:
        for path in (name, *(path for path, id_ in self._strays.items() if id_ == page.id)):
            if (text := self.text_of(path)) and (left := vault_notes.without_traces(text, traces)) != text:
                self.folder.write(path, left)
                page.digest = digest(left) if digest(text) == page.digest else page.digest
        gone = {page.mentions.pop(trace) for trace in traces}
        page.links = [link for link in page.links if link[1] not in gone]
        page.extra = vault_notes.without_traces(page.extra, traces)

    def find_notes(self) -> list[str]:
        self._follow_moves()
        notes = []
        for name, page in list(self.entries.items()):
            if page.id in self.seen.latest:
                notes.append(name)
            elif page.id and name not in self._present:
                del self.entries[name]
            elif page.id and page.id not in self._erased:
                self.report.problems.append(
                    f"{name} shows a memory that this store does not have. Import the note, or delete it."
                )
        return notes

    def _follow_moves(self) -> None:
        """A note is known by its id wherever it is. That also finds the notes again if the manifest was lost."""
        latest = self.seen.latest
        places = {latest[page.id]: name for name, page in self.entries.items() if page.id in latest}
        shown = {page.id: name for name, page in self.entries.items() if page.id}
        for name in sorted(self._present - {*self.entries, *self.report.removed}):
            id_ = self._strays.get(name, "")
            old = shown.pop(id_, None) or places.get(latest.get(id_, ""))
            if id_ in latest and old not in self._present:
                self.entries[name] = page = self.entries.pop(old) if old else Page(id=id_)
                places[latest[id_]], self._moved_from[name] = name, old or name
                page.digest = page.digest and UNREAD  # one that was reported as deleted is back
                if old and stem_of(old) != stem_of(name):
                    page.name = stem_of(name)
            elif old:
                self.report.problems.append(f"{name} is a copy of {old}, and was not read. Merge the two by hand.")
            elif name.startswith(vault_notes.HOMES):
                self.report.warnings.append(f"{name} is your own note, not a memory. `engram import` takes it in.")

    def take(self, memory: Handle, edited: Note) -> None:
        name, page = edited.file, self.entries[edited.file]
        base = _version_shown(memory, page, edited)
        written = read_note(vault_notes.note_text(base, [], self._zone), name)
        changes = vault_notes.changes_in(edited, written, base, page.status) | self._branch(name, base)
        links, action = self._links(page, edited), Action.DUPLICATE
        if edited.text("observed") not in ("", written.text("observed")):
            self.report.warnings.append(f"{name}: observed is the day it was said, and cannot be edited.")
        if changes:
            result = memory.run(take_edit, base.id, changes)
            action = result.action
            self.report.warnings.extend(f"{name}: {each}" for each in result.warnings)
            if result.redacted:
                self.report.warnings.append(f"{name}: removed before storing: {', '.join(result.redacted)}.")
        if self._relink(memory, page, links) or action not in (Action.DUPLICATE, Action.CREATED):
            self.report.taken.append(name)
        page.extra, page.is_held = vault_notes.extra_in(edited), action is Action.CREATED
        if page.is_held:  # an edit of a guard waits as a replacement, which is no question about a file
            self.report.asked.append(name)

    def _branch(self, name: str, base: Memory) -> dict[str, str]:
        place, home = name.rpartition("/")[0], vault_notes.home_of(base)
        if place == self._moved_from.get(name, name).rpartition("/")[0]:
            return {}
        if f"{place}/".startswith(f"{home}/"):
            return {"branch": place.removeprefix(home).strip("/")}
        self.report.warnings.append(f"{name} goes back under {home}. `engram update --scope` moves a memory.")
        return {}

    def _links(self, page: Page, edited: Note) -> set[tuple[str, str]]:
        known = {stem_of(name): each.id for name, each in self.entries.items() if each.id} | page.mentions
        ids, links = {stem.casefold(): id_ for stem, id_ in known.items()}, links_in(edited)
        for link, target in links:
            if target.casefold() not in ids:
                raise edited.error(link, f"[[{target}]] is not a memory's note. Fix the link, or move it to the text.")
        return {(str(link), ids[target.casefold()]) for link, target in links}

    def _relink(self, memory: Handle, page: Page, links: set[tuple[str, str]]) -> bool:
        """Whether any link has changed."""
        latest = self.seen.latest
        before, after = ({(link, latest[id_]) for link, id_ in each if id_ in latest} for each in (page.links, links))
        for link, target in sorted(after - before):
            memory.run(take_link, page.id, target, link, is_linked=True)
        for link, target in sorted(before - after):
            with suppress(NotFound):  # it was removed from the other end too
                memory.run(take_link, page.id, target, link, is_linked=False)
        page.links = sorted(links)
        return before != after

    def plan(self) -> Plan[Page]:
        latest, moved = self.seen.latest, set(self._strays.values())
        notes = {name: page.id for name, page in self.entries.items() if page.id in latest}
        # Where several memories were merged into one, one note stays: that memory's own, if it has one.
        own_last = sorted(notes, key=lambda name: notes[name] in self.in_use)
        was = {latest[notes[name]]: name for name in own_last if latest[notes[name]] in self.in_use}
        spare = sorted(
            name for name in notes.keys() - was.values() if name in self._present or notes[name] not in moved
        )
        paths = self._paths(was, freed={*self.report.removed, *filter(self.may_remove, spare)})
        names = {id_: stem_of(path) for id_, path in paths.items()}
        # Such a note is here already, and a sync will adopt it.
        unlisted = {latest.get(id_) for id_ in moved} - was.keys()
        write = [
            self._note(filed, was.get(id_), paths[id_], names)
            for id_, filed in self.in_use.items()
            if id_ not in unlisted
        ]
        days = {each.name: each for each in self._journal(names)}
        spare += [name for name, page in self.entries.items() if not page.id and name not in days]
        return Plan(spare, [*write, *days.values()])

    def _paths(self, was: dict[str, str], freed: set[str]) -> dict[str, str]:
        """No two files have one name, so that a wiki link needs no folder. Whoever has a name keeps it."""
        taken = {*self._present, *self.entries} - {*freed, *was.values()}
        owners = {stem_of(name).casefold(): id_ for id_, name in was.items()}
        owners |= {stem_of(name).casefold(): "" for name in taken}
        spellings: dict[str, str] = {}
        paths = {}
        for id_, filed in self.in_use.items():
            old, place = was.get(id_), vault_notes.home_of(filed.memory, filed.branch)
            wanted = stem = (old and self.entries[old].name) or file_stem(filed.memory.key)
            place, number = spellings.setdefault(place.casefold(), place), 1
            while owners.setdefault(stem.casefold(), id_) != id_ and not (old and stem == stem_of(old)):
                stem = f"{wanted}-{(number := number + 1)}"
            paths[id_] = path = f"{place}/{stem}.md"
            if old and path != old and (path.casefold() == old.casefold() or not self.may_replace(old)):
                paths[id_] = old
        return paths

    def _note(self, filed: Filed, old: str | None, path: str, names: dict[str, str]) -> Write[Page]:
        memory, before = filed.memory, self.entries[old] if old else Page()
        links = [(link, id_) for link, id_ in filed.links if id_ in names and link in LINKS]
        text = vault_notes.note_text(memory, [(link, names[id_]) for link, id_ in links], self._zone, before.extra)
        page = replace(before, digest=digest(text), id=memory.id, status=memory.status, is_held=False)
        page.links, page.mentions = [(str(link), id_) for link, id_ in links], {names[id_]: id_ for _, id_ in links}
        return Write(path, text, page, old)

    def _journal(self, names: dict[str, str]) -> Iterator[Write[Page]]:
        days: defaultdict[str, list[Deed]] = defaultdict(list)
        for deed in self.seen.deeds:
            days[f"Journal/{deed.at.astimezone(self._zone).date()}.md"].append(deed)
        for name, deeds in days.items():
            text, before = vault_notes.journal_text(deeds, names, self._zone), self.entries.get(name)
            page = Page(digest(text), mentions={names.get(each.memory, each.memory): each.memory for each in deeds})
            # A day that the user changed counts as new, so it is written again once they have moved it away.
            is_ours = before and (before.digest == page.digest or self.may_replace(name))
            yield Write(name, text, page, name if is_ours else None)


def _version_shown(memory: Handle, page: Page, edited: Note) -> Memory:
    """The one that the user had open, which an editor may have saved over a newer one."""
    if not (id_ := edited.text("id").lower()):
        raise InvalidInput(f"{edited.file}:1: the frontmatter has lost its id. Put back the line `id: {page.id}`.")
    if id_ != page.id and id_ not in {each.id for each in memory.run(lookup.history, page.id)}:
        raise edited.error("id", f"the id was changed. Put back {page.id}.")
    return memory.run(lookup.get, id_)


def _load(folder: Folder) -> Manifest | None:
    if (content := folder.read(_MANIFEST)) is None:
        return None
    try:
        manifest: Manifest = from_json(json.loads(content), Manifest)
        manifest.ids  # noqa: B018  # fails if the entries have another shape
    except (ValueError, TypeError, AttributeError):
        raise InvalidInput(f"{folder.root / _MANIFEST} is damaged. Remove it, and run `engram vault` again.") from None
    return manifest
