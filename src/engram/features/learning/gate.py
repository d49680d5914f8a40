"""The job `capture`, at the gate between the log and the memories: when it opens, and how each turn passes it once."""

import re
from collections import Counter
from dataclasses import replace
from datetime import timedelta

from engram.core.checkouts import folder_in
from engram.core.kinds import Kind, Origin, Role
from engram.core.records import Turn
from engram.core.times import to_micros
from engram.db import evidence, projects, turns
from engram.db.database import Connection, marks
from engram.db.evidence import Evidence, Stage
from engram.db.view import View, Where
from engram.features.learning import rules
from engram.features.learning.cures import cures_in
from engram.features.learning.habits import regroup
from engram.features.learning.keeper import FORGOTTEN, KEPT, KNOWN, Keeper, drafted, from_statement
from engram.features.learning.reader import Reader, Reading, is_at_work, is_users_word
from engram.features.learning.sentences import sentences_in
from engram.features.verify.repeats import Documents
from engram.jobs import Job, Work, in_project
from engram.language.off_record import is_off_the_record
from engram.language.typed import typed
from engram.memories.drafts import Candidate
from engram.memories.echoes import BLANK
from engram.memories.remember import Batch
from engram.runtime import Context

_WAITING = "t.namespace = ? AND t.distilled = 0"
# Format 1 kept no evidence, so the prompts that it read are read once more, for habits alone.
_READ_BEFORE = "t.namespace = ? AND t.distilled = 1 AND t.role = 'user'"
_READ = 2
_TURNS_AT_ONCE, _CONTEXT_TURNS = 240, 12
_FILLER = re.compile(
    r"(?:\W*+(?:ok(?:ay)?|k|thanks?|thank you|thx|ty|yes|yeah|yep|no|nope|sure|great|cool|nice|good|perfect|please"
    r"|hi|hello|hey|bye|lol|hm+|done|continue|go on|go ahead|got it|lgtm)\b)*+\W*+",
    re.IGNORECASE,
)
_DUE_AFTER_TURNS = 40  # the gate opens when this many turns wait,
_DUE_AFTER_MINUTES = 30  # or when one has waited this long, or its session ends
_STRETCH_TURNS = 60  # of one session, distilled together
_RESTATED_SHARE = 0.6  # how much of a rule a logged sentence must say to repeat it


def is_due(ctx: Context) -> bool:
    """Whether enough turns wait, or one has waited long enough, or its session has ended or lost its context."""
    agent = ctx.caller.agent
    overdue = to_micros(ctx.now - timedelta(minutes=_DUE_AFTER_MINUTES))
    ripe = (
        "SELECT 1 FROM turns t LEFT JOIN sessions s ON s.namespace = t.namespace AND s.session = t.session"
        f" WHERE {_WAITING} AND (t.at <= ? OR t.at <= s.ended_at OR t.at <= s.compacted_at) LIMIT 1"
    )
    many = f"SELECT 1 FROM turns t WHERE {_WAITING} LIMIT 1 OFFSET {_DUE_AFTER_TURNS - 1:d}"
    with ctx.runtime.database.read() as db:
        return ctx.settings.capture.enabled and bool(
            db.rows(many, [agent])
            or db.rows(ripe, [agent, overdue])
            or db.rows(f"SELECT 1 FROM turns t WHERE {_READ_BEFORE} LIMIT 1", [agent])
            or evidence.projects_at(db, agent, Stage.NEW)
        )


def run(ctx: Context) -> Work:
    """Reads on in the log of every project, a stretch to a transaction. Once it has caught up, it looks for habits."""
    counts = Counter[str]()
    if not ctx.settings.capture.enabled:
        return Work()
    # A turn brings its own origin, whoever opens the gate.
    ctx = replace(ctx, caller=replace(ctx.caller, trust=Origin.USER))
    for which in (_READ_BEFORE, _WAITING):
        while stretch := _Stretch.next(ctx, which):
            counts.update(stretch.passed(is_new=which == _WAITING) or {"turns changed meanwhile": 1})
            if counts.total() >= 2 * _TURNS_AT_ONCE:
                return Work(dict(counts), more=True)
    with ctx.runtime.database.read() as db:
        changed = evidence.projects_at(db, ctx.caller.agent, Stage.NEW)
    counts[KEPT] += sum(regroup(in_project(ctx, project)) for project in changed)
    return Work(dict(counts))


class _Stretch:
    """Turns of one session in one project, oldest first."""

    def __init__(self, ctx: Context, fresh: list[Turn], around: list[Turn]) -> None:
        self._ctx, self._fresh, self._around = ctx, fresh, around

    @classmethod
    def next(cls, ctx: Context, which: str) -> "_Stretch | None":
        agent = ctx.caller.agent
        with ctx.runtime.database.read() as db:
            first = db.rows(
                f"SELECT t.session, t.project, t.seq FROM turns t WHERE {which} ORDER BY t.seq LIMIT 1", [agent]
            )
            if not first:
                return None
            ((session, project, start),) = first
            same = Where("t.namespace = ? AND t.session = ? AND t.project = ?", (agent, session, project))
            onwards = same.also("t.seq >= ?", start)
            fresh = turns.numbered(db, onwards.also(which, agent), limit=_STRETCH_TURNS)
            before = turns.select(db, same.also("t.seq < ?", start), "t.seq DESC", _CONTEXT_TURNS)[::-1]
            during = turns.select(db, onwards.also("t.seq <= ?", max(fresh)))
        return cls(in_project(ctx, project), list(fresh.values()), before + during)

    def passed(self, *, is_new: bool) -> Counter[str]:
        """What became of the turns. Nothing, if another worker or a `forget` came first."""
        ctx, places = self._ctx, {turn.id: number for number, turn in enumerate(self._around)}
        prompts = [turn for turn in self._fresh if is_users_word(turn)]
        readings: dict[Turn, Reading] = {}
        for turn in prompts:
            with ctx.runtime.database.read() as db:
                at_work = is_at_work(db, turn)
            readings[turn] = Reader(ctx).read(turn, self._around[: places[turn.id]], is_at_work=at_work)
        fates = {turn.id: _fate(turn, readings.get(turn)) for turn in self._fresh}
        said = [(turn, each) for turn, reading in readings.items() for each in reading.statements if is_new]
        documents = _documents(ctx) if said else []
        in_repository = [(turn, each) for turn, each in said if any(it.saying(each.text) for it in documents)]
        fates |= {turn.id: "dropped (the repository says it)" for turn, _ in in_repository}
        drafts = [(turn, it, from_statement(ctx, turn, it)) for turn, it in said if (turn, it) not in in_repository]
        cures = [each for each in cures_in(self._around) if each.turn in fates]
        seen_twice = self._seen_before(cures)
        batch = Batch(ctx, [*(each for *_, each in drafts), *seen_twice], embed=True)
        kept = Counter[str]()
        with ctx.write(shared=()) as (db, view):
            if not _take(db, self._fresh):
                return Counter()
            keeper = Keeper(ctx, db, view, batch)
            reminders = self._count_reminders(db, view, keeper, prompts if is_new else [])
            found = [*cures, *(each for reading in readings.values() for each in reading.evidence)]
            evidence.add(db, view.agent, [each for each in found if not keeper.is_forgotten(each.text)])
            for turn, statement, candidate in drafts:
                if turn.id in reminders and rules.says_again(statement.text) and not candidate.memory.why:
                    fates[turn.id] = KNOWN
                    continue
                own = [each for each in readings[turn].evidence if each.text.lower() in statement.text.lower()]
                fates[turn.id] = keeper.keep(candidate, own, is_asked_for=statement.is_to_remember)
                kept[turn.id] += fates[turn.id] == KEPT
            for cure in seen_twice:
                kept[(cure.memory.source or "").removeprefix("turn:")] += keeper.keep(cure) == KEPT
        batch.indexer.finish()
        if not is_new:
            return Counter({"earlier prompts read for habits": len(fates)})
        return Counter({"turns read": len(fates), KEPT: kept.total()}) + Counter(
            v for k, v in fates.items() if not kept[k]
        )

    def _seen_before(self, cures: list[Evidence]) -> list[Candidate]:
        """One sighting may be luck, so a cure is kept at its second, in another session."""
        found = []
        for cure in cures:
            turn = next(each for each in self._fresh if each.id == cure.turn)
            with self._ctx.read() as (db, view):
                same = evidence.in_project(view.agent, view.project).also("e.is_cure = 1 AND e.text = ?", cure.text)
                if evidence.select(db, same.also("t.session <> ?", turn.session), 1):
                    # It quotes only what the agent ran, and none of the output.
                    found.append(drafted(self._ctx, turn, "cure", text=cure.text, kind=Kind.SKILL, origin=Origin.AGENT))
        return found

    def _count_reminders(self, db: Connection, view: View, keeper: Keeper, prompts: list[Turn]) -> set[str]:
        """Returns the turns that gave a stored correction again."""
        live, found = [turn for turn in prompts if turn.origin is Origin.USER], set()
        known = rules.rules_here(db, view) if live else []
        for turn, said in ((it, each.text) for it in live if known for each in sentences_in(it.text)):
            if rule := rules.restated(said, known, _RESTATED_SHARE):
                keeper.count_repeat(turn, said, rule)
                found.add(turn.id)
        return found


def _fate(turn: Turn, reading: Reading | None) -> str:
    """For a turn that gives no memory."""
    if turn.role is not Role.USER:
        return "dropped (tool noise)" if turn.role is Role.TOOL else "dropped (not the user's words)"
    if reading is None:
        return "dropped (off the record)" if is_off_the_record(turn.text) else "dropped (not the user's words)"
    if reading.evidence and not _FILLER.fullmatch(turn.text[:200]):
        return "candidates"
    if BLANK in turn.text:
        return FORGOTTEN
    if not typed(turn.text):
        return "dropped (pasted or generated text)"
    return "dropped (filler)" if _FILLER.fullmatch(turn.text[:200]) else "dropped (nothing lasting)"


def _take(db: Connection, read: list[Turn]) -> bool:
    """Mark these turns as read, unless another worker has, or `forget` has changed one since."""
    texts = {turn.id: turn.text for turn in read}
    if (
        dict(db.rows(f"SELECT id, text FROM turns WHERE id IN {marks(texts)} AND distilled < {_READ}", list(texts)))
        != texts
    ):
        return False
    db.run(f"UPDATE turns SET distilled = {_READ} WHERE id IN {marks(texts)}", list(texts))
    return True


def _documents(ctx: Context) -> list[Documents]:
    """Of the project's folders on this machine. A token's are on another, and must not make a server read its own."""
    if not ctx.caller.project or not ctx.caller.holds_store:
        return []
    with ctx.read() as (db, view):
        aliases = sorted(projects.aliases_of(db, projects.COMMON, view.project))
    return [Documents(folder) for alias in aliases if (folder := folder_in(alias))]


JOB = Job("capture", run, is_due=is_due, by_hand=True)
