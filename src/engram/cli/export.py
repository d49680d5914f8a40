"""`engram export`."""

import click

from engram.cli.command import Command
from engram.cli.invocation import open_existing, report
from engram.cli.terminal import counted, say, warn
from engram.core.kinds import Audience, Format
from engram.features.exporting.reports import Exported


@click.command(
    cls=Command,
    examples="""
    engram export memory.jsonl
    engram export .memory --audience group
    engram export workspace --format openclaw
    engram export .claude/skills
    """,
)
@click.argument("path", type=click.Path(readable=False))
@click.option("--format", type=click.Choice([each.value for each in Format]), help="Default: what the name tells.")
@click.option("--overwrite", is_flag=True, help="Replace your own files where they are in the way.")
@click.option("--all-agents", is_flag=True, help="Put every agent's memory in the .jsonl file.")
@click.option(
    "--audience",
    type=click.Choice([each.value for each in Audience]),
    default="private",
    help="With group, a folder gets nothing personal.",
)
def export(path: str, format: str | None, overwrite: bool, all_agents: bool, audience: str) -> None:
    """Write your memory to a file or a folder.

    A .jsonl file holds everything, with the history and the log, and `engram import` restores it. A folder holds the
    current memories as Markdown, for an agent without Engram: `.memory` and `skills` get those layouts, and any other
    gets one note a file.
    """
    options = {"overwrite": overwrite, "all_agents": all_agents}
    exported = open_existing().export(path, format=format, audience=audience, **options)
    report(exported, _print)
    for notice in exported.notices:
        warn(notice)


def _print(exported: Exported) -> None:
    memories, rows = counted(exported.memories, "memory", "memories"), exported.rows
    if exported.format is Format.JSONL:
        detail = f"{counted(rows.get('turns', 0), 'turn')}, {counted(sum(rows.values()), 'row')} in all"
        say(f"Exported {memories}, counting each version, to {exported.path}: {detail}.")
    else:
        detail = f"{counted(len(exported.written), 'file')} written, {len(exported.removed)} removed"
        say(f"Exported {memories} to {exported.path} in the {exported.format} layout: {detail}.")
