"""Walks a folder that someone else filled, within the limits on its depth and its size."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from engram.domain import limits
from engram.domain.errors import InvalidInput


def walk(root: Path, on_error: Callable[[OSError], None] | None = None) -> Iterator[tuple[Path, list[str], list[str]]]:
    """As `os.walk`, which follows no link to a folder. What the caller removes from `folders` is not entered."""
    entries = 0
    for parent, folders, files in os.walk(root, onerror=on_error):
        here, entries = Path(parent), entries + len(folders) + len(files)
        if len(here.parts) - len(root.parts) > limits.FOLDER_LEVELS:
            raise InvalidInput(
                f"{root} has folders more than {limits.FOLDER_LEVELS} deep, under {here.relative_to(root).parts[0]}."
                " Move those away, or name a folder inside it."
            )
        if entries > limits.FOLDER_ENTRIES:
            raise InvalidInput(
                f"{root} holds more than {limits.FOLDER_ENTRIES:,} files and folders. Name a folder inside it."
            )
        yield here, folders, files
