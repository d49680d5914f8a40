"""Numbered migrations. The format version, of a store and of its exports, is the number of the last one applied."""

import re
import secrets
from collections.abc import Mapping
from pathlib import Path

from engram.core.errors import StoreError
from engram.db.database import Connection

FORMAT_VERSION = 2
_FOLDER = Path(__file__).with_name("migrations")


def check_version(version: int, label: str) -> None:
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{label} was written by a newer Engram (format {version}; this one reads up to {FORMAT_VERSION}). "
            "Upgrade engram-agent to open it, and restart what is running."
        )


def check_unchanged(version: int, opened_as: int, label: str) -> None:
    """A long-lived process may outlast its store's format."""
    check_version(version, label)
    if version != opened_as:
        raise StoreError(f"{label} changed its format while in use, so nothing was written. Open it again.")


def migrate(db: Connection, version: int, dialect: str, types: Mapping[str, str], to: int = FORMAT_VERSION) -> None:
    """Apply the migrations after `version`, inside the caller's transaction and lock.

    `types` fills in the {placeholders}, and may also stand in for the standard types that it names in capitals.
    """
    for number in range(version + 1, to + 1):
        for path in (_FOLDER / f"{number:04}.sql", _FOLDER / f"{number:04}.{dialect}.sql"):
            script = re.sub(r"(?m)^--.*\n", "", path.read_text("utf-8")) if path.exists() else ""
            script = re.sub(r"\b[A-Z]+\b", lambda word: types.get(word[0], word[0]), script)
            for statement in filter(str.strip, script.format_map(types).split(";\n")):
                db.run(statement)
    if version == 0:
        db.run("INSERT INTO meta (name, value) VALUES ('fingerprint_key', ?)", [secrets.token_hex(32)])
