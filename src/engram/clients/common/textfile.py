"""A client's files: finding them, and changing one with its encoding, line ends, permissions and links kept."""

import codecs
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from engram.core import limits, plain_files
from engram.core.decode import read_text
from engram.core.errors import InvalidInput, SettingsError
from engram.core.plain_files import once_free
from engram.language.frame import without_instruction_block

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Malformed(ValueError):
    """Why a text cannot be edited. `blaming` turns this into the error."""


@dataclass(frozen=True)
class TextFile:
    path: Path
    text: str = ""
    exists: bool = False
    mark: bytes = b""
    newline: str = "\n"

    def encoded(self, text: str) -> bytes:
        return self.mark + text.replace("\n", self.newline).encode(*_codec(self.mark))

    def check_writable(self) -> None:
        if self.exists and not (os.access(self.path, os.W_OK) and self.path.stat().st_mode & stat.S_IWUSR):
            raise SettingsError(f"{self.path} is read-only, so it was left untouched. Make it writable and try again.")

    def write(self, text: str) -> None:
        self.check_writable()
        write_bytes(self.path, self.encoded(text))


def absolute(path: str | Path) -> Path:
    """Unlike `Path.resolve`, it keeps links."""
    return Path(os.path.abspath(os.path.expanduser(path)))


def real(path: Path) -> Path:
    """Where the links lead. Unlike `Path.resolve`, it leaves a loop for the reader to report."""
    return Path(os.path.realpath(path))


def path_in_variable(name: str) -> Path | None:
    return absolute(value) if (value := os.environ.get(name)) else None


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


def in_use(path: Path) -> Path | None:
    return path if size_of(path) else None


def matching(folder: Path, *patterns: str) -> list[Path]:
    """The files that are not empty."""
    try:
        return sorted(path for pattern in patterns for path in folder.glob(pattern) if size_of(path))
    except OSError:
        return []


def up_to_repository(folder: Path) -> list[Path]:
    """The folder and those above it, as far as its repository's top. Outside a repository, the folder alone."""
    top = plain_files.repository_of(str(folder)) or folder
    return [each for each in (folder, *folder.parents) if each.is_relative_to(top)]


def from_uri_path(path: str) -> str:
    """Editors spell a drive of Windows as in "/c:/work"."""
    return path[1:] if path[:1] == "/" and path[2:4] == ":/" else path


def peek(path: Path) -> bytes:
    """Empty for what cannot be read, or is no ordinary file."""
    return plain_files.read(str(path)) if os.path.isfile(path) else b""


def peek_text(path: Path) -> str:
    try:
        return read_text(path)
    except InvalidInput:
        return ""


def holds_notes(path: Path) -> bool:
    """Beside Engram's block. A file that cannot be read counts, so that the import says what is wrong with it."""
    try:
        return bool(size_of(path) and without_instruction_block(read_text(path)).strip())
    except InvalidInput:
        return True


def read(path: Path) -> TextFile:
    """A missing file reads as empty."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise SettingsError(f"{path} is not a regular file. Move it aside and try again.")
        if path.stat().st_size > limits.CLIENT_FILE_BYTES:
            raise _unusable(path, f"it is larger than {limits.CLIENT_FILE_BYTES // limits.MB} MB")
        raw = path.read_bytes()
        mark = next((mark for mark in _MARKS if raw.startswith(mark)), b"")
        text = raw[len(mark) :].decode(*_codec(mark))
    except FileNotFoundError:
        return TextFile(path)
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}. Mend that and try again.") from None
    except UnicodeError:
        raise _unusable(path, "it is not valid UTF-16") from None
    if "\0" in text:
        raise _unusable(path, "it is not UTF-8 text")
    # With mixed line ends, each line keeps its own.
    newline = "\r\n" if 0 < text.count("\r\n") == text.count("\n") else "\n"
    return TextFile(path, text.replace(newline, "\n"), True, mark, newline)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except Malformed as reason:
        raise _unusable(path, reason) from None


def _unusable(path: Path, reason: object) -> SettingsError:
    return SettingsError(f"Cannot use {path}: {reason}. It was left untouched; mend it and try again.")


def write_bytes(path: Path, content: bytes) -> None:
    """All or nothing, through any link. A new file is for its owner alone."""
    target = real(path)
    try:
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if target.exists() and target.stat().st_nlink > 1:
            target.write_bytes(content)  # replacing it would part it from its other names
        else:
            _replace(target, content)
    except OSError as error:
        raise SettingsError(f"Cannot write {path}: {error.strerror}. Mend that and try again.") from None


def _replace(target: Path, content: bytes) -> None:
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=".engram-")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        if target.exists():
            old = target.stat()
            with suppress(PermissionError, AttributeError):  # not ours to give away, or Windows
                os.chown(draft, old.st_uid, old.st_gid)
            draft.chmod(stat.S_IMODE(old.st_mode))
        once_free(draft.replace, target)
    finally:
        draft.unlink(missing_ok=True)


def _codec(mark: bytes) -> tuple[str, str]:
    """Bytes of a legacy code page pass through as they are."""
    encoding = _MARKS.get(mark, "utf-8")
    return encoding, "surrogateescape" if encoding == "utf-8" else "surrogatepass"
