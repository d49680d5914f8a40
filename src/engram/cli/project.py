"""`engram project`."""

import click

from engram.cli.command import Group
from engram.cli.confirm import confirm, should_ask, yes_option
from engram.cli.invocation import open_for_change, open_memory, open_to_read, report
from engram.cli.terminal import counted, note, say
from engram.core.records import Memory, Project, Rehomed
from engram.language.shape import one_line


@click.group(
    cls=Group,
    invoke_without_command=True,
    examples="""
    engram project
    engram project merge shop-fork shop
    engram project mend --dry-run
    """,
)
@click.pass_context
def project(ctx: click.Context) -> None:
    """List, merge, split or mend projects.

    A project is recognised by its git remote, else by the checkout itself, so it is the same from any subfolder,
    worktree, submodule or clone.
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


@project.command(examples="engram project split\nengram project split staging-port 4k2m9x7q1c")
@click.argument("memories", nargs=-1)
def split(memories: tuple[str, ...]) -> None:
    """Make this checkout a project of its own.

    It takes along its sessions, the memories that are known to come from it, and the MEMORIES that you name by id or
    key. `engram project merge` joins the two again.
    """
    report(open_for_change().split_project(memories), lambda done: _steps([done], is_done=True))


@project.command(examples="engram project move 4k2m9x7q1c")
@click.argument("memories", nargs=-1, required=True)
def move(memories: tuple[str, ...]) -> None:
    """Bring memories from another project into this one.

    MEMORIES are ids, or the keys of global ones. `engram undo` takes it back.
    """
    report(open_for_change().move_memories(memories), lambda moved: _listed(f"Now in {moved[0].project}:", moved))


@project.command(examples="engram project mend --dry-run\nengram project mend")
@click.option("--dry-run", is_flag=True, help="Only list what would change.")
def mend(dry_run: bool) -> None:
    """Put right what `engram doctor` finds in the wrong project.

    Memories that are global by a guess go to the project that they came from, or to this one if nothing shows which.
    A project that is several repositories is split. Nothing is erased.
    """
    report(
        open_for_change(creates=False).mend_projects(dry_run=dry_run), lambda steps: _steps(steps, is_done=not dry_run)
    )


def _steps(steps: list[Rehomed], *, is_done: bool) -> None:
    if not steps:
        note("Everything is in its place.")
    for step in steps:
        what = counted(len(step.memories), "memory", "memories")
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
