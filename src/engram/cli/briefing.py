"""Commands for what an agent is told: `boot`, `handoff`, `digest` and `check`."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from engram.cli.command import PATH, TextCommand, audience, choice, command, group, open_memory, open_to_read, text_of
from engram.cli.terminal import is_terminal, minute, note, printed_json, say, show_cautions, show_memory, verbatim
from engram.core.errors import InvalidInput
from engram.core.handoffs import name_of
from engram.core.kinds import Action, Domain, Period
from engram.core.records import fields_of
from engram.language.shape import clip, counted

if TYPE_CHECKING:
    from engram import Handoff

_LINE_CHARS = 100
_DONE = {Action.CREATED: "Saved", Action.DUPLICATE: "Already saved as", Action.SUPERSEDED: "Updated"}
_CHECKED_CHARS = 400


@command()
@click.option("--task", help="What the session is for. Memories that bear on it are pulled in.")
@choice("--domain", Domain, "Load one domain only")
@click.option("--budget", type=int, metavar="TOKENS", help="The longest it may be. Default: hooks.briefing_tokens.")
@audience
def boot(budget: int | None, **options: Any) -> None:
    """Print the briefing that starts an agent's session.

    $ engram boot
    $ engram boot --task "move the uploads to object storage" --budget 800
    $ engram boot --audience group
    """
    memory = open_to_read()
    budget = memory.settings.hooks.briefing_tokens if budget is None else budget
    if printed_json(briefing := memory.boot(budget=budget, **options)):
        return
    if briefing.text:
        verbatim(briefing.text)
    else:
        note("The budget has no room for a briefing. Raise --budget.")


@group(by_itself="list")
def handoff() -> None:
    """Leave work for a later session, or pick some up.

    By itself it lists the handoffs that wait.

    $ engram handoff save "Half of the tables are moved" --name queue-move --next "Drain the old queue"
    $ engram handoff
    $ engram handoff pick-up queue-move
    """


@handoff.command(cls=TextCommand)
@click.argument("words", metavar="STATE", nargs=-1, required=True)
@click.option("--name", help="What to pick it up by. Default: its first words. One that is taken gets a number.")
@click.option("--blocker", "blockers", metavar="TEXT", multiple=True, help="What is in the way. May be repeated.")
@click.option("--next", "next_actions", metavar="TEXT", multiple=True, help="What to do next. May be repeated.")
@click.option("--replaces", metavar="NAME", help="The waiting handoff that this brings up to date.")
@click.option("--until", help="The date or event that retires it if nobody picks it up.")
@click.option("--namespace", help="A shared namespace, to hand over to another agent.")
def save(words: tuple[str, ...], **options: Any) -> None:
    """Save where things stand. With - for STATE, it is read from standard input.

    $ engram handoff save "Half of the tables are moved" --blocker "No access to staging" --next "Drain the old queue"
    $ engram handoff save "All tables are moved" --replaces queue-move
    """
    if printed_json(result := open_memory().handoff(text_of(words), **options)):
        return
    say(f"{_DONE[result.action]} {name_of(result.memory)}", bold=True)
    note(f"Briefings show it until `engram handoff pick-up {name_of(result.memory)}`.")
    show_cautions(result)


@handoff.command("list")
def list_handoffs() -> None:
    """List the handoffs that wait, newest first.

    $ engram handoff list
    """
    from engram.features.briefing.wording import plain

    waiting = open_to_read().handoffs()
    if printed_json([_as_fields(each) for each in waiting]):
        return
    if not waiting:
        note("No handoff waits. Leave one with `engram handoff save`.")
    for each in waiting:
        place = "this worktree" if each.here else each.folder
        say("  ".join(filter(None, (each.name, minute(each.memory.observed_at), place))), bold=True)
        say(plain(each.text, _LINE_CHARS), lead="  ")


@handoff.command("pick-up")
@click.argument("name", required=False)
def pick_up(name: str | None) -> None:
    """Print a handoff and retire it. Without NAME, it is this worktree's.

    $ engram handoff pick-up
    $ engram handoff pick-up queue-move
    """
    if not printed_json(_as_fields(taken := open_memory().pick_up(name))):
        verbatim(taken.text)
        note(f"Picked up {taken.name}. `engram reopen {taken.memory.id}` puts it back.")


def _as_fields(handoff: Handoff) -> dict[str, Any]:
    return {"name": handoff.name, "text": handoff.text, "folder": handoff.folder, **fields_of(handoff)}


@command()
@click.option("--period", type=click.Choice([*map(str, Period)]), default="day", help="Default: day.")
@click.option("--session", metavar="ID", help="Sum up this session instead.")
@click.option("--limit", type=int, default=7, metavar="N", help="At most this many periods. Default: 7.")
@click.option("--budget", type=int, default=400, metavar="TOKENS", help="The size of each. Default: 400.")
def digest(period: str, session: str | None, **options: int) -> None:
    """Show what was decided and done, by day, week or month.

    A session is in it once it has ended or gone quiet, and the jobs have run.

    $ engram digest
    $ engram digest --period month
    """
    memory = open_to_read()
    found = memory.digests(period, **options) if session is None else memory.summary(session, budget=options["budget"])
    if printed_json(found):
        return
    summaries = found if isinstance(found, list) else [found] if found.points else []
    for summary in summaries:
        say(summary.name, bold=True)
        for point in summary.points:
            say(point.text, lead=f"  {point.aspect.capitalize():<8} ")
        say()
    if not summaries:
        note("There is nothing to sum up yet. `engram log` shows the log, and `engram curate` runs the jobs.")


@command(cls=TextCommand)
@click.argument("plan", metavar="[FILE_OR_TEXT]...", nargs=-1, type=PATH)
@click.option("--limit", type=int, default=10, metavar="N", help="At most this many. Default: 10.")
def check(plan: tuple[str, ...], limit: int) -> None:
    """List the corrections and decisions that bear on a plan or a diff.

    Name a file, type the plan, or pipe it in. Each memory comes with the reason why it is listed. Whether the work
    goes against it is for you to judge, so the exit code is 0 either way.

    $ engram check plan.md
    $ engram check "drop the orders table, then force-push"
    $ git diff | engram check
    """
    if not plan and is_terminal(sys.stdin):
        raise InvalidInput("There is nothing to check. Name a file, type a plan, or run `git diff | engram check`.")
    text = _plan_in(plan or ("-",))
    if printed_json(found := open_to_read().check(text, limit=limit)):
        return
    for each in found:
        show_memory(each.memory, text=clip(each.memory.text, _CHECKED_CHARS))
        for reason in each.reasons:
            say(reason, lead="  > ", fg="cyan")
        say()
    if found:
        more = " A higher --limit may show more." * (len(found) == limit)
        note(f"{counted(len(found), 'memory bears', 'memories bear')} on this.{more}")
    else:
        note("No correction or decision bears on this." if text.strip() else "The input is empty.")


def _plan_in(plan: tuple[str, ...]) -> str:
    """A single word is always taken for a file, so that a mistyped name does not pass the check."""
    from engram.core.decode import read_text

    is_one_word = len(" ".join(plan).split()) == 1
    if plan != ("-",) and (is_one_word or all(map(os.path.exists, plan))):
        return "\n".join(read_text(Path(each)) for each in plan)
    return text_of(plan)
