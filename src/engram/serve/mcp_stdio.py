"""The MCP server over standard input and output, for a client that starts it as a child process."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from engram import __version__
from engram.agents.hooks import faults
from engram.agents.setup.blocks import refresh_blocks
from engram.api import Engram
from engram.serve.mcp import Request, build_server
from engram.serve.mcp_input import Lines
from engram.serve.verifier import Verifier

_PARENT_CHECK_SECONDS = 1
_ROOTS_SECONDS = 3


def serve_stdio(open_in: Callable[[Path | None], Engram], parent: int, *, find_project: bool) -> None:
    """Serve until the input closes or `parent` ends. `open_in` gives the memory for a folder, by default this one."""

    verifier = Verifier(open_in(None).settings.verify)

    def with_project(folder: Path | None) -> Engram | None:
        memory = open_in(folder)
        return memory if memory.caller.project else None

    async def memory_for(request: Request) -> Engram:
        memory = await find_memory(request)
        verifier.notice(memory.agent_id, memory.folder, lambda: memory)
        return memory

    async def find_memory(request: Request) -> Engram:
        # Coding clients start the server in the project. Editors may start it anywhere, and name their folders.
        if find_project:
            if memory := await anyio.to_thread.run_sync(with_project, None):
                return memory
            for folder in await _named_folders(request):
                if memory := await anyio.to_thread.run_sync(with_project, folder):
                    return memory
        return open_in(None)

    async def run() -> None:
        server = build_server(memory_for, after_write=refresh_blocks, expects_project=find_project)
        lines = Lines(open_in(None).settings.server.request_bytes)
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
    codex = dict(request.meta or {}).get("x-codex-turn-metadata")
    workspaces = codex.get("workspaces") if isinstance(codex, dict) else None
    names = [*await _roots(request), *(workspaces if isinstance(workspaces, dict) else ())]
    folders = [Path(name) for name in (*names, os.environ.get("CLAUDE_PROJECT_DIR")) if name]
    return [folder for folder in folders if folder.is_dir()]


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
