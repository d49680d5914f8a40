"""The root command: the table of commands, and the one place where failures become messages and exit codes."""

import logging
import sys
from importlib import import_module
from typing import Any, NoReturn

import click

from engram import __version__
from engram.cli import terminal
from engram.cli.command import Group
from engram.domain.errors import EngramError

# A command's module is imported only when it runs. The help lists them in this order.
COMMANDS = {
    "remember": "remember:remember",
    "recall": "recall:recall",
    "update": "update:update",
    "resolve": "update:resolve",
    "archive": "update:archive",
    "reopen": "update:reopen",
    "forget": "forget:forget",
    "show": "browse:show",
    "history": "browse:history",
    "list": "browse:list_memories",
    "tree": "tree:tree",
    "link": "graph:link",
    "unlink": "graph:unlink",
    "neighbours": "graph:neighbours",
    "entity": "graph:entity",
    "alias": "graph:alias",
    "changes": "changes:changes",
    "check": "check:check",
    "verify": "verify:verify",
    "review": "review:review",
    "consolidate": "consolidate:consolidate",
    "curate": "curate:curate",
    "activity": "undo:activity",
    "undo": "undo:undo",
    "log": "log:log",
    "boot": "boot:boot",
    "digest": "digest:digest",
    "handoff": "handoff:handoff",
    "skill": "skill:skill",
    "import": "importing:import_files",
    "vault": "sync:vault",
    "share": "sync:share",
    "sync": "sync:sync",
    "export": "export:export",
    "setup": "setup:setup",
    "mcp": "mcp:mcp",
    "ui": "ui:ui",
    "serve": "serve:serve",
    "token": "token:token",
    "pause": "hooks:pause",
    "resume": "hooks:resume",
    "stop": "hooks:stop",
    "hook": "hooks:hook",
    "stats": "stats:stats",
    "llm": "llm:llm",
    "doctor": "doctor:doctor",
    "project": "project:project",
    "index": "index:index",
    "backup": "backup:backup",
    "restore": "backup:restore",
    "migrate": "migrate:migrate",
    "meilisearch": "meilisearch:meilisearch",
    "settings": "settings:settings",
    "completion": "completion:completion",
    "demo": "demo:demo",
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

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            from difflib import get_close_matches

            guess = "".join(f" Did you mean {name}?" for name in get_close_matches(args[0], COMMANDS, 1, 0.7))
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
            _fail(f"Cannot use {error.filename or 'the input or output'}: {error.strerror or error}.")
        except click.Abort:
            sys.exit(_INTERRUPTED)
        finally:
            logger.removeHandler(handler)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        terminal.warn(record.getMessage())


def _fail(message: str, code: int = 1) -> NoReturn:
    terminal.warn(message, label="Error", colour="red")
    sys.exit(code)


@click.group(
    "engram",
    cls=App,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    examples="""
    engram demo
    engram remember "The staging database listens on port 5433"
    engram recall "which port does staging use?"
    engram recall --help
    """,
)
@click.version_option(__version__, message="engram %(version)s")
@click.pass_context
def app(ctx: click.Context) -> None:
    """Local, private memory for AI agents.

    Inside a git repository, commands see that project's memories and the global ones.
    """
    if ctx.invoked_subcommand is None:
        click.echo(ctx.get_help())
