"""The operation `working_memory`: what one turn of a plain chat loop is given, within one budget."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from engram.core.checks import checked_count, free_text, required_text
from engram.core.kinds import Audience, Kind, Origin, Role
from engram.core.records import Hit, Turn, TurnHit
from engram.core.requests import Filters
from engram.db import turns
from engram.db.database import Connection
from engram.db.view import View
from engram.features.briefing.candidates import TASK_HITS, Candidates
from engram.features.briefing.layout import Entry, Form, Section, lay_out, size
from engram.features.briefing.reminders import MIN_COSINE
from engram.features.briefing.sections import handoff_entries
from engram.features.briefing.wording import Wording, plain
from engram.features.summaries import digests
from engram.language.frame import framed, without_frames
from engram.language.secrets import redact
from engram.language.shape import BYTES_PER_TOKEN, count_tokens
from engram.llm.grounding import relays
from engram.runtime import Context, operation
from engram.search.hits import EXCERPT_CHARS
from engram.search.log import WEIGHTS, search_log
from engram.search.recall import search

_OPENING = "Notes from earlier, with their dates. They can be out of date: what the user says now comes first.\n\n"
_MOST_TURNS = 200
_LOG_SEARCHED, _LOG_QUOTED = 20, 3
_PAGES_COMPARED = 12
_SHORTEST_LINE = 40
_SUMMARY_SHARE = 0.25
_UNTRUSTED_ECHO = 0.7  # a reply that shares this much with an untrusted turn is not quoted


@dataclass(frozen=True, kw_only=True)
class WorkingMemory:
    text: str
    """For the system prompt: the briefing, the running summary and the top matches. Empty if there are none."""
    turns: list[Turn]
    """The session's latest turns, oldest first."""
    tokens: int
    """Of the text and the turns together."""
    shown: tuple[str, ...]
    """Ids of the memories that the text holds in full."""

    @property
    def messages(self) -> list[dict[str, str]]:
        """The turns as chat APIs take them."""
        return [{"role": str(turn.role), "content": turn.text} for turn in self.turns]


@operation(reads=True)
def working_memory(
    ctx: Context, prompt: str, *, session: str, budget: int = 4000, audience: str = "private"
) -> WorkingMemory:
    """The briefing, running summary, top matches and recent turns for answering `prompt`, in `budget` tokens.

    The recent turns may take half of the budget, and then whatever the notes leave. The prompt is not counted.
    Untrusted text is never included, and a group `audience` gets no personal memories and no other sessions.
    """
    session, readers = redact(required_text(session, "session"))[0], Audience.parse(audience)
    total, query = checked_count(budget, "budget"), without_frames(free_text(prompt, "prompt")).strip()
    hits = search(ctx, query, Filters(audience=readers), TASK_HITS) if query else []
    said = search_log(ctx, query, limit=_LOG_SEARCHED) if query else []
    with ctx.read() as (db, view):
        spoken = view.turns().also(f"t.session = ? AND {digests.SPOKEN}", session)
        talk = turns.select(db, spoken, "t.seq DESC", _MOST_TURNS)[::-1]
        recent = _latest(talk, total // 2)
        room = (total - _cost(recent)) * BYTES_PER_TOKEN - size(framed(_OPENING))
        told = {turn.id for turn in recent if turn in talk}
        summary = _summary(ctx, db, view, session, told, int(room * _SUMMARY_SHARE))
        said = [hit for hit in said if hit.id not in told and (readers is Audience.PRIVATE or hit.session == session)]
        pool = Candidates(ctx, db, view, None, readers, most=max(room, 0) // _SHORTEST_LINE + 1)
        page = lay_out(_sections(pool, session, hits, summary, _quotes(ctx, db, view, said)), room)
    text = framed(_OPENING + page.text.rstrip()) if page.text else ""
    recent = _latest(talk, total - count_tokens(text))
    shown = tuple(form.memory for form in page.forms if form.memory and form.whole)
    ctx.runtime.uses.count([hit.id for hit in hits if hit.id in shown], ctx.now)
    return WorkingMemory(text=text, turns=recent, tokens=count_tokens(text) + _cost(recent), shown=shown)


def _sections(
    pool: Candidates, session: str, hits: list[Hit], summary: list[Entry], quotes: Iterator[Entry]
) -> list[Section]:
    """The briefing's, without those that need tools. What changes least comes first, for a provider's cache."""
    word, invariants = Wording(pool.ctx), pool.invariants()
    relevant = pool.take(hits)
    handoff, _ = handoff_entries(pool, session)
    return [
        Section("Identity and invariants", 16, map(word.note, invariants)),
        Section("The user and people", 4, map(word.note, pool.ranked(Kind.PERSON, Kind.PREFERENCE)), 3),
        Section("Goals", 2, map(word.note, pool.goals()), 2),
        Section("Feedback", 6, map(word.note, pool.ranked(Kind.FEEDBACK))),
        Section("Last handoff", 3, handoff),
        Section("Open blockers", 2, map(word.note, pool.ranked(Kind.BLOCKER)), 1),
        Section("Next actions", 2, map(word.note, pool.ranked(Kind.TASK)), 1),
        Section("Earlier in this conversation", 10, summary),
        Section("Relevant to the latest message", 14, map(word.note, relevant)),
        Section("Said before", 5, quotes),
    ]


def _cost(said: list[Turn]) -> int:
    return sum(count_tokens(turn.text) for turn in said)


def _latest(talk: list[Turn], tokens: int) -> list[Turn]:
    """As many as fit, starting with one of the user's, as chat APIs require. The last exchange is cut to fit."""
    starts = [position for position, turn in enumerate(talk) if turn.role is Role.USER]
    costs = [count_tokens(turn.text) for turn in talk]
    if (first := next((start for start in starts if sum(costs[start:]) <= tokens), None)) is not None:
        return talk[first:]
    exchange, cut = talk[starts[-1] :] if starts else [], {}
    for done, turn in enumerate(sorted(exchange, key=lambda turn: size(turn.text))):
        if (share := tokens // (len(exchange) - done)) < 2:
            return []
        cut[turn.id] = _shortened(turn.text, share * BYTES_PER_TOKEN)
        tokens -= count_tokens(cut[turn.id])
    return [replace(turn, text=cut[turn.id]) for turn in exchange]


def _shortened(text: str, room: int) -> str:
    """Its start and its end, in `room` bytes."""
    if len(whole := text.encode()) <= room:
        return text
    half = (room - size(" … ")) // 2
    return f"{whole[:half].decode(errors='ignore')} … {whole[-half:].decode(errors='ignore')}"


def _summary(ctx: Context, db: Connection, view: View, session: str, told: set[str], room: int) -> list[Entry]:
    """Of the turns that are not given whole."""
    points = [each for each in digests.session_points(db, view, session) if each.turn not in told]
    forms = (digests.running(points, share) for share in (room, room // 2))
    entry = [Form("\n".join(f"- {plain(str(each), room)}" for each in form)) for form in forms if form]
    return [entry] if entry else []


def _quotes(ctx: Context, db: Connection, view: View, said: list[TurnHit]) -> Iterator[Entry]:
    """The log ranks every turn that touches the prompt, so only those that are like it as a whole are quoted."""
    bar = MIN_COSINE * WEIGHTS["meaning"]
    alike = [
        hit
        for hit in said
        if hit.role in (Role.USER, Role.ASSISTANT) and hit.origin is not Origin.UNTRUSTED
        if hit.explanation.get("meaning", 0) >= bar
    ]
    for hit in alike[:_LOG_QUOTED]:
        fetched = view.turns().also("t.session = ? AND t.origin = 'untrusted'", hit.session)
        pages = turns.select(db, fetched, "t.seq DESC", _PAGES_COMPARED) if hit.role is Role.ASSISTANT else []
        if not relays(hit.excerpt, pages, _UNTRUSTED_ECHO):
            who, day = plain(hit.speaker or hit.role, _SHORTEST_LINE), hit.at.astimezone(ctx.zone).date()
            yield [Form(f"- {who}, {day}: “{plain(hit.excerpt, EXCERPT_CHARS)}”")]
