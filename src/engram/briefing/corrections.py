"""The operation `corrections_for`: what the user has said about the command or the files that an agent reaches for."""

from engram.briefing.wording import Wording
from engram.domain.checks import storable
from engram.domain.errors import InvalidInput
from engram.domain.records import Briefing
from engram.recall.notes import with_notes
from engram.recall.reading import Reading
from engram.recall.rules import CORRECTIONS, rules_of
from engram.runtime import Context
from engram.store import memories
from engram.text.concerns import Reach
from engram.text.frame import framed
from engram.text.shape import count_tokens
from engram.text.shell import commands_in

_HEADING = (
    "Notes from earlier sessions about this command or file. If the call went against one, put that right"
    " or tell the user. `read` opens an [id]."
)
_ROOM = 9000


def corrections_for(ctx: Context, command: str, files: list[str], without: list[str]) -> Briefing:
    """It runs before every tool call, so it uses no model."""
    if not all(isinstance(each, str) for each in (command, *files)):
        raise InvalidInput("The command and each file must be a string. Pass text.")
    commands, settings = list(commands_in(storable(command))), ctx.settings.corrections
    # A bare word or a sentence among the arguments is more likely a subcommand or a message than a file.
    named = [word for words in commands for word in words if ("/" in word or "." in word) and " " not in word]
    reach = Reach(commands, [*files, *named])
    with ctx.read() as (db, view):
        unseen = (each for each in rules_of(db, view, CORRECTIONS, settings.most_rules) if each.id not in without)
        ids = [each.id for each in unseen if reach.command_among(each.concerns) or reach.file_among(each.concerns)]
        best = ids[: settings.at_a_tool]
        found = memories.select(db, memories.with_ids(best), "m.importance DESC, m.seq DESC") if best else []
        found = with_notes(Reading(ctx, db, view, is_briefing=True), found)
    lines = {memory.id: Wording(ctx).note(memory)[0].text for memory in found}
    while len("\n".join(lines.values()).encode()) > _ROOM:
        lines.popitem()
    ctx.runtime.uses.count(lines, ctx.now)
    text = framed("\n".join([_HEADING, *lines.values()])) if lines else ""
    return Briefing(text=text, tokens=count_tokens(text), omitted=len(ids) - len(lines), shown=tuple(lines))
