"""`engram stats`."""

import click

from engram.cli.command import Command
from engram.cli.invocation import open_to_read, report
from engram.cli.render import brief
from engram.cli.terminal import counted, say
from engram.features.stats import Stats

_LINE_CHARS = 80


@click.command(
    cls=Command,
    examples="""
    engram stats
    engram stats --days 90 --json
    """,
)
@click.option("--days", type=int, default=30, metavar="N", help="How far back growth and spend go. Default: 30.")
def stats(days: int) -> None:
    """Show how large memory is, and what is used.

    It covers this project's memories and the global ones.
    """
    report(open_to_read().stats(days=days), _show)


def _show(stats: Stats) -> None:
    say(f"{counted(stats.memories, 'memory', 'memories')}, and {counted(stats.turns, 'turn')} in the log", bold=True)
    left_out = f", with {stats.briefing_omitted:,} left out" if stats.briefing_omitted else ""
    added = sum(day.added for day in stats.days)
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
    for label, text in rows.items():
        if text:
            say(text, lead=f"  {label:<10}")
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
