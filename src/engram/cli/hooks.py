"""`engram hook`, `stop`, `pause` and `resume`."""

import sys

import click

from engram.cli.command import chosen_memory, command
from engram.cli.terminal import is_terminal, report, say
from engram.core import switch
from engram.hooks.entry import Options, run


@command()
@click.argument("client")
def hook(client: str) -> None:
    """Handle one event of a coding client.

    `engram setup CLIENT` registers this command, and the payload comes on standard input. It always exits with 0;
    `engram doctor` tells of its faults.

    $ engram hook claude
    """
    if is_terminal(sys.stdin):
        say("A coding client runs this command, with an event on standard input. `engram setup` registers it.")
    else:
        run(client, *chosen_memory())


@command()
def stop() -> None:
    """End the resident process.

    It keeps the model loaded for hooks and MCP servers, and starts again when one needs it. ENGRAM_RESIDENT=0
    prevents that.

    $ engram stop
    """
    from engram.remote import resident

    stopped = resident.stop(Options(chosen_memory()[0]).store)
    message = "Stopped the resident process." if stopped else "No resident process was running."
    report({"stopped": stopped}, message)


@command()
def pause() -> None:
    """Turn the hooks off until `engram resume`.

    Nothing is logged and nothing is injected, in any client. Agents can search but not save, and an import of the
    transcript leaves this time out. Your own `engram remember` still works. For one session, start
    the client with ENGRAM_OFF=1; for a folder, list it in the setting hooks.never_log.

    $ engram pause
    """
    state = "Paused" if switch.pause() else "Already paused"
    report({"paused": True}, f"{state}: hooks log and inject nothing until `engram resume`.")


@command()
def resume() -> None:
    """Turn the hooks on again after `engram pause`.

    $ engram resume
    """
    message = "Resumed: hooks log and inject again." if switch.resume() else "The hooks were not paused."
    if switch.is_off_by_variable():
        message += " ENGRAM_OFF is set here, which keeps them off in clients started from this shell."
    report({"paused": False}, message)
