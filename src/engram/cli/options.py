"""Options that several commands share. They only collect values: `Engram` checks them."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import Any, TypeVar

import click

from engram.core.kinds import Audience, Domain, Kind, Layer, Origin, Scope, Status, Type

F = TypeVar("F", bound=Callable[..., Any])


def choice(name: str, values: Iterable[str], meaning: str) -> Callable[[F], F]:
    names = [str(value) for value in values]
    return click.option(
        name,
        metavar=name.lstrip("-").upper(),
        help=f"{meaning}: {', '.join(names)}.",
        shell_complete=lambda _context, _option, typed: [each for each in names if each.startswith(typed)],
    )


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _past_time(name: str, meaning: str) -> Callable[[F], F]:
    def read(_context: click.Context, _option: click.Parameter, typed: str | None) -> str | None:
        return _dated(typed, last=name == "--as-of")

    return click.option(name, metavar="TIME", help=meaning, callback=read)


def _dated(typed: str | None, *, last: bool) -> str | None:
    """Words such as "last week" stand for the first or the `last` day of that time, in the user's time zone."""
    if typed is None or not re.search("[a-z]{3}", typed, re.IGNORECASE):
        return typed
    from engram.core.settings_file import load_settings
    from engram.core.times import local_zone_name, zone_named
    from engram.language.dates import find_period

    today = datetime.now(zone_named(load_settings().user.timezone or local_zone_name())).date()
    for words in (f"{lead}{typed.strip()}" for lead in ("", "on ", "in ")):  # a bare weekday or month needs a lead-in
        if (period := find_period(words, today)) and period.span == (0, len(words)):
            return (period.end - timedelta(days=1) if last else period.first).isoformat()
    return typed


audience = choice("--audience", Audience, "Who will read it; a group gets nothing personal")

filters = together(
    choice("--kind", Kind, "Only this kind"),
    choice("--type", Type, "Only this type"),
    choice("--domain", Domain, "Only this domain"),
    choice("--layer", Layer, "Only this layer"),
    choice("--scope", Scope, "Only this scope"),
    choice("--status", Status, "Only this status"),
    choice("--origin", Origin, "Only this origin"),
    click.option("--namespace", metavar="NAME", help="Only this namespace."),
    click.option("--personal/--no-personal", default=None, help="Only what is personal, or only what is not."),
    _past_time("--since", "Only what was said from then on, as in 2026-03-14, yesterday or 'last week'."),
    _past_time("--before", "Only what was said before then."),
    _past_time("--as-of", "What held at that time, even if it has changed since. A day means its end."),
    audience,
)

placement = together(
    choice("--kind", Kind, "Inferred from the text unless given"),
    choice("--scope", Scope, "Where it applies"),
    choice("--layer", Layer, "How long it lasts"),
    click.option("--namespace", metavar="NAME", help="'shared' or 'shared/NAME' lets other agents read it."),
    click.option("--personal/--no-personal", default=None, help="Whether to keep it out of group chats."),
    click.option("--importance", type=float, metavar="0..1", help="How much it matters."),
    click.option("--confidence", type=float, metavar="0..1", help="How sure it is."),
    choice("--origin", Origin, "Where the text came from"),
    click.option("--at", metavar="TIME", help="When it was said, as in 2026-03-14T09:30."),
)


concerns = click.option(
    "--concerns",
    metavar="WHAT",
    multiple=True,
    help="A command, file, folder or pattern at which agents are shown this. May be repeated.",
)
