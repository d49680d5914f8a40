"""The MCP server over standard input and output, for a client that starts it as a child process."""

import json
import os
import re
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlsplit
from urllib.request import url2pathname

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from engram import __version__
from engram.api import Engram
from engram.clients import all_clients
from engram.core import limits
from engram.core.errors import EngramError
from engram.core.settings import Settings
from engram.hooks import faults
from engram.mcp.server import Request, build_server
from engram.resident.chores import Verifier
from engram.setup.block import refresh_blocks

_PARENT_CHECK_SECONDS = 1
_ROOTS_SECONDS = 3
_EDGE_BYTES = 200
_ID = rb'"id"\s*+:\s*+(-?\d{1,18}|"[\w .:-]*+")'
# Clients write the id before the parameters or after them. One in between may be an argument.
_ID_AT_START = re.compile(rb"\s*+\{[^{]*?" + _ID)
_ID_AT_END = re.compile(_ID + rb"[^{}]*+\}\s*+\Z")
_ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f][\da-f]{2}))", re.IGNORECASE)


def serve_stdio(open_in: Callable[[Path | None], Engram], parent: int, *, find_project: bool) -> None:
    """Serve until the input closes or `parent` ends. `open_in` gives the memory for a folder, by default this one.

    While that fails, each tool answers with the fault: a client may refuse to start without its server.
    """
    try:
        settings = open_in(None).settings
    except EngramError as error:
        faults.note("mcp", error)
        settings = Settings()
    verifier = Verifier(settings.verify)

    def with_project(folder: Path | None) -> Engram | None:
        memory = open_in(folder)
        return memory if memory.caller.project else None

    async def find_memory(request: Request) -> Engram | None:
        """Coding clients start the server in the project. Editors may start it anywhere, and name their folders."""
        if memory := await anyio.to_thread.run_sync(with_project, None):
            return memory
        for folder in await _named_folders(request):
            if memory := await anyio.to_thread.run_sync(with_project, folder):
                return memory
        return None

    async def memory_for(request: Request) -> Engram:
        memory = (await find_memory(request) if find_project else None) or open_in(None)
        verifier.notice(memory.agent_id, memory.folder, lambda: memory)
        return memory

    async def run() -> None:
        server = build_server(memory_for, after_write=refresh_blocks, expects_project=find_project)
        lines = _Lines(settings.server.request_bytes)
        async with stdio_server(lines) as (incoming, outgoing):  # type: ignore[arg-type]  # it only iterates
            lines.reply = outgoing.send
            await server.run(incoming, outgoing, server.create_initialization_options())

    threading.Thread(target=_exit_without, args=(parent,), daemon=True).start()
    threading.Thread(target=_keep_verifying, args=(verifier,), daemon=True).start()
    anyio.run(run)


def serve_nothing(parent: int) -> None:
    """A server that ended instead would be reported to the user as broken."""

    async def run() -> None:
        server = Server("engram", version=__version__)
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    threading.Thread(target=_exit_without, args=(parent,), daemon=True).start()
    anyio.run(run)


def _keep_verifying(verifier: Verifier) -> None:
    """This process is the one beside the checkout, whatever the store. A fault that lasts is noted once."""
    last_fault = None
    while True:
        try:
            verifier.verify_next()
        except Exception as error:  # noqa: BLE001
            if str(error) != last_fault:
                faults.note("mcp", error)
            last_fault = str(error)


async def _named_folders(request: Request) -> list[Path]:
    told = [name for client in all_clients() for name in client.working_folders(dict(request.meta or {}))]
    return [Path(name) for name in (*await _roots(request), *told) if name and Path(name).is_dir()]


async def _roots(request: Request) -> list[str]:
    session = request.session
    if session.can_send_request and session.client_capabilities and session.client_capabilities.roots:
        with suppress(MCPError, ValueError), anyio.move_on_after(_ROOTS_SECONDS):
            listed = await session.send_request(types.ListRootsRequest(), types.ListRootsResult)
            return [url2pathname(urlsplit(str(root.uri)).path) for root in listed.roots]
    return []


def _exit_without(parent: int) -> None:
    """A killed client's other children can hold our input open, so its end may never be read."""
    while os.getppid() == parent:
        time.sleep(_PARENT_CHECK_SECONDS)
    os._exit(0)  # the thread that reads the input cannot be interrupted


def whole_characters(message: bytes) -> bytes:
    """A client that cuts a string may leave half of an emoji, for which the SDK would refuse the whole message."""
    return _ESCAPE.sub(lambda found: rb"\ufffd" if found[1] else found[0], message)


class _Lines:
    """The client's messages. The SDK's own reader would hold a line of any length.

    One of more than `most` bytes is dropped, and answered with an error through `reply`.
    """

    reply: Callable[[SessionMessage], Awaitable[None]]

    def __init__(self, most: int) -> None:
        self._most, self._input = most, _private_input()

    async def __aiter__(self) -> AsyncIterator[str]:
        while line := await anyio.to_thread.run_sync(self._input.readline, self._most + 1):
            if len(line) <= self._most or line.endswith(b"\n"):
                yield whole_characters(line).decode(errors="replace")
                continue
            end = await anyio.to_thread.run_sync(self._end_of_line, line[-_EDGE_BYTES:])
            await self.reply(self._refusal(line[:_EDGE_BYTES], end or b""))
            if end is None:
                return

    def _end_of_line(self, end: bytes) -> bytes | None:
        """None if it has no end in sight."""
        for _ in range(limits.ANY_LINE_CHARS // limits.MB):
            piece = self._input.readline(limits.MB)
            end = (end + piece)[-_EDGE_BYTES:]
            if not piece or piece.endswith(b"\n"):
                return end
        return None

    def _refusal(self, start: bytes, end: bytes) -> SessionMessage:
        found = _ID_AT_START.match(start) or _ID_AT_END.search(end)
        message = f"The message is over the limit of {self._most:,} bytes, so nothing was done. Send less at a time."
        error = types.ErrorData(code=types.INVALID_REQUEST, message=message)
        asked = None if not found else json.loads(found[1]) if found[1].startswith(b'"') else int(found[1])
        return SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=asked, error=error))


def _private_input() -> BinaryIO:
    """Standard input itself becomes empty, so that no child process can take a message."""
    private = os.fdopen(os.dup(0), "rb", closefd=False)
    empty = os.open(os.devnull, os.O_RDONLY)
    os.dup2(empty, 0)
    os.close(empty)
    return private
