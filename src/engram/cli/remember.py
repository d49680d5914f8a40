"""`engram remember`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from engram.cli.command import TextCommand, field_options, open_for_change, text_of
from engram.cli.terminal import (
    answer_to,
    brief,
    note,
    redaction_notice,
    report,
    say,
    should_ask,
    show_memory,
    wants_json,
    warn,
)
from engram.core.corrections import ASKS_WHY
from engram.core.fields import FIELDS
from engram.core.kinds import Action, Status
from engram.core.records import Remembered
from engram.language.shape import clip

if TYPE_CHECKING:
    from engram.api import Engram

_ECHO_CHARS = 400
_HEADINGS = {
    Action.CREATED: "Remembered",
    Action.DUPLICATE: "Already remembered",
    Action.MERGED: "Merged into",
    Action.SUPERSEDED: "Updated",
}


@click.command(
    cls=TextCommand,
    examples="""
    engram remember "The staging database listens on port 5432" --key staging-port
    engram remember "The staging database listens on port 5433" --key staging-port
    engram remember "Never force-push to main" --kind feedback --why "It erased a release"
    git log -1 --format=%B | engram remember - --kind decision
    """,
)
@click.argument("text", nargs=-1, required=True)
@field_options(name for name in FIELDS if name != "text")
def remember(text: tuple[str, ...], **details: Any) -> None:
    """Store one claim.

    A TEXT of - reads standard input. Secrets, and text between <private> tags, are removed first. Inside a git
    repository the memory belongs to that project, unless it is an identity, a person or a preference.
    """
    memory = open_for_change()
    result = memory.remember(text_of(text), **details)
    if should_ask(yes=wants_json()) and any(each.startswith(ASKS_WHY) for each in result.warnings):
        result = _completed(memory, result)
    report(result, _describe)


def _completed(memory: "Engram", result: Remembered) -> Remembered:
    """The feedback is stored by now, so leaving the questions loses nothing."""
    note("Saved. A rule sticks better with its reason; Enter skips a question.")
    answers = {"why": answer_to("Why?")}
    if not result.memory.trigger:
        answers["trigger"] = answer_to("When and how does it apply?")
    result = replace(result, warnings=[each for each in result.warnings if not each.startswith(ASKS_WHY)])
    if not any(answers.values()):
        return result
    updated = memory.update(result.memory.id, **{name: answer for name, answer in answers.items() if answer})
    return replace(result, memory=updated.memory, redacted=[*result.redacted, *updated.redacted])


def _describe(result: Remembered) -> None:
    stored = result.memory
    say(f"{_HEADINGS[result.action]} {stored.key}", bold=True)
    show_memory(stored, text=clip(stored.text, _ECHO_CHARS))
    if stored.status == Status.SUPERSEDED:
        say(f"It is kept as history, because a later memory holds: {stored.superseded_by}")
    for old in result.replaced:
        say(f"Replaces {old.id}: {brief(old)}")
    for other in result.conflicts:
        say(f"May conflict with {other.id}: {brief(other)}", fg="yellow")
    if result.conflicts and stored.status == Status.OPEN:
        several = ", with `--other ID`" * (len(result.conflicts) > 1)
        say(f"Both are kept. Settle it with `engram review {stored.id} new`, `old` or `both`{several}.")
    if result.replaced:
        note("`engram undo` takes this back.")
    if result.redacted:
        say(redaction_notice(result.redacted), fg="yellow")
    for warning in result.warnings:
        is_about_why = warning.startswith(ASKS_WHY)
        warn(f"{ASKS_WHY} Add it with `engram update {stored.key} --why TEXT`." if is_about_why else warning)
