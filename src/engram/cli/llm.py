"""`engram llm`."""

import click

from engram.cli.command import Command
from engram.cli.invocation import open_memory, report
from engram.cli.terminal import note, say
from engram.core.spend import Spend


@click.command(
    cls=Command,
    examples="""
    engram llm
    engram llm --test
    """,
)
@click.option("--days", type=int, default=7, metavar="N", help="How many days to list. Default: 7.")
@click.option("--test", is_flag=True, help="Make one small call first. If it works, a pause ends.")
def llm(days: int, test: bool) -> None:
    """Show what the optional LLM has cost.

    None is used until the settings name one in llm.provider.
    """
    memory = open_memory()
    if test:
        memory.try_llm()
        note("The LLM answered.")
    report(memory.spend(days=days), _show)


def _show(spend: Spend) -> None:
    say(spend.headline, bold=True)
    for each in spend.usage:
        tokens = f"{each.input_tokens:,} tokens in, {each.output_tokens:,} out"
        say(f"{each.day}  {each.purpose:<9} calls: {each.calls} ({each.failures} failed); {tokens}")
    if spend.problem:
        note(spend.problem)
    if spend.paused_until:
        note(f"Paused until {spend.paused_until:%H:%M} UTC. `engram llm --test` tries it now.")
