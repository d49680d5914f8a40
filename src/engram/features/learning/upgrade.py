"""The job `rejudge`: what format 1 captured a sentence at a time is judged again, as if it were said today."""

from engram.core.kinds import Answer, Origin, Scope, Status, Topic
from engram.core.memory_marks import CAPTURED, is_captured
from engram.core.records import Memory
from engram.db import jobs, journal, memories, turns
from engram.db.database import Connection
from engram.db.view import Where, next_revision
from engram.features.learning.reader import Reader, is_at_work, is_users_word
from engram.features.learning.sentences import sentences_in
from engram.jobs import Job, Work
from engram.language.foreign import language_of
from engram.language.words import content_terms
from engram.memories.versions import Versions
from engram.runtime import Context

_MARKS = ("plain", "llm")
# The first conditions are those of the index memories_idle, word for word.
_UNJUDGED = (
    """m.namespace = ? AND m.status IN ('open', 'stale') AND m.data LIKE '%"captured"%' AND m.source LIKE 'turn:%'"""
    """ AND (m.data LIKE '%"captured": "plain"%' OR m.data LIKE '%"captured": "llm"%')"""
)
_ANSWERED = (
    "SELECT 1 FROM inbox_memories about JOIN inbox i ON i.id = about.item"
    " WHERE about.memory = ? AND i.answer IN ('accept', 'keep', 'new', 'old', 'both')"
)
_ASKED = (
    "SELECT i.id FROM inbox i JOIN inbox_memories about ON about.item = i.id JOIN memories m ON m.id = about.memory"
    """ WHERE i.namespace = ? AND i.answer IS NULL AND i.topic = ? AND m.data NOT LIKE '%"recurring"%'"""
)
_SAME_WORDS = 0.7


def awaits_judging(memory: Memory) -> bool:
    return is_captured(memory) and memory.data[CAPTURED] in _MARKS


def is_due(ctx: Context) -> bool:
    with ctx.runtime.database.read() as db:
        return bool(memories.select(db, Where(_UNJUDGED, (ctx.caller.agent,)), limit=1))


def run(ctx: Context) -> Work:
    unjudged, reader = Where(_UNJUDGED, (ctx.caller.agent,)), Reader(ctx)
    with ctx.runtime.database.read() as db:
        passed = {it.id for it in memories.select(db, unjudged) if _was_wanted(db, it) or _stands(db, reader, it)}
    with ctx.write(shared=()) as (db, view):
        versions, revision = Versions.of(ctx, db, view), next_revision(db, view.agent)
        judged = memories.select(db, unjudged)
        for each in judged:  # outside the journal's entry, so that what `undo` brings back is not judged again
            memories.change(db, each, revision, data=each.data | {CAPTURED: "rejudged"})
        if not (failed := [versions.change(it, status=Status.ARCHIVED) for it in judged if it.id not in passed]):
            return Work({"captures that stay": len(judged)})
        for item in db.column(_ASKED, [view.agent, str(Topic.CAPTURE)]):
            versions.answer(ctx, item, Answer.DECLINE)
        failed.sort(key=lambda each: each.scope is not Scope.GLOBAL)  # so that `undo` finds the entry in any project
        reason = f"{len(failed)} earlier captures were not stated as lasting by the user"
        entry = versions.record(ctx, journal.REJUDGED, reason, failed, "capture")
        number = db.value("SELECT seq FROM journal WHERE id = ?", [entry])
        jobs.set_cursor(db, view.agent, journal.REJUDGED, number)  # for the notice
    counts = {"captures that stay": len(judged) - len(failed), "captures archived": len(failed)}
    return Work(counts, [f"Nothing was erased. `engram undo {entry}` brings them back."])


def _was_wanted(db: Connection, memory: Memory) -> bool:
    """Whether the user accepted, edited, reopened or repeated it, or took back a decision about it."""
    ids = [each.id for each in (memory, *memories.earlier_versions(db, memory))]
    by_hand = f"(j.action = 'marked' OR {journal.IS_AN_EDIT} OR j.undone_at IS NOT NULL)"
    return bool(journal.select(db, journal.concerning(ids).also(by_hand), 1)) or any(
        db.rows(_ANSWERED, [id_]) or db.rows("SELECT 1 FROM repeats WHERE memory = ?", [id_]) for id_ in ids
    )


def _stands(db: Connection, reader: Reader, memory: Memory) -> bool:
    if memory.origin.trust <= Origin.AGENT.trust:
        return False
    source = Where("t.namespace = ? AND t.id = ?", (memory.namespace, (memory.source or "").removeprefix("turn:")))
    prompt, at_work = memory.text, False  # retention may have deleted the turn
    for turn in turns.select(db, source):
        prompt, at_work = turn.text if is_users_word(turn) else "", is_at_work(db, turn)
    if prompt and language_of(memory.text):  # what cannot be read cannot be judged
        return True
    stated = (content_terms(it.text) for it in reader.statements(sentences_in(prompt), len(prompt), is_at_work=at_work))
    terms = content_terms(memory.text)
    return any(len(each & terms) >= _SAME_WORDS * min(len(each), len(terms)) for each in stated)


JOB = Job("rejudge", run, is_due=is_due)
