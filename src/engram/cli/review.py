"""`engram review`."""

from functools import partial

import click

from engram.cli.command import Command
from engram.cli.invocation import open_for_change, report
from engram.cli.render import Renderer
from engram.cli.terminal import note, say
from engram.domain.kinds import Answer
from engram.domain.records import ReviewItem, Settled


@click.command(
    cls=Command,
    examples="""
    engram review
    engram review k3x9w2ab accept
    """,
)
@click.argument("item", required=False)
@click.argument("answer", metavar="[accept|decline]", required=False)
def review(item: str | None, answer: str | None) -> None:
    """See and settle what waits for your word.

    An agent cannot by itself erase a memory, make an invariant or change your feedback. Its requests wait here.
    """
    if item is not None and answer is None:
        raise click.UsageError("Add accept or decline after the item.")
    memory = open_for_change()
    render = Renderer(memory.settings)
    if item is None or answer is None:
        report(memory.review(), partial(_list, render))
    else:
        report(memory.settle(item, answer), partial(_describe, render))


def _list(render: Renderer, items: list[ReviewItem]) -> None:
    for item in items:
        say(f"Item {item.id}: {item.question}", bold=True)
        for label, memory in item.labelled:
            render.memory(memory, lead=f"  {label}: ")
        say()
    note("Answer with `engram review ITEM accept` or `decline`." if items else "Nothing waits for your word.")


def _describe(render: Renderer, settled: Settled) -> None:
    if settled.memory is None:
        say(f"Erased {settled.item.memories[0].id}", bold=True)
        return
    say("Accepted" if settled.answer == Answer.ACCEPT else "Declined. This stays:", bold=True)
    render.memory(settled.memory)
