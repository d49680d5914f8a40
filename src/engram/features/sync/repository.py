"""Sharing through git: a project's memories as `.memory/` in its checkout, and what others put there."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from engram.core import plain_files
from engram.core.caller import SHARED
from engram.core.errors import Forgotten, InvalidInput, NotFound
from engram.core.fields import DETAILS, FIELDS
from engram.core.folder import Folder, file_stem
from engram.core.kinds import Action, Kind, Layer, Link, Origin, Status
from engram.core.mirrors import SHARING, Mirror
from engram.core.paths import data_folder
from engram.core.records import Draft, Memory
from engram.features.exporting.notes import note
from engram.features.sync.manifest import digest, stem_of, text_of
from engram.features.sync.notes import Note, as_body, links_in, read_note
from engram.features.sync.store import StoreSide, Synced, travelling
from engram.features.sync.vault import noting
from engram.language.shape import one_line

FOLDER = ".memory"
_LAYERS = (Layer.LONG, Layer.SHORT)
_NEVER_SHARED = (Kind.IDENTITY, Kind.PERSON, Kind.PREFERENCE, Kind.HANDOFF)
# An index is made from the notes, so keeping both sides of a merge is always right.
_ATTRIBUTES = "/long.md merge=union\n/short.md merge=union\n"
# Not `contradicts`: it would put a remark in a briefing on a stranger's word.
_LINKS = (Link.RELATES_TO, Link.DEPENDS_ON, Link.DERIVED_FROM)
_WHY = "\n\n**Why:** "
_HEADING = re.compile(r"^(?=# )", re.MULTILINE)
_MADE_FROM_NOTE = re.compile(
    r"# .*\n(?=(?s:.*)^note: )(?:\n|(?:# |(?:title|trigger|until|note): ).*\n)*+", re.MULTILINE
)
_INDEX_LINE = re.compile(r"^(title|trigger|until): *(.*)\n?", re.MULTILINE)


@dataclass
class _Tie:
    """What the last sync of this checkout knew of one note."""

    digest: str = ""
    """Of the file. Empty once it is found missing."""
    id: str = ""
    """The shared memory that the file stands for."""
    ours: str = ""
    """The digest of that memory's own note, when the file last agreed with it or was left to differ."""
    arrival: str = ""


def is_shareable(memory: Memory, agent: str) -> bool:
    return (
        memory.project is not None
        and memory.namespace in (agent, SHARED)
        and not (memory.personal or memory.kind in _NEVER_SHARED or memory.origin is Origin.UNTRUSTED)
        and memory.status in (Status.OPEN, Status.STALE)
    )


class Repository:
    """Use with the mirrors' lock held. What it knows is kept outside the checkout, where no commit can change it."""

    def __init__(self, store: StoreSide, mirror: Mirror) -> None:
        self._store, self._mirror = store, mirror
        self._folder = Folder(mirror.folder, private=False).inside(FOLDER)
        self._report = Synced(folder=str(self._folder.root))
        name = hashlib.sha256(json.dumps([mirror.store, mirror.agent, mirror.folder]).encode()).hexdigest()[:16]
        self._state = data_folder() / "mirrors" / f"{name}.json"
        self._ties = _load(self._state)
        ids = {id_ for tie in self._ties.values() for id_ in (tie.id, tie.arrival) if id_}
        self._seen = store.look(sorted(ids), project_only=True)
        self._dropped: set[str] = set()
        self._links = {each.memory.id: each.links for each in self._seen.filed}
        self._stems = {tie.arrival: stem for stem, tie in self._ties.items() if tie.arrival}
        """The note of each memory that has arrived, or is shared."""
        self._relinks: list[tuple[str, set[tuple[Link, str]], bool]] = []

    def sync(self, *, create: bool = False) -> Synced:
        if not create and not self._folder.root.is_dir():
            self._report.warnings.append(
                f"This branch has no {FOLDER}/, so nothing was synced. `engram share` adds it."
            )
            return self._report
        shareable = [each.memory for each in self._seen.filed if is_shareable(each.memory, self._mirror.agent)]
        ours = {file_stem(each.key): each for each in sorted(shareable, key=lambda each: each.namespace != SHARED)}
        self._stems |= {memory.id: stem for stem, memory in ours.items()}
        try:
            self._erase()
            files = self._notes()
            for stem in sorted({*files, *ours, *self._ties}):
                with noting(self._report):
                    self._sync_note(stem, files.get(stem, []), ours.get(stem))
            self._link_arrivals()
            self._finish()
        finally:
            self._save()
        return self._report

    def erase_forgotten(self) -> Synced:
        try:
            self._erase()
            is_changed = self._mirror.sort == SHARING and self._rewrite_blanked()
            if self._dropped or is_changed:
                self._finish()
        finally:
            self._save()
        return self._report

    def _rewrite_blanked(self) -> bool:
        """Only erasing changes a memory's words, or its key with them, without making a new version."""
        now, files = {each.memory.id: each.memory for each in self._seen.filed}, self._notes()
        tied = [(stem, now[tie.id], tie.ours) for stem, tie in self._ties.items() if tie.id in now]
        changed = [(stem, memory) for stem, memory, ours in tied if digest(self._note(stem, memory)) != ours]
        for old, memory in changed:
            for stem in dict.fromkeys([old, file_stem(memory.key)]):
                self._sync_note(stem, files.get(stem, []), memory if stem == file_stem(memory.key) else None)
        return bool(changed)

    def _erase(self) -> None:
        erased = set(self._seen.erased)
        if self._mirror.sort == SHARING:
            self._folder.sweep()
        for stem, tie in list(self._ties.items()):
            if (tie.id or tie.arrival) in erased:
                for layer in _LAYERS if self._mirror.sort == SHARING else ():
                    self._remove(f"{layer}.d/{stem}.md")
                del self._ties[stem]

    def _note(self, stem: str, memory: Memory | None) -> str | None:
        """A skill's steps are in `data`, and not in the body as well, so that they come back as steps."""
        if not memory:
            return None
        links = sorted((link, self._stems[id_]) for link, id_ in self._links[memory.id] if id_ in self._stems)
        data = travelling(
            {name: value for name, value in memory.data.items() if (name, value) != ("context", memory.context)}
        )
        more: dict[str, object] = {"importance": memory.importance or "0", "data": data}
        more |= {str(link): [f"[[{other}]]" for sort, other in links if sort is link] for link in _LINKS}
        bare = replace(memory, data={"context": memory.context})
        return as_body(note(stem, bare, more))

    def _link_arrivals(self) -> None:
        """After all the notes, since a link may lead to one that came later. The next sync sees the result."""
        ids = {stem: tie.arrival for stem, tie in self._ties.items() if tie.arrival}
        ids |= {stem: id_ for id_, stem in self._stems.items()}
        for stem, links, is_linked in self._relinks:
            for link, other in sorted(links):
                if stem in ids and other in ids and stem != other:
                    with suppress(NotFound):
                        self._store.relink(ids[stem], ids[other], link, is_linked)

    def _notes(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for layer in _LAYERS:
            for name in self._folder.names(f"{layer}.d", ".md"):
                found.setdefault(stem_of(name), []).append(name)
        return found

    def _sync_note(self, stem: str, names: list[str], memory: Memory | None) -> None:
        if len(names) > 1:
            raise InvalidInput(f"{' and '.join(names)} are one memory. Merge them into one file.")
        name, tie = next(iter(names), ""), self._ties.setdefault(stem, _Tie())
        text, own = text_of(self._folder, name) if name else None, self._note(stem, memory)
        is_asked = digest(text) != tie.digest and self._notice(stem, name, text, memory)
        if digest(text) != tie.digest:  # it was not taken in, so it may not be replaced
            return
        if is_asked or (tie.arrival if name else memory and memory.id) in self._seen.waiting:
            self._report.asked.append(name or f"{memory and memory.layer}.d/{stem}.md")
        elif memory and memory.id == tie.arrival:
            tie.id, tie.ours, tie.arrival = memory.id, digest(own), ""
        elif self._mirror.sort != SHARING:
            return
        elif memory and own and (not name or digest(own) != tie.ours):
            self._write(path := f"{memory.layer}.d/{stem}.md", own)
            if name and name != path:
                self._folder.remove(name)
            self._ties[stem] = _Tie(digest(own), memory.id, digest(own))
        elif not memory and (not name or tie.id in self._seen.latest):
            if name:
                self._remove(name)
            del self._ties[stem]

    def _notice(self, stem: str, name: str, text: str | None, memory: Memory | None) -> bool:
        """The file has changed by no doing of ours. Returns whether that raised a question."""
        tie, own = self._ties[stem], self._note(stem, memory)
        draft = self._draft(name, text) if text is not None else None
        theirs, mine, was_in_step = _links_in(text, name), _links_in(own, name), digest(own) == tie.ours
        for earlier in {tie.arrival, memory.id if memory and not tie.digest else ""} & set(self._seen.waiting):
            self._store.withdraw_question(earlier)
            self._seen.waiting.remove(earlier)
        tie.arrival, is_asked = "", False
        if not draft:
            is_asked = bool(memory and self._store.report_deleted(memory.id))
        elif memory and own and draft == self._draft(name, own) and name.startswith(memory.layer):
            tie.id, tie.ours = memory.id, digest(own)
        else:
            try:
                received = self._store.receive(draft)
            except Forgotten as error:
                self._report.warnings.append(f"{name}: {error}")
                return False
            except InvalidInput as error:
                raise InvalidInput(f"{name}: {error}") from None
            is_asked = received.action is Action.CREATED
            tie.arrival, tie.id, tie.ours = received.memory.id, memory.id if memory else "", tie.ours or digest(own)
        self._relinks.append((stem, theirs - mine, True))
        if draft and was_in_step:  # else a link may be new here, and not removed there
            self._relinks.append((stem, mine - theirs, False))
        tie.digest = digest(text)
        return is_asked

    def _draft(self, name: str, text: str) -> Draft:
        """A note written by hand may have no frontmatter, and its title in the index."""
        read, stem, layer = read_note(text, name), stem_of(name), name.partition(".")[0]
        listed = {} if read.has_frontmatter else dict(_INDEX_LINE.findall(self._index(layer).get(stem, "")))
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
            importance=_importance_in(read, name),
            data=_data_in(read, name) or None,
            source=f"{FOLDER}/{name}",
        )

    def _index(self, layer: str) -> dict[str, str]:
        """Its entries by heading. What stands before the first is under the empty name."""
        entries: dict[str, str] = {}
        for entry in filter(str.strip, _HEADING.split(text_of(self._folder, f"{layer}.md") or "")):
            stem = entry.partition("\n")[0][2:].strip() if entry.startswith("# ") else ""
            if entry.strip() not in entries.get(stem, ""):
                entries[stem] = f"{entries.get(stem, '')}\n{entry.strip()}\n".lstrip()
        return entries

    def _finish(self) -> None:
        if self._folder.read("invariant.md"):
            self._report.warnings.append("invariant.md was not read: a repository cannot set what holds everywhere.")
        if self._mirror.sort != SHARING:
            return
        if self._folder.read(".gitattributes") is None:
            self._write(".gitattributes", _ATTRIBUTES)
        for layer in _LAYERS:
            with noting(self._report):
                self._write_index(layer)

    def _write_index(self, layer: str) -> None:
        """From the files, not the store, so that everyone writes the same. Entries written by hand are kept."""
        entries = {
            stem: entry
            for stem, entry in self._index(layer).items()
            if stem not in self._dropped and not _MADE_FROM_NOTE.fullmatch(entry)
        }
        for name in self._folder.names(f"{layer}.d", ".md"):
            stem = stem_of(name)
            try:
                read = read_note(text_of(self._folder, name) or "", name)
                fields = {each: read.text(each) for each in ("description", "trigger", "until")}
            except InvalidInput:  # named already; the index keeps what it said
                entries |= {each: entry for each, entry in self._index(layer).items() if each == stem}
                continue
            if title := fields.pop("description"):
                lines = {"title": title, **fields, "note": name}
                own = "".join(f"{each}: {one_line(value)}\n" for each, value in lines.items() if value)
                by_hand = re.sub(r"(?m)^(?:# |(?:title|trigger|until|note):).*\n", "", entries.get(stem, "")).strip()
                # With a blank line inside, git would align two entries on it and mix them.
                entries[stem] = f"# {stem}\n{own}" + (f"\n{by_hand}\n" if by_hand else "")
        if entries or layer == Layer.LONG:
            self._write(f"{layer}.md", "\n".join(entries[stem] for stem in sorted(entries)))
        else:
            self._folder.remove(f"{layer}.md")

    def _write(self, name: str, text: str) -> None:
        """A checkout with CRLF line ends is left as it is."""
        if text_of(self._folder, name) != text and self._folder.write(name, text):
            self._report.written.append(name)

    def _remove(self, name: str) -> None:
        if self._folder.remove(name):
            self._report.removed.append(name)
            self._dropped.add(stem_of(name))

    def _save(self) -> None:
        ties = {stem: asdict(tie) for stem, tie in self._ties.items() if tie != _Tie()}
        plain_files.write_private(str(self._state), json.dumps(ties).encode())


def _data_in(read: Note, name: str) -> dict[str, Any]:
    try:
        data = json.loads(read.text("data") or "{}")
        return travelling(data | ({"context": read.text("context")} if read.text("context") else {}))
    except (ValueError, TypeError, RecursionError):
        raise InvalidInput(f"{name}: data is not a JSON object on one line. Correct it, or remove it.") from None


def _importance_in(read: Note, name: str) -> float | None:
    try:
        return float(read.text("importance")) if read.text("importance") else None
    except ValueError:
        raise InvalidInput(f"{name}: importance is no number. Use one from 0 to 1.") from None


def _links_in(text: str | None, name: str) -> set[tuple[Link, str]]:
    return {each for each in links_in(read_note(text or "", name)) if each[0] in _LINKS}


def _load(path: Path) -> dict[str, _Tie]:
    try:
        return {stem: _Tie(**tie) for stem, tie in json.loads(plain_files.read(str(path)) or b"{}").items()}
    except (ValueError, TypeError, AttributeError):
        raise InvalidInput(f"{path} is damaged. Remove it, and sync again.") from None
