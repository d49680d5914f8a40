"""Brings a vault up to date with the store. A file is replaced only if it is still as Engram left it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Protocol

from engram.domain.caller import is_shared
from engram.domain.copies import Deed, Filed, Snapshot, Synced
from engram.domain.errors import InvalidInput
from engram.domain.records import Memory
from engram.domain.times import zone_named
from engram.files.folder import Folder, file_stem
from engram.files.properties import read_note
from engram.files.vault import manifest as manifests
from engram.files.vault.manifest import Entry, Manifest, digest, stem_of, text_of
from engram.files.vault.notes import LINKS, journal_text, note_text, without_traces

JOURNAL = "Journal"
_RESERVED = re.compile(r'[<>:"/\\|?*#^\[\]\x00-\x1f]')
_LONGEST_NAME = 120


class Look(Protocol):
    def __call__(self, ids: list[str], *, texts: dict[str, str] | None = None) -> Snapshot: ...


def refresh_vault(root: str, look: Look) -> Synced:
    """Call with the mirrors' lock held."""
    folder = Folder(root)
    report = Synced(folder=str(folder.root))
    with noting(report):
        if not (manifest := manifests.load(folder)):
            raise InvalidInput(f"There is no vault in {root} now. Run `engram vault` on it, or `engram vault --stop`.")
        Refresh(folder, manifest, look, report).run()
    return report


@contextmanager
def noting(report: Synced) -> Iterator[None]:
    """One bad file stops no other."""
    try:
        yield
    except InvalidInput as error:
        if str(error) not in report.problems:
            report.problems.append(str(error))


def home_of(memory: Memory) -> str:
    shared = ["Shared", *memory.namespace.split("/")[1:]] if is_shared(memory.namespace) else []
    return "/".join(map(folder_name, [*shared, *(["Projects", memory.project] if memory.project else ["Global"])]))


def folder_name(name: str) -> str:
    """As people wrote it, where every system and Obsidian's links allow that."""
    plain = " ".join(_RESERVED.sub(" ", name).split()).strip(". ")
    first = plain.partition(".")[0].casefold()
    is_device = first.isascii() and first.isalnum() and file_stem(first) != first
    return plain if plain and len(plain.encode()) <= _LONGEST_NAME and not is_device else file_stem(name)


class Refresh:
    def __init__(self, folder: Folder, manifest: Manifest, look: Look, report: Synced) -> None:
        self._folder, self._manifest, self._report, self._look = folder, manifest, report, look
        self._files, self._zone = manifest.files, zone_named(manifest.timezone)
        self._present = folder.names(ending=".md")
        self._strays = dict(manifests.strays(folder, manifest, self._present))
        self._seen = look(sorted({*manifest.ids, *self._strays.values()}))
        self._waiting = set(self._seen.waiting)

    def run(self) -> None:
        try:
            self._erase()
            was = self._drop_unused()
            paths = self._paths(was)
            names = {id_: stem_of(path) for id_, path in paths.items()}
            # Such a note is here already, and `sync` will adopt it.
            unlisted = {self._seen.latest.get(id_) for id_ in self._strays.values()} - was.keys()
            for filed in (each for each in self._seen.filed if each.memory.id not in unlisted):
                with noting(self._report):
                    self._put_note(filed, was.get(filed.memory.id), paths[filed.memory.id], names)
            self._put_journal(names)
        finally:
            self._manifest.save(self._folder)

    def _erase(self) -> None:
        """Forgetting outranks an edit: the note goes, and edited files lose their links to it."""
        erased = {*self._seen.erased, *self._forgotten_orphans()}
        with noting(self._report):
            self._folder.sweep()
        for name, entry in list(self._files.items()):
            with noting(self._report):
                if entry.id in erased:
                    self._remove(name)
                elif traces := [trace for trace, id_ in entry.mentions.items() if id_ in erased]:
                    self._scrub(name, entry, traces)
        for name, id_ in self._strays.items():
            if id_ in erased:
                with noting(self._report):
                    self._remove(name)

    def _forgotten_orphans(self) -> list[str]:
        """A restore can leave notes whose ids the store does not know. Their words tell if they were forgotten."""
        known, texts = {"", *self._seen.latest, *self._seen.erased}, {}
        for name, id_ in ({name: entry.id for name, entry in self._files.items()} | self._strays).items():
            with suppress(InvalidInput):
                if id_ not in known and (text := text_of(self._folder, name)):
                    texts[id_] = read_note(text, name).body
        return self._look(sorted(texts), texts=texts).erased if texts else []

    def _scrub(self, name: str, entry: Entry, traces: list[str]) -> None:
        moved = [path for path, id_ in self._strays.items() if id_ == entry.id]
        for path in (name, *moved):
            if (text := text_of(self._folder, path)) and (left := without_traces(text, traces)) != text:
                self._folder.write(path, left)
                entry.digest = digest(left) if digest(text) == entry.digest else entry.digest
        gone = {entry.mentions.pop(trace) for trace in traces}
        entry.links = [link for link in entry.links if link[1] not in gone]
        entry.extra = without_traces(entry.extra, traces)

    def _drop_unused(self) -> dict[str, str]:
        """Returns the note of each memory in use. Where several were merged into one, the others go."""
        latest, in_use = self._seen.latest, {each.memory.id for each in self._seen.filed}
        notes = {name: entry.id for name, entry in self._files.items() if entry.id in latest}
        own_last = sorted(notes, key=lambda name: notes[name] in in_use)
        was = {latest[notes[name]]: name for name in own_last if latest[notes[name]] in in_use}
        for name in sorted(notes.keys() - was.values()):
            with noting(self._report):
                self._drop(name)
        return was

    def _paths(self, was: dict[str, str]) -> dict[str, str]:
        """No two files have one name, so that a wiki link needs no folder. Whoever has a name keeps it."""
        taken = {*self._present, *self._files} - {*self._report.removed, *was.values()}
        owners = {stem_of(name).casefold(): id_ for id_, name in was.items()}
        owners |= {stem_of(name).casefold(): "" for name in taken}
        spellings: dict[str, str] = {}
        paths = {}
        for filed in self._seen.filed:
            id_, old = filed.memory.id, was.get(filed.memory.id)
            wanted = stem = (old and self._files[old].name) or file_stem(filed.memory.key)
            place = "/".join([home_of(filed.memory), *map(folder_name, filed.branch)])
            place, number = spellings.setdefault(place.casefold(), place), 1
            while owners.setdefault(stem.casefold(), id_) != id_ and not (old and stem == stem_of(old)):
                stem = f"{wanted}-{(number := number + 1)}"
            paths[id_] = f"{place}/{stem}.md"
            if old and paths[id_] != old and (paths[id_].casefold() == old.casefold() or not self._is_untouched(old)):
                paths[id_] = old
        return paths

    def _is_untouched(self, name: str) -> bool:
        entry = self._files[name]
        if entry.is_held and self._seen.latest.get(entry.id) in self._waiting:
            return False
        with suppress(InvalidInput):
            return digest(text_of(self._folder, name)) == entry.digest
        return False

    def _put_note(self, filed: Filed, old: str | None, path: str, names: dict[str, str]) -> None:
        memory, before = filed.memory, self._files[old] if old else Entry("")
        links = [(link, id_) for link, id_ in filed.links if id_ in names and link in LINKS]
        text = note_text(memory, [(link, names[id_]) for link, id_ in links], self._zone, before.extra)
        after = replace(before, digest=digest(text), id=memory.id, status=memory.status, is_held=False)
        after.links, after.mentions = [(str(link), id_) for link, id_ in links], {names[id_]: id_ for _, id_ in links}
        if old and ((path, after) == (old, before) or not self._is_untouched(old)):
            return
        self._write(path, text, after)
        if old and old != path:
            self._folder.remove(old)
            del self._files[old]

    def _put_journal(self, names: dict[str, str]) -> None:
        days: defaultdict[str, list[Deed]] = defaultdict(list)
        for deed in self._seen.deeds:
            days[f"{JOURNAL}/{deed.at.astimezone(self._zone).date()}.md"].append(deed)
        for name in [name for name, entry in self._files.items() if not entry.id and name not in days]:
            with noting(self._report):
                self._drop(name)
        for name, deeds in days.items():
            text, before = journal_text(deeds, names, self._zone), self._files.get(name)
            mentions = {names.get(each.memory, each.memory): each.memory for each in deeds}
            with noting(self._report):
                if before and before.digest == digest(text):
                    before.mentions = mentions
                elif text_of(self._folder, name) in (None, text) or (before and self._is_untouched(name)):
                    self._write(name, text, Entry(digest(text), mentions=mentions))
                else:
                    self._report.warnings.append(f"{name} has your own words, so it is not updated. Move it to resume.")

    def _write(self, name: str, text: str, entry: Entry) -> None:
        if self._folder.write(name, text):
            self._report.written.append(name)
        self._files[name] = entry

    def _drop(self, name: str) -> None:
        is_gone = self._folder.read(name) is None and self._files[name].id not in self._strays.values()
        if is_gone or self._is_untouched(name):
            self._remove(name)

    def _remove(self, name: str) -> None:
        if self._folder.remove(name):
            self._report.removed.append(name)
        self._files.pop(name, None)
