"""What every command shares: the global options, examples in the help, and free text as an argument."""

import inspect
import os
import re
from contextlib import suppress
from typing import Any

import click

from engram.cli.invocation import GlobalOption, global_options

_OPTION_SHAPED = re.compile(r"--?[A-Za-z][\w-]*(=\S*)?")
_TYPO_LIKENESS = 0.8


class Command(click.Command):
    def __init__(self, *args: Any, examples: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.examples = inspect.cleandoc(examples).splitlines()
        self.params += global_options()

    def invoke(self, ctx: click.Context) -> Any:
        ctx.params = {name: _decoded(value) for name, value in ctx.params.items()}
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Only the root describes the global options; elsewhere they would bury the command's own."""
        shown = [option for option in self._options(ctx) if not (ctx.parent and isinstance(option, GlobalOption))]
        with formatter.section("Options"):
            formatter.write_dl([record for param in shown if (record := param.get_help_record(ctx))])
            if ctx.parent:
                formatter.write_text("Also --json, --store, --agent, --project and --no-project.")
        if isinstance(self, click.Group):
            self.format_commands(ctx, formatter)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_epilog(ctx, formatter)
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
            from difflib import get_close_matches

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


def _decoded(value: Any) -> Any:
    """Under an ASCII locale, UTF-8 arguments arrive as surrogates. What is not UTF-8 is left for `Engram` to judge."""
    if isinstance(value, tuple):
        return tuple(map(_decoded, value))
    if isinstance(value, str) and re.search("[\udc80-\udcff]", value):
        with suppress(UnicodeError):
            return os.fsencode(value).decode()
    return value
