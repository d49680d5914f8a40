"""The files that a client puts into its context by itself. What was imported from them is not injected again.

When in doubt a file is left out, since a rule twice does less harm than a rule never.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from engram.core import plain_files
from engram.core.checks import storable
from engram.setup.clients import instructions_in

_CODEX_BYTES = 32 * 1024
_INDEX_LINES, _INDEX_BYTES = 200, 25_000
_FOR_SOME_PATHS = re.compile(rb"^paths\s*:", re.MULTILINE)
_OPENCLAW = ("AGENTS.md", "SOUL.md", "IDENTITY.md", "USER.md")
_OPENCLAW_BYTES = 15_000


def loaded_in_session(client: str, profile: str, folder: str, transcript: str) -> list[str]:
    """`profile` holds the client's settings, and `folder` is where it works."""
    files = [*_global_files(client, instructions_in(client, Path(profile)))] if profile else []
    if folder:
        files += _project_files(client, Path(folder))
    if client == "claude" and profile and transcript:
        files += _memory_index(Path(profile), Path(transcript).parent / "memory" / "MEMORY.md")
    return _as_sources(files, follow_includes=client != "codex")


def loaded_everywhere(client: str, instructions: Path) -> list[str]:
    return _as_sources([*_global_files(client, instructions)], follow_includes=client in ("claude", "gemini"))


def _global_files(client: str, instructions: Path) -> Iterator[Path]:
    if client == "openclaw":
        yield from (path for name in _OPENCLAW if len(_bytes(path := instructions.with_name(name))) <= _OPENCLAW_BYTES)
    else:
        yield instructions
    if client == "claude":
        yield from _rules(instructions.parent)


def _project_files(client: str, folder: Path) -> list[Path]:
    above = [folder, *folder.parents]
    top = next((number for number, each in enumerate(above) if os.path.lexists(each / ".git")), 0)
    if client == "claude":
        own = [each / name for each in above for name in ("CLAUDE.md", "CLAUDE.local.md")]
        own += [each / ".claude" / "CLAUDE.md" for each in above[: top + 1]]
        rules = [rule for each in above[: top + 1] for rule in _rules(each / ".claude")]
        return rules + (own if any(map(_bytes, own)) else [folder / "AGENTS.md"])
    if client == "codex":
        files = [instructions_in(client, each) for each in above[: top + 1]]
        return files if sum(len(_bytes(each)) for each in files) <= _CODEX_BYTES else []
    return [each / "GEMINI.md" for each in above[: top + 1]] if client == "gemini" else []


def _rules(settings_folder: Path) -> list[Path]:
    try:
        return [each for each in (settings_folder / "rules").glob("*.md") if not _FOR_SOME_PATHS.search(_bytes(each))]
    except OSError:
        return []


def _memory_index(profile: Path, index: Path) -> list[Path]:
    """Claude Code loads the index of its own memory, but not the notes."""
    if not (text := _bytes(index)) or text.count(b"\n") > _INDEX_LINES or len(text) > _INDEX_BYTES:
        return []
    try:
        return [index] if json.loads(_bytes(profile / "settings.json") or "{}").get("autoMemoryEnabled", True) else []
    except (ValueError, AttributeError):
        return []


def _as_sources(files: list[Path], *, follow_includes: bool) -> list[str]:
    """As an import names them in a memory's source."""
    found = set()
    for file in files:
        if content := _bytes(file):
            found.add(os.path.realpath(file))
            if follow_includes and b"@" in content:
                from engram.features.importing.detect import find_sources

                found.update(str(source.path) for source in find_sources(file).sources)
    return sorted(map(storable, found))


def _bytes(path: Path) -> bytes:
    return plain_files.read(str(path)) if os.path.isfile(path) else b""
