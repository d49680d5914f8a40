"""The lines of an MCP client on standard input. The SDK's own reader would hold a line of any length."""

import json
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import BinaryIO

import anyio
from mcp import types
from mcp.shared.message import SessionMessage

from engram.domain import limits

_EDGE_BYTES = 200
_ID = rb'"id"\s*+:\s*+(-?\d{1,18}|"[\w .:-]*+")'
# Clients write the id before the parameters or after them. One in between may be an argument.
_ID_AT_START = re.compile(rb"\s*+\{[^{]*?" + _ID)
_ID_AT_END = re.compile(_ID + rb"[^{}]*+\}\s*+\Z")
_ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f][\da-f]{2}))", re.IGNORECASE)


def whole_characters(message: bytes) -> bytes:
    """A client that cuts a string may leave half of an emoji, for which the SDK would refuse the whole message."""
    return _ESCAPE.sub(lambda found: rb"\ufffd" if found[1] else found[0], message)


class Lines:
    """A message of more than `most` bytes is dropped, and answered with an error through `reply`."""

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
        return SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=_id_in(found), error=error))


def _id_in(found: re.Match[bytes] | None) -> int | str | None:
    return None if not found else json.loads(found[1]) if found[1].startswith(b'"') else int(found[1])


def _private_input() -> BinaryIO:
    """Standard input itself becomes empty, so that no child process can take a message."""
    private = os.fdopen(os.dup(0), "rb", closefd=False)
    empty = os.open(os.devnull, os.O_RDONLY)
    os.dup2(empty, 0)
    os.close(empty)
    return private
