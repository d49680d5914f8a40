"""`engram tree`."""

import shlex
from functools import partial

import click

from engram.cli import options
from engram.cli.command import Command
from engram.cli.invocation import open_to_read, report
from engram.cli.render import Renderer
from engram.cli.terminal import note, say, width
from engram.core.kinds import Status
from engram.features.tree.branches import Tree
from engram.language.shape import clip, one_line


@click.command(
    cls=Command,
    examples="""
    engram tree
    engram tree Testing/Fixtures
    engram tree --depth 3
    """,
)
@click.argument("path", default="")
@click.option("--depth", type=int, default=1, metavar="N", help="How many levels of branches to show. Default: 1.")
@options.choice("--status", Status, "Only memories with this status")
@click.option("--page", type=int, default=1, metavar="N", help="Which page of the branch's own memories.")
def tree(path: str, depth: int, status: str | None, page: int) -> None:
    """Show the branches of memory, or zoom into one.

    PATH is a branch's path, or just its name. `engram update --branch` moves a memory.
    """
    memory = open_to_read()
    report(memory.tree(path, depth=depth, status=status, page=page), partial(_show, Renderer(memory.settings), page))


def _show(render: Renderer, page: int, opened: Tree) -> None:
    if not opened.size:
        return note("There are no memories here.")
    say(f"{opened.path or 'All memories'} ({opened.size})", bold=True)
    if opened.summary and not opened.branches:
        say(opened.summary, dim=True)
    top = opened.path.count("/") + bool(opened.path)
    is_mixed = len({branch.homes for branch in opened.branches}) > 1
    for branch in opened.branches:
        indent = "  " * (branch.path.count("/") - top + 1)
        label = ", ".join([str(branch.size), *(branch.homes if is_mixed else ())])
        line = one_line(f"{branch.name} ({label}){': ' * bool(branch.summary)}{branch.summary}")
        say(clip(line, max((width() or 200) - len(indent), 40)), lead=indent)
    if opened.branches and opened.memories:
        say()
        say("In none of these:", bold=True)
    render.rows(opened.memories)
    if page < opened.pages:
        note(f"Page {page} of {opened.pages}. Go on with --page {page + 1}")
    if opened.branches:
        note(f"Zoom in with: engram tree {shlex.quote(opened.branches[0].path)}")
    return None
