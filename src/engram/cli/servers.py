"""Commands that serve memory, and those for a team's server: `mcp`, `ui`, `serve`, `token` and `changes`."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from engram.cli.command import at_work, chosen, command, group, limit_option, open_memory, open_to_read, text_of
from engram.cli.terminal import is_terminal, minute, note, printed_json, report, say
from engram.core.errors import InvalidInput
from engram.language.shape import one_line

if TYPE_CHECKING:
    from engram import Token
    from engram.runtime import Backend


@command()
@click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The project's folder. Default: the current one, else one that the client names.",
)
@click.option("--no-tools", is_flag=True, help="Offer nothing. The plugin does so where `engram setup` has been run.")
def mcp(folder: Path | None, no_tools: bool) -> None:
    """Serve memory to an MCP client.

    The client starts this command and talks to it over standard input and output.

    $ engram mcp
    $ engram mcp --project shop --agent reviewer
    """
    parent = os.getppid()  # before the slow imports, during which the client may end
    from engram.api import Engram
    from engram.clients.common.parts import SECRET_VARIABLES
    from engram.core.credentials import is_server
    from engram.core.settings_file import load_settings, store_location
    from engram.handle import DETECT
    from engram.mcp.stdio import serve_nothing, serve_stdio
    from engram.remote.resident import ResidentBackend

    if no_tools:
        serve_nothing(parent)
        return
    for name in SECRET_VARIABLES:  # a client that is told to pass one on makes it empty if it is not set
        if os.environ.get(name) == "":
            del os.environ[name]
    options = chosen()
    agent, project = options.get("agent"), options.get("project", DETECT)

    @cache
    def connected() -> tuple[str, Backend]:
        settings = load_settings()
        store = store_location(options.get("store"), settings)
        # A server keeps the model warm itself, so no resident is needed.
        backend = Engram(agent, store=store).backend if is_server(store) else ResidentBackend(store, settings)
        return store, opened.enter_context(closing(backend))

    def open_in(named: Path | None) -> Engram:
        store, backend = connected()
        memory = Engram(agent, store=store, project=project, folder=named or folder, backend=backend)
        return at_work(memory) if project is DETECT else memory

    with ExitStack() as opened:
        if is_terminal(sys.stdin):
            open_in(None)  # a person is told of a fault at once
        serve_stdio(open_in, parent, find_project=project is DETECT and folder is None)


@command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The port on 127.0.0.1. Default: a free one.")
@click.option("--no-open", is_flag=True, help="Only print the link, without starting a browser.")
def ui(port: int, no_open: bool) -> None:
    """Search, edit and review your memory in a browser.

    It opens a link that logs you in once, and serves this machine alone until Ctrl-C.

    $ engram ui
    $ engram ui --no-open --port 7438
    """
    from engram.setup.block import refresh_blocks
    from engram.web import site

    site.serve(open_memory(), port, partial(_invite, no_open), partial(_invite_again, no_open), refresh_blocks)


def _invite(no_open: bool, new_link: Callable[[], str]) -> None:
    import webbrowser

    if not printed_json({"url": (link := new_link())}):
        click.echo(link)
    sys.stdout.flush()
    is_attended = is_terminal(sys.stdin)
    note(f"The link works once. {'Enter makes another, and ' * is_attended}Ctrl-C stops.")
    if is_attended:
        threading.Thread(target=_hand_out, args=[new_link], daemon=True).start()
    if not no_open:
        threading.Thread(target=webbrowser.open, args=[new_link()], daemon=True).start()


def _invite_again(no_open: bool, link: str, was_logged_in: bool) -> None:
    """A stranger must not be able to start the browser, whose arguments other users can see."""
    import webbrowser

    click.echo(link)
    if was_logged_in and not no_open:
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()


def _hand_out(new_link: Callable[[], str]) -> None:
    # Unbuffered, since a thread that holds the buffer's lock would abort the interpreter's exit.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keyboard:
        while keyboard.readline():
            click.echo(new_link())


@command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=7437, show_default=True, help="0 takes a free one.")
@click.option("--allow-host", "names", metavar="NAME", multiple=True, help="A name that clients reach the server by.")
@click.option(
    "--workers", "count", type=click.IntRange(0, 256), help="How many processes answer. Default: server.workers."
)
def serve(host: str, port: int, names: tuple[str, ...], count: int | None) -> None:
    """Serve the store over HTTP, as a JSON API and as MCP.

    Every client needs a token, from `engram token create`. The log goes to standard error, as JSON lines.

    $ engram serve
    $ engram serve --host 0.0.0.0 --allow-host memory.example.org
    """
    from engram.server import workers

    workers.serve(open_memory(), host, port, names, count)


@group(by_itself="list")
def token() -> None:
    """Manage the tokens that let clients into a server.

    Create, list and revoke them where the store is. Save one on the machine that uses it.

    $ engram token create --agent atlas
    $ engram token list
    """


@token.command()
@click.option("--read", metavar="NAMESPACE", multiple=True, help="A shared namespace that it may read.")
@click.option("--write", metavar="NAMESPACE", multiple=True, help="A shared namespace that it may read and write.")
@click.option("--private", is_flag=True, help="Give it no shared namespace.")
@click.option(
    "--trust",
    type=click.Choice(["user", "agent", "untrusted"]),
    default="user",
    show_default=True,
    help="The highest origin that its writes may have. Only user may erase.",
)
def create(read: tuple[str, ...], write: tuple[str, ...], private: bool, trust: str) -> None:
    """Make a token for the agent that --agent names, and print it.

    It reads and writes that agent's own memory and the namespace `shared`. Namespaces that you name take the place
    of `shared`.

    $ engram token create --agent atlas
    $ engram token create --agent scout --read shared --write shared/research --trust agent
    """
    if private and (read or write):
        raise InvalidInput("A private token has no shared namespace. Leave out --private, or --read and --write.")
    memory = open_memory()
    made = memory.create_token(memory.agent_id, read=read, write=() if private else write or None, trust=trust)
    if not printed_json(made):
        click.echo(made.secret)
        sharing = ", ".join(_grants(made)) or "shares nothing"
        note(f"Token {made.id} is for the agent {made.agent}, and {sharing}. It cannot be shown again.")


def _grants(token: Token) -> list[str]:
    return [f"{'writes' if name in token.writes else 'reads'} {name}" for name in token.reads]


@token.command("list")
def list_tokens() -> None:
    """List the tokens, by id.

    $ engram token list
    """
    if printed_json(tokens := open_to_read().tokens()):
        return
    if not tokens:
        note("No tokens yet. Make one with `engram token create --agent NAME`.")
    for each in tokens:
        state = f"revoked {each.revoked_at:%Y-%m-%d}" if each.revoked_at else f"made {each.created_at:%Y-%m-%d}"
        say("  ".join([each.id, each.agent, f"trust {each.trust}", *_grants(each), state]), dim=bool(each.revoked_at))


@token.command()
@click.argument("name", metavar="ID")
def revoke(name: str) -> None:
    """Shut a token out, at once and on every server. Its agent's memories stay.

    $ engram token revoke 7k2m9x4q
    """
    report(gone := open_memory().revoke_token(name), f"Revoked {gone.id}, of the agent {gone.agent}.")


@token.command()
def save() -> None:
    """Keep a server's token on this machine, for commands, hooks and MCP.

    It asks for the token, or reads it from standard input, and tries it first.

    $ engram token save --store https://memory.example.org
    """
    from engram.api import Engram
    from engram.core import credentials
    from engram.core.settings_file import load_settings, store_location

    store = store_location(chosen().get("store"), load_settings())
    if not credentials.is_server(store):
        raise InvalidInput("A token is saved for a server. Give its URL with --store.")
    is_typed = is_terminal(sys.stdin)
    typed = click.prompt("Token", hide_input=True, err=True) if is_typed else text_of(("-",))
    if not (secret := typed.strip()):
        raise InvalidInput("No token was given. Pass it on standard input.")
    with Engram(chosen().get("agent"), store=store, token=secret, project=None) as memory:
        memory.list(limit=1)
    saved = {"agent": memory.agent_id, "file": credentials.save(store, secret)}
    report(saved, f"Saved the token of {memory.agent_id} in {saved['file']}.")


@command()
@click.option("--after", metavar="CURSOR", help="Go on from an earlier call's cursor. 'now' skips the past.")
@click.option("--namespace", metavar="NAME", help="Only this namespace.")
@limit_option("The most changes to show. Default: 100.")
def changes(**options: Any) -> None:
    """Show who changed which memories, oldest first.

    It covers every project, in your own namespace and the shared ones. What was forgotten shows without its text.

    $ engram changes --namespace shared
    $ engram changes --after now --json
    """
    if printed_json(page := open_to_read().changes(**options)):
        return
    for change in page.changes:
        title = one_line(change.memory.title) if change.memory else "(forgotten)"
        place = f" in {change.namespace}" * (change.namespace != change.agent)
        say(f"{change.agent}{place}: {title}", lead=f"{minute(change.at)}  {change.event:<10}  {change.id}  ")
    state = "There are more." if page.more else "That is all so far." if page.changes else "No changes."
    note(f"{state} Go on with --after {page.cursor}")
