"""`engram setup`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from engram.cli.command import Command, chosen_memory, open_memory, yes_option
from engram.cli.terminal import agrees, confirm, print_json, say, should_ask, verbatim, wants_json, warn
from engram.core.errors import EngramError, NotFound
from engram.core.skills import Outcome

if TYPE_CHECKING:
    from engram.cli.setup_import import Brought
    from engram.setup.changes import Change
    from engram.setup.clients import Client
    from engram.setup.finds import Finds
    from engram.setup.plans import Plan


@dataclass
class _Job:
    plan: Plan
    changes: list[Change] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)
    error: str | None = None
    found: Finds | None = None
    imported: Brought | None = None

    def attempt(self, step: Callable[[_Job], None]) -> None:
        """One client's fault does not hold up the others."""
        try:
            if not self.error:
                step(self)
        except EngramError as error:
            self.changes, self.error = [], str(error)
            warn(f"{self.plan.client.title}: {error}", label="Error", colour="red")


@click.command(
    cls=Command,
    examples="""
    engram setup
    engram setup claude --dry-run
    engram setup --yes --import
    engram setup --instructions AGENTS.md
    engram setup --remove
    """,
)
@click.argument("names", metavar="[CLIENT]...", nargs=-1)
@click.option("--instructions", metavar="FILE", type=click.Path(dir_okay=False), help="Another agent's instructions.")
@click.option("--dry-run", is_flag=True, help="Show every line that would change, and change nothing.")
@click.option("--remove", is_flag=True, help="Take Engram out again. Memories are kept.")
@click.option("--allow-tools", is_flag=True, help="Let the client use Engram's tools without asking.")
@click.option("--own-memory-off", is_flag=True, help="Turn off the client's own memory. Its notes are kept.")
@click.option("--import/--no-import", "imports", default=None, help="Import the clients' notes and past sessions.")
@yes_option
def setup(
    names: tuple[str, ...], instructions: str | None, dry_run: bool, yes: bool, imports: bool | None, **choices: bool
) -> None:
    """Put memory inside your coding agents.

    Registers the hooks, the MCP server, slash commands and a marked block in the global instruction file. It shows
    the changes first, backs up each file and keeps your other settings. It also stores the skills that ship with
    Engram, and offers to import the notes and past sessions that the clients have. Running it again is safe.

    CLIENT is claude, codex, gemini, cursor, opencode, copilot or openclaw. Default: all that are installed.
    """
    jobs = [_Job(plan) for plan in _plans(_chosen_clients(names, instructions, choices["remove"]), choices)]
    asking = should_ask(yes) and not dry_run
    for job in jobs:
        if asking and not job.plan.remove:
            job.attempt(_offer_own_memory_off)
        job.attempt(_preview)
        if not job.error and (asking or not wants_json()):
            _show(job, in_full=dry_run)
    if asking and any(job.changes for job in jobs):
        confirm("Make these changes?")
    for job in [] if dry_run else jobs:
        job.attempt(_carry_out)
    is_set_up = not (dry_run or choices["remove"]) and any(not job.error for job in jobs)
    skills = _install_skills() if is_set_up else []
    if not wants_json():
        _conclude(jobs, dry_run, skills)
    if imports is not False and not choices["remove"]:
        _offer_import(jobs, is_wanted=bool(imports), asking=asking, dry_run=dry_run)
    if wants_json():
        print_json([_as_json(job) for job in jobs])
    if any(job.error or (job.imported and job.imported.problems) for job in jobs):
        raise click.exceptions.Exit(1)


def _chosen_clients(names: tuple[str, ...], instructions: str | None, remove: bool) -> list[Client]:
    from engram.setup import clients, plans

    chosen = [clients.named(name) for name in names]
    if instructions is not None:
        chosen.append(clients.other(clients.absolute(instructions)))
    if not (chosen := chosen or plans.known_clients()) and not remove:
        raise NotFound(f"Found no coding client. Name one ({', '.join(clients.NAMES)}), or give --instructions FILE.")
    return list(dict.fromkeys(chosen))


def _plans(clients: list[Client], choices: dict[str, bool]) -> list[Plan]:
    from engram.setup.plans import Plan
    from engram.setup.wiring import check_no_secret, current_wiring

    wiring = current_wiring(*chosen_memory())
    if not choices["remove"]:
        check_no_secret(wiring)
    memory = open_memory() if wiring.store_exists and not choices["remove"] else None
    return [Plan(client, wiring, memory, **choices) for client in clients]


def _offer_own_memory_off(job: _Job) -> None:
    from engram.setup.standing import own_memory_is_on

    client = job.plan.client
    if not job.plan.own_memory_off and own_memory_is_on(client) and job.plan.preview():
        question = f"{client.title} has a memory of its own, which other agents cannot read. Turn that off?"
        job.plan = replace(job.plan, own_memory_off=agrees(question))


def _preview(job: _Job) -> None:
    job.changes = job.plan.preview()


def _carry_out(job: _Job) -> None:
    from engram.setup.standing import left_to_the_user

    job.changes = job.plan.carry_out()
    if not job.plan.remove:
        hooks_changed = any("hooks" in change.parts for change in job.changes)
        job.next_steps = left_to_the_user(job.plan.client, hooks_changed=hooks_changed)


def _offer_import(jobs: list[_Job], *, is_wanted: bool, asking: bool, dry_run: bool) -> None:
    """Unasked, it is offered only for a client that was just set up, so that running set-up again does not nag."""
    from engram.cli import setup_import
    from engram.handle import absolute
    from engram.setup.finds import finds_of, together

    offered = [job for job in jobs if not job.error and (is_wanted or dry_run or job.changes)]
    for job in offered:
        job.found = finds_of(job.plan.client, absolute("."))
    finds = together([job.found for job in offered if job.found])
    if finds and (asking or not wants_json()):
        setup_import.show(finds, _short)
    question = "Import them? Secrets are removed, and the files stay as they are."
    if not dry_run and (is_wanted or (finds and asking and agrees(question))):
        brought = setup_import.bring_in(finds)
        for job in offered:
            job.imported = brought
        if not wants_json():
            setup_import.describe(brought)
            setup_import.show_habits(asks=asking)
    elif finds and not wants_json():
        say("`engram setup --import` imports them.")


def _install_skills() -> list[str]:
    """The names of those that are new or upgraded. The clients work without them."""
    try:
        outcomes = open_memory().install_skills()
    except EngramError as error:
        warn(f"The skills were not installed. {error} Then run `engram skill install`.")
        return []
    return [name for name, outcome in outcomes.items() if outcome in (Outcome.INSTALLED, Outcome.UPGRADED)]


def _show(job: _Job, *, in_full: bool) -> None:
    plan, err = job.plan, wants_json()
    idle = ": Engram is not in it." if plan.remove else ": already set up."
    say(plan.client.title + ("" if job.changes else idle), bold=True, err=err)
    for change in job.changes:
        what = ("take out " if plan.remove else "") + ", ".join(change.parts)
        say(f"{_short(change.file.path)}: {what}", lead=f"  {change.action}  ", err=err)
        if in_full:
            verbatim("".join(f"      {line}\n" for line in change.diff().splitlines()))
    if not (in_full or plan.remove) and any("hooks" in change.parts for change in job.changes):
        say(plan.wiring.hook(plan.client.name), lead="  runs    ", err=err)


def _conclude(jobs: list[_Job], dry_run: bool, skills: list[str]) -> None:
    from engram.setup.changes import backup_folder

    changes = [change for job in jobs for change in job.changes]
    say()
    if skills:
        say(f"Installed skills: {', '.join(skills)}. `engram skill` lists them.")
    if dry_run or not changes:
        say("No file was changed." if skills else "Nothing was changed.")
    elif jobs[0].plan.remove:
        say("Removed. Your memories are kept.", bold=True)
    else:
        titles = ", ".join(job.plan.client.title for job in jobs if job.changes)
        say(f"Set up {titles}. It takes effect in new sessions; `engram doctor` checks it.", bold=True)
    if not dry_run and any(change.file.exists for change in changes):
        say(f"Backups are in {_short(backup_folder())}")
    for job in jobs:
        if job.next_steps:
            say(f"\nLeft to you in {job.plan.client.title}:")
        for step in job.next_steps:
            say(step, lead="  - ")


def _as_json(job: _Job) -> dict[str, Any]:
    changes = [
        {"path": change.file.path, "action": change.action, "parts": change.parts, "diff": change.diff()}
        for change in job.changes
    ]
    outcome = {"changes": changes, "next_steps": job.next_steps, "error": job.error}
    return {"client": job.plan.client.name, **outcome, "found": job.found, "imported": job.imported}


def _short(path: Path) -> str:
    return str("~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path)
