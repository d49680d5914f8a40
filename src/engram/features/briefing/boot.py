"""The operation `boot`: the briefing that starts a session, within its budget."""

from engram.core.checks import checked_count, free_text
from engram.core.kinds import Audience, Domain, Topic
from engram.core.records import Briefing, Hit
from engram.core.requests import Filters, Names
from engram.db import inbox
from engram.features.briefing.candidates import TASK_HITS, Candidates
from engram.features.briefing.layout import lay_out, size
from engram.features.briefing.sections import (
    Past,
    from_log,
    gather_news,
    mark_told,
    sections_of,
)
from engram.features.importing import rows as imported
from engram.language.frame import framed
from engram.language.shape import BYTES_PER_TOKEN, count_tokens
from engram.runtime import Context, operation
from engram.search.recall import search

_SHORTEST_LINE = 40
_ROOM_FOR_INBOX = 1500
_FOR_SUBAGENTS = ("Relevant to the task", "Other memories")


@operation(reads=True)
def boot(
    ctx: Context,
    *,
    task: str | None = None,
    domain: str | None = None,
    budget: int = 2000,
    audience: str = "private",
    without: Names = (),
    session: str | None = None,
    preview: bool = False,
    loaded: Names = (),
    subagent: bool = False,
) -> Briefing:
    """The text that starts a session, within `budget` tokens of four UTF-8 bytes each.

    `without` names, by id, invariants that the reader has from elsewhere. `session` adds that one's summary.
    A `preview` leaves no trace: no memory counts as used, and no news as told.
    `loaded` names, by real path, files that the reader has: what was imported from them is left out.
    A `subagent` has its task from its parent, so it is told nothing of where the work stands.

    It is empty if the budget cannot hold even the count of what was left out.
    """
    room = checked_count(budget, "budget") * BYTES_PER_TOKEN
    only, readers = None if domain is None else Domain.parse(domain), Audience.parse(audience)
    hits = _task_hits(ctx, task, only, readers)
    with ctx.read() as (db, view):
        had = imported.from_files(db, view, loaded or ())
        candidates = Candidates(ctx, db, view, only, readers, most=room // _SHORTEST_LINE + 1, loaded=had)
        invariants = candidates.invariants()
        total = candidates.count() - sum(memory.id in without for memory in invariants)
        invariants = [memory for memory in invariants if memory.id not in without]
        room -= size(framed(max(_closing(0), _closing(total), key=len)))
        if room < 0:
            return Briefing(text="", tokens=0, omitted=total, shown=())
        is_complete = readers == Audience.PRIVATE and only is None and not subagent
        has_room = is_complete and room >= _ROOM_FOR_INBOX
        waiting = inbox.open_items(db, view, held=False) if has_room else []
        waiting = [each for each in waiting if each.topic is not Topic.SKILL]  # a guess can wait for `engram review`
        reminder = _inbox_line(sum(ctx.caller.may_write(each.memories[0].namespace) for each in waiting))
        room -= size(reminder)
        past, news = from_log(ctx, db, view, session) if is_complete else Past(), gather_news(candidates)
        how, work = sections_of(candidates, invariants, hits, past, news)
        page = lay_out([*how, *(each for each in work if not subagent or each.heading in _FOR_SUBAGENTS)], room)
    if is_complete and not preview and (not news.sources or news.summary() in page.forms):
        mark_told(ctx, news)
    listed = {form.memory: form.whole for form in page.forms if form.memory}
    omitted = total - len(listed)
    text = framed(page.text + reminder + _closing(omitted))
    shown = tuple(memory for memory, whole in listed.items() if whole)
    if not preview:
        ctx.runtime.uses.count(shown, ctx.now, times=0)
    return Briefing(text=text, tokens=count_tokens(text), omitted=omitted, shown=shown)


def _task_hits(ctx: Context, task: str | None, domain: Domain | None, audience: Audience) -> list[Hit]:
    if not (query := free_text("" if task is None else task, "task").strip()):
        return []
    return search(ctx, query, Filters(domain=domain, audience=audience), TASK_HITS)


def _inbox_line(waiting: int) -> str:
    if not waiting:
        return ""
    questions = "1 question waits" if waiting == 1 else f"{waiting} questions wait"
    return f"Review inbox: {questions} for the user; at a pause, offer to go through it with `review`.\n"


def _closing(omitted: int) -> str:
    if not omitted:
        return "Nothing was left out."
    return f"{omitted} more {'memory' if omitted == 1 else 'memories'} left out; use `recall`."
