"""A change to one file: worked out, shown, and then made, with a backup."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from difflib import unified_diff
from pathlib import Path

from engram.clients.common import textfile
from engram.clients.common.parts import Part
from engram.clients.common.textfile import TextFile
from engram.core.paths import data_folder
from engram.language.secrets import redact
from engram.setup.block import without_block
from engram.setup.ledger import Ledger


@dataclass(frozen=True)
class Change:
    file: TextFile
    text: str | None
    """None deletes the file."""
    parts: list[str]
    is_first: bool = False
    """Whether the file has nothing of Engram's in it yet."""

    @property
    def action(self) -> str:
        return "delete" if self.text is None else "change" if self.file.exists else "create"

    def diff(self) -> str:
        """Without context and without secrets: these files hold other programs' keys."""
        lines = list(unified_diff(self.file.text.splitlines(), (self.text or "").splitlines(), n=0, lineterm=""))
        return "\n".join(redact(line)[0] for line in lines[2:])


def adding(parts: Iterable[Part]) -> list[Change]:
    changes = []
    for file, its_parts in _by_file(parts):
        text, names = _applied(file, file.text, its_parts, remove=False)
        if names:
            changes.append(Change(file, text, names, not _applied(file, file.text, its_parts, remove=True)[1]))
    return changes


def removing(parts: Iterable[Part], ledger: Ledger) -> list[Change]:
    changes = []
    for file, its_parts in _by_file(parts):
        text, names = _applied(file, file.text, its_parts, remove=True)
        if names:
            left = None if its_parts[0].is_whole_file else _as_it_was(file, text, its_parts, ledger)
            changes.append(Change(file, left, names))
    return changes


def make(change: Change, ledger: Ledger) -> None:
    """The ledger is saved first, so that a change which is cut short can still be undone."""
    file, target = change.file, textfile.real(change.file.path)
    backup = _back_up(file) if file.exists else None
    if change.is_first:
        ledger.originals[str(target)] = backup
        ledger.folders += [str(each) for each in target.parents if not each.exists()]
    ledger.save()
    if change.text is not None:
        return file.write(change.text)
    target.unlink()
    for folder in target.parents:
        if str(folder) in ledger.folders:
            with suppress(OSError):  # something else is in it by now
                folder.rmdir()
                ledger.folders.remove(str(folder))
    return None


def backup_folder() -> Path:
    return data_folder() / "backups" / "setup"


def _by_file(parts: Iterable[Part]) -> list[tuple[TextFile, list[Part]]]:
    grouped: dict[Path, list[Part]] = {}
    for part in parts:
        grouped.setdefault(textfile.real(part.path), []).append(part)
    return [(textfile.read(its_parts[0].path), its_parts) for its_parts in grouped.values()]


def _applied(file: TextFile, text: str, parts: list[Part], *, remove: bool) -> tuple[str, list[str]]:
    """The new text, and the names of the parts that made a difference."""
    names = []
    for part in parts:
        with textfile.blaming(file.path):
            edited = part.remove(text) if remove else part.add(text)
        names += [part.name] if edited != text else []
        text = edited
    return text, names


def _as_it_was(file: TextFile, stripped: str, parts: list[Part], ledger: Ledger) -> str | None:
    """The original to the byte, if Engram's parts are all that has changed since; else the text without them."""
    target = str(textfile.real(file.path))
    if target not in ledger.originals:
        return stripped
    backup = ledger.originals[target]
    original = textfile.read(Path(backup)) if backup else TextFile(file.path)
    if backup and not original.exists:
        return stripped
    installed = _applied(file, original.text, parts, remove=False)[0]
    if _applied(file, installed, parts, remove=True)[0] != stripped:
        return stripped
    return original.text if backup else None


def _back_up(file: TextFile) -> str:
    """Without the block, so that a forgotten invariant does not live on here."""
    place = hashlib.blake2b(os.fsencode(file.path), digest_size=3).hexdigest()
    path = backup_folder() / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{place}-{file.path.name.lstrip('.')}"
    textfile.write_bytes(path, file.encoded(without_block(file.text)))
    return str(path)
