"""Small checks and helpers that several test files share."""

import os
from contextlib import contextmanager

import pytest

from engram import EngramError


def texts(found):
    return [each.text for each in found]


def files_holding(folder, words):
    """The files under the folder whose bytes hold any of the words, in any case."""
    contents = {path.name: path.read_bytes().lower() for path in folder.rglob("*") if path.is_file()}
    assert contents, f"{folder} has no files to search"
    return [(name, word) for name, data in contents.items() for word in words if word.lower().encode() in data]


@contextmanager
def refused(cause, error=EngramError):
    """Expects an error of one printable line that matches `cause`."""
    with pytest.raises(error, match=f"(?i){cause}") as raised:
        yield raised
    assert str(raised.value).isprintable()


def is_private(path):
    """On Windows a file has its folder's permissions, which its mode does not show."""
    return os.name == "nt" or not path.stat().st_mode & 0o077


def put(home, files):
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(text if isinstance(text, bytes) else text.encode())
