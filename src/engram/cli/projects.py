"""The command `project`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from engram.cli.command import group, open_for_change, open_memory, open_to_read, yes_option
from engram.cli.terminal import confirm, note, printed_json, report, say, should_ask
from engram.core.records import Memory
from engram.language.shape import counted, one_line

if TYPE_CHECKING:
    from engram import Rehomed


@group(by_itself="list")
def project() -> None:
    """List, merge, split or mend projects.

    A project is recognised by its git remote, else by the checkout itself, so it is the same from any subfolder,
    worktree, submodule or clone.

    $ engram project
    $ engram project merge shop-fork shop
    $ engram project mend --dry-run
    """


@project.command("list")
def list_projects() -> None:
    """List the projects. A star marks the current one.

    $ engram project list
    """
    if printed_json(projects := open_to_read().projects()):
        return
    if not projects:
        note("No projects yet. One appears when you store something inside a git repository, or with --project.")
    for each in projects:
        heading = f"{one_line(each.name)}  {counted(each.memories, 'memory')}"
        say(heading, lead="* " if each.current else "  ", bold=True)
        for alias in (f"id:{each.id}", *each.aliases):
            say(one_line(alias.replace(":", " ", 1)), lead="    ", dim=True)


@project.command()
@click.argument("source")
@click.argument("target")
@yes_option
def merge(source: str, target: str, yes: bool) -> None:
    """Move one project's memories and log into another.

    SOURCE and TARGET are names or ids. Afterwards the folders of both lead to TARGET.

    $ engram project merge shop-fork shop
    """
    if should_ask(yes):
        confirm(f"Merge {source} into {target}? This cannot be undone.")
    merged = open_memory().merge_projects(source, target)
    report(merged, f"Merged {source} into {merged.name}: {counted(merged.memories, 'memory')}.")


@project.command()
@click.argument("memories", nargs=-1)
def split(memories: tuple[str, ...]) -> None:
    """Make this checkout a project of its own.

    It takes along its sessions, the memories that are known to come from it, and the MEMORIES that you name by id or
    key. `engram project merge` joins the two again.

    $ engram project split
    $ engram project split staging-port 4k2m9x7q1c
    """
    if not printed_json(done := open_for_change().split_project(memories)):
        _show_step(done, is_done=True)


@project.command()
@click.argument("memories", nargs=-1, required=True)
def move(memories: tuple[str, ...]) -> None:
    """Bring memories from another project into this one.

    MEMORIES are ids, or the keys of global ones. `engram undo` takes it back.

    $ engram project move 4k2m9x7q1c
    """
    if not printed_json(moved := open_for_change().move_memories(memories)):
        _listed(f"Now in {moved[0].project}:", moved)


@project.command()
@click.option("--dry-run", is_flag=True, help="Only list what would change.")
def mend(dry_run: bool) -> None:
    """Put right what `engram doctor` finds in the wrong project.

    Memories that are global by a guess go to the project that they came from, or to this one if nothing shows which.
    A project that is several repositories is split. Nothing is erased.

    $ engram project mend --dry-run
    $ engram project mend
    """
    if printed_json(steps := open_for_change(creates=False).mend_projects(dry_run=dry_run)):
        return
    if not steps:
        note("Everything is in its place.")
    for step in steps:
        _show_step(step, is_done=not dry_run)


def _show_step(step: Rehomed, *, is_done: bool) -> None:
    what = counted(len(step.memories), "memory")
    what += f" and {counted(step.sessions, 'session')}" if step.sessions else ""
    done, would, rest = {
        "split": ("Split", "split", f"{step.target} off from {step.source}, with {what}."),
        "merged": ("Merged", "merge", f"{step.source} into {step.target}, which its folder is now a part of."),
        "moved": ("Moved", "move", f"{what} from the global scope to {step.target}."),
    }[step.action]
    heading = f"{done if is_done else f'Would {would}'} {rest}"
    if not step.target:
        heading = f"Nothing shows the project of {what}. Run `engram project move ID` inside it."
    _listed(heading, step.memories)
    if is_done and step.action == "split":
        note(f"The rest stay in {step.source}; `engram project move ID` fetches one. To take the split back:")
        note(f"engram project merge {step.target} {step.source}")
    elif step.entries:
        note(f"`engram undo {step.entries[0]}` takes the memories back, and they are then left alone.")


def _listed(heading: str, memories: list[Memory]) -> None:
    say(one_line(heading), bold=True)
    for each in memories:
        say(one_line(each.title), lead=f"  {each.id}  ")
