"""`engram verify`."""

from collections import Counter
from functools import partial

import click

from engram.cli.command import Command
from engram.cli.invocation import open_for_change, report
from engram.cli.render import brief
from engram.cli.terminal import note, say, warn
from engram.core.anchors import AnchorState, Verified
from engram.core.kinds import Status
from engram.language.shape import one_line

_COLOURS = {AnchorState.MOVED: "yellow", AnchorState.GONE: "red"}
_CHANGES = {Status.STALE: "Now stale", Status.OPEN: "Recovered", Status.RESOLVED: "Retired"}


@click.command(
    cls=Command,
    examples="""
    engram verify
    engram verify --all
    """,
)
@click.option("--all", "everything", is_flag=True, help="Also list what is present or not checkable.")
def verify(everything: bool) -> None:
    """Check this project's memories against the checkout.

    The paths, symbols, flags and scripts that they name are marked present, moved, gone or not checkable, and
    memories whose --until has come are retired. Nothing is deleted, and the repository is only read.
    """
    report(open_for_change(creates=False).verify(), partial(_describe, everything))


def _describe(everything: bool, result: Verified) -> None:
    for checked in result.checked:
        if shown := [mark for mark in checked.marks if everything or mark.state in _COLOURS]:
            stale = "[stale] " if checked.memory.status is Status.STALE else ""
            say(brief(checked.memory, prefix=stale), lead=f"{checked.memory.id}  ")
            for mark in shown:
                say(one_line(str(mark)), lead="  ", fg=_COLOURS.get(mark.state))
    for memory in result.changed:
        until = f" (until {one_line(memory.until or '')})" if memory.status is Status.RESOLVED else ""
        say(f"{_CHANGES[memory.status]}: {memory.id}  {brief(memory, 60)}{until}")
    if not result.complete:
        warn("Git failed or took too long, so some is unchecked. See `git status`, or raise verify.git_seconds.")
    note(_summary(result))


def _summary(result: Verified) -> str:
    if not result.checkout:
        return "This folder is not in a git checkout of the project, so no paths, symbols or branches were checked."
    counts = Counter(mark.state for checked in result.checked for mark in checked.marks)
    if not counts:
        return "No memory of this project names a path, symbol, flag or script."
    tally = ", ".join(f"{counts[state]} {state}" for state in AnchorState if counts[state])
    advice = " Correct a memory with `engram update ID`." if counts.keys() & _COLOURS.keys() else ""
    return f"Checked {len(result.checked)} {'memory' if len(result.checked) == 1 else 'memories'}: {tally}.{advice}"
