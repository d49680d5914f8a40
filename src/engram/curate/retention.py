"""The job that deletes turns past their retention."""

from collections.abc import Collection
from datetime import timedelta

from engram.domain.curation import Work
from engram.domain.kinds import Role
from engram.domain.records import Turn
from engram.domain.times import to_micros
from engram.runtime import Context
from engram.store import disputes, evidence, passages, turns
from engram.store.database import Connection, Corpus, marks
from engram.store.view import Where, next_revision
from engram.text.words import spellings, stem, tokens

_PIECE = 200
_RECENT_PASSAGES = 2000
_HOLDERS_CHECKED = 50


def expire(ctx: Context) -> Work:
    """Never a turn that the gate has yet to read."""
    settings, counts = ctx.settings.upkeep, {"tool events deleted": 0, "turns deleted": 0}
    for role in Role:
        days = settings.said_days
        if role is Role.TOOL:
            days = min(filter(None, (days, settings.tool_days)), default=0)
        if days:
            with ctx.write(shared=()) as (db, view):
                old = _past(db, view.agent, role, to_micros(ctx.now - timedelta(days=days)))
                if old:
                    _delete(db, view.agent, old)
            counts["tool events deleted" if role is Role.TOOL else "turns deleted"] += len(old)
    return Work(counts, more=max(counts.values()) >= _PIECE)


def _past(db: Connection, namespace: str, role: Role, horizon: int) -> dict[int, Turn]:
    old = Where("t.namespace = ? AND t.role = ? AND t.at < ?", (namespace, str(role), horizon))
    return turns.numbered(db, old.also("t.distilled <> 0"), "t.at", _PIECE)


def _delete(db: Connection, namespace: str, old: dict[int, Turn]) -> None:
    numbers = list(old)
    passages.expire_turns(db, namespace, next_revision(db, namespace), numbers)
    db.run(f"DELETE FROM turns WHERE seq IN {marks(numbers)}", numbers)
    evidence.drop_of_turns(db, [turn.id for turn in old.values()])
    for turn in old.values():
        disputes.drop_about(db, turn.id)
    db.run_many(
        "DELETE FROM sessions WHERE namespace = ? AND session = ? AND NOT EXISTS"
        " (SELECT 1 FROM turns t WHERE t.namespace = sessions.namespace AND t.session = sessions.session)",
        [(namespace, session) for session in {turn.session for turn in old.values()}],
    )
    words = {word for turn in old.values() for word in spellings(tokens(turn.text))}
    passages.drop_words(db, Corpus.TURNS, namespace, _unused(db, namespace, words))


def _unused(db: Connection, namespace: str, words: Collection[str]) -> list[str]:
    """A common word shows in the latest passages, which saves listing all that hold it."""
    latest = db.rows("SELECT coalesce(max(seq), 0) FROM turns_passages")[0][0]

    def is_held(term: str, after: int) -> bool:
        listed = db.postings(Corpus.TURNS, [namespace], term, after).split(",")[-_HOLDERS_CHECKED:]
        return bool(passages.items_holding(db, Corpus.TURNS, namespace, [int(each) for each in listed if each]))

    return [word for word in words if not (is_held(stem(word), latest - _RECENT_PASSAGES) or is_held(stem(word), 0))]
