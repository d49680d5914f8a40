"""`engram token`."""

import sys

import click

from engram.cli import terminal
from engram.cli.command import Group
from engram.cli.invocation import chosen, open_memory, open_to_read, report, text_of
from engram.cli.terminal import note, say
from engram.core.errors import InvalidInput
from engram.core.records import NewToken, Token


@click.group(
    cls=Group,
    invoke_without_command=True,
    examples="""
    engram token create --agent atlas
    engram token list
    """,
)
@click.pass_context
def token(ctx: click.Context) -> None:
    """Manage the tokens that let clients into a server.

    Create, list and revoke them where the store is. Save one on the machine that uses it.
    """
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_tokens)


@token.command(
    examples="""
    engram token create --agent atlas
    engram token create --agent scout --read shared --write shared/research --trust agent
    """
)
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
    """
    if private and (read or write):
        raise InvalidInput("A private token has no shared namespace. Leave out --private, or --read and --write.")
    memory = open_memory()
    made = memory.create_token(memory.agent_id, read=read, write=() if private else write or None, trust=trust)
    report(made, _show_once)


def _show_once(made: NewToken) -> None:
    click.echo(made.secret)
    sharing = ", ".join(_grants(made)) or "shares nothing"
    note(f"Token {made.id} is for the agent {made.agent}, and {sharing}. It cannot be shown again.")


def _grants(token: Token) -> list[str]:
    return [f"{'writes' if name in token.writes else 'reads'} {name}" for name in token.reads]


@token.command("list", examples="engram token list")
def list_tokens() -> None:
    """List the tokens, by id."""
    report(open_to_read().tokens(), _table)


def _table(tokens: list[Token]) -> None:
    if not tokens:
        note("No tokens yet. Make one with `engram token create --agent NAME`.")
    for each in tokens:
        state = f"revoked {each.revoked_at:%Y-%m-%d}" if each.revoked_at else f"made {each.created_at:%Y-%m-%d}"
        say("  ".join([each.id, each.agent, f"trust {each.trust}", *_grants(each), state]), dim=bool(each.revoked_at))


@token.command(examples="engram token revoke 7k2m9x4q")
@click.argument("name", metavar="ID")
def revoke(name: str) -> None:
    """Shut a token out, at once and on every server. Its agent's memories stay."""
    report(open_memory().revoke_token(name), lambda gone: say(f"Revoked {gone.id}, of the agent {gone.agent}."))


@token.command(examples="engram token save --store https://memory.example.org")
def save() -> None:
    """Keep a server's token on this machine, for commands, hooks and MCP.

    It asks for the token, or reads it from standard input, and tries it first.
    """
    from engram.api import Engram
    from engram.core import credentials
    from engram.core.settings_file import load_settings
    from engram.handle import store_location

    store = store_location(chosen().get("store"), load_settings())
    if not credentials.is_server(store):
        raise InvalidInput("A token is saved for a server. Give its URL with --store.")
    is_typed = terminal.is_terminal(sys.stdin)
    typed = click.prompt("Token", hide_input=True, err=True) if is_typed else text_of(("-",))
    if not (secret := typed.strip()):
        raise InvalidInput("No token was given. Pass it on standard input.")
    with Engram(chosen().get("agent"), store=store, token=secret, project=None) as memory:
        memory.list(limit=1)
    saved = {"agent": memory.agent_id, "file": credentials.save(store, secret)}
    report(saved, lambda _: say(f"Saved the token of {memory.agent_id} in {saved['file']}."))
