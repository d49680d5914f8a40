"""Commands for a store's upkeep: `curate`, `verify`, `stats` and `llm`."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import click

from engram.cli.command import command, open_for_change, open_memory, open_to_read
from engram.cli.terminal import brief, error, minute, note, printed_json, say, show_fields, warn
from engram.core.anchors import AnchorState
from engram.core.kinds import Status
from engram.language.shape import counted, one_line

if TYPE_CHECKING:
    from engram import Curated, JobReport, JobState, Stats, Verified

_COLOURS = {AnchorState.MOVED: "yellow", AnchorState.GONE: "red"}
_CHANGES = {Status.STALE: "Now stale", Status.OPEN: "Recovered", Status.RESOLVED: "Retired"}
_LINE_CHARS = 80


@command()
@click.argument("only", nargs=-1, metavar="[JOB]...")
@click.option("--due-only", is_flag=True, help="Let the gate too wait until it is due.")
@click.option("--all-agents", is_flag=True, help="For every agent of the store, not just this one.")
@click.option("--status", is_flag=True, help="Run nothing; show when each job last ran.")
def curate(only: tuple[str, ...], due_only: bool, all_agents: bool, status: bool) -> None:
    """Distil the log now, and run every job that is due.

    Hooks and `engram serve` do this by themselves. Naming jobs runs just those, due or not. It exits with 1 if a job
    fails.

    $ engram curate
    $ engram curate capture archive
    $ engram curate --status
    """
    memory = open_to_read() if status else open_for_change()
    if status:
        if not printed_json(states := memory.jobs(all_agents=all_agents)):
            _show_states(states, memory.agent_id)
        return
    if not printed_json(curated := memory.curate(only=only, due_only=due_only, all_agents=all_agents)):
        _show_done(curated, memory.agent_id)
    for each in curated.failed:
        error(f"{_named(each, memory.agent_id)} failed. {each.error}")
    if curated.failed:
        raise click.exceptions.Exit(1)


def _show_done(curated: Curated, agent: str) -> None:
    busy = [each for each in curated.jobs if each.counts or each.notes]
    for each in busy:
        say(_named(each, agent), bold=True)
        for label, count in each.counts.items():
            say(f"{label}: {count:,}", lead="  ")
        for line in each.notes:
            say(line, lead="  ")
    if busy:
        note("`engram activity` lists the changes to memories, and `engram undo` takes one back.")
    elif not curated.failed:
        note("Nothing needed doing.")


def _show_states(states: list[JobState], agent: str) -> None:
    widest = max((len(_named(each, agent)) for each in states), default=0)
    for each in states:
        told = f"last ran {minute(each.ran_at)}" if each.ran_at else "has not run yet"
        if each.failures:
            told = f"failed {counted(each.failures, 'time')} in a row. {each.error}"
        say("running now" if each.is_running else told, lead=f"{_named(each, agent):<{widest}}  ")
    if not states:
        note("The store is empty, so it has no jobs yet.")


def _named(job: JobReport | JobState, agent: str) -> str:
    return job.job if job.namespace in ("", agent) else f"{job.job} ({job.namespace})"


@command()
@click.option("--all", "everything", is_flag=True, help="Also list what is present or not checkable.")
def verify(everything: bool) -> None:
    """Check this project's memories against the checkout.

    The paths, symbols, flags and scripts that they name are marked present, moved, gone or not checkable, and
    memories whose --until has come are retired. Nothing is deleted, and the repository is only read.

    $ engram verify
    $ engram verify --all
    """
    if printed_json(result := open_for_change(creates=False).verify()):
        return
    for checked in result.checked:
        if shown := [mark for mark in checked.marks if everything or mark.state in _COLOURS]:
            stale = "[stale] " if checked.memory.status is Status.STALE else ""
            say(brief(checked.memory, prefix=stale), lead=f"{checked.memory.id}  ")
            for mark in shown:
                say(one_line(str(mark)), lead="  ", fg=_COLOURS.get(mark.state))
    for memory in result.changed:
        until = f" (until {one_line(memory.until or '')})" if memory.status is Status.RESOLVED else ""
        say(f"{_CHANGES[memory.status]}: {memory.id}  {brief(memory, 60)}{until}")
    if not result.complete:
        warn("Git failed or took too long, so some is unchecked. See `git status`, or raise verify.git_seconds.")
    note(_summary(result))


def _summary(result: Verified) -> str:
    if not result.checkout:
        return "This folder is not in a git checkout of the project, so no paths, symbols or branches were checked."
    counts = Counter(mark.state for checked in result.checked for mark in checked.marks)
    if not counts:
        return "No memory of this project names a path, symbol, flag or script."
    tally = ", ".join(f"{counts[state]} {state}" for state in AnchorState if counts[state])
    advice = " Correct a memory with `engram update ID`." if counts.keys() & _COLOURS.keys() else ""
    return f"Checked {counted(len(result.checked), 'memory')}: {tally}.{advice}"


@command()
@click.option("--days", type=int, default=30, metavar="N", help="How far back growth and spend go. Default: 30.")
def stats(days: int) -> None:
    """Show how large memory is, and what is used.

    It covers this project's memories and the global ones.

    $ engram stats
    $ engram stats --days 90 --json
    """
    if printed_json(stats := open_to_read().stats(days=days)):
        return
    say(f"{counted(stats.memories, 'memory')}, and {counted(stats.turns, 'turn')} in the log", bold=True)
    left_out = f", with {stats.briefing_omitted:,} left out" if stats.briefing_omitted else ""
    added = sum(each.added for each in stats.days)
    rows = {
        "Kinds": _listed(stats.by_kind),
        "Layers": _listed(stats.by_layer),
        "Statuses": _listed(stats.by_status),
        "Growth": f"{added:,} in the last {counted(len(stats.days), 'day')}" if stats.memories else "",
        "Briefing": f"{stats.briefing_tokens:,} of {stats.briefing_budget:,} tokens{left_out}",
        "Use": f"{stats.used:,} used, {stats.never_used:,} never" if stats.memories else "",
        "Repeats": f"a correction had to be repeated {counted(stats.repeats, 'time')}" if stats.repeats else "",
        "LLM": _spend(stats),
    }
    show_fields(rows, 10)
    repeated = [(f"{each.memory.id} {each.times:>4}x", brief(each.memory, _LINE_CHARS)) for each in stats.most_repeated]
    if any(week.repeats for week in stats.weeks):
        _section("Repeats by week", [(week.monday, f"{week.repeats:>3} {'#' * week.repeats}") for week in stats.weeks])
    _section("Repeated corrections", repeated)
    _section("Most used", [(f"{each.id} {each.uses:>4}x", brief(each, _LINE_CHARS)) for each in stats.most_used])
    _section("Never used, oldest first", [(each.id, brief(each, _LINE_CHARS)) for each in stats.longest_unused])


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def _spend(stats: Stats) -> str:
    if not (usage := stats.spend.usage):
        return stats.spend.headline
    calls, tokens = sum(each.calls for each in usage), sum(each.input_tokens + each.output_tokens for each in usage)
    period = counted(len(stats.days), "day")
    return f"{counted(calls, 'call')} and {counted(tokens, 'token')} in the last {period}. {stats.spend.headline}"


def _section(heading: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        say(f"\n{heading}", bold=True)
    for lead, text in rows:
        say(text, lead=f"  {lead}  ")


@command()
@click.option("--days", type=int, default=7, metavar="N", help="How many days to list. Default: 7.")
@click.option("--test", is_flag=True, help="Make one small call first. If it works, a pause ends.")
def llm(days: int, test: bool) -> None:
    """Show what the optional LLM has cost.

    None is used until the settings name one in llm.provider.

    $ engram llm
    $ engram llm --test
    """
    memory = open_memory()
    if test:
        memory.try_llm()
        note("The LLM answered.")
    if printed_json(spend := memory.spend(days=days)):
        return
    say(spend.headline, bold=True)
    for each in spend.usage:
        tokens = f"{each.input_tokens:,} tokens in, {each.output_tokens:,} out"
        say(f"{each.day}  {each.purpose:<9} calls: {each.calls} ({each.failures} failed); {tokens}")
    if spend.terms:
        note(spend.terms)
    if spend.problem:
        note(spend.problem)
    if spend.paused_until:
        note(f"Paused until {spend.paused_until:%H:%M} UTC. `engram llm --test` tries it now.")
