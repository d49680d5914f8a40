"""Commands for how memories hang together: the graph of links and entities, and the tree."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from engram.cli.command import (
    audience,
    choice,
    command,
    limit_option,
    name_argument,
    open_memory,
    open_to_read,
    together,
)
from engram.cli.terminal import brief, note, printed_json, report, say, show_memory, show_rows, show_turn, width
from engram.core.installation import quoted
from engram.core.kinds import Category, Link, Status
from engram.core.records import Memory
from engram.language.shape import clip, counted, one_line

if TYPE_CHECKING:
    from engram import Entity, EntityPage, Linked

_ends = together(click.argument("source"), click.argument("target"))
_TURN_CHARS = 300


@command()
@_ends
@choice("--link", [each for each in Link if each is not Link.SUPERSEDES], "What SOURCE is to TARGET")
def link(source: str, target: str, **options: Any) -> None:
    """Link two memories, by id or key.

    The default is relates_to. The link follows both to their later versions.

    $ engram link nightly-export staging-port --link depends_on
    """
    report(made := open_memory().link(source, target, **options), f"Linked: {_in_words(made)}")


@command()
@_ends
@choice("--link", Link, "Only this type")
def unlink(source: str, target: str, **options: Any) -> None:
    """Remove the links between two memories.

    $ engram unlink nightly-export staging-port
    """
    if not printed_json(removed := open_memory().unlink(source, target, **options)):
        for each in removed:
            say(f"Unlinked: {_in_words(each)}")


def _in_words(linked: Linked) -> str:
    return f"{linked.source.key} {linked.link.replace('_', ' ')} {linked.target.key}"


@command()
@name_argument
@choice("--link", Link, "Follow only this type")
@click.option("--depth", type=int, metavar="N", help="How many steps to take. Default: 1.")
@limit_option("The most to show. Default: 50.")
@audience
def neighbours(name: str, **options: Any) -> None:
    """Walk the graph from a memory.

    $ engram neighbours staging-port
    $ engram neighbours nightly-export --link depends_on --depth 3
    """
    if printed_json(found := open_to_read().neighbours(name, **options)):
        return
    if not found:
        note("It has no neighbours. Add one with `engram link`.")
    stack = [each for each in reversed(found) if each.depth == 1]
    while stack:
        step = stack.pop()
        say(f"{step.label}: {brief(step.memory)} [{step.memory.id}]", lead="  " * (step.depth - 1))
        stack += [each for each in reversed(found) if each.via == step.memory.id]


@command()
@click.argument("words", metavar="[NAME]", nargs=-1)
@choice("--category", Category, "Without NAME, list only these")
@limit_option("The most to show in each list.")
@audience
def entity(words: tuple[str, ...], category: str | None, **options: Any) -> None:
    """List people and things, or show the page of one.

    $ engram entity
    $ engram entity --category person
    $ engram entity PostgreSQL
    """
    memory = open_to_read()
    if words:
        if not printed_json(page := memory.entity(" ".join(words), **options)):
            _show_page(page)
    elif not printed_json(entities := memory.entities(category=category, **options)):
        if not entities:
            note("No memory names a person, repository, package, service or file.")
        for each in entities:
            say(_with_aliases(each), lead=f"{each.memories:4}  {each.category:10}  ")


def _show_page(page: EntityPage) -> None:
    say(_with_aliases(page.entity), bold=True)
    say(f"{page.entity.category}, in {counted(page.entity.memories, 'memory')}", dim=True)
    for heading, memories in page.sections:
        if memories:
            say()
            say(heading, bold=True)
            show_rows(memories)
    if last := page.last_interaction:
        say()
        say("Last interaction", bold=True)
        if isinstance(last, Memory):
            show_memory(last, text=brief(last, _TURN_CHARS))
        else:
            show_turn(last, text=clip(one_line(last.text), _TURN_CHARS))


def _with_aliases(entity: Entity) -> str:
    return entity.name + (f" (also {', '.join(entity.aliases)})" if entity.aliases else "")


@command()
@click.argument("alias")
@click.argument("name", required=False)
@click.option("--remove", is_flag=True, help="Take the alias back.")
def alias(alias: str, name: str | None, remove: bool) -> None:
    """Make ALIAS another name for the entity NAME.

    $ engram alias pg PostgreSQL
    $ engram alias pg --remove
    """
    if name is None and remove:
        open_memory().unalias(alias)
        report({"removed": alias}, f"Removed the alias {alias}.")
    elif name is not None and not remove:
        report(known := open_memory().alias(alias, name), _with_aliases(known))
    else:
        raise click.UsageError("Give either NAME or --remove.")


@command()
@click.argument("path", default="")
@click.option("--depth", type=int, default=1, metavar="N", help="How many levels of branches to show. Default: 1.")
@choice("--status", Status, "Only memories with this status")
@click.option("--page", type=int, default=1, metavar="N", help="Which page of the branch's own memories.")
def tree(path: str, page: int, **options: Any) -> None:
    """Show the branches of memory, or zoom into one.

    PATH is a branch's path, or just its name. `engram update --branch` moves a memory.

    $ engram tree
    $ engram tree Testing/Fixtures
    $ engram tree --depth 3
    """
    if printed_json(opened := open_to_read().tree(path, page=page, **options)):
        return
    if not opened.size:
        note("There are no memories here.")
        return
    say(f"{opened.path or 'All memories'} ({opened.size})", bold=True)
    if opened.summary and not opened.branches:
        say(opened.summary, dim=True)
    top = opened.path.count("/") + bool(opened.path)
    is_mixed = len({branch.homes for branch in opened.branches}) > 1
    for branch in opened.branches:
        indent = "  " * (branch.path.count("/") - top + 1)
        label = ", ".join([str(branch.size), *(branch.homes if is_mixed else ())])
        line = one_line(f"{branch.name} ({label}){': ' * bool(branch.summary)}{branch.summary}")
        say(clip(line, max((width() or 200) - len(indent), 40)), lead=indent)
    if opened.branches and opened.memories:
        say()
        say("In none of these:", bold=True)
    show_rows(opened.memories)
    if page < opened.pages:
        note(f"Page {page} of {opened.pages}. Go on with --page {page + 1}")
    if opened.branches:
        note(f"Zoom in with: engram tree {quoted(opened.branches[0].path)}")
