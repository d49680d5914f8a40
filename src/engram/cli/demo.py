"""`engram demo`: real commands, run on a store that is thrown away."""

import io
import shlex
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from engram.cli.command import Command
from engram.cli.invocation import wants_json
from engram.cli.terminal import print_json, say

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


@click.command(cls=Command, examples="engram demo")
def demo() -> None:
    """Watch one session teach and the next remember.

    It runs real commands on a throw-away store, and never opens yours.
    """
    with TemporaryDirectory(prefix="engram-demo-") as folder:
        store = Path(folder, "demo.db")
        if wants_json():
            print_json([_recorded(store, scene, line) for scene, lines in _STORY.items() for line in lines])
        else:
            _tell(store)


def _tell(store: Path) -> None:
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
