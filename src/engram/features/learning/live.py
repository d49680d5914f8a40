"""Learning as it happens: a line for the agent at a correction or a repeat, and a notice for the user."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from engram.core.checks import required_text, storable
from engram.core.corrections import given_concerns
from engram.core.errors import InvalidInput
from engram.core.kinds import Origin, Role, Status
from engram.core.memory_marks import is_habit
from engram.core.records import Memory, Turn
from engram.core.requests import Names
from engram.core.times import from_micros, to_micros
from engram.db import evidence, jobs, journal, memories, turns
from engram.db.database import Connection
from engram.db.evidence import Evidence
from engram.db.view import View, Where
from engram.features.learning import groups, rules, sentences
from engram.features.learning.habits import owners_of, requests_here
from engram.features.learning.model import chances
from engram.features.learning.reader import Reader, answer_in, is_users_word, was_corrected
from engram.language.rules.demands import demands_of
from engram.language.shape import clip, one_line
from engram.runtime import Context, operation
from engram.search.vectors import unit_vectors

_SAVE = "save it now as one short rule in their terms, with its reason (Engram's `remember`, kind feedback{})."
# The chance by words alone that is worth an early look, and a line at a correction.
_MAY_TEACH, _WORTH_A_LINE = 0.2, 0.4
_SAME_REQUEST = 0.62
_ANSWER_CHARS, _QUOTE_CHARS, _NOTICE_CHARS = 40, 140, 200
_MOST_TOLD, _LATEST_ROWS = 3, 200


@dataclass(frozen=True, kw_only=True)
class Heard:
    """What a prompt calls for at once."""

    line: str = ""
    """For the agent: the evidence, and a request to save a rule."""
    offer: str = ""
    """For the user, who had to repeat a rule that the agent was given: how to make it a guard."""
    may_teach: bool = False
    """Whether the prompt is worth reading before the gate is due."""
    is_declared: bool = False
    """Whether the user said that it is to last, and so expects a notice."""


@dataclass(frozen=True, kw_only=True)
class Week:
    """The user's repeats of what was in memory already."""

    monday: str
    repeats: int


@operation(reads=True)
def heed(ctx: Context, prompt: str, *, session: str, given: Names = ()) -> Heard:
    """At a correction or a repeat, a `.line` that asks the agent to save a rule. `given` is the ids that it has.

    It runs at every prompt, so most leave after a glance at their words. `given` is what the agent has been told.
    """
    if not isinstance(prompt, str):
        raise InvalidInput(f"The prompt must be a string, not {type(prompt).__name__}. Pass text.")
    prompt, session = storable(prompt), required_text(session, "session")
    turn = Turn(
        id="", text=prompt, session=session, role=Role.USER, speaker=None, at=ctx.now, ref=None, project=None,
        namespace=ctx.caller.agent, origin=Origin.USER,
    )  # fmt: skip
    if not ctx.settings.capture.enabled or not is_users_word(turn):
        return Heard()
    said = sentences.sentences_in(prompt)
    found = {text: chances(text, len(prompt)) for each in said for text in sentences.requests_in(each.text)}
    is_declared = any(each.is_declared_lasting for each in said)
    may_teach = is_declared or any(max(each) >= _MAY_TEACH for each in found.values())
    if not may_teach and len(prompt) > _ANSWER_CHARS:
        return Heard()
    with ctx.read() as (db, view):
        latest = turns.select(db, view.turns().also("t.session = ?", session), "t.seq DESC", 2)
    earlier = [each for each in latest if (each.role, each.text) != (Role.USER, prompt.strip())][:1]
    if answer := answer_in(turn, earlier):
        return Heard(may_teach=answer.is_declared_lasting, is_declared=answer.is_declared_lasting)
    is_correction = may_teach and (is_declared or was_corrected(turn, earlier))
    asked = [it for it in found if is_correction or (found[it].way >= groups.CLEAR_WAY and groups.may_recur(it))]
    line, offer = _repeat(ctx, sorted(asked, key=lambda text: -found[text].way)[:2], session, given)
    is_kept_as_it_is = any(each.is_declared_lasting and each.could_stand for each in said)
    if line is None and is_correction and not is_kept_as_it_is:
        best = max(found, key=lambda text: found[text].lesson)
        if is_declared or found[best].lesson >= _WORTH_A_LINE:
            quote = clip(next((each.text for each in said if best in each.text), best), _QUOTE_CHARS)
            line = f"The user is correcting you: “{quote}”. If that holds beyond this task, {_SAVE.format('')}"
    return Heard(line=line or "", offer=offer, may_teach=may_teach, is_declared=is_declared)


def _repeat(ctx: Context, asked: list[str], session: str, given: Names) -> tuple[str | None, str]:
    """The line and the offer. The line is empty if a rule says it already, and None if this is no repeat."""
    if not asked:
        return None, ""
    reader = Reader(ctx)
    requests = [each for each in requests_here(ctx, reader, groups.CLEAR_WAY) if each.session != session]
    requests = list(filter(groups.is_clear, requests))
    with ctx.read() as (db, view):
        worded = [each for each in rules.rules_here(db, view) if not is_habit(each)]
        for text in asked:
            same = _same_as(text, reader, requests)
            owners = list(owners_of(db, same).values())
            near = rules.about(reader, worded, groups.subject_of(text), reader.vector(text))
            settled = [each for each in owners if not is_habit(each) or each.status is Status.ARCHIVED]
            if rule := next((each for each in (*near, *settled) if not rules.opposed(each.text, text)), None):
                return "", _offer(rule) if rule.id in given else ""
            if same and groups.may_recur(text):
                sessions, quote = len({each.session for each in same}), groups.quotes_of(same)[0].text
                where = "an earlier session" if sessions == 1 else f"{sessions} earlier sessions"
                how = _SAVE.format(f", replaces {owners[0].id}" if owners else "")
                return f"The user asked for this in {where} too: “{quote}”. If it is how they want work done, {how}", ""
    return None, ""


def _same_as(text: str, reader: Reader, requests: Sequence[Evidence]) -> list[Evidence]:
    if not (side := [each for each in requests if sentences.forbids(each.text) == sentences.forbids(text)]):
        return []
    likeness = unit_vectors([each.vector for each in side]) @ reader.vector(text)
    return [each for each, cosine in zip(side, likeness, strict=True) if cosine >= _SAME_REQUEST]


def _offer(rule: Memory) -> str:
    if rule.guard or not demands_of(rule.text, rule.trigger, given_concerns(rule.data)).can_stop:
        return ""
    return (
        f"You had to repeat a rule that the agent was given: {clip(one_line(rule.text), _QUOTE_CHARS)}"
        f" To stop a call that goes against it, run: engram update {rule.id} --guard"
    )


@operation()
def notices(ctx: Context) -> list[str]:
    """Lines for the user about what was remembered since the last call, each with how to undo it.

    What was learned here within a day that the user has not been told of. Each is returned once.
    """
    with ctx.read() as (db, view):
        name, since = f"notices: {view.project}", to_micros(ctx.now - timedelta(days=1))
        top = db.value("SELECT coalesce(max(seq), 0) FROM memories")
        where = view.memories().also(f"{memories.LIVE} AND m.recorded_at > ? AND m.author = ?", since, view.agent)
        where = where.also("m.kind <> 'handoff' AND (m.origin = 'agent' OR m.source LIKE 'turn:%')")
        after = max(jobs.cursor(db, view.agent, name), top - _LATEST_ROWS)
        learned = memories.select(db, Where("m.seq > ?", (after,)).tested(where))
        # A habit in better quotations is no news.
        learned = [each for each in learned if not (is_habit(each) and memories.earlier_versions(db, each))]
        swept = jobs.cursor(db, view.agent, journal.REJUDGED)
        sweeps = journal.select(db, Where("j.seq = ? AND j.undone_at IS NULL", (swept,)), 1) if swept else []
    if not (learned or swept):
        return []
    with ctx.write(shared=()) as (db, view):
        jobs.set_cursor(db, view.agent, name, top)
        jobs.set_cursor(db, view.agent, journal.REJUDGED, 0)
    told = [
        f"Remembered: {clip(one_line(each.text), _NOTICE_CHARS)} (to undo: engram archive {each.id})"
        for each in learned[-_MOST_TOLD:]
    ]
    more = [f"And {len(learned) - _MOST_TOLD} more: `engram list` shows them."] * (len(learned) > _MOST_TOLD)
    return [*told, *more, *(f"Archived: {each.reason} (to undo: engram undo {each.id})" for each in sweeps)]


def repeats_by_week(ctx: Context, db: Connection, view: View, first: date) -> list[Week]:
    """Oldest first, with no gaps. A repeat is a session in which the user asked for what a memory already said."""
    found = evidence.select(db, evidence.in_project(view.agent, view.project).also("e.memory IS NOT NULL"))
    where = Where("m.id IN (SELECT memory FROM repeats)").tested(view.memories())
    owners, restated = owners_of(db, found), memories.select(db, where)
    born = {
        it.id: min(to_micros(v.recorded_at) for v in (it, *memories.earlier_versions(db, it))) for it in owners.values()
    }
    later = [(owners[it.memory].id, it) for it in found if it.memory in owners and it.at > born[owners[it.memory].id]]
    times = {(rule, each.session): from_micros(each.at) for rule, each in later}
    counted = {f"turn:{each.turn}" for _, each in later}
    times |= {(each.id, ""): each.observed_at for each in restated if each.source not in counted}
    counts = Counter(_monday(at.astimezone(ctx.zone).date()) for at in times.values())
    start, end = _monday(first), _monday(ctx.now.astimezone(ctx.zone).date())
    mondays = (start + timedelta(weeks=week) for week in range((end - start).days // 7 + 1))
    return [Week(monday=monday.isoformat(), repeats=counts[monday]) for monday in mondays]


def _monday(day: date) -> date:
    return day - timedelta(days=day.weekday())
