"""`engram review`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import click

from engram.cli.command import Command
from engram.cli.confirm import agrees, should_ask
from engram.cli.consolidate import describe, savings
from engram.cli.invocation import open_for_change, report
from engram.cli.render import Renderer, brief
from engram.cli.terminal import counted, is_terminal, note, say, warn
from engram.core import limits
from engram.core.errors import InvalidInput, NotAllowed, NotFound
from engram.core.kinds import Answer, Topic
from engram.core.records import Memory, Option, ReviewItem, Settled

if TYPE_CHECKING:
    from engram.api import Engram

_OUTCOMES = {
    Answer.ACCEPT: "Accepted",
    Answer.DECLINE: "Declined. This stays:",
    Answer.NEW: "Kept the new one:",
    Answer.OLD: "Kept the old one:",
    Answer.BOTH: "Both hold:",
    Answer.KEEP: "Kept:",
    Answer.ARCHIVE: "Archived:",
}
_SKIP, _QUIT = "s", "q"
_FEWEST_TO_CHOOSE = 3


@click.command(
    cls=Command,
    examples="""
    engram review
    engram review k3x9w2ab accept
    engram review staging-port new
    engram review k3x9w2ab consolidate --principle "Name a branch after its ticket"
    """,
)
@click.argument("item", required=False)
@click.argument("answer", required=False)
@click.option("--other", metavar="ID", help="Which conflict, if the memory has several.")
@click.option("--principle", metavar="TEXT", help="With the answer consolidate: the rule that replaces them.")
@click.option("--held", is_flag=True, help="Include the items that wait for a later week.")
@click.option("--interactive/--list", "asks", default=None, help="Ask item by item, as on a terminal, or only list.")
def review(
    item: str | None, answer: str | None, other: str | None, principle: str | None, held: bool, asks: bool | None
) -> None:
    """See and settle what waits for your word.

    The inbox holds agents' requests, memories that disagree, rules that grow, flip or overlap, and claims that may
    be out of date. Each item lists its answers, and any can be answered with dismiss.

    For a conflict, name the item or either memory, and keep the new one, the old one or both.
    """
    if item is not None and answer is None:
        raise click.UsageError("Add an answer after the item, such as accept or decline. `engram review` lists them.")
    memory = open_for_change(creates=False)
    render = Renderer(memory.settings)
    if item is not None and answer is not None:
        report(memory.settle(item, answer, other, principle=principle), partial(_describe, render))
        return
    if asks is None:
        asks = should_ask(yes=False) and is_terminal(sys.stdout)
    everything = memory.review(held=True)
    items = [each for each in everything if held or not each.is_held]
    show = partial(_go_through, memory, render) if asks else partial(_list, render)
    report(items, partial(_inbox, show, len(everything) - len(items)))


def _inbox(show: Callable[[list[ReviewItem]], None], held: int, items: list[ReviewItem]) -> None:
    if items:
        show(items)
    else:
        note("Nothing waits for your word.")
    if held:
        note(f"Held for a later week: {counted(held, 'item')}. `engram review --held` shows them now.")


def _list(render: Renderer, items: list[ReviewItem]) -> None:
    for item in items:
        _show(render, item, f"Item {item.id}")
        answers = (each.value + " (suggested)" * (each.value == item.suggested) for each in item.answers)
        say(", ".join(answers), lead="  Answers: ")
        say()
    takes_principle = any(each.needs_principle for item in items for each in item.answers)
    note(f"Answer with `engram review ITEM ANSWER`.{' To consolidate, add --principle TEXT.' * takes_principle}")


def _show(render: Renderer, item: ReviewItem, heading: str) -> None:
    say(f"{heading}: {item.question}", bold=True)
    for label, memory in item.labelled:
        render.memory(memory, lead=f"  {label}: ")
    for line in item.evidence:
        say(line, lead="  - ")


def _go_through(memory: Engram, render: Renderer, items: list[ReviewItem]) -> None:
    for number, listed in enumerate(items, 1):
        # An earlier answer may have settled this one too.
        if item := next((each for each in memory.review(held=listed.is_held) if each.id == listed.id), None):
            _show(render, item, f"{number} of {len(items)}")
            if not _ask(memory, render, item):
                return
            say()


def _ask(memory: Engram, render: Renderer, item: ReviewItem) -> bool:
    """Whether to go on. A bare Enter skips, so that nothing is changed by leaning on the key."""
    options = {name: each for each in item.answers for name in (each.key, str(each.value))}
    offered = [f"[{each.key}] {each.label}{' (suggested)' * (each.value == item.suggested)}" for each in item.answers]
    say("  ".join([*offered, f"[{_SKIP}] Skip", f"[{_QUIT}] Quit"]), err=True)
    while (typed := _read("> ")) is not None and (typed := typed.lower()) not in (_QUIT, "quit"):
        if typed in ("", _SKIP, "skip"):
            return True
        try:
            if typed not in options:
                note(f"Type one of: {', '.join(each.key for each in item.answers)}, {_SKIP}, {_QUIT}.")
            elif settled := _answer(memory, item, options[typed]):
                _describe(render, settled)
                return True
        except (InvalidInput, NotAllowed, NotFound) as error:
            warn(str(error))
    return False


def _answer(memory: Engram, item: ReviewItem, option: Option) -> Settled | None:
    if not option.needs_principle:
        return memory.settle(item, option.value)
    if principle := _read("The principle, on one line: "):
        rules = _chosen(item.memories)
        note(savings(memory.consolidate(rules, principle, dry_run=True)))
        if agrees(f"Replace {counted(len(rules), 'rule')} with it?"):
            done = memory.consolidate(rules, principle)
            return Settled(item=item, answer=option.value, memory=done.memory, entry=done.entry, consolidated=done)
    note("Nothing was changed.")
    return None


def _chosen(rules: list[Memory]) -> list[Memory]:
    """A cluster may have drawn in a rule that the principle does not cover."""
    if len(rules) < _FEWEST_TO_CHOOSE:
        return rules
    numbered = {str(number): each for number, each in enumerate(rules, 1)}
    for number, rule in numbered.items():
        say(brief(rule), lead=f"  {number}. ", err=True)
    left_out = set((_read("Numbers of any to leave as they are, or Enter: ") or "").replace(",", " ").split())
    if not left_out < numbered.keys():
        raise InvalidInput(f"Nothing was changed. Give numbers from 1 to {len(rules)}, and not all of them.")
    return [each for number, each in numbered.items() if number not in left_out]


def _read(prompt: str) -> str | None:
    """None at the end of the input."""
    click.echo(prompt, nl=False, err=True)
    line = sys.stdin.buffer.readline(limits.NOTE_CHARS)
    return line.decode(errors="replace").strip() if line else None


def _describe(render: Renderer, settled: Settled) -> None:
    if settled.consolidated:
        describe(render, settled.consolidated)
    elif settled.memory is None:
        say(f"Erased {settled.item.memories[0].id}", bold=True)
    elif settled.answer == Answer.DISMISS:
        say("Dismissed. It will not be brought up again.", bold=True)
    elif (settled.item.topic, settled.answer) == (Topic.UNDO, Answer.ACCEPT):
        say("Undone. The memories are back, and the principle is archived.", bold=True)
    else:
        say(_OUTCOMES[settled.answer], bold=True)
        for memory in settled.item.memories if settled.answer == Answer.BOTH else [settled.memory]:
            render.memory(memory)
