"""Keeps a folder of notes in step with the store. A vault and a repository's `.memory/` differ only in their answers.

Three things are compared: the files, what was last known of each (its `Entry`), and a `Snapshot` of the store.
A file that differs from its entry was changed by someone else: a sync takes it in, and until then nothing replaces it.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from engram.core.decode import decode_text
from engram.core.errors import Forgotten, InvalidInput, NotAllowed, NotFound
from engram.core.folder import Folder
from engram.features.sync.store import Snapshot, report_deleted, withdraw_question
from engram.handle import Handle
from engram.language.frontmatter import Note, read_note

Look = Callable[..., Snapshot]
"""The operation `snapshot`, run through a handle or on a job's context."""
UNREAD = "unread"
"""The digest of no text, so that whatever the file holds counts as changed."""


@dataclass(frozen=True, kw_only=True)
class Synced:
    """What one sync of one folder did. The lists name files in it."""

    folder: str
    taken: list[str] = field(default_factory=list)
    """Edits that are now in the store."""
    asked: list[str] = field(default_factory=list)
    """Edits, deletions and arrivals that wait in the inbox."""
    written: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What was left as it is: the file, the cause and the remedy."""
    warnings: list[str] = field(default_factory=list)


@dataclass
class Entry:
    """What is known of one file. It is saved as JSON, so the fields keep their names."""

    digest: str = ""
    """Of its text, as last written or taken in. Empty while there is no file."""
    id: str = ""
    """The version of a memory that it shows, if any."""


E = TypeVar("E", bound=Entry)


@dataclass(frozen=True)
class Write(Generic[E]):
    name: str
    text: str
    entry: E
    old: str | None = None
    """The file that it replaces, under this name or another."""


@dataclass(frozen=True)
class Plan(Generic[E]):
    """What the store wants of the folder. Files that someone has changed are passed over when it is applied."""

    remove: list[str]
    write: list[Write[E]]


class SyncedFolder(ABC, Generic[E]):
    """Use with the register's lock held."""

    is_read_only = False

    def __init__(self, folder: Folder, entries: dict[str, E], look: Look) -> None:
        self.folder, self.entries, self.look = folder, entries, look
        self.report = Synced(folder=str(folder.root))
        self._look_again()

    def sync(self, memory: Handle) -> Synced:
        """Take in what has changed in the folder, then bring it up to date."""
        try:
            self.erase()
            self.take_changes(memory)
            self._look_again()
            self.report.asked[:] = sorted({*self.report.asked, *filter(self._is_waiting, self.entries)})
            self.apply(self.plan())
        finally:
            self.save()
        return self.report

    def refresh(self) -> Synced:
        """Bring the folder up to date, and leave its edits for the next sync."""
        try:
            self.erase()
            self.apply(self.plan())
        finally:
            self.save()
        return self.report

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """Which memories the folder is for, and what has become of the ids in it."""

    @abstractmethod
    def forgotten_files(self) -> list[str]:
        """Those that hold a memory which was erased."""

    @abstractmethod
    def find_notes(self) -> list[str]:
        """The files whose changes are taken in, each with an entry under its name."""

    @abstractmethod
    def memory_of(self, name: str) -> str | None:
        """The id of the latest version of the memory that a file stands for."""

    @abstractmethod
    def offered_by(self, name: str) -> str | None:
        """The id under which the inbox may be asking about what a file says."""

    @abstractmethod
    def take(self, memory: Handle, edited: Note) -> None:
        """Store what a changed file says, as far as it is trusted."""

    @abstractmethod
    def plan(self) -> Plan[E]:
        """Where each note goes, and how it reads."""

    @abstractmethod
    def save(self) -> None:
        """Keep the entries for the next time."""

    def erase(self) -> None:
        """Forgetting outranks an edit."""
        if not self.is_read_only:
            with self.noting():
                self.folder.sweep()
        for name in self.forgotten_files():
            with self.noting():
                self._remove(name)

    def take_changes(self, memory: Handle) -> None:
        for name in self.find_notes():
            with self.noting(name):
                if digest(text := self.text_of(name)) != self.entries[name].digest:
                    self._take_change(memory, name, text)

    def apply(self, plan: Plan[E]) -> None:
        if self.is_read_only:
            return
        for name in filter(self.may_remove, plan.remove):
            with self.noting():
                self._remove(name)
        for each in plan.write:
            with self.noting():
                self._put(each)

    def text_of(self, name: str) -> str | None:
        """However it was saved, so that another encoding or line end is no edit."""
        content = self.folder.read(name)
        return None if content is None else decode_text(content, name)

    def may_replace(self, name: str) -> bool:
        """Only while it is as its entry says, and the inbox has no question about it."""
        with suppress(InvalidInput):
            return not self._is_waiting(name) and digest(self.text_of(name)) == self.entries[name].digest
        return False

    def may_remove(self, name: str) -> bool:
        with suppress(InvalidInput):
            return self.folder.read(name) is None or self.may_replace(name)
        return False

    def write(self, name: str, text: str) -> None:
        if self.text_of(name) != text and self.folder.write(name, text):
            self.report.written.append(name)

    @contextmanager
    def noting(self, name: str = "") -> Iterator[None]:
        """One bad file stops no other."""
        try:
            yield
        except Forgotten as error:
            self.report.warnings.append(f"{name}: {error}")
        except (InvalidInput, NotAllowed, NotFound) as error:
            if (problem := str(error) if name in str(error) else f"{name}: {error}") not in self.report.problems:
                self.report.problems.append(problem)

    def _look_again(self) -> None:
        self.seen = self.snapshot()
        self.in_use = {each.memory.id: each for each in self.seen.filed}
        self._waiting = set(self.seen.waiting)

    def _asked_about(self, name: str) -> str | None:
        return self.offered_by(name) if self.entries[name].digest else self.memory_of(name)

    def _is_waiting(self, name: str) -> bool:
        return self._asked_about(name) in self._waiting

    def _take_change(self, memory: Handle, name: str, text: str | None) -> None:
        note = None if text is None else read_note(text, name)
        if (asked := self._asked_about(name)) and asked in self._waiting:
            memory.run(withdraw_question, asked)
            self.entries[name].digest = UNREAD  # so that it is asked again, if this text fails and the last comes back
        if note:
            self.take(memory, note)
        elif (current := self.memory_of(name)) and current in self.in_use:
            memory.run(report_deleted, current)
        self.entries[name].digest = digest(text)

    def _put(self, wanted: Write[E]) -> None:
        name, old = wanted.name, wanted.old
        if name == old and wanted.entry.digest == self.entries[name].digest and not self._is_waiting(name):
            self.entries[name] = wanted.entry
        elif name != old and self.text_of(name) not in (None, wanted.text):
            self.report.warnings.append(f"{name} has your own words, so it is not updated. Move it to resume.")
        elif not old or self.may_replace(old):
            self.write(name, wanted.text)
            self.entries[name] = wanted.entry
            if old and old != name:
                self.folder.remove(old)
                del self.entries[old]

    def _remove(self, name: str) -> None:
        if not self.is_read_only and self.folder.remove(name):
            self.report.removed.append(name)
        self.entries.pop(name, None)


def digest(text: str | None) -> str:
    """Empty for a file that is not there."""
    return "" if text is None else hashlib.sha256(text.encode()).hexdigest()[:32]


def stem_of(name: str) -> str:
    return name.rpartition("/")[2].removesuffix(".md")
