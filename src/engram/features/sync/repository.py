"""A project's memories as `.memory/` in its checkout. Anyone can commit there, so what a file says is untrusted."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from engram.core import plain_files
from engram.core.caller import SHARED
from engram.core.errors import InvalidInput, NotFound
from engram.core.fields import DETAILS, FIELDS
from engram.core.folder import Folder, file_stem
from engram.core.kinds import Kind, Layer, Link, Origin, Status
from engram.core.paths import data_folder
from engram.core.records import Draft, Memory
from engram.features.sync.engine import Entry, Look, Plan, Synced, SyncedFolder, Write, digest, stem_of
from engram.features.sync.register import SHARING, Mirror
from engram.features.sync.store import Snapshot, receive, take_link, travelling
from engram.handle import Handle
from engram.language.frontmatter import Note, read_note
from engram.language.shape import one_line
from engram.memories.markdown import as_body, links_in, note

FOLDER = ".memory"
_LAYERS = (Layer.LONG, Layer.SHORT)
_NEVER_SHARED = (Kind.IDENTITY, Kind.PERSON, Kind.PREFERENCE, Kind.HANDOFF)
# An index is made from the notes, so keeping both sides of a merge is always right.
_ATTRIBUTES = "/long.md merge=union\n/short.md merge=union\n"
# Not `contradicts`: it would put a remark in a briefing on a stranger's word.
_LINKS = (Link.RELATES_TO, Link.DEPENDS_ON, Link.DERIVED_FROM)
_WHY = "\n\n**Why:** "
_HEADING = re.compile(r"^(?=# )", re.MULTILINE)
_OUR_LINE = re.compile(r"^(?:# |(title|trigger|until|note): *)(.*)\n?", re.MULTILINE)


@dataclass
class Tie(Entry):
    """Between a file and a memory. It is kept outside the checkout, where no commit can change it."""

    ours: str = ""
    """The digest of the memory's own note, when the file last agreed with it or was left to differ."""
    arrival: str = ""
    """The id under which the file's text was offered to the user."""


class Repository(SyncedFolder[Tie]):
    """A note is known by its stem, which is its memory's key. Its folder tells the layer."""

    def __init__(self, mirror: Mirror, look: Look) -> None:
        self.is_read_only, self._agent = mirror.sort != SHARING, mirror.agent
        folder = Folder(mirror.folder, private=False).inside(FOLDER)
        name = hashlib.sha256(json.dumps([mirror.store, mirror.agent, mirror.folder]).encode()).hexdigest()[:16]
        self._state = str(data_folder() / "mirrors" / f"{name}.json")
        self._files: dict[str, list[str]] = {}
        """By stem. With more than one, all are left alone."""
        for file in (file for layer in _LAYERS for file in folder.names(f"{layer}.d", ".md")):
            self._files.setdefault(stem_of(file), []).append(file)
        self._doubled = {stem for stem, files in self._files.items() if len(files) > 1}
        self._relinks: list[tuple[str, Link, str, bool]] = []
        self._is_syncing = False
        super().__init__(folder, _load(self._state), look)
        places = {stem: _path(stem, memory.layer) for stem, memory in self._shared.items()}
        places |= {stem: files[0] for stem, files in self._files.items()}
        self.entries = {places.get(stem) or _path(stem, Layer.LONG): tie for stem, tie in self.entries.items()}

    def sync(self, memory: Handle, *, create: bool = False) -> Synced:
        if not create and not self.folder.root.is_dir():
            self.report.warnings.append(f"This branch has no {FOLDER}/, so nothing was synced. `engram share` adds it.")
            return self.report
        if (self.folder.root / "invariant.md").exists():
            self.report.warnings.append("invariant.md was not read: a repository cannot set what holds everywhere.")
        self._is_syncing = True
        return super().sync(memory)

    def save(self) -> None:
        ties = {stem_of(name): asdict(tie) for name, tie in self.entries.items() if tie != Tie()}
        plain_files.write_private(self._state, json.dumps(ties).encode())

    def snapshot(self) -> Snapshot:
        ids = {id_ for tie in self.entries.values() for id_ in (tie.id, tie.arrival) if id_}
        seen = self.look(sorted(ids), project_only=True)
        shareable = [each.memory for each in seen.filed if _is_shareable(each.memory, self._agent)]
        own_last = sorted(shareable, key=lambda each: each.namespace != SHARED)
        self._shared = {file_stem(each.key): each for each in own_last}
        self._stems = {tie.arrival: stem_of(name) for name, tie in self.entries.items() if tie.arrival and tie.digest}
        """By id, the notes that a link can lead to."""
        self._stems |= {memory.id: stem for stem, memory in self._shared.items()}
        return seen

    def memory_of(self, name: str) -> str | None:
        return memory.id if (memory := self._shared.get(stem_of(name))) else None

    def offered_by(self, name: str) -> str | None:
        return self.entries[name].arrival

    def forgotten_files(self) -> list[str]:
        erased = set(self.seen.erased)
        names = [name for name, tie in self.entries.items() if (tie.id or tie.arrival) in erased]
        return [file for name in names for file in self._files.get(stem_of(name), [name])]

    def find_notes(self) -> list[str]:
        for stem, files in self._files.items():
            self.entries.setdefault(files[0], Tie())  # if it was just erased, it stays empty and is not saved
            if stem in self._doubled:
                self.report.problems.append(f"{' and '.join(files)} are one memory. Merge them into one file.")
        return sorted(name for name in self.entries if stem_of(name) not in self._doubled)

    def take(self, memory: Handle, edited: Note) -> None:
        name, stem, tie = edited.file, stem_of(edited.file), self.entries[edited.file]
        shared, own = self._shared.get(stem), self._own_note(stem)
        mine = read_note(own or "", name)
        draft, added, removed = self._draft(edited), _links(edited) - _links(mine), _links(mine) - _links(edited)
        if digest(own) != tie.ours:  # a link may then be new here, and not removed there
            removed = set()
        if shared and draft == self._draft(mine) and name.startswith(shared.layer):
            tie.id, tie.ours, tie.arrival = shared.id, digest(own), ""
        else:
            tie.arrival = memory.run(receive, draft).memory.id
            tie.id, tie.ours = shared.id if shared else "", tie.ours or digest(own)
        self._relinks += [(stem, link, other, (link, other) in added) for link, other in sorted(added | removed)]

    def take_changes(self, memory: Handle) -> None:
        """Links come last, since one may lead to a note that is read later."""
        super().take_changes(memory)
        ids = {stem_of(name): tie.arrival for name, tie in self.entries.items() if tie.arrival and tie.digest}
        ids |= {stem: each.id for stem, each in self._shared.items()}
        for stem, link, other, is_linked in self._relinks:
            if stem in ids and other in ids and stem != other:
                with suppress(NotFound):
                    memory.run(take_link, ids[stem], ids[other], str(link), is_linked)

    def _draft(self, read: Note) -> Draft:
        """A note written by hand may have no frontmatter, and its title in the index."""
        stem, layer = stem_of(read.file), read.file.partition(".")[0]
        listed = {} if read.properties else dict(_OUR_LINE.findall(self._index(layer).get(stem, "")))
        body, _, why = read.body.rpartition(_WHY) if _WHY in read.body else (read.body, "", "")
        key = read.text("key")
        details = {each: read.text(each) or listed.get(each) for each in DETAILS} | {"why": why}
        return Draft(
            text=body,
            key=key if key and file_stem(key) == stem else stem,
            title=read.text("description") or read.text("title") or listed.get("title"),
            kind=read.text("kind").lower() or None,
            layer=layer,
            **{each: FIELDS[each].read(text) for each, text in details.items() if text},
            importance=_importance_in(read),
            data=_data_in(read) or None,
            source=f"{FOLDER}/{read.file}",
        )

    def plan(self) -> Plan[Tie]:
        """Outside a sync, as after an erasure, no memory is shared for the first time."""
        files, write = {stem_of(name): name for name in self.entries}, []
        tied = {self.seen.latest.get(tie.id) for tie in self.entries.values()}
        for stem in sorted(self._shared.keys() - self._doubled):
            memory, own, old = self._shared[stem], self._own_note(stem) or "", files.get(stem)
            tie = self.entries[old] if old else Tie()
            if tie.arrival == memory.id:  # it was accepted, and the file stays as they wrote it
                tie.id, tie.ours, tie.arrival = memory.id, digest(own), ""
            if (self._is_syncing or memory.id in tied) and (not tie.digest or tie.ours != digest(own)):
                write.append(Write(_path(stem, memory.layer), own, Tie(digest(own), memory.id, digest(own)), old))
        unshared = (files[stem] for stem in sorted(files.keys() - self._shared.keys() - self._doubled))
        # A file that never stood for a memory of ours is someone else's, and stays.
        gone = [name for name in unshared if self.entries[name].id in self.seen.latest or not self.entries[name].digest]
        return Plan(gone, write)

    def _own_note(self, stem: str) -> str | None:
        """A skill's steps are in `data`, and not in the body as well, so that they come back as steps."""
        if not (memory := self._shared.get(stem)):
            return None
        links = sorted((link, self._stems[id_]) for link, id_ in self.in_use[memory.id].links if id_ in self._stems)
        data = {name: value for name, value in memory.data.items() if (name, value) != ("context", memory.context)}
        more: dict[str, object] = {"importance": memory.importance or "0", "data": travelling(data)}
        more |= {str(link): [f"[[{other}]]" for sort, other in links if sort is link] for link in _LINKS}
        return as_body(note(stem, replace(memory, data={"context": memory.context}), more))

    def apply(self, plan: Plan[Tie]) -> None:
        """The indexes follow the notes."""
        super().apply(plan)
        if not self.is_read_only and (self._is_syncing or self.report.written or self.report.removed):
            if self.folder.read(".gitattributes") is None:
                self.write(".gitattributes", _ATTRIBUTES)
            for layer in _LAYERS:
                with self.noting():
                    self._write_index(layer)

    def _index(self, layer: str) -> dict[str, str]:
        """Its entries by heading. What stands before the first is under the empty name."""
        entries: dict[str, str] = {}
        for entry in filter(str.strip, _HEADING.split(self.text_of(f"{layer}.md") or "")):
            stem = entry.partition("\n")[0][2:].strip() if entry.startswith("# ") else ""
            if entry.strip() not in entries.get(stem, ""):
                entries[stem] = f"{entries.get(stem, '')}\n{entry.strip()}\n".lstrip()
        return entries

    def _write_index(self, layer: str) -> None:
        """From the files, not the store, so that everyone writes the same. What was written by hand is kept."""
        old, dropped = self._index(layer), set(map(stem_of, self.report.removed))
        by_hand = {stem: _OUR_LINE.sub("", entry).strip() for stem, entry in old.items() if stem not in dropped}
        entries = {stem: old[stem] for stem, rest in by_hand.items() if rest or "\nnote: " not in old[stem]}
        for name in self.folder.names(f"{layer}.d", ".md"):
            stem = stem_of(name)
            try:
                read = read_note(self.text_of(name) or "", name)
                said = {"title": read.text("description"), "trigger": read.text("trigger"), "until": read.text("until")}
            except InvalidInput:  # named already; the index keeps what it said
                entries |= {stem: old[stem]} if stem in old else {}
                continue
            if said["title"]:
                own = "".join(
                    f"{each}: {one_line(value)}\n" for each, value in (said | {"note": name}).items() if value
                )
                # With a blank line inside, git would align two entries on it and mix them.
                entries[stem] = f"# {stem}\n{own}" + (f"\n{by_hand[stem]}\n" if by_hand.get(stem) else "")
        if entries or layer == Layer.LONG:
            self.write(f"{layer}.md", "\n".join(entries[stem] for stem in sorted(entries)))
        else:
            self.folder.remove(f"{layer}.md")


def _is_shareable(memory: Memory, agent: str) -> bool:
    return (
        memory.project is not None
        and memory.namespace in (agent, SHARED)
        and not (memory.personal or memory.kind in _NEVER_SHARED or memory.origin is Origin.UNTRUSTED)
        and memory.status in (Status.OPEN, Status.STALE)
    )


def _path(stem: str, layer: Layer) -> str:
    return f"{layer}.d/{stem}.md"


def _data_in(read: Note) -> dict[str, Any]:
    try:
        data = json.loads(read.text("data") or "{}")
        return travelling(data | ({"context": read.text("context")} if read.text("context") else {}))
    except (ValueError, TypeError, RecursionError):
        raise InvalidInput("data is not a JSON object on one line. Correct it, or remove it.") from None


def _importance_in(read: Note) -> float | None:
    try:
        return float(read.text("importance")) if read.text("importance") else None
    except ValueError:
        raise InvalidInput("importance is no number. Use one from 0 to 1.") from None


def _links(read: Note) -> set[tuple[Link, str]]:
    return {each for each in links_in(read) if each[0] in _LINKS}


def _load(path: str) -> dict[str, Tie]:
    try:
        return {stem: Tie(**tie) for stem, tie in json.loads(plain_files.read(path) or b"{}").items()}
    except (ValueError, TypeError, AttributeError):
        raise InvalidInput(f"{path} is damaged. Remove it, and sync again.") from None
