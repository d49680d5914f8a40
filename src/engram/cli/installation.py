"""Commands about Engram itself: `demo`, `settings` and `completion`."""

from __future__ import annotations

import io
import os
import shlex
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path

import click

from engram.cli.command import command, group
from engram.cli.terminal import printed_json, report, say, verbatim, wants_json
from engram.core.errors import SettingsError
from engram.core.paths import settings_file
from engram.core.settings import Settings
from engram.core.settings_file import as_toml, load_settings

_SHELLS = ("bash", "zsh", "fish")
_STORY = {
    "First session. While you work on a web shop, your agent saves what it learns.": [
        'remember "I prefer short answers, with the code first"',
        'remember "Never mock the database in tests" --why "A mock once hid a broken migration"',
        'remember "The staging database listens on port 5432" --key staging-port',
    ],
    "A fact changes, and a password slips in.": [
        'remember "The staging database listens on port 5433" --key staging-port',
        'remember "Orders are queued at amqp://shop:k9Xv2mQ7pLw4@mq.internal/orders"',
        'remember "Refunds fail until the payment sandbox is renewed" --kind blocker',
    ],
    "Next session. The agent's context is empty, so it starts with a briefing.": ["boot"],
    "It asks in its own words, typos and all, and gets what holds now.": [
        'recall "which port is stagng on?" --limit 1',
        "history staging-port",
    ],
    "It is told when nothing is known, and what you erase is gone.": [
        'recall "when does the office close?"',
        "forget staging-port --yes",
    ],
}


@command()
def demo() -> None:
    """Watch one session teach and the next remember.

    It runs real commands on a throw-away store, and never opens yours.

    $ engram demo
    """
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="engram-demo-") as folder:
        store = Path(folder, "demo.db")
        if wants_json():
            printed_json([_recorded(store, scene, line) for scene, lines in _STORY.items() for line in lines])
            return
        for scene, lines in _STORY.items():
            say(f"# {scene}\n", fg="magenta", bold=True)
            for line in lines:
                say(f"engram {line}", lead="$ ", fg="cyan")
                _run(store, line)
                say()
    say('That store is thrown away. Start your own with `engram remember "..."` or `engram import CLAUDE.md`.')


def _recorded(store: Path, scene: str, line: str) -> dict[str, str]:
    with redirect_stdout(io.StringIO()) as output:
        _run(store, line)
    return {"scene": scene, "command": f"engram {line}", "output": output.getvalue()}


def _run(store: Path, line: str) -> None:
    """Each command opens the store afresh, so only what is on disk carries over."""
    app = click.get_current_context().find_root().command
    arguments = ["--store", str(store), "--agent", "default", "--project", "shop", *shlex.split(line)]
    with app.make_context("engram", arguments) as ctx:
        app.invoke(ctx)


@group(by_itself="show")
def settings() -> None:
    """Show the settings, or start a settings file.

    $ engram settings
    $ engram settings init && $EDITOR "$(engram settings path)"
    """


@settings.command()
def show() -> None:
    """Print every setting as TOML, with its meaning.

    Those that have their default value are commented out.

    $ engram settings show --json
    """
    if not printed_json(asdict(loaded := load_settings())):
        verbatim(as_toml(loaded))


@settings.command()
def path() -> None:
    """Print where the settings file is, or would be.

    $ engram settings path
    """
    if not printed_json({"path": (file := settings_file()), "exists": file.is_file()}):
        verbatim(str(file))


@settings.command()
def init() -> None:
    """Write a settings file to edit, unless there is one.

    $ engram settings init
    """
    if os.path.lexists(file := settings_file()):
        report({"path": file, "created": False}, f"{file} is there already, and was kept.")
        return
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(mode=0o600, exist_ok=False)
        file.write_text(as_toml(Settings()), "utf-8")
    except OSError as error:
        raise SettingsError(f"Cannot write {file}: {error.strerror}. Set ENGRAM_HOME to a writable folder.") from None
    report({"path": file, "created": True}, f"Wrote {file}. Uncomment a line to change it.")


@command()
@click.argument("shell", type=click.Choice(_SHELLS), required=False)
def completion(shell: str | None) -> None:
    """Print the script that sets up tab completion.

    The default shell is the one in the variable SHELL.

    $ engram completion bash >> ~/.bashrc
    $ engram completion zsh >> ~/.zshrc
    $ engram completion fish > ~/.config/fish/completions/engram.fish
    """
    from click.shell_completion import get_completion_class

    shell = shell or Path(os.environ.get("SHELL", "")).name
    if shell not in _SHELLS or not (completer := get_completion_class(shell)):
        raise click.UsageError(f"Name your shell: {', '.join(_SHELLS)}.")
    script = completer(click.get_current_context().find_root().command, {}, "engram", "_ENGRAM_COMPLETE").source()
    if not printed_json({"shell": shell, "script": script}):
        click.echo(script)
