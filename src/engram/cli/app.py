"""The root command: the table of commands, and the one place where failures become messages and exit codes."""

import errno
import logging
import os
import sys
from difflib import get_close_matches
from importlib import import_module
from typing import Any, NoReturn

import click

from engram import __version__
from engram.cli import terminal
from engram.cli.command import Group
from engram.core.errors import EngramError

# A command's module is imported only when it runs. The help lists them in this order.
_SECTIONS = {
    "Getting started": {
        "demo": "installation:demo",
        "setup": "setup:setup",
        "import": "files:import_files",
        "doctor": "doctor:doctor",
        "ui": "servers:ui",
    },
    "Every day": {
        "remember": "memories:remember",
        "recall": "search:recall",
        "list": "memories:list_memories",
        "show": "memories:show",
        "update": "memories:update",
        "forget": "forget:forget",
        "habits": "habits:habits",
        "review": "review:review",
        "undo": "review:undo",
        "boot": "briefing:boot",
        "handoff": "briefing:handoff",
    },
    "Looking around": {
        "history": "memories:history",
        "tree": "graph:tree",
        "entity": "graph:entity",
        "neighbours": "graph:neighbours",
        "digest": "briefing:digest",
        "log": "search:log",
        "activity": "review:activity",
        "changes": "servers:changes",
        "check": "briefing:check",
        "stats": "upkeep:stats",
    },
    "Tending memories": {
        "resolve": "memories:resolve",
        "archive": "forget:archive",
        "reopen": "memories:reopen",
        "consolidate": "review:consolidate",
        "link": "graph:link",
        "unlink": "graph:unlink",
        "alias": "graph:alias",
        "skill": "skills:skill",
        "verify": "upkeep:verify",
        "curate": "upkeep:curate",
        "project": "projects:project",
    },
    "Files and backups": {
        "export": "files:export",
        "vault": "files:vault",
        "share": "files:share",
        "sync": "files:sync",
        "backup": "backup:backup",
        "restore": "backup:restore",
        "migrate": "backup:migrate",
    },
    "Clients and servers": {
        "pause": "hooks:pause",
        "resume": "hooks:resume",
        "stop": "hooks:stop",
        "hook": "hooks:hook",
        "mcp": "servers:mcp",
        "serve": "servers:serve",
        "token": "servers:token",
    },
    "This installation": {
        "settings": "installation:settings",
        "completion": "installation:completion",
        "index": "search:index",
        "llm": "upkeep:llm",
        "meilisearch": "search:meilisearch",
    },
}
COMMANDS = {name: target for section in _SECTIONS.values() for name, target in section.items()}
_ALSO_CALLED = {
    "remember": ("add", "save", "store", "note"),
    "recall": ("search", "find", "query", "ask"),
    "forget": ("delete", "remove", "rm", "erase"),
    "show": ("get", "read", "view"),
    "update": ("edit",),
    "list": ("ls",),
    "tree": ("browse",),
    "review": ("inbox",),
    "setup": ("init", "install", "uninstall"),
    "doctor": ("status",),
    "settings": ("config",),
    "ui": ("web",),
    "--help": ("help",),
    "--version": ("version",),
}
_INTERRUPTED = 130


class App(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, _, name = COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(import_module(f"engram.cli.{module}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        column = max(map(len, COMMANDS))
        for heading, names in _SECTIONS.items():
            commands = {name: command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(heading):
                formatter.write_dl(
                    [(name.ljust(column), each.get_short_help_str(80)) for name, each in commands.items()]
                )

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            guess = "".join(f" Did you mean {name}?" for name in _meant_by(args[0]))
            ctx.fail(f"No such command {args[0]!r}.{guess}")
        return super().resolve_command(ctx, args)

    def main(self, *args: Any, **kwargs: Any) -> NoReturn:
        logger, handler = logging.getLogger("engram"), _Warnings(logging.WARNING)
        logger.addHandler(handler)
        try:
            sys.exit(super().main(*args, **{**kwargs, "standalone_mode": False}) or 0)
        except click.UsageError as error:
            path = error.ctx.command_path if error.ctx else "engram"
            _fail(f"{error.format_message()} See `{path} --help`.", error.exit_code)
        except (EngramError, click.ClickException) as error:
            _fail(str(error))
        except OSError as error:
            if os.name == "nt" and error.errno == errno.EINVAL and not error.filename:  # its word for a closed pipe
                sys.exit(1)
            _fail(f"Cannot use {error.filename or 'the input or output'}: {error.strerror or error}.")
        except click.Abort:
            sys.exit(_INTERRUPTED)
        finally:
            logger.removeHandler(handler)


def _meant_by(typed: str) -> list[str]:
    known = [name for name, others in _ALSO_CALLED.items() if typed in others]
    return known or get_close_matches(typed, COMMANDS, 1, 0.7)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        terminal.warn(record.getMessage())


def _fail(message: str, code: int = 1) -> NoReturn:
    terminal.error(message)
    sys.exit(code)


@click.group(
    "engram",
    cls=App,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="engram %(version)s")
@click.pass_context
def app(ctx: click.Context) -> None:
    """Local, private memory for AI agents.

    Inside a git repository, commands see that project's memories and the global ones.

    $ engram demo
    $ engram remember "The staging database listens on port 5433"
    $ engram recall "which port does staging use?"
    $ engram recall --help
    """
    if ctx.invoked_subcommand is None:
        click.echo(ctx.get_help())
