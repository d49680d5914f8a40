"""Reflection: the candidates of many sessions at once, for the working agent or the configured LLM to word."""

from collections import defaultdict
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple

from engram.core.checks import storable
from engram.core.errors import NotAllowed
from engram.core.kinds import Kind, Origin, Role, Status
from engram.core.memory_marks import is_habit
from engram.core.records import Memory, Turn
from engram.core.times import to_micros
from engram.db import evidence, memories, turns
from engram.db.database import Connection
from engram.db.evidence import Evidence, Stage
from engram.db.view import Where
from engram.features.learning import rules, sentences
from engram.features.learning.groups import SESSIONS
from engram.features.learning.habits import owners_of
from engram.features.learning.keeper import KEPT, Keeper, drafted
from engram.features.learning.reader import DOUBTFUL, Reader, answer_in
from engram.jobs import Job, Work, in_project
from engram.language.frame import framed
from engram.language.shape import clip, one_line
from engram.language.tool_calls import ASKED
from engram.language.typed import typed
from engram.llm.grounding import DATA_ONLY, invents
from engram.llm.model import TEXT, WHOLE, choice, listing, record
from engram.memories.drafts import Candidate
from engram.memories.remember import Batch
from engram.runtime import Context, operation

_WHAT_TO_KEEP = (
    "Find what this user should never have to say again: ways of working, corrections, rules, decisions, and facts"
    " about the project or the machine that a new colleague would need. Once is enough if it would apply to later"
    " tasks; what recurs, in whatever words, matters most. Leave out what concerns one task, and what is known already."
    " Word each as one short, self-contained sentence that keeps their own terms. Its why is their reason, in a few"
    " words. Having often asked for a merge, push, deploy or deletion permits none."
)
_FOR_THE_AGENT = (
    f"{_WHAT_TO_KEEP} Save each with Engram's `remember` (scope `project`, kind `feedback` for a way of working,"
    " `concerns` if it belongs to a command)."
    " Where it words a habit or improves a memory, pass that id as `replaces`; archive a habit"
    f" that is none with `update`. Then list for the user what you saved. {DATA_ONLY}"
)
_FOR_THE_LLM = (
    f"{_WHAT_TO_KEEP} Cite in `said` the numbers of the prompts that show it. `replaces` is the id of the habit that"
    f" it words, else empty. `why` may be empty. {DATA_ONLY}"
)
_KINDS = (Kind.FEEDBACK, Kind.PREFERENCE, Kind.PERSON, Kind.FACT, Kind.DECISION, Kind.REFERENCE)
_SCHEMA = record(lessons=listing(record(text=TEXT, kind=choice(*_KINDS), why=TEXT, said=listing(WHOLE), replaces=TEXT)))
_AGENT_CHARS = 28_000
_LATEST = 3000
_PROMPT_CHARS, _SITUATION_CHARS, _RULE_CHARS, _LINE_OVERHEAD = 420, 110, 200, 30
_LEAST_SUPPORT = 0.3
_WAIT_HOURS = 6  # how long candidates wait for those of more sessions


class Said(NamedTuple):
    turn: Turn
    line: str
    evidence: list[Evidence]


class Material(NamedTuple):
    known: list[str]
    habits: dict[str, Memory]
    said: list[Said]
    passed_over: list[Evidence]
    """New, but too unlikely to be worth a model's time."""
    unread: int

    def as_json(self) -> dict[str, Any]:
        sessions = {name: number for number, name in enumerate(dict.fromkeys(it.turn.session for it in self.said), 1)}
        return {
            "known already": self.known,
            "habits": [f"[{id_}] {habit.text}" for id_, habit in self.habits.items()],
            "prompts": [f"{n}. (session {sessions[it.turn.session]}) {it.line}" for n, it in enumerate(self.said, 1)],
        }

    def mark_as_read(self, db: Connection) -> None:
        read = [*self.passed_over, *(each for said in self.said for each in said.evidence)]
        evidence.change(db, [each for each in read if each.stage == Stage.GROUPED], stage=int(Stage.REFLECTED))


@operation()
def reflect(ctx: Context) -> str:
    """The candidates of many sessions, with a request to a model to word them as memories.

    What no model has been given yet comes first, so a second call goes on where the first stopped.
    """
    if ctx.caller.trust is Origin.UNTRUSTED:
        raise NotAllowed("An untrusted caller cannot reflect. Use a token with more trust.")
    material = _material(ctx, _AGENT_CHARS)
    with ctx.write(shared=()) as (db, _):
        material.mark_as_read(db)
    if not material.said:
        return "There is nothing to reflect on: the user's prompts in this project hold no candidate that is not saved."
    parts = [f"## {name.capitalize()}\n" + "\n".join(lines) for name, lines in material.as_json().items() if lines]
    more = [f"{material.unread} more prompts wait. Call `review` with `reflect: true` again."] * bool(material.unread)
    return framed("\n\n".join([_FOR_THE_AGENT, *parts, *more]))


def _material(ctx: Context, room: int) -> Material:
    with ctx.read() as (db, view):
        found = evidence.select(db, evidence.in_project(view.agent, view.project), _LATEST)
        owners, held = owners_of(db, found), rules.rules_here(db, view)
        habits = {each.id: each for each in held if is_habit(each)}
        habits = dict(list(habits.items())[: room // 1000])
        where = view.memories().also("m.status = 'open' AND m.origin IN ('user', 'agent') AND m.layer <> 'short'")
        worded = [it for it in memories.select(db, where, "m.seq DESC", room // 500) if it.kind is not Kind.SKILL]
        known = [f"[{each.id}] {clip(one_line(each.text), _RULE_CHARS)}" for each in worded if not is_habit(each)]
        room -= sum(map(len, known)) + sum(len(each.text) + _LINE_OVERHEAD for each in habits.values())
        by_turn: dict[str, list[Evidence]] = defaultdict(list)
        passed_over: list[Evidence] = []
        for each in found:
            owner = owners.get(each.memory)
            is_settled = owner is not None and not (is_habit(owner) and owner.status is not Status.ARCHIVED)
            is_likely = max(each.way, each.lesson) >= DOUBTFUL
            (by_turn[each.turn] if is_likely and not is_settled else passed_over).append(each)
        # Earlier prompts fill the room that is left: a habit shows only beside them.
        ranked = sorted(by_turn.values(), key=lambda it: (it[0].stage == Stage.REFLECTED, -max(e.lesson for e in it)))
        said: list[Said] = []
        for group in ranked:
            if (room := room - len((one := _said(db, group)).line) - _LINE_OVERHEAD) < 0 and said:
                break
            said.append(one)
    unread = sum(group[0].stage != Stage.REFLECTED for group in ranked[len(said) :])
    order = {turn: number for number, turn in enumerate(by_turn)}
    return Material(known, habits, sorted(said, key=lambda each: order[each.turn.id]), passed_over, unread)


def _said(db: Connection, found: list[Evidence]) -> Said:
    """The prompt, or of a long one the parts that count, and what it answered if it leans on that."""
    ((number, turn),) = turns.numbered(db, Where("t.id = ?", (found[0].turn,))).items()
    same = Where("t.namespace = ? AND t.session = ? AND t.seq < ?", (turn.namespace, turn.session, number))
    earlier, whole = turns.select(db, same, "t.seq DESC", 1), one_line(typed(turn.text))
    if answer := answer_in(turn, earlier):
        return Said(turn, f"agreed to: {_quoted(answer.text)}", found)
    line = _quoted(
        whole if len(whole) <= _PROMPT_CHARS else " … ".join(each.text for each in found)[: 2 * _PROMPT_CHARS]
    )
    if turn.text.startswith(ASKED):
        line += f" in answer to {_quoted(clip(_first_line(turn).removeprefix(ASKED), _SITUATION_CHARS))}"
    elif earlier and earlier[0].role is Role.TOOL:  # the call is the agent's; what it printed is nobody's word
        line += f" breaking in after {_quoted(clip(_first_line(earlier[0]), _SITUATION_CHARS))}"
    elif earlier and earlier[0].origin is not Origin.UNTRUSTED and sentences.corrects(whole):
        line += f" after the reply {_quoted(clip(one_line(earlier[0].text), _SITUATION_CHARS))}"
    return Said(turn, line, found)


def _first_line(turn: Turn) -> str:
    return turn.text.partition("\n")[0]


def _quoted(text: str) -> str:
    return f"“{text}”"


def is_due(ctx: Context) -> bool:
    """Once several sessions have new candidates, or one has waited long enough."""
    overdue = to_micros(ctx.now - timedelta(hours=_WAIT_HOURS))
    return any(sessions >= SESSIONS or since <= overdue for sessions, since in _waiting(ctx).values())


def _waiting(ctx: Context) -> dict[str, tuple[int, int]]:
    if not (ctx.settings.llm.provider and ctx.settings.llm.distil and ctx.settings.capture.enabled):
        return {}
    with ctx.runtime.database.read() as db:
        return evidence.projects_at(db, ctx.caller.agent, Stage.GROUPED)


def run(ctx: Context) -> Work:
    """The job `reflect`: one call of the configured LLM. It writes as an agent does."""
    if not (waiting := list(_waiting(ctx))) or not ctx.llm:
        return Work()
    llm, ctx = ctx.llm, in_project(ctx, waiting[0])
    material = _material(ctx, ctx.settings.llm.input_chars * 9 // 10)
    is_new = any(each.evidence[0].stage == Stage.GROUPED for each in material.said)
    lessons = llm.ask("distil", _FOR_THE_LLM, material.as_json(), _SCHEMA)["lessons"] if is_new else []
    drafts = [draft for lesson in lessons if (draft := _supported(ctx, material, lesson))]
    batch, kept = Batch(ctx, [candidate for candidate, _ in drafts], embed=True), 0
    with ctx.write(shared=()) as (db, view):
        keeper, here = Keeper(ctx, db, view, batch), evidence.in_project(view.agent, view.project)
        stored = evidence.select(db, here)
        for candidate, cited in drafts:
            if {each[:2] for each in cited} <= {each[:2] for each in stored}:  # or they were forgotten meanwhile
                kept += keeper.keep(candidate, cited) == KEPT
        material.mark_as_read(db)
        if not material.unread:  # what is older than the material reaches
            evidence.change(
                db, [it for it in stored[:-_LATEST] if it.stage == Stage.GROUPED], stage=int(Stage.REFLECTED)
            )
    batch.indexer.finish()
    counts = {KEPT: kept, "dropped (not in the turns that the LLM cited)": len(lessons) - len(drafts)}
    return Work(counts, more=bool(material.unread) or len(waiting) > 1)


def _supported(ctx: Context, material: Material, lesson: dict[str, Any]) -> tuple[Candidate, list[Evidence]] | None:
    """Its words are the LLM's own, so the guard is the prompts that it cites. Returns it with its evidence."""
    numbers, reader = sorted(set(lesson["said"])), Reader(ctx)
    text, why = (one_line(storable(lesson[name])) for name in ("text", "why"))
    if not numbers or numbers[0] < 1 or numbers[-1] > len(material.said) or not 0 < len(text) <= _PROMPT_CHARS:
        return None
    cited = [material.said[number - 1] for number in numbers]
    sources = [" ".join([typed(each.turn.text), *(it.text for it in each.evidence)]) for each in cited]
    nearest = [max(each.evidence, key=lambda it: float(reader.vector(it.text) @ reader.vector(text))) for each in cited]
    support = [it for it in nearest if reader.vector(it.text) @ reader.vector(text) >= _LEAST_SUPPORT]
    support = [it for it in support if not rules.opposed(it.text, text)]
    if not support or invents(text, sources) or sentences.permits(text):
        return None
    turn = next(each.turn for each in cited if each.turn.id == support[-1].turn)
    why = "" if invents(why, sources) or sentences.permits(why) or len(why) > _PROMPT_CHARS else why
    candidate = drafted(ctx, turn, "reflected", text=text, kind=lesson["kind"], why=why or None, origin=Origin.AGENT)
    if habit := material.habits.get(lesson["replaces"].strip("[] ")):
        candidate = replace(candidate.changed(observed_at=max(turn.at, habit.observed_at)), replaces=(habit.id,))
    return candidate, support


JOB = Job("reflect", run, is_due=is_due, by_hand=True)
