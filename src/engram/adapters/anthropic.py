"""Back ends for Anthropic's memory tool, over an agent's items."""

import asyncio
from collections.abc import Callable
from typing import Any

from engram.adapters import engram_of, needing_extra
from engram.adapters.memory_files import MemoryFiles
from engram.api import AsyncEngram, Engram
from engram.core.errors import EngramError

with needing_extra("anthropic"):
    from anthropic.lib.tools import ToolError
    from anthropic.tools.memory import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool
    from anthropic.types.beta import (
        BetaCacheControlEphemeralParam,
        BetaMemoryTool20250818CreateCommand,
        BetaMemoryTool20250818DeleteCommand,
        BetaMemoryTool20250818InsertCommand,
        BetaMemoryTool20250818RenameCommand,
        BetaMemoryTool20250818StrReplaceCommand,
        BetaMemoryTool20250818ViewCommand,
    )

COLLECTION = "memory-tool"


class EngramMemoryTool(BetaAbstractMemoryTool):
    """For `Anthropic`. Each `collection` is a /memories of its own. Closing `memory` is left to its owner."""

    def __init__(
        self,
        memory: Engram | AsyncEngram,
        *,
        collection: str = COLLECTION,
        cache_control: BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._files = MemoryFiles(engram_of(memory), collection)

    def view(self, command: BetaMemoryTool20250818ViewCommand) -> str:
        return _told(self._files.view, command.path, command.view_range)

    def create(self, command: BetaMemoryTool20250818CreateCommand) -> str:
        return _told(self._files.create, command.path, command.file_text)

    def str_replace(self, command: BetaMemoryTool20250818StrReplaceCommand) -> str:
        return _told(self._files.replace, command.path, command.old_str, command.new_str)

    def insert(self, command: BetaMemoryTool20250818InsertCommand) -> str:
        return _told(self._files.insert, command.path, command.insert_line, command.insert_text)

    def delete(self, command: BetaMemoryTool20250818DeleteCommand) -> str:
        return _told(self._files.delete, command.path)

    def rename(self, command: BetaMemoryTool20250818RenameCommand) -> str:
        return _told(self._files.rename, command.old_path, command.new_path)

    def clear_all_memory(self) -> str:
        return _told(self._files.clear)


class AsyncEngramMemoryTool(BetaAsyncAbstractMemoryTool):
    """The same for `AsyncAnthropic`."""

    def __init__(
        self,
        memory: Engram | AsyncEngram,
        *,
        collection: str = COLLECTION,
        cache_control: BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._tool = EngramMemoryTool(memory, collection=collection)

    async def view(self, command: BetaMemoryTool20250818ViewCommand) -> str:
        return await asyncio.to_thread(self._tool.view, command)

    async def create(self, command: BetaMemoryTool20250818CreateCommand) -> str:
        return await asyncio.to_thread(self._tool.create, command)

    async def str_replace(self, command: BetaMemoryTool20250818StrReplaceCommand) -> str:
        return await asyncio.to_thread(self._tool.str_replace, command)

    async def insert(self, command: BetaMemoryTool20250818InsertCommand) -> str:
        return await asyncio.to_thread(self._tool.insert, command)

    async def delete(self, command: BetaMemoryTool20250818DeleteCommand) -> str:
        return await asyncio.to_thread(self._tool.delete, command)

    async def rename(self, command: BetaMemoryTool20250818RenameCommand) -> str:
        return await asyncio.to_thread(self._tool.rename, command)

    async def clear_all_memory(self) -> str:
        return await asyncio.to_thread(self._tool.clear_all_memory)


def _told(action: Callable[..., str], *arguments: Any) -> str:
    """The runner hands a `ToolError` to the model as a failed call."""
    try:
        return action(*arguments)
    except EngramError as error:
        raise ToolError(str(error)) from error
