"""`engram link`, `unlink`, `neighbours`, `entity` and `alias`."""

from functools import partial
from typing import Any

import click

from engram.cli import options
from engram.cli.command import Command
from engram.cli.invocation import given, open_memory, open_to_read, report
from engram.cli.render import Renderer, brief
from engram.cli.terminal import counted, note, say
from engram.core.kinds import Category, Link
from engram.core.records import Memory
from engram.features.graph.neighbours import Entity, EntityPage, Linked, Neighbour
from engram.language.shape import clip, one_line

_ends = options.together(click.argument("source"), click.argument("target"))
_TURN_CHARS = 300


@click.command(cls=Command, examples="engram link nightly-export staging-port --link depends_on")
@_ends
@options.choice("--link", [each for each in Link if each is not Link.SUPERSEDES], "What SOURCE is to TARGET")
def link(source: str, target: str, **arguments: Any) -> None:
    """Link two memories, by id or key.

    The default is relates_to. The link follows both to their later versions.
    """
    report(open_memory().link(source, target, **given(arguments)), lambda made: _confirm("Linked", [made]))


@click.command(cls=Command, examples="engram unlink nightly-export staging-port")
@_ends
@options.choice("--link", Link, "Only this type")
def unlink(source: str, target: str, **arguments: Any) -> None:
    """Remove the links between two memories."""
    report(open_memory().unlink(source, target, **given(arguments)), partial(_confirm, "Unlinked"))


def _confirm(done: str, links: list[Linked]) -> None:
    for each in links:
        say(f"{done}: {each.source.key} {each.link.replace('_', ' ')} {each.target.key}")


@click.command(
    cls=Command,
    examples="""
    engram neighbours staging-port
    engram neighbours nightly-export --link depends_on --depth 3
    """,
)
@click.argument("name", metavar="ID_OR_KEY")
@options.choice("--link", Link, "Follow only this type")
@click.option("--depth", type=int, metavar="N", help="How many steps to take. Default: 1.")
@click.option("--limit", type=int, metavar="N", help="The most to show. Default: 50.")
@options.audience
def neighbours(name: str, **arguments: Any) -> None:
    """Walk the graph from a memory."""
    report(open_to_read().neighbours(name, **given(arguments)), _tree)


def _tree(found: list[Neighbour]) -> None:
    if not found:
        note("It has no neighbours. Add one with `engram link`.")
    stack = [each for each in reversed(found) if each.depth == 1]
    while stack:
        step = stack.pop()
        say(f"{step.label}: {brief(step.memory)} [{step.memory.id}]", lead="  " * (step.depth - 1))
        stack += [each for each in reversed(found) if each.via == step.memory.id]


@click.command(
    cls=Command,
    examples="""
    engram entity
    engram entity --category person
    engram entity PostgreSQL
    """,
)
@click.argument("words", metavar="[NAME]", nargs=-1)
@options.choice("--category", Category, "Without NAME, list only these")
@click.option("--limit", type=int, metavar="N", help="The most to show in each list.")
@options.audience
def entity(words: tuple[str, ...], category: str | None, **arguments: Any) -> None:
    """List people and things, or show the page of one."""
    memory = open_to_read()
    if words:
        report(memory.entity(" ".join(words), **given(arguments)), partial(_page, Renderer(memory.settings)))
    else:
        report(memory.entities(category=category, **given(arguments)), _table)


def _table(entities: list[Entity]) -> None:
    if not entities:
        note("No memory names a person, repository, package, service or file.")
    for each in entities:
        say(_with_aliases(each), lead=f"{each.memories:4}  {each.category:10}  ")


def _page(render: Renderer, page: EntityPage) -> None:
    say(_with_aliases(page.entity), bold=True)
    say(f"{page.entity.category}, in {counted(page.entity.memories, 'memory', 'memories')}", dim=True)
    for heading, memories in page.sections:
        if memories:
            say()
            say(heading, bold=True)
            render.rows(memories)
    if last := page.last_interaction:
        say()
        say("Last interaction", bold=True)
        if isinstance(last, Memory):
            render.memory(last, text=brief(last, _TURN_CHARS))
        else:
            render.turn(last, text=clip(one_line(last.text), _TURN_CHARS))


def _with_aliases(entity: Entity) -> str:
    return entity.name + (f" (also {', '.join(entity.aliases)})" if entity.aliases else "")


@click.command(
    cls=Command,
    examples="""
    engram alias pg PostgreSQL
    engram alias pg --remove
    """,
)
@click.argument("alias")
@click.argument("name", required=False)
@click.option("--remove", is_flag=True, help="Take the alias back.")
def alias(alias: str, name: str | None, remove: bool) -> None:
    """Make ALIAS another name for the entity NAME."""
    if name is None and remove:
        open_memory().unalias(alias)
        report({"removed": alias}, lambda _: say(f"Removed the alias {alias}."))
    elif name is not None and not remove:
        report(open_memory().alias(alias, name), lambda known: say(_with_aliases(known)))
    else:
        raise click.UsageError("Give either NAME or --remove.")
