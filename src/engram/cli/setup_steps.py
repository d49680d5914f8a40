"""The steps of `engram setup`: show the changes, ask, make them, and offer to import what the clients have."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from engram.cli.command import chosen, chosen_memory, open_for_change, open_memory
from engram.cli.habits import go_through
from engram.cli.search import index_with_progress
from engram.cli.terminal import (
    agrees,
    can_ask,
    confirm,
    print_json,
    progress_bar,
    say,
    should_ask,
    show_redacted,
    verbatim,
    wants_json,
    warn,
)
from engram.clients.common.parts import HOOKS
from engram.clients.common.textfile import size_of
from engram.core.caller import ProjectRef
from engram.core.errors import EngramError, ModelError
from engram.core.skills import Outcome
from engram.handle import absolute
from engram.language.shape import counted
from engram.setup.changes import Change, backup_folder
from engram.setup.finds import Brought, Finds, bring_in, finds_of, together
from engram.setup.ledger import check_no_secret, current_wiring
from engram.setup.plans import Plan, chosen_clients

_MOST_LISTED = 10


@dataclass
class _Job:
    plan: Plan
    changes: list[Change] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)
    error: str | None = None
    found: Finds | None = None
    imported: Brought | None = None

    def attempt(self, step: Callable[["_Job"], None]) -> None:
        """One client's fault does not hold up the others."""
        try:
            if not self.error:
                step(self)
        except EngramError as error:
            self.changes, self.error = [], str(error)
            warn(f"{self.plan.client.title}: {error}", label="Error", colour="red")


def run(
    names: tuple[str, ...], instructions: str | None, dry_run: bool, yes: bool, imports: bool | None, **choices: bool
) -> bool:
    """Whether all went well."""
    jobs = [_Job(plan) for plan in _plans(names, instructions, choices)]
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
    return not any(job.error or (job.imported and job.imported.problems) for job in jobs)


def _plans(names: tuple[str, ...], instructions: str | None, choices: dict[str, bool]) -> list[Plan]:
    chosen = chosen_clients(names, instructions, may_be_none=choices["remove"])
    wiring = current_wiring(*chosen_memory())
    if not choices["remove"]:
        check_no_secret(wiring)
    memory = open_memory() if wiring.store_exists and not choices["remove"] else None
    return [Plan(client, wiring, memory, **choices) for client in chosen]


def _offer_own_memory_off(job: _Job) -> None:
    client = job.plan.client
    if not job.plan.own_memory_off and client.own_memory_is_on() and job.plan.preview():
        question = f"{client.title} has a memory of its own, which other agents cannot read. Turn that off?"
        job.plan = replace(job.plan, own_memory_off=agrees(question))


def _preview(job: _Job) -> None:
    job.changes = job.plan.preview()


def _carry_out(job: _Job) -> None:
    job.changes = job.plan.carry_out()
    if not job.plan.remove:
        job.next_steps = job.plan.left_to_the_user(job.changes)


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
    if not (in_full or plan.remove) and any(HOOKS in change.parts for change in job.changes):
        say(plan.client.hook_command(plan.wiring), lead="  runs    ", err=err)


def _conclude(jobs: list[_Job], dry_run: bool, skills: list[str]) -> None:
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


def _offer_import(jobs: list[_Job], *, is_wanted: bool, asking: bool, dry_run: bool) -> None:
    """Unasked, it is offered only for a client that was just set up, so that running set-up again does not nag."""
    offered = [job for job in jobs if not job.error and (is_wanted or dry_run or job.changes)]
    for job in offered:
        job.found = finds_of(job.plan.client, absolute("."))
    finds = together([job.found for job in offered if job.found])
    if finds and (asking or not wants_json()):
        _show_finds(finds)
    question = "Import them? Secrets are removed, and the files stay as they are."
    if not dry_run and (is_wanted or (finds and asking and agrees(question))):
        brought = _import(finds)
        for job in offered:
            job.imported = brought
        if not wants_json():
            _describe(brought)
            _show_habits(asks=asking)
    elif finds and not wants_json():
        say("`engram setup --import` imports them.")


def _show_finds(finds: Finds) -> None:
    err = wants_json()
    say("\nFound, and ready to import:", bold=True, err=err)
    for notes in finds.notes:
        say(_short(notes.path), lead="  notes        ", err=err)
    if finds.transcripts:
        size = sum(map(size_of, finds.transcripts)) / 2**20
        say(f"{counted(len(finds.transcripts), 'past session')}, {size:,.1f} MB", lead="  transcripts  ", err=err)


def _import(finds: Finds) -> Brought:
    memory = open_for_change()
    with progress_bar("Importing") as advance:
        brought = bring_in(memory, finds, advance, into_project="project" in chosen())
    try:
        if brought.memories or brought.turns:
            index_with_progress(memory)
    except ModelError as error:
        brought.warnings.append(f"These are found by keyword only for now. {error}")
    return brought


def _describe(brought: Brought) -> None:
    if brought.memories:
        say(f"Imported {counted(brought.memories, 'memory')} from notes.", bold=True)
    if brought.turns:
        kept = counted(brought.kept, "memory")
        say(f"Logged {counted(brought.turns, 'turn')} from past sessions, which gave {kept}.", bold=True)
    say("`engram boot` shows the briefing." if brought.memories or brought.turns else "Nothing new to import.")
    show_redacted(brought.redacted)
    by_cause = defaultdict(list)
    for line in brought.skipped:
        by_cause[line.partition(": ")[2]].append(line)
    alike = [first + (f" ({len(rest):,} more like it.)" if rest else "") for first, *rest in by_cause.values()]
    for line in _first_of(alike):
        say(line, lead="Skipped ")
    for line in _first_of(brought.warnings):
        warn(line)
    for line in _first_of(brought.problems):
        warn(line, label="Not imported")


def _show_habits(*, asks: bool) -> None:
    """Of every project, wherever set-up is run."""
    memory = open_for_change()
    for project in memory.projects():
        there = memory.acting_as(replace(memory.caller, project=ProjectRef(project.id)))
        if found := there.habits():
            say(f"\nWhat you keep asking for in {project.name}:\n", bold=True)
            if not go_through(there, found, asks=asks and can_ask()):
                return


def _first_of(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LISTED
    return lines[:_MOST_LISTED] + ([f"{more:,} more. --json lists them all."] if more > 0 else [])


def _as_json(job: _Job) -> dict[str, Any]:
    changes = [
        {"path": change.file.path, "action": change.action, "parts": change.parts, "diff": change.diff()}
        for change in job.changes
    ]
    outcome = {"changes": changes, "next_steps": job.next_steps, "error": job.error}
    return {"client": job.plan.client.name, **outcome, "found": job.found, "imported": job.imported}


def _short(path: Path) -> str:
    return ("~" / path.relative_to(Path.home())).as_posix() if path.is_relative_to(Path.home()) else str(path)
