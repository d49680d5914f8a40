"""What Engram last wrote in a vault. It is how an edit is told from a note that is merely out of date."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from engram.core.decode import decode_text
from engram.core.errors import InvalidInput
from engram.core.folder import Folder
from engram.core.wire import from_json, to_json

MANIFEST = ".engram/vault.json"
_ID = re.compile(r"""^id[ \t]*:[ \t]*["']?(\w+)""", re.MULTILINE | re.IGNORECASE)


@dataclass
class Entry:
    """One file."""

    digest: str
    id: str = ""
    """The version that a note shows. Empty for a day of the journal."""
    status: str = ""
    mentions: dict[str, str] = field(default_factory=dict)
    """The ids behind the names in it."""
    links: list[tuple[str, str]] = field(default_factory=list)
    """Each link's type, and the id that it leads to."""
    extra: str = ""
    name: str = ""
    """The name that the user gave the file."""
    is_held: bool = False
    """Whether its edit or deletion was put in the inbox."""


@dataclass
class Manifest:
    agent: str
    timezone: str
    files: dict[str, Entry] = field(default_factory=dict)

    @property
    def ids(self) -> list[str]:
        return sorted({id_ for each in self.files.values() for id_ in (each.id, *each.mentions.values()) if id_})

    def save(self, folder: Folder) -> None:
        folder.write(MANIFEST, json.dumps(to_json(self)))


def load(folder: Folder) -> Manifest | None:
    if (content := folder.read(MANIFEST)) is None:
        return None
    try:
        manifest: Manifest = from_json(json.loads(content), Manifest)
        manifest.ids  # noqa: B018  # fails if the entries have another shape
    except (ValueError, TypeError, AttributeError):
        raise InvalidInput(f"{folder.root / MANIFEST} is damaged. Remove it, and run `engram vault` again.") from None
    return manifest


def digest(text: str | None) -> str:
    """Empty for a file that is not there."""
    return "" if text is None else hashlib.sha256(text.encode()).hexdigest()[:32]


def text_of(folder: Folder, name: str) -> str | None:
    """However it was saved, so that another encoding or line end is no edit."""
    content = folder.read(name)
    return None if content is None else decode_text(content, name)


def stem_of(name: str) -> str:
    return name.rpartition("/")[2].removesuffix(".md")


def strays(folder: Folder, manifest: Manifest, present: list[str]) -> Iterator[tuple[str, str]]:
    """The files that carry an id and are not where one was written, each with that id."""
    for name in present:
        if name not in manifest.files:
            with suppress(InvalidInput):
                head = (text_of(folder, name) or "").lstrip().partition("\n---")[0]
                if head.startswith("---") and (found := _ID.search(head)):
                    yield name, found[1].lower()
