"""`engram settings`."""

import os
from dataclasses import asdict
from pathlib import Path

import click

from engram.cli.command import Group
from engram.cli.invocation import report
from engram.cli.terminal import say, verbatim
from engram.core.errors import SettingsError
from engram.core.paths import settings_file
from engram.core.settings import Settings
from engram.core.settings_file import as_toml, load_settings


@click.group(
    cls=Group,
    invoke_without_command=True,
    examples="""
    engram settings
    engram settings init && $EDITOR "$(engram settings path)"
    """,
)
@click.pass_context
def settings(ctx: click.Context) -> None:
    """Show the settings, or start a settings file."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(show)


@settings.command(examples="engram settings show --json")
def show() -> None:
    """Print every setting as TOML, with its meaning.

    Those that have their default value are commented out.
    """
    loaded = load_settings()
    report(asdict(loaded), lambda _: verbatim(as_toml(loaded)))


@settings.command(examples="engram settings path")
def path() -> None:
    """Print where the settings file is, or would be."""
    file = settings_file()
    report({"path": file, "exists": file.is_file()}, lambda _: verbatim(str(file)))


@settings.command(examples="engram settings init")
def init() -> None:
    """Write a settings file to edit, unless there is one."""
    file = settings_file()
    is_new = not os.path.lexists(file)
    if is_new:
        _write_starter(file)
    message = f"Wrote {file}. Uncomment a line to change it." if is_new else f"{file} is there already, and was kept."
    report({"path": file, "created": is_new}, lambda _: say(message))


def _write_starter(file: Path) -> None:
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(mode=0o600, exist_ok=False)
        file.write_text(as_toml(Settings()), "utf-8")
    except OSError as error:
        raise SettingsError(f"Cannot write {file}: {error.strerror}. Set ENGRAM_HOME to a writable folder.") from None
