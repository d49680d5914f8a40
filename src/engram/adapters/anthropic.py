"""Anthropic's memory tool over an agent's items: each file of /memories is an item, and folders are their paths."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from engram.adapters import engram_of, needing_extra
from engram.api import AsyncEngram, Engram
from engram.core.checks import ANY_SIZE, checked_text
from engram.core.errors import EngramError, InvalidInput, ItemChanged, NotFound
from engram.features.items.values import Item
from engram.language.secrets import redact

with needing_extra("anthropic"):
    from anthropic.lib.tools import ToolError
    from anthropic.tools.memory import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool
    from anthropic.types import beta
    from anthropic.types.beta import BetaCacheControlEphemeralParam as CacheControl

COLLECTION = "memory-tool"
ROOT = "memories"
_LISTED_DEPTH = 2
_LINES_AROUND = 2
_TRIES = 20
Path = tuple[str, ...]


@contextmanager
def _as_tool_error() -> Iterator[None]:
    """The runner hands a `ToolError` to the model as a failed call."""
    try:
        yield
    except EngramError as error:
        raise ToolError(str(error)) from error


class EngramMemoryTool(BetaAbstractMemoryTool):
    """For `Anthropic`. Each `collection` is a /memories of its own. Closing `memory` is left to its owner."""

    def __init__(
        self, memory: Engram | AsyncEngram, *, collection: str = COLLECTION, cache_control: CacheControl | None = None
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._memory, self._collection = engram_of(memory), collection

    @_as_tool_error()
    def view(self, command: beta.BetaMemoryTool20250818ViewCommand) -> str:
        name, path = command.path, _parsed(command.path)
        if file := self._file(path):
            return f"Here's the content of {name} with line numbers:\n{_numbered(_text_of(file), command.view_range)}"
        sizes: Counter[str] = Counter({_named(path): 0})
        for file in self._tree(name):
            size, below = len(_text_of(file).encode()), file.path[len(path) :]
            sizes[_named(path)] += size
            for depth, part in enumerate(below[:_LISTED_DEPTH], start=1):
                if part.startswith("."):
                    break
                sizes[_named(path + below[:depth]) + "/" * (depth < len(below))] += size
        listing = "\n".join(f"{_in_units(size)}\t{each}" for each, size in sorted(sizes.items()))
        return f"Here're the files and directories up to 2 levels deep in {name}, excluding hidden items:\n{listing}"

    @_as_tool_error()
    def create(self, command: beta.BetaMemoryTool20250818CreateCommand) -> str:
        text, remark = _redacted(_given(command.file_text, "file_text"))
        self._put([{"path": self._vacant(command.path), "data": {"text": text}, "if_revision": 0}])
        return f"File created successfully at: {command.path}{remark}"

    @_as_tool_error()
    def str_replace(self, command: beta.BetaMemoryTool20250818StrReplaceCommand) -> str:
        name, old, line = command.path, _given(command.old_str, "old_str"), 0
        # The tool's documentation lets a model leave it out to delete, though the SDK's type does not.
        new = _given(command.new_str, "new_str") if "new_str" in command.model_fields_set else ""

        def replaced(text: str, new: str) -> str:
            nonlocal line
            before, *rest = text.split(old) if old else [text] if text else ["", ""]
            if len(rest) != 1:
                fault = f"appears {len(rest)} times" if rest else "does not appear verbatim"
                raise InvalidInput(f"Nothing was replaced: old_str {fault} in {name}. Quote text that appears once.")
            line = before.count("\n") + 1
            return before + new + rest[0]

        text, remark = self._edit(name, new, replaced)
        first = min(max(line - _LINES_AROUND, 1), text.count("\n") + 1)
        snippet = _numbered(text, [first, line + _LINES_AROUND])
        heading = "The memory file has been edited. Here is the snippet showing the change (with line numbers):"
        return f"{heading}\n{snippet}{remark}"

    @_as_tool_error()
    def insert(self, command: beta.BetaMemoryTool20250818InsertCommand) -> str:
        name, after = command.path, command.insert_line
        addition = _given(command.insert_text, "insert_text").rstrip("\n")

        def inserted(text: str, addition: str) -> str:
            lines = text.removesuffix("\n").split("\n") if text else []
            if type(after) is not int or not 0 <= after <= len(lines):
                raise InvalidInput(f"The insert_line cannot be {after!r}. Use a number from 0 to {len(lines)}.")
            return "\n".join([*lines[:after], addition, *lines[after:]]).removesuffix("\n") + "\n"

        return f"The file {name} has been edited.{self._edit(name, addition, inserted)[1]}"

    @_as_tool_error()
    def delete(self, command: beta.BetaMemoryTool20250818DeleteCommand) -> str:
        self._put([{"path": file.path, "data": None} for file in self._tree(_not_root(command.path))])
        return f"Successfully deleted {command.path}"

    @_as_tool_error()
    def rename(self, command: beta.BetaMemoryTool20250818RenameCommand) -> str:
        old_name, new_name = command.old_path, command.new_path
        files, old, new = self._tree(_not_root(old_name)), _parsed(old_name), self._vacant(new_name)
        if new[: len(old)] == old:
            raise InvalidInput(f"Cannot move {old_name} into itself. Name a path outside it.")
        self._put(
            [{"path": file.path, "data": None, "if_revision": file.revision} for file in files]
            + [{"path": new + file.path[len(old) :], "data": file.data, "if_revision": 0} for file in files]
        )
        return f"Successfully renamed {old_name} to {new_name}"

    @_as_tool_error()
    def clear_all_memory(self) -> str:
        self._put([{"path": file.path, "data": None} for file in self._tree(f"/{ROOT}")])
        return "All memory cleared"

    def _edit(self, name: str, addition: str, change: Callable[[str, str], str]) -> tuple[str, str]:
        """If another writer comes between the reading and the writing, the edit is made again on their text."""
        # By itself first, or an unclosed <private> would take the rest of the file with it.
        addition, first_remark = _redacted(addition)
        for _ in range(_TRIES):
            if not (file := self._file(_parsed(name))):
                raise NotFound(f"There is no file {name}. View /{ROOT} for those there are.")
            text, remark = _redacted(change(_text_of(file), addition))
            with suppress(ItemChanged):
                self._put([{"path": file.path, "data": {"text": text}, "if_revision": file.revision}])
                return text, first_remark + remark
        raise ItemChanged(f"Nothing was stored: others keep changing {name}. View it and try again.")

    def _file(self, path: Path) -> Item | None:
        return self._memory.item(self._collection, path)

    def _tree(self, name: str) -> list[Item]:
        """The file, or all those in the folder."""
        path = _parsed(name)
        files = [file] if (file := self._file(path)) else self._memory.items(self._collection, path)
        if not files and path != (ROOT,):
            raise NotFound(f"The path {name} does not exist. View /{ROOT} for those that do.")
        return files

    def _vacant(self, name: str) -> Path:
        path = _parsed(name)
        if path == (ROOT,) or self._file(path) or self._memory.items(self._collection, path, limit=1):
            raise InvalidInput(f"{name} already exists. Edit it, delete it first, or use another name.")
        if above := next(filter(None, (self._file(path[:depth]) for depth in range(2, len(path)))), None):
            raise InvalidInput(f"{_named(above.path)} is a file, not a directory. Use another path.")
        return path

    def _put(self, changes: list[dict[str, Any]]) -> None:
        self._memory.put_items(self._collection, changes)


class AsyncEngramMemoryTool(BetaAsyncAbstractMemoryTool):
    """The same for `AsyncAnthropic`."""

    def __init__(
        self, memory: Engram | AsyncEngram, *, collection: str = COLLECTION, cache_control: CacheControl | None = None
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._tool = EngramMemoryTool(memory, collection=collection)

    async def view(self, command: beta.BetaMemoryTool20250818ViewCommand) -> str:
        return await asyncio.to_thread(self._tool.view, command)

    async def create(self, command: beta.BetaMemoryTool20250818CreateCommand) -> str:
        return await asyncio.to_thread(self._tool.create, command)

    async def str_replace(self, command: beta.BetaMemoryTool20250818StrReplaceCommand) -> str:
        return await asyncio.to_thread(self._tool.str_replace, command)

    async def insert(self, command: beta.BetaMemoryTool20250818InsertCommand) -> str:
        return await asyncio.to_thread(self._tool.insert, command)

    async def delete(self, command: beta.BetaMemoryTool20250818DeleteCommand) -> str:
        return await asyncio.to_thread(self._tool.delete, command)

    async def rename(self, command: beta.BetaMemoryTool20250818RenameCommand) -> str:
        return await asyncio.to_thread(self._tool.rename, command)

    async def clear_all_memory(self) -> str:
        return await asyncio.to_thread(self._tool.clear_all_memory)


def _given(text: object, name: str) -> str:
    return checked_text(text, name, ANY_SIZE)


def _parsed(name: str) -> Path:
    path = tuple(part for part in _given(name, "path").split("/") if part not in ("", "."))
    if not name.startswith("/") or path[:1] != (ROOT,) or ".." in path or any(each in name for each in "\t\r\n"):
        raise InvalidInput(f"The path {name!r} cannot be used. Give one inside /{ROOT}, on one line and without '..'.")
    return path


def _not_root(name: str) -> str:
    if _parsed(name) == (ROOT,):
        raise InvalidInput(f"/{ROOT} itself cannot be moved or deleted. Name a file or a directory inside it.")
    return name


def _named(path: Path) -> str:
    return "/" + "/".join(path)


def _text_of(file: Item) -> str:
    if not isinstance(text := file.data.get("text"), str):
        raise InvalidInput(
            f"{_named(file.path)} is another program's item, not a file. Give the tool its own collection."
        )
    return text


def _redacted(text: str) -> tuple[str, str]:
    """The model is told, or it would later quote text that is not there."""
    clean, labels = redact(text)
    return clean, f"\nRemoved before storing: {', '.join(labels)}." if labels else ""


def _numbered(text: str, span: list[int] | None) -> str:
    lines = text.split("\n")
    if span and not (isinstance(span, list) and [type(each) for each in span] == [int, int]):
        raise InvalidInput("The view_range must be two line numbers. Use [first, last], with -1 for the end.")
    first, last = (max(span[0], 1), len(lines) if span[1] == -1 else span[1]) if span else (1, len(lines))
    if first > min(last, len(lines)):
        raise InvalidInput(f"The view_range {span} holds no line. The file has lines 1 to {len(lines)}.")
    return "\n".join(f"{number:6}\t{line}" for number, line in enumerate(lines[first - 1 : last], start=first))


def _in_units(size: int) -> str:
    unit, scale = ("M", 1 << 20) if size >= 1 << 20 else ("K", 1 << 10) if size >= 1 << 10 else ("B", 1)
    return f"{size / scale:.1f}".removesuffix(".0") + unit
