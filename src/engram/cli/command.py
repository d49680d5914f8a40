"""What a command is made of: its decorator, the options that several share, and the memory that it opens.

A command is one function under `@command()`, and one line of the table in app.py. Its docstring is its help, in which
the lines that start with `$ ` are the examples. Options only collect values, which `Engram` checks.
"""

from __future__ import annotations

import inspect
import json
import os
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from engram.cli.terminal import is_terminal, local, note, warn
from engram.core import checks, limits
from engram.core.errors import InvalidInput
from engram.core.fields import FIELDS, FILTERED, Field
from engram.core.kinds import Audience, Choice, Domain, Kind, Layer, Origin, Scope, Status, Type

if TYPE_CHECKING:
    from engram import Engram

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(readable=False)  # whoever opens it has the better message
_OPTION_SHAPED = re.compile(r"--?[A-Za-z][\w-]*(=\S*)?")
_TYPO_LIKENESS = 0.8
_PROJECT_LIKENESS = 0.75


class Command(click.Command):
    def __init__(self, name: str, help: str, **kwargs: Any) -> None:
        text, *self.examples = inspect.cleandoc(help).split("\n$ ")
        super().__init__(name, help=text, **kwargs)
        self.params += _global_options()

    def invoke(self, ctx: click.Context) -> Any:
        """An option that was not typed stays out of `**options`, so that its default stays `Engram`'s."""
        named = inspect.signature(self.callback).parameters if self.callback else ()
        ctx.params = {name: _decoded(value) for name, value in ctx.params.items() if value is not None or name in named}
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Only the root describes the global options; elsewhere they would bury the command's own."""
        shown = [option for option in self._options(ctx) if not (ctx.parent and isinstance(option, _GlobalOption))]
        with formatter.section("Options"):
            formatter.write_dl([record for param in shown if (record := param.get_help_record(ctx))])
            if ctx.parent:
                formatter.write_text("Also --json, --store, --agent, --project and --no-project.")
        if isinstance(self, click.Group):
            self.format_commands(ctx, formatter)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            formatter.write("".join(f"  {example}\n" for example in self.examples))

    def _options(self, ctx: click.Context) -> list[click.Option]:
        return [param for param in self.get_params(ctx) if isinstance(param, click.Option)]


class Group(Command, click.Group):
    command_class = Command


class TextCommand(Command):
    """Takes free text, which may start with a dash. A bare word shaped like an option is taken for a mistake."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args if ctx.resilient_parsing else self._text_last(ctx, args))

    def is_mistake(self, alike: list[str]) -> bool:
        return True

    def _text_last(self, ctx: click.Context, args: list[str]) -> list[str]:
        known = {name: option for option in self._options(ctx) for name in option.opts + option.secondary_opts}
        given, words, rest = [], [], iter(args)
        for arg in rest:
            if arg == "--":
                words += list(rest)
            elif arg.partition("=")[0] not in known:
                words.append(self._checked_word(ctx, arg, list(known)))
            elif "=" in arg or known[arg].is_flag:
                given.append(arg)
            elif (value := next(rest, None)) is not None:
                given += [arg, value]
            else:
                ctx.fail(f"The option {arg} needs a value.")
        return [*given, "--", *words]

    def _checked_word(self, ctx: click.Context, word: str, options: list[str]) -> str:
        if _OPTION_SHAPED.fullmatch(word):
            name = word.partition("=")[0]
            alike = get_close_matches(name, options, 1, _TYPO_LIKENESS)
            if self.is_mistake(alike):
                guess = f" Did you mean {alike[0]}?" if alike else ""
                ctx.fail(f"No such option {name}.{guess} If it is text, put -- before it.")
        return word


class QueryCommand(TextCommand):
    """Searches for anything, other programs' flags included, but for a misspelling of its own options."""

    def is_mistake(self, alike: list[str]) -> bool:
        return bool(alike)


def command(name: str | None = None, cls: type[Command] = Command) -> Callable[[Any], Command]:
    return click.command(name, cls=cls)


def group(by_itself: str) -> Callable[[Callable[[], None]], Group]:
    """A command with subcommands. `by_itself` is the one that runs when none is named."""

    def decorate(described: Callable[[], None]) -> Group:
        @click.pass_context
        def run(ctx: click.Context) -> None:
            if ctx.invoked_subcommand is None:
                ctx.invoke(made.commands[by_itself])

        made = Group(described.__name__, callback=run, help=described.__doc__ or "", invoke_without_command=True)
        return made

    return decorate


def _decoded(value: Any) -> Any:
    """Under an ASCII locale, UTF-8 arguments arrive as surrogates. What is not UTF-8 is left for `Engram` to judge."""
    if isinstance(value, tuple):
        return tuple(map(_decoded, value))
    if isinstance(value, str) and re.search("[\udc80-\udcff]", value):
        with suppress(UnicodeError):
            return os.fsencode(value).decode()
    return value


def text_of(words: tuple[str, ...]) -> str:
    """The text that was typed, or standard input if that was a dash."""
    if words != ("-",):
        return " ".join(words)
    from engram.core.decode import decode_text

    if is_terminal(sys.stdin):
        note("Type the text, then Ctrl-D (Ctrl-Z and Enter on Windows).")
    content = checks.read_stream(sys.stdin.buffer, limits.FILE_BYTES, "The input", "Send less.") if sys.stdin else b""
    return decode_text(content, "standard input")


class _GlobalOption(click.Option):
    """Accepted before and after a command's name; the later one wins."""

    def __init__(self, name: str, **kwargs: Any) -> None:
        super().__init__([name], expose_value=False, callback=_keep, **kwargs)


def _global_options() -> list[click.Parameter]:
    return [
        _GlobalOption("--json", is_flag=True, help="Print one JSON document, with the Python field names."),
        _GlobalOption("--store", type=PATH, help="The store. Default: ENGRAM_STORE, or your own."),
        _GlobalOption("--agent", metavar="NAME", help="Whose memory. Default: ENGRAM_AGENT, or 'default'."),
        _GlobalOption("--project", metavar="NAME", help="The project. Default: this folder's git repository."),
        _GlobalOption("--no-project", is_flag=True, help="Use global memories only."),
    ]


def _keep(ctx: click.Context, option: click.Parameter, value: object) -> None:
    if value is None or value is False:
        return
    if value == "" and not ctx.resilient_parsing:
        # Most likely an unset shell variable, which must not fall back to the user's own store.
        raise InvalidInput(f"The option {option.opts[0]} is empty. Give it a value, or leave it out.")
    change = {"project": None} if option.name == "no_project" else {option.name: value}
    ctx.meta.setdefault("options", {}).update(change)


def chosen() -> dict[str, Any]:
    """The global options that were given."""
    return dict(click.get_current_context().meta.get("options", {}))


def chosen_memory() -> tuple[str | None, str | None]:
    """The store and the agent that the global options name, for a command that may not open them."""
    return chosen().get("store"), chosen().get("agent")


def load_model_meanwhile() -> None:
    """For a command that will need the encoder. Call it first, so that the rest is imported while the model loads."""
    from engram.core.credentials import is_server
    from engram.core.settings_file import load_settings, store_location

    if not is_server(store_location(chosen().get("store"), settings := load_settings())):
        from engram.language.provider import load_meanwhile

        load_meanwhile(settings.encoder)


def open_memory() -> Engram:
    """The memory that the global options name. It is closed when the command ends."""
    return _opened(chosen().get("store"))


def open_to_read() -> Engram:
    """A --store that is not there may be mistyped, so it is not made. It reads as empty, like any on its first day."""
    if not (missing := _missing_store()):
        return _with_project_checked(open_memory())
    from tempfile import TemporaryDirectory

    warn(f"There is no store at {missing}, so it reads as empty. Check --store.")
    folder = click.get_current_context().with_resource(TemporaryDirectory(prefix="engram-"))
    return _opened(str(Path(folder, "empty.db")))


def open_for_change(*, creates: bool = True) -> Engram:
    """For a command that changes memories. However it ends, the clients' instruction files then follow suit."""
    from engram.setup.block import refresh_blocks

    memory = _with_project_checked(open_memory()) if creates else open_to_read()
    click.get_current_context().call_on_close(lambda: refresh_blocks(memory))
    return memory


def open_existing() -> Engram:
    """For a command that would pass an empty copy off as the store's."""
    if missing := _missing_store():
        raise InvalidInput(f"There is no store at {missing}. Check --store.")
    return open_memory()


def _with_project_checked(memory: Engram) -> Engram:
    """Any name starts a project, so a slip of the finger would split one in two."""
    if name := chosen().get("project"):
        known = [each.name for each in memory.projects()]
        if name not in known and (alike := get_close_matches(name, known, 1, _PROJECT_LIKENESS)):
            warn(f"There is no project {name} yet. Did you mean {alike[0]}?")
    return memory


def _missing_store() -> str | None:
    store = chosen().get("store")
    is_file = store is not None and "://" not in store
    return store if is_file and not os.path.lexists(os.path.expanduser(str(store))) else None  # noqa: PTH111 (never raises)


def _opened(store: str | None) -> Engram:
    from engram.api import Engram
    from engram.handle import DETECT

    options = chosen()
    memory = Engram(options.get("agent"), store=store, project=options.get("project", DETECT))
    click.get_current_context().with_resource(memory)
    return memory if "project" in options else at_work(memory)


def at_work(memory: Engram) -> Engram:
    """A command finds the same project as the hooks do, in a folder of code that is not in git."""
    from engram.core.checkouts import project_of_work

    if memory.folder and not memory.caller.project:
        memory.caller = replace(memory.caller, project=project_of_work(memory.folder, memory.settings.user.projects))
    return memory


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


def limit_option(meaning: str) -> Callable[[F], F]:
    return click.option("--limit", type=int, metavar="N", help=meaning)


def _past_time(name: str, meaning: str) -> Callable[[F], F]:
    def read(_context: click.Context, _option: click.Parameter, typed: str | None) -> str | None:
        return _dated(typed, last=name == "--as-of")

    return click.option(name, metavar="TIME", help=meaning, callback=read)


def _dated(typed: str | None, *, last: bool) -> str | None:
    """Words such as "last week" stand for the first or the `last` day of that time, in the user's time zone."""
    if typed is None or not re.search("[a-z]{3}", typed, re.IGNORECASE):
        return typed
    from engram.language.dates import find_period

    today = local(datetime.now(UTC)).date()
    for words in (f"{lead}{typed.strip()}" for lead in ("", "on ", "in ")):  # a bare weekday or month needs a lead-in
        if (period := find_period(words, today)) and period.span == (0, len(words)):
            return (period.end - timedelta(days=1) if last else period.first).isoformat()
    return typed


name_argument = click.argument("name", metavar="ID_OR_KEY")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first. Only a terminal is ever asked.")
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
    *(click.option(f"--{name.replace('_', '-')}", help=f"Only this {name}, exactly.") for name in FILTERED),
    _past_time("--since", "Only what was said from then on, as in 2026-03-14, yesterday or 'last week'."),
    _past_time("--before", "Only what was said before then."),
    _past_time("--as-of", "What held at that time, even if it has changed since. A day means its end."),
    audience,
)


def field_options(names: Iterable[str]) -> Callable[[F], F]:
    """Options for these arguments of `remember`."""
    return together(*(_field_option(FIELDS[name]) for name in names))


def _field_option(field: Field) -> Callable[[F], F]:
    name = field.name.replace("_", "-")
    option = partial(click.option, f"--{name}", metavar=field.metavar, help=field.help)
    if issubclass(field.sort, Choice):
        return choice(f"--{name}", field.sort, field.help.removesuffix("."))
    if field.sort is bool:
        return click.option(f"--{name}/--no-{name}", default=None, help=field.help)
    if field.sort is list:
        return option(multiple=True, help=f"{field.help} May be repeated.", callback=lambda _, __, it: list(it) or None)
    if field.sort is dict:
        return option(metavar="JSON", callback=_parsed_data)
    if field.sort is float:
        return option(type=float, metavar="0..1")
    return option(type=int if field.sort is int else str)


def _parsed_data(_context: click.Context, _option: click.Parameter, data: str | None) -> Any:
    try:
        return None if data is None else json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"""--data is not JSON ({error}). Write it as in '{{"steps": ["build"]}}'.""") from None
