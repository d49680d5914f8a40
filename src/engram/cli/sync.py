"""`engram vault`, `engram share` and `engram sync`."""

import click

from engram.cli.command import Command
from engram.cli.invocation import open_for_change, open_memory, open_to_read, report, wants_json
from engram.cli.render import brief
from engram.cli.terminal import counted, note, say, warn
from engram.core.kinds import Answer, Topic
from engram.core.records import Memory
from engram.features.sync.store import Synced

_MOST_NAMED = 10


@click.command(
    cls=Command,
    examples="""
    engram vault ~/Notes/Memory
    engram vault ~/Notes/Memory --stop
    """,
)
@click.argument("folder", type=click.Path(file_okay=False), required=False)
@click.option("--stop", is_flag=True, help="Stop keeping it current. Its files stay.")
def vault(folder: str | None, stop: bool) -> None:
    """Keep your memory as notes that Obsidian opens.

    The jobs keep the folder current, and `engram sync` takes your edits back. With no folder, it lists your vaults.
    """
    if folder is None and stop:
        raise click.UsageError("Name the vault to stop.", click.get_current_context())
    if folder is None:
        report(open_to_read().vaults(), lambda found: say("\n".join(found) or "No vault is kept. Name a folder."))
    elif stop:
        open_memory().stop_vault(folder)
        report({"stopped": folder}, lambda _: say("Stopped. The notes stay, and `forget` no longer reaches them."))
    else:
        _tell([open_for_change().vault(folder)])


@click.command(
    cls=Command,
    examples="""
    engram share
    engram share --accept
    """,
)
@click.option(
    "--accept", is_flag=True, help="Trust every note that `engram sync` has put in the inbox. Read them first."
)
@click.option("--stop", is_flag=True, help="Stop writing to this checkout. Its files stay.")
def share(accept: bool, stop: bool) -> None:
    """Share this project's memories through git.

    It writes those that are not personal to .memory/ in the checkout, for you to read and commit.
    """
    if accept and stop:
        raise click.UsageError("Give --accept or --stop, not both.", click.get_current_context())
    memory = open_for_change()
    if accept:
        arrived = [each for each in memory.review() if each.topic is Topic.ARRIVED]
        report([kept for each in arrived if (kept := memory.settle(each, Answer.ACCEPT).memory)], _describe_accepted)
    elif stop:
        memory.stop_sharing()
        report({"stopped": True}, lambda _: say("Stopped. The files in .memory/ stay."))
    else:
        _tell([memory.share()])
        if not wants_json():
            note("Read the files before you commit them. `engram update ID --personal` takes a memory out.")


@click.command(
    cls=Command,
    examples="""
    engram sync
    engram sync ~/Notes/Memory
    """,
)
@click.argument("folder", type=click.Path(file_okay=False), required=False)
def sync(folder: str | None) -> None:
    """Take edits back from your vaults and from .memory/.

    An edited note becomes a new version. An edit on both sides, a deleted file and whatever came through git wait in
    `engram review`. A file that cannot be read is named and left as it is, and the exit code is 1.
    """
    _tell(open_for_change().sync_folders(folder))


def _tell(reports: list[Synced]) -> None:
    report(reports, _describe)
    if any(each.problems for each in reports):
        raise click.exceptions.Exit(1)


def _describe(reports: list[Synced]) -> None:
    if not reports:
        say("There is nothing to sync. Start with `engram vault FOLDER` or `engram share`.")
    for each in reports:
        say(each.folder, bold=True)
        lists = {
            "Took the edits of {}": each.taken,
            "Waiting in `engram review`: {}": each.asked,
            "Wrote {}": each.written,
            "Removed {}": each.removed,
        }
        for wording, names in lists.items():
            if names:
                say(wording.format(counted(len(names), "file")), lead="  ")
                for name in names if len(names) <= _MOST_NAMED else []:
                    say(name, lead="    ")
        if not (any(lists.values()) or each.problems):
            say("Up to date", lead="  ")
        for line in each.warnings:
            warn(line)
        for line in each.problems:
            warn(line, label="Not synced", colour="red")


def _describe_accepted(accepted: list[Memory]) -> None:
    say(f"Accepted {counted(len(accepted), 'memory', 'memories')}", bold=True)
    for each in accepted:
        say(brief(each), lead=f"  {each.id}  ")
