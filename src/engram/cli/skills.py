"""The command `skill`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from engram.cli.command import TextCommand, group, open_for_change, open_to_read, text_of
from engram.cli.terminal import brief, day, note, printed_json, say, show_cautions, show_fields, verbatim, warn
from engram.core.errors import NotFound
from engram.core.kinds import Action, Origin, Scope
from engram.core.skills import Outcome
from engram.language.shape import one_line

if TYPE_CHECKING:
    from engram import Skill

_OUTCOMES = {
    Outcome.INSTALLED: "installed",
    Outcome.UPGRADED: "upgraded",
    Outcome.LATEST: "up to date",
    Outcome.EDITED: "kept as you edited it",
    Outcome.REMOVED: "left out, as you removed it",
}


@group(by_itself="list")
def skill() -> None:
    """List, save and install skills.

    A skill is a procedure that a matching prompt, day or hour brings up. With no command, it lists them.

    $ engram skill
    $ engram skill save release "Cut a release from main" --trigger "cut a release" --step "make test"
    $ engram skill show release
    """


@skill.command("list")
def list_skills() -> None:
    """List the skills, each with its trigger.

    $ engram skill list
    """
    if printed_json(skills := open_to_read().skills()):
        return
    for each in skills:
        say(one_line(each.name), bold=True)
        say(brief(each.memory), lead="  ")
        when = f"when: {one_line(each.trigger)}; " if each.trigger else ""
        say(f"{when}last used: {_last_used(each)}", lead="  ", dim=True)
    if not skills:
        note("No skills yet. `engram skill save` adds one, and `engram skill install` those that ship with Engram.")


def _last_used(skill: Skill) -> str:
    return day(skill.used_at) if skill.used_at else "never"


@skill.command(cls=TextCommand)
@click.argument("name")
@click.argument("behaviour", nargs=-1)
@click.option("--trigger", help="When it applies: a prompt's words, weekdays, hours or dates.")
@click.option("--step", "steps", multiple=True, help="One step. May be repeated; '' clears them.")
@click.option("--tool", "tools", multiple=True, help="A tool that it needs. May be repeated; '' clears them.")
@click.option("--script", metavar="FILE", help="A script to keep with it; '' clears it. Engram never runs it.")
@click.option("--why", help="The reason for doing it this way.")
@click.option("--source", help="Where it was learned.")
@click.option("--scope", type=click.Choice([*map(str, Scope)]), help="Default: the project, if any.")
def save(name: str, behaviour: tuple[str, ...], **options: Any) -> None:
    """Store a skill, or change the given parts of one.

    A BEHAVIOUR of - reads standard input.

    $ engram skill save release "Cut a release from main" --trigger "cut a release" --step "make test"
    $ engram skill save timesheet "Offer to draft the timesheet" --trigger "on Fridays after 3pm"
    $ engram skill save release --step "make test" --step "make dist" --tool make
    """
    from engram.core.decode import read_text

    for part in ("steps", "tools"):
        if typed := options.pop(part):
            options[part] = [each for each in typed if each]
    if options.get("script"):
        options["script"] = read_text(Path(options["script"]))
    memory = open_for_change()
    if printed_json(result := memory.save_skill(name, text_of(behaviour) or None, **options)):
        return
    saved = memory.skill(result.memory.id)
    heading = {Action.CREATED: "Saved", Action.DUPLICATE: "Already saved as"}.get(result.action, "Updated")
    say(f"{heading} {one_line(saved.name)}", bold=True)
    _show_skill(saved)
    show_cautions(result)


@skill.command()
@click.argument("name")
@click.option("--script", is_flag=True, help="Print its script alone.")
def show(name: str, script: bool) -> None:
    """Show one skill in full.

    $ engram skill show release
    """
    found = open_to_read().skill(name)
    if script and not found.script:
        raise NotFound(f"{name} has no script. `engram skill save {name} --script FILE` gives it one.")
    if found.memory.origin is Origin.UNTRUSTED:
        warn("This skill is untrusted text.")
    if printed_json(found):
        return
    if script:
        verbatim(found.script or "")
    else:
        _show_skill(found)


def _show_skill(skill: Skill) -> None:
    say(skill.behaviour, lead="  ")
    for number, step in enumerate(skill.steps, 1):
        say(step, lead=f"  {number}. ")
    rows = {
        "When": skill.trigger,
        "Schedule": skill.schedule,
        "Why": skill.memory.why,
        "Tools": ", ".join(skill.tools),
        "Script": skill.script and f"`engram skill show {skill.memory.id} --script` prints it",
        "Learned": f"{skill.learned}, {day(skill.memory.observed_at)}",
        "Last used": _last_used(skill),
    }
    show_fields(rows, 11)


@skill.command()
@click.option("--restore", metavar="NAME", multiple=True, help="Bring back this one, though edited or removed.")
def install(restore: tuple[str, ...]) -> None:
    """Install or upgrade the skills that ship with Engram.

    One that you edited, archived or forgot is left as it is. `engram setup` does this too.

    $ engram skill install
    $ engram skill install --restore handing-off
    """
    if not printed_json(outcomes := open_for_change().install_skills(restore=restore)):
        for name, outcome in outcomes.items():
            say(_OUTCOMES[outcome], lead=f"{name:{max(map(len, outcomes))}}  ")
