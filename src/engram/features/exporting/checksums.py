"""Puts a layout into a folder. A list of checksums there tells an earlier export's files from the user's own.

Unlike a synced folder, an export knows no ids and takes no edit back, and is written whole or not at all.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import NamedTuple

from engram.core.errors import InvalidInput
from engram.core.folder import Folder

_NAMES_SHOWN = 5


class Written(NamedTuple):
    written: list[str]
    removed: list[str]
    notices: list[str]


def write_layout(folder: Folder, layout: str, files: Mapping[str, str], *, overwrite: bool) -> Written:
    """Every file is checked before the first is written."""
    ledger = f".engram-{layout}"
    ours = _read_ledger(folder, ledger)
    wanted = {name: _checksum(text.encode()) for name, text in files.items()}
    found = {name: _checksum(data) for name in {*wanted, *ours} if (data := folder.read(name)) is not None}
    theirs = sorted(name for name, has in found.items() if has != wanted.get(name) and has not in ours.get(name, ()))
    if (in_the_way := [name for name in theirs if name in wanted]) and not overwrite:
        more = f" and {len(in_the_way) - _NAMES_SHOWN} more" if len(in_the_way) > _NAMES_SHOWN else ""
        raise InvalidInput(
            f"Nothing was written: it would replace your own {', '.join(in_the_way[:_NAMES_SHOWN])}{more} in "
            f"{folder.root}. Choose another folder, or pass --overwrite."
        )
    if any(found.get(name) != checksum for name, checksum in wanted.items()):
        # If the export is cut short, the next one knows both the old files and the new ones.
        _write_ledger(folder, ledger, ours | {name: [*ours.get(name, ()), new] for name, new in wanted.items()})
    written = [name for name, text in files.items() if folder.write(name, text)]
    removed = [name for name in sorted(found.keys() - {*wanted, *theirs}) if folder.remove(name)]
    if wanted or ours:
        _write_ledger(folder, ledger, {name: [checksum] for name, checksum in wanted.items()})
    kept = [
        f"{name} was kept because you edited it, though its memory is gone." for name in theirs if name not in wanted
    ]
    return Written(written, removed, kept)


def _checksum(data: bytes) -> str:
    """Git may change the ends of lines, and that is no edit."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()


def _read_ledger(folder: Folder, name: str) -> dict[str, list[str]]:
    """Without a readable one, every file counts as the user's."""
    data = folder.read(name)
    try:
        listed = json.loads(data or b"{}")
    except (ValueError, RecursionError):
        return {}
    entries = listed.items() if isinstance(listed, dict) else ()
    return {file: sums for file, sums in entries if file.endswith(".md") and isinstance(sums, list)}


def _write_ledger(folder: Folder, name: str, checksums: Mapping[str, list[str]]) -> None:
    folder.write(name, json.dumps(checksums, sort_keys=True, ensure_ascii=False, separators=(",\n", ":")) + "\n")
