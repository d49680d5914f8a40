"""`engram skill`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from engram.cli.command import Group, TextCommand
from engram.cli.invocation import given, open_for_change, open_to_read, report, text_of
from engram.cli.render import Renderer, brief, redaction_notice
from engram.cli.terminal import note, say, verbatim, warn
from engram.core.errors import NotFound
from engram.core.kinds import Action, Origin, Scope
from engram.core.records import Remembered
from engram.core.skills import Outcome, Skill
from engram.language.shape import one_line

_OUTCOMES = {
    Outcome.INSTALLED: "installed",
    Outcome.UPGRADED: "upgraded",
    Outcome.CURRENT: "up to date",
    Outcome.EDITED: "kept as you edited it",
    Outcome.REMOVED: "left out, as you removed it",
}


@click.group(
    cls=Group,
    invoke_without_command=True,
    examples="""
    engram skill
    engram skill save release "Cut a release from main" --trigger "cut a release" --step "make test"
    engram skill show release
    """,
)
@click.pass_context
def skill(ctx: click.Context) -> None:
    """List, save and install skills.

    A skill is a procedure that a matching prompt, day or hour brings up. With no command, it lists them.
    """
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_skills)


@skill.command("list", examples="engram skill list")
def list_skills() -> None:
    """List the skills, each with its trigger."""
    memory = open_to_read()
    report(memory.skills(), partial(_list, Renderer(memory.settings)))


def _list(render: Renderer, skills: list[Skill]) -> None:
    for each in skills:
        say(one_line(each.name), bold=True)
        say(brief(each.memory), lead="  ")
        when = f"when: {one_line(each.trigger)}; " if each.trigger else ""
        say(f"{when}last used: {_last_used(render, each)}", lead="  ", dim=True)
    if not skills:
        note("No skills yet. `engram skill save` adds one, and `engram skill install` those that ship with Engram.")


def _last_used(render: Renderer, skill: Skill) -> str:
    return render.day(skill.used_at) if skill.used_at else "never"


@skill.command(
    cls=TextCommand,
    examples="""
    engram skill save release "Cut a release from main" --trigger "cut a release" --step "make test"
    engram skill save timesheet "Offer to draft the timesheet" --trigger "on Fridays after 3pm"
    engram skill save release --step "make test" --step "make dist" --tool make
    """,
)
@click.argument("name")
@click.argument("behaviour", nargs=-1)
@click.option("--trigger", help="When it applies: a prompt's words, weekdays, hours or dates.")
@click.option("--step", "steps", multiple=True, help="One step. May be repeated; '' clears them.")
@click.option("--tool", "tools", multiple=True, help="A tool that it needs. May be repeated; '' clears them.")
@click.option("--script", metavar="FILE", help="A script to keep with it; '' clears it. Engram never runs it.")
@click.option("--why", help="The reason for doing it this way.")
@click.option("--source", help="Where it was learned.")
@click.option("--scope", type=click.Choice([str(each) for each in Scope]), help="Default: the project, if any.")
def save(name: str, behaviour: tuple[str, ...], script: str | None, **details: Any) -> None:
    """Store a skill, or change the given parts of one.

    A BEHAVIOUR of - reads standard input.
    """
    from engram.core.decode import read_text

    for part in ("steps", "tools"):
        details[part] = [each for each in details[part] if each] if details[part] else None
    details["script"] = script and read_text(Path(script))
    memory = open_for_change()
    result = memory.save_skill(name, text_of(behaviour) or None, **given(details))
    report(result, lambda _: _saved(Renderer(memory.settings), result, memory.skill(result.memory.id)))


def _saved(render: Renderer, result: Remembered, skill: Skill) -> None:
    heading = {Action.CREATED: "Saved", Action.DUPLICATE: "Already saved as"}.get(result.action, "Updated")
    say(f"{heading} {one_line(skill.name)}", bold=True)
    _in_full(render, skill)
    if result.redacted:
        say(redaction_notice(result.redacted), fg="yellow")
    for warning in result.warnings:
        warn(warning)


@skill.command(examples="engram skill show release")
@click.argument("name")
@click.option("--script", is_flag=True, help="Print its script alone.")
def show(name: str, script: bool) -> None:
    """Show one skill in full."""
    memory = open_to_read()
    found = memory.skill(name)
    if script and not found.script:
        raise NotFound(f"{name} has no script. `engram skill save {name} --script FILE` gives it one.")
    if found.memory.origin is Origin.UNTRUSTED:
        warn("This skill is untrusted text.")
    report(found, (lambda _: verbatim(found.script or "")) if script else partial(_in_full, Renderer(memory.settings)))


def _in_full(render: Renderer, skill: Skill) -> None:
    say(skill.behaviour, lead="  ")
    for number, step in enumerate(skill.steps, 1):
        say(step, lead=f"  {number}. ")
    rows = {
        "When": skill.trigger,
        "Schedule": skill.schedule,
        "Why": skill.memory.why,
        "Tools": ", ".join(skill.tools),
        "Script": skill.script and f"`engram skill show {skill.memory.id} --script` prints it",
        "Learned": f"{skill.learned}, {render.day(skill.memory.observed_at)}",
        "Last used": _last_used(render, skill),
    }
    for label, text in rows.items():
        if text:
            say(text, lead=f"  {label:<11}")


@skill.command(
    examples="""
    engram skill install
    engram skill install --restore handing-off
    """
)
@click.option("--restore", metavar="NAME", multiple=True, help="Bring back this one, though edited or removed.")
def install(restore: tuple[str, ...]) -> None:
    """Install or upgrade the skills that ship with Engram.

    One that you edited, archived or forgot is left as it is. `engram setup` does this too.
    """
    report(open_for_change().install_skills(restore=restore), _installed)


def _installed(outcomes: dict[str, Outcome]) -> None:
    for name, outcome in outcomes.items():
        say(_OUTCOMES[outcome], lead=f"{name:{max(map(len, outcomes))}}  ")
