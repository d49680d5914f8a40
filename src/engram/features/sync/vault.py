"""Brings a vault up to date with the store. A file is replaced only if it is still as Engram left it."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from engram.core import mirrors
from engram.core.caller import is_shared
from engram.core.curation import Work
from engram.core.errors import InvalidInput, NotAllowed, NotFound
from engram.core.folder import Folder, file_stem
from engram.core.kinds import Action, Link
from engram.core.records import Memory
from engram.core.times import zone_named
from engram.db.database import marks
from engram.features.jobs import rows as jobs_rows
from engram.features.sync import manifest as sync_manifest
from engram.features.sync.manifest import Entry, Manifest, digest, stem_of, text_of
from engram.features.sync.notes import (
    LINKS,
    Note,
    changes_in,
    extra_in,
    journal_text,
    links_in,
    note_text,
    read_note,
    without_traces,
)
from engram.features.sync.store import Deed, Filed, Snapshot, StoreSide, Synced, snapshot
from engram.features.verify.checkout import root_of
from engram.runtime import Context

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
        if not (manifest := sync_manifest.load(folder)):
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
        self._strays = dict(sync_manifest.strays(folder, manifest, self._present))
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


# Takes the user's edits in a vault back into the store.

_HOMES = ("Global/", "Projects/", "Shared/")


def sync_vault(store: StoreSide, root: str, *, create: bool) -> Synced:
    """Call with the mirrors' lock held."""
    folder, caller = Folder(root), store.caller
    manifest = sync_manifest.load(folder)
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
        self._strays = dict(sync_manifest.strays(folder, manifest, self._present))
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


# The job that keeps this machine's vaults current. It only writes notes: edits are taken by `sync`.

_STAMP = "vault: stamp"


def is_due(ctx: Context) -> bool:
    if not _vaults(ctx):
        return False
    stamp = _stamp(ctx)
    with ctx.runtime.database.read() as db:
        return stamp != jobs_rows.cursor(db, ctx.caller.agent, _STAMP)


def keep_current(ctx: Context) -> Work:
    if not (vaults := _vaults(ctx)):
        return Work()
    # rarely needed

    stamp = _stamp(ctx)
    with mirrors.locked():
        reports = [refresh_vault(each.folder, partial(snapshot, ctx, project_only=False)) for each in vaults]
    with ctx.runtime.database.write() as db:
        jobs_rows.set_cursor(db, ctx.caller.agent, _STAMP, stamp)
    counts = {
        "notes written": sum(len(each.written) for each in reports),
        "notes removed": sum(len(each.removed) for each in reports),
    }
    return Work(counts, [line for each in reports for line in each.problems])


def _vaults(ctx: Context) -> list[mirrors.Mirror]:
    """None for a token, which may see less than the vault's owner and has no say over this machine's files."""
    found = mirrors.registered(ctx.runtime.name) if ctx.caller.holds_store else []
    return [each for each in found if each.sort == mirrors.VAULT and each.agent == ctx.caller.agent]


def _stamp(ctx: Context) -> int:
    """Changes with what a vault shows, and not with each turn of the log."""
    with ctx.read() as (db, view):
        names = list(view.versions)
        among = f"namespace IN {marks(names)}"
        queries = (
            f"SELECT namespace, max(revision), count(*) FROM memories WHERE {among} GROUP BY 1 ORDER BY 1",
            f"SELECT count(*), max(source), max(target) FROM edges WHERE {among}",
            f"SELECT max(seq), count(undone_at) FROM journal WHERE {among}",
            f"SELECT count(answer) FROM inbox WHERE {among}",
            f"SELECT id, name, parent, size FROM branches WHERE {among} ORDER BY id",
        )
        return zlib.crc32(repr([db.rows(sql, names) for sql in queries]).encode())
