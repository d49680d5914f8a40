"""`engram review`."""

from functools import partial

import click

from engram.cli.command import Command
from engram.cli.invocation import open_for_change, report
from engram.cli.render import Renderer
from engram.cli.terminal import note, say
from engram.domain.kinds import Answer, Topic
from engram.domain.records import ReviewItem, Settled

_OUTCOMES = {
    Answer.ACCEPT: "Accepted",
    Answer.DECLINE: "Declined. This stays:",
    Answer.NEW: "Kept the new one:",
    Answer.OLD: "Kept the old one:",
    Answer.BOTH: "Both hold:",
}


@click.command(
    cls=Command,
    examples="""
    engram review
    engram review k3x9w2ab accept
    engram review staging-port new
    """,
)
@click.argument("item", required=False)
@click.argument("answer", metavar="[accept|decline|new|old|both]", required=False)
@click.option("--other", metavar="ID", help="Which conflict, if the memory has several.")
def review(item: str | None, answer: str | None, other: str | None) -> None:
    """See and settle what waits for your word.

    An agent cannot by itself erase a memory, make an invariant or change your feedback. Its requests wait here.

    So do memories that disagree. Name the item or either memory, and keep the new one, the old one or both.
    """
    if item is not None and answer is None:
        raise click.UsageError("Add accept or decline after the item; for a conflict, new, old or both.")
    memory = open_for_change()
    render = Renderer(memory.settings)
    if item is None or answer is None:
        report(memory.review(), partial(_list, render))
    else:
        report(memory.settle(item, answer, other), partial(_describe, render))


def _list(render: Renderer, items: list[ReviewItem]) -> None:
    for item in items:
        say(f"Item {item.id}: {item.question}", bold=True)
        for label, memory in item.labelled:
            render.memory(memory, lead=f"  {label}: ")
        say()
    if any(item.topic != Topic.CONFLICT for item in items):
        note("Answer with `engram review ITEM accept` or `decline`.")
    if any(item.topic == Topic.CONFLICT for item in items):
        note("Say which to keep with `engram review ITEM new`, `old` or `both`.")
    if not items:
        note("Nothing waits for your word.")


def _describe(render: Renderer, settled: Settled) -> None:
    if settled.memory is None:
        say(f"Erased {settled.item.memories[0].id}", bold=True)
        return
    say(_OUTCOMES[settled.answer], bold=True)
    for memory in settled.item.memories if settled.answer == Answer.BOTH else [settled.memory]:
        render.memory(memory)
