"""The global options, and what they select: the store to open and the form of the output."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from engram.cli import terminal
from engram.core.errors import InvalidInput

if TYPE_CHECKING:
    from engram.api import Engram

T = TypeVar("T")
_CHOSEN = "engram.options"
_PROJECT_LIKENESS = 0.75


class GlobalOption(click.Option):
    """Accepted before and after a command's name; the later one wins."""

    def __init__(self, name: str, **kwargs: Any) -> None:
        super().__init__([name], expose_value=False, callback=_keep, **kwargs)


def global_options() -> list[click.Parameter]:
    return [
        GlobalOption("--json", is_flag=True, help="Print one JSON document, with the Python field names."),
        GlobalOption("--store", type=click.Path(readable=False), help="The store. Default: ENGRAM_STORE, or your own."),
        GlobalOption("--agent", metavar="NAME", help="Whose memory. Default: ENGRAM_AGENT, or 'default'."),
        GlobalOption("--project", metavar="NAME", help="The project. Default: this folder's git repository."),
        GlobalOption("--no-project", is_flag=True, help="Use global memories only."),
    ]


def _keep(ctx: click.Context, option: click.Parameter, value: object) -> None:
    if value is None or value is False:
        return
    if value == "" and not ctx.resilient_parsing:
        # Most likely an unset shell variable, which must not fall back to the user's own store.
        raise InvalidInput(f"The option {option.opts[0]} is empty. Give it a value, or leave it out.")
    change = {"project": None} if option.name == "no_project" else {option.name: value}
    ctx.meta.setdefault(_CHOSEN, {}).update(change)


def chosen() -> dict[str, Any]:
    return dict(click.get_current_context().meta.get(_CHOSEN, {}))


def open_memory() -> Engram:
    """The memory that the global options name. It is closed when the command ends."""
    return _opened(chosen().get("store"))


def open_to_read() -> Engram:
    """A --store that is not there may be mistyped, so it is not made. It reads as empty, like any on its first day."""
    if not (missing := _missing_store()):
        return _with_project_checked(open_memory())
    from tempfile import TemporaryDirectory

    terminal.warn(f"There is no store at {missing}, so it reads as empty. Check --store.")
    folder = click.get_current_context().with_resource(TemporaryDirectory(prefix="engram-"))
    return _opened(str(Path(folder, "empty.db")))


def open_existing() -> Engram:
    """For a command that would pass an empty copy off as the store's."""
    if missing := _missing_store():
        raise InvalidInput(f"There is no store at {missing}. Check --store.")
    return open_memory()


def _with_project_checked(memory: Engram) -> Engram:
    """Any name starts a project, so a slip of the finger would split one in two."""
    if name := chosen().get("project"):
        from difflib import get_close_matches

        known = [each.name for each in memory.projects()]
        if name not in known and (alike := get_close_matches(name, known, 1, _PROJECT_LIKENESS)):
            terminal.warn(f"There is no project {name} yet. Did you mean {alike[0]}?")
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
    from dataclasses import replace

    from engram.core.checkouts import project_of_work

    if memory.folder and not memory.caller.project:
        memory.caller = replace(memory.caller, project=project_of_work(memory.folder, memory.settings.user.projects))
    return memory


def chosen_memory() -> tuple[str | None, str | None]:
    """The store and the agent that the global options name, for a command that may not open them."""
    return chosen().get("store"), chosen().get("agent")


def open_for_change(*, creates: bool = True) -> Engram:
    """For a command that changes memories. However it ends, the clients' instruction files then follow suit."""
    from engram.setup.block import refresh_blocks

    memory = _with_project_checked(open_memory()) if creates else open_to_read()
    click.get_current_context().call_on_close(lambda: refresh_blocks(memory))
    return memory


def wants_json() -> bool:
    return "json" in chosen()


def report(result: T, for_people: Callable[[T], None]) -> None:
    """Print a command's result, as JSON if that was asked for."""
    (terminal.print_json if wants_json() else for_people)(result)


def text_of(words: tuple[str, ...]) -> str:
    """The text that was typed, or standard input if that was a dash."""
    if words != ("-",):
        return " ".join(words)
    from engram.core import checks, limits
    from engram.core.decode import decode_text

    if terminal.is_terminal(sys.stdin):
        terminal.note("Type the text, then Ctrl-D (Ctrl-Z and Enter on Windows).")
    content = checks.read_stream(sys.stdin.buffer, limits.FILE_BYTES, "The input", "Send less.") if sys.stdin else b""
    return decode_text(content, "standard input")


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Only the options that were typed, so that the defaults stay `Engram`'s."""
    return {name: value for name, value in options.items() if value is not None}
