"""The SDK's client on a real `engram mcp`, for tests that are not asynchronous."""

import os
import re
import sys
from contextlib import ExitStack, contextmanager
from functools import partial

import mcp
from anyio.from_thread import start_blocking_portal

from tests.support.forks import engram_command


class Connection:
    def __init__(self, portal, client, meta):
        self._portal, self._client, self._meta = portal, client, meta
        self.instructions = client.instructions

    def list_tools(self):
        return self._portal.call(self._client.list_tools)

    def prompt(self, name):
        (message,) = self._portal.call(self._client.get_prompt, name).messages
        return message.content.text

    def call(self, tool, fails=False, **arguments):
        """The result's text, which has to be all of it."""
        result = self._portal.call(partial(self._client.call_tool, tool, arguments, meta=self._meta))
        (content,) = result.content
        assert (result.is_error, result.structured_content) == (fails, None), content.text
        return content.text


@contextmanager
def connections(store):
    """Gives a function that starts a server on the store and connects to it."""
    with start_blocking_portal() as portal, ExitStack() as opened:

        def connect(arguments=(), cwd=None, env=None, meta=None, **options):
            variables = {**os.environ, "ENGRAM_STORE": store, **(env or {})}
            program, *words = [*engram_command(variables), "mcp", *arguments]
            server = mcp.StdioServerParameters(command=program, args=words, env=variables, cwd=cwd)
            client = mcp.Client(mcp.stdio_client(server, errlog=sys.__stderr__), **options)
            return Connection(portal, opened.enter_context(portal.wrap_async_context_manager(client)), meta)

        yield connect


def id_in(text):
    return re.search(r"\[(\w+)\]", text)[1]
