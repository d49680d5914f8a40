"""`engram completion`."""

import os
from pathlib import Path

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from engram.cli.command import Command
from engram.cli.invocation import report

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command(
    cls=Command,
    examples="""
    engram completion bash >> ~/.bashrc
    engram completion zsh >> ~/.zshrc
    engram completion fish > ~/.config/fish/completions/engram.fish
    """,
)
@click.argument("shell", type=click.Choice(list(_SHELLS)), required=False)
@click.pass_context
def completion(ctx: click.Context, shell: str | None) -> None:
    """Print the script that sets up tab completion.

    The default shell is the one in the variable SHELL.
    """
    shell = shell or Path(os.environ.get("SHELL", "")).name
    if shell not in _SHELLS:
        ctx.fail(f"Name your shell: {', '.join(_SHELLS)}.")
    script = _SHELLS[shell](ctx.find_root().command, {}, "engram", "_ENGRAM_COMPLETE").source()
    report({"shell": shell, "script": script}, lambda _: click.echo(script))
