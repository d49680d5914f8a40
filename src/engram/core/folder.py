"""Reads and writes inside one chosen folder. No name and no symbolic link leads out of it."""

import hashlib
import os
import re
import secrets
import stat
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from engram.core import limits
from engram.core.errors import InvalidInput
from engram.core.plain_files import once_free

_PLAIN_NAME = re.compile(r"[^\W_]++(?:[-_][^\W_]++)*+")
_DEVICE = re.compile(r"con|prn|aux|nul|(?:com|lpt)[\d¹²³]")
_PARTIAL = re.compile(r"\.engram-[0-9a-f]{12}\.partial")
_NAME_BYTES = 100
_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)


class Folder:
    """Names are relative, with `/` between their parts. Every failure is an `InvalidInput`.

    The root itself may be a link, since the user chose it. For a folder that came with a repository, use
    `Folder(checkout).inside(".memory")`. With `private`, only its owner can read what is made.
    """

    def __init__(self, root: str | os.PathLike[str], *, private: bool = True) -> None:
        self.root = located(root)
        self._private = private

    def inside(self, name: str) -> "Folder":
        return Folder(self.path(name), private=self._private)

    def path(self, name: str) -> Path:
        """Where the name leads, if that is inside the folder and past no link. It need not exist."""
        path = self.root
        for part in name.split("/"):
            if _is_unsafe(part):
                raise InvalidInput(f"{name!r} does not name a file inside {self.root}. Use a plain relative name.")
            path /= part
            if _is_link(path):
                raise InvalidInput(f"{path} is a symbolic link, which is not followed. Remove it, or put a copy there.")
        return path

    def read(self, name: str) -> bytes | None:
        """None if there is no such file."""
        path = self.path(name)
        try:
            found = path.lstat()
            if not stat.S_ISREG(found.st_mode):
                raise InvalidInput(f"{path} is not an ordinary file. Move it away.")
            if found.st_size > limits.SYNCED_FILE_BYTES:
                most = limits.SYNCED_FILE_BYTES // limits.MB
                raise InvalidInput(f"{path} is larger than {most} MB. Split it, or move it away.")
            with open(path, "rb", opener=lambda at, flags: os.open(at, flags | _NO_FOLLOW)) as file:
                return file.read()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise _failure("read", path, error) from None

    def write(self, name: str, content: str | bytes) -> bool:
        """Whether the file changed. One that already has this content is not touched."""
        path, data = self.path(name), content.encode() if isinstance(content, str) else content
        try:
            if path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data:
                return False
            for parent in reversed(path.parents):
                if not parent.is_dir():
                    parent.mkdir(0o700 if self._private else 0o777, exist_ok=True)
        except OSError as error:
            raise _failure("write", path, error) from None
        with replacing(path, private=self._private) as file:
            file.write(data)
        return True

    def remove(self, name: str) -> bool:
        """Whether there was such a file. Folders that it leaves empty go too, but for the root."""
        path = self.path(name)
        try:
            once_free(path.unlink)
        except FileNotFoundError:
            return False
        except OSError as error:
            raise _failure("remove", path, error) from None
        with suppress(OSError):
            for parent in path.parents[: name.count("/")]:
                parent.rmdir()
        return True

    def sweep(self) -> None:
        """Remove what writers that were killed left half written. Only for a folder that nobody else writes to now."""
        for here, folders, files in walk(self.root):
            folders[:] = [each for each in folders if not _is_link(here / each) and each != ".git"]
            for name in filter(_PARTIAL.fullmatch, files):
                self.remove((here / name).relative_to(self.root).as_posix())

    def names(self, under: str = "", ending: str = "") -> list[str]:
        """The ordinary files at any depth, sorted. Links, and whatever is hidden below `under`, are left out."""
        found = []
        for here, folders, files in walk(self.path(under) if under else self.root):
            folders[:] = [each for each in folders if not each.startswith(".") and not _is_link(here / each)]
            paths = (here / each for each in files if each.endswith(ending) and not each.startswith("."))
            found += [path.relative_to(self.root).as_posix() for path in paths if not _is_link(path) and path.is_file()]
        return sorted(found)


def file_stem(name: str) -> str:
    """A file's name without its ending, valid on every system. Names that differ, even in case, stay apart."""
    is_folded = name == unicodedata.normalize("NFKC", name).casefold()
    if is_folded and _PLAIN_NAME.fullmatch(name) and not _DEVICE.fullmatch(name) and len(name.encode()) <= _NAME_BYTES:
        return name
    words = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))
    start = words.encode()[: _NAME_BYTES - 9].decode(errors="ignore").strip("-") or "memory"
    return f"{start}-{hashlib.sha256(name.encode(errors='surrogatepass')).hexdigest()[:8]}"


def located(path: str | os.PathLike[str]) -> Path:
    """Where a path that the user gave leads."""
    if not isinstance(path, str | os.PathLike) or not str(path).strip() or "\0" in str(path):
        raise InvalidInput(f"{path!r} is not a path. Name a file or a folder.")
    try:
        return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111  (pathlib's fails on "~notes.md")
    except (OSError, ValueError) as error:
        raise InvalidInput(f"Cannot use the path {path!r} ({error}). Give the full path.") from None


@contextmanager
def replacing(path: Path, *, private: bool = True) -> Iterator[BinaryIO]:
    """A file that takes the path's place, whole and on disk, when the block ends well. A link there is not followed."""
    partial = path.with_name(f".engram-{secrets.token_hex(6)}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if private else 0o666)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        once_free(partial.replace, path)
    except OSError as error:
        raise _failure("write", path, error) from None
    finally:
        with suppress(OSError):
            partial.unlink()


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


def listing(folder: Path) -> dict[str, Path]:
    """What a folder holds, by names in lower case. Nothing if it cannot be read."""
    try:
        return {each.name.lower(): each for each in folder.iterdir()}
    except OSError:
        return {}


def _is_unsafe(part: str) -> bool:
    # Windows drops final dots and spaces, and reads a backslash or a colon as part of a path.
    return not part.strip(". ") or "\0" in part or (os.name == "nt" and bool({"\\", ":"} & set(part)))


def _is_link(path: Path) -> bool:
    try:
        found = path.lstat()
    except (OSError, UnicodeError):
        return False
    is_junction = getattr(found, "st_reparse_tag", None) == getattr(stat, "IO_REPARSE_TAG_MOUNT_POINT", -1)
    return stat.S_ISLNK(found.st_mode) or is_junction


def _failure(verb: str, path: Path, error: OSError) -> InvalidInput:
    return InvalidInput(
        f"Cannot {verb} {path}: {error.strerror or error}. Check the path, its permissions and the disk."
    )
