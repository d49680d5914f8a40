"""Tells what a file is, from its name and its place, and which files of a folder are worth importing."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache, cached_property
from pathlib import Path

from engram.clients import CLIENTS, instruction_names, usual_folder
from engram.core import limits
from engram.core.decode import read_text
from engram.core.errors import InvalidInput
from engram.core.folder import listing, located, walk
from engram.features.importing.claims import LineCounter
from engram.features.importing.dates import date_in_name
from engram.features.importing.dot_memory import layer_of
from engram.features.importing.histories.files import parts_in
from engram.features.importing.markdown import cleaned
from engram.features.importing.markdown_blocks import Shape, parse_blocks

MARKDOWN_SUFFIXES = {".md", ".mdc", ".mdx", ".markdown"}
JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_PACKED_JSON = ".jsonl.zst"
_READ_ENDINGS = (*MARKDOWN_SUFFIXES, *JSON_SUFFIXES, _PACKED_JSON, ".txt")
_RULE_FILES = {".cursorrules", ".windsurfrules", "copilot-instructions.md"}
_RULE_ENDINGS = (".mdc", ".instructions.md")
_WORKSPACE_FILES = {"user.md", "tools.md", "memory.md", "friction-log.md", "heartbeat.md"}
_AGENT_FOLDERS = {".agents", ".memory", ".learnings"} | {
    folder for folder in map(usual_folder, CLIENTS) if folder.startswith(".")
}
_NEVER_NOTES = {"node_modules", "__pycache__", "site-packages", "venv"}
_MANIFESTS = {"pyproject.toml", "setup.py", "package.json", "cargo.toml", "go.mod", "pom.xml", "gemfile", "makefile"}
_INCLUDE = re.compile(r"(?<![^\s(])(?<!\\ )@((?:\\ |[^\s()])+?\.(?:md|mdc|markdown|txt))(?![\w/-]|\.\w)", re.IGNORECASE)
_AGENT_FOLDER = re.compile(r"agent[-_](.+)", re.IGNORECASE)


class Format(StrEnum):
    INSTRUCTIONS = "instructions"
    RULES = "rules"
    AUTO_MEMORY = "auto-memory"
    SKILL = "skill"
    OPENCLAW = "openclaw"
    DAILY_LOG = "daily log"
    HANDOFF = "handoff"
    LAYERS = ".memory"
    MARKDOWN = "markdown"
    JSON = "json"
    TRANSCRIPT = "transcript"
    ARCHIVE = "archive"
    HISTORY = "history"
    CLAUDE_MEM = "claude-mem"


@dataclass(frozen=True)
class Source:
    """One file to import. Its `path` has no links in it; `name` is what it was found under, in lower case."""

    path: Path
    name: str
    format: Format
    workspace: Path | None = None
    agent: str | None = None
    namespace: str | None = None
    is_named: bool = True
    """The user named it, so it is an error if it holds no memories."""


@dataclass
class Found:
    sources: list[Source] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    folder: Path | None = None


def find_sources(given: str | os.PathLike[str], *, includes: bool = True) -> Found:
    """What to import for a file or a folder. Outside it, only what it includes from its project is read."""
    path = located(given)
    is_folder = includes and os.path.isdir(path)  # noqa: PTH112  (pathlib's raises without permission)
    finder = _Finder(path if is_folder else path.parent)
    if is_folder:
        finder.found.folder = path
        finder.walk()
    else:
        finder.add(path, Path(given).name, is_named=True)
    if includes:
        finder.follow_includes()
    return finder.found


class _Finder:
    def __init__(self, root: Path) -> None:
        self._root, self.found = root, Found()
        self._instructions = {*instruction_names(), "agents.override.md"}
        self._seen: set[Path] = set()
        self._listing = cache(listing)
        self._passed_over: dict[Path, str] = {}

    def walk(self) -> None:
        for path in self._files():
            name, real = path.name.lower(), located(path)
            if not real.is_relative_to(self._root):
                self._passed_over[path] = "It is a link out of the folder. Import its target by name."
            elif not name.endswith(_READ_ENDINGS) and name not in _RULE_FILES:
                self._passed_over[path] = "It is neither Markdown nor JSON."
            elif not os.path.isfile(real):  # noqa: PTH113
                self.found.problems.append(f"{path}: It is a broken link, or no ordinary file. Mend or remove it.")
            elif ".specstory" in path.parts and "history" not in path.parts:
                self._passed_over[path] = "It is SpecStory's own file, not a chat."
            elif self._is_code and not self._is_for_agents(path):
                self._passed_over[path] = "It belongs to the code, not to an agent's memory. Name it to import it."
            else:
                self.add(real, name, is_named=False)

    def add(self, path: Path, name: str, *, is_named: bool, as_format: Format | None = None) -> None:
        if path not in self._seen:
            self._seen.add(path)
            if len(self._seen) > limits.IMPORT_FILES:
                raise InvalidInput(
                    f"{self._root} has more than {limits.IMPORT_FILES:,} files to import. Import it a part at a time."
                )
            workspace = self._workspace_of(path)
            format_ = as_format or self._format_of(path, name.lower(), workspace)
            self.found.sources.append(Source(path, name.lower(), format_, workspace, *self._owner(path), is_named))

    def follow_includes(self) -> None:
        for source in self.found.sources:  # grows as it goes, which follows includes of includes
            if source.format in (Format.INSTRUCTIONS, Format.RULES):
                for line, written in _includes(source.path):
                    self._include(source, line, written)
        self.found.skipped += [f"{path}: {why}" for path, why in self._passed_over.items() if path not in self._seen]

    def _include(self, source: Source, line: int, written: str) -> None:
        target, place = located(source.path.parent / os.path.expanduser(written)), f"{source.path}:{line}"  # noqa: PTH111
        if not target.is_relative_to(self._project):
            self.found.skipped.append(f"{place}: @{written} is outside the folder and its project. Import it by name.")
        elif not os.path.isfile(target):  # noqa: PTH113
            self.found.skipped.append(f"{place}: @{written} names no file.")
        else:
            self.add(target, target.name, is_named=True, as_format=Format.INSTRUCTIONS)

    @cached_property
    def _project(self) -> Path:
        """The repository, or what holds a client's folder. A home folder under git counts as no repository."""
        above, home = (self._root, *self._root.parents), located("~")
        repositories = (each for each in above if os.path.lexists(each / ".git") and not home.is_relative_to(each))
        holders = (each.parent for each in above[:2] if each.name.lower() in (*_AGENT_FOLDERS, ".github"))
        return next(repositories, None) or next(holders, self._root)

    def _files(self) -> Iterator[Path]:
        def unreadable(error: OSError) -> None:
            self.found.problems.append(f"{error.filename}: It cannot be read: {error.strerror}. Check its permissions.")

        for parent, folders, files in walk(self._root, unreadable):
            if self._is_history(Path(parent), files):  # its attachments and settings are not the user's notes
                self.add(Path(parent), Path(parent).name, is_named=False, as_format=Format.HISTORY)
                folders.clear()
                continue
            for name in list(folders):
                folder = Path(parent, name)
                is_hidden = name.startswith(".") and name.lower() not in (*_AGENT_FOLDERS, ".github")
                if is_hidden or name in _NEVER_NOTES or folder.is_symlink():
                    folders.remove(name)
                    if name != ".git":
                        self._passed_over[folder] = "It is a hidden, linked or installed folder. Name it to import it."
            folders.sort()
            yield from (Path(parent, name) for name in sorted(files) if not name.startswith(("._", ".DS_Store")))

    def _is_history(self, folder: Path, files: list[str]) -> bool:
        return bool(parts_in(folder, files)) and not (self._is_code or self._is_workspace(folder))

    @cached_property
    def _is_code(self) -> bool:
        return bool(self._listing(self._root).keys() & _MANIFESTS) and not self._is_workspace(self._root)

    def _is_for_agents(self, path: Path) -> bool:
        folders = {part.lower() for part in path.relative_to(self._root).parts[:-1]}
        workspace = self._workspace_of(path)
        inside = workspace if workspace and workspace.is_relative_to(self._root) else None
        format_ = self._format_of(path, path.name.lower(), inside)
        if format_ is Format.JSON or (format_ is Format.AUTO_MEMORY and not folders):
            return path.stem.lower() == "memory"
        return format_ is not Format.MARKDOWN or bool(folders & _AGENT_FOLDERS)

    def _is_workspace(self, folder: Path) -> bool:
        names = self._listing(folder).keys()
        is_agents = bool(_AGENT_FOLDER.fullmatch(folder.name)) and "memory.md" in names
        has_logs = {"memory.md", "memory"} <= names
        signs = len(names & _WORKSPACE_FILES) + 2 * ("identity.md" in names)
        return "soul.md" in names or is_agents or has_logs or signs > 2

    def _is_shared(self, folder: Path) -> bool:
        """Whether it is the `shared/` beside several agents' workspaces."""
        beside = self._listing(folder.parent) if folder.name.lower() == "shared" else {}
        return any(_AGENT_FOLDER.fullmatch(name) and self._is_workspace(each) for name, each in beside.items())

    def _workspace_of(self, path: Path) -> Path | None:
        """Also a little above the root, so that a part of a workspace reads the same when it is named alone."""
        for folder in path.parents[: len(path.parents) - len(self._root.parents) + 3]:
            if self._is_workspace(folder) or self._is_shared(folder):
                return folder
        return None

    def _owner(self, path: Path) -> tuple[str | None, str | None]:
        """The agent and the namespace, in a folder that holds `shared/` and `agent-*/`."""
        for folder in path.parents:
            if folder == self._root or not folder.is_relative_to(self._root):
                break
            if self._is_shared(folder):
                return None, "shared"
            if (member := _AGENT_FOLDER.fullmatch(folder.name)) and self._is_workspace(folder):
                return member[1], None
        return None, None

    def _format_of(self, path: Path, name: str, workspace: Path | None) -> Format:
        folder = path.parent.name.lower()
        tests = {
            Format.JSON: Path(name).suffix in JSON_SUFFIXES or name.endswith(_PACKED_JSON),
            Format.LAYERS: layer_of(path),
            Format.SKILL: name == "skill.md" or self._is_in_skill(path),
            Format.INSTRUCTIONS: name in self._instructions,
            Format.RULES: name in _RULE_FILES
            or name.endswith(_RULE_ENDINGS)
            or (folder == "rules" and path.parent.parent.name.lower() in _AGENT_FOLDERS),
            Format.HANDOFF: name == "handoff.md",
            Format.DAILY_LOG: folder == "memory" and bool(re.search(r"\d{4}", name)) and _is_day(path),
            Format.OPENCLAW: workspace,
            Format.AUTO_MEMORY: "memory.md" in self._listing(path.parent),
        }
        return next((format_ for format_, holds in tests.items() if holds), Format.MARKDOWN)

    def _is_in_skill(self, path: Path) -> bool:
        """A stray SKILL.md among notes does not make a skill of its neighbours."""
        return any(each.parent.name.lower() == "skills" and "skill.md" in self._listing(each) for each in path.parents)


def _is_day(path: Path) -> bool:
    try:
        return date_in_name(path.stem) is not None
    except InvalidInput:
        return True  # its reader says what is wrong with the name


def _includes(path: Path) -> Iterator[tuple[int, str]]:
    """Each `@file` outside code, with its line."""
    try:
        blocks = parse_blocks(cleaned(read_text(path))[0])
    except InvalidInput:
        return  # reported when the file itself is read
    for block in blocks:
        prose = "" if block.shape is Shape.CODE else re.sub(r"`[^`\n]*+`", "", block.text)
        lines = LineCounter(prose, block.first_line)
        for found in _INCLUDE.finditer(prose):
            yield lines.line_at(found.start()), found[1].replace("\\ ", " ")
