"""`engram project`."""

import click

from engram.cli.command import Group
from engram.cli.confirm import confirm, should_ask, yes_option
from engram.cli.invocation import open_memory, open_to_read, report
from engram.cli.terminal import counted, note, say
from engram.domain.records import Project
from engram.text.shape import one_line


@click.group(
    cls=Group,
    invoke_without_command=True,
    examples="""
    engram project
    engram project merge shop-fork shop
    """,
)
@click.pass_context
def project(ctx: click.Context) -> None:
    """List projects, or merge two.

    A project is recognised by its git remote, else its first commit, else its path, so it is the same from any
    subfolder, worktree or clone.
    """
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_projects)


@project.command("list", examples="engram project list")
def list_projects() -> None:
    """List the projects. A star marks the current one."""
    report(open_to_read().projects(), _table)


def _table(projects: list[Project]) -> None:
    if not projects:
        note("No projects yet. One appears when you store something inside a git repository, or with --project.")
    for each in projects:
        heading = f"{one_line(each.name)}  {counted(each.memories, 'memory', 'memories')}"
        say(heading, lead="* " if each.current else "  ", bold=True)
        for alias in (f"id:{each.id}", *each.aliases):
            say(one_line(alias.replace(":", " ", 1)), lead="    ", dim=True)


@project.command(examples="engram project merge shop-fork shop")
@click.argument("source")
@click.argument("target")
@yes_option
def merge(source: str, target: str, yes: bool) -> None:
    """Move one project's memories and log into another.

    SOURCE and TARGET are names or ids. Afterwards the folders of both lead to TARGET.
    """
    if should_ask(yes):
        confirm(f"Merge {source} into {target}? This cannot be undone.")
    report(
        open_memory().merge_projects(source, target),
        lambda merged: say(f"Merged {source} into {merged.name}: {counted(merged.memories, 'memory', 'memories')}."),
    )
