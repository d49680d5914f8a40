"""What the user puts off the record is not stored: not the prompt, what answers it, or what comes back to it later.

Every way into the log passes here, and so does whatever an agent saves.
"""

import hashlib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import timedelta

from engram.core.errors import NotAllowed
from engram.core.fields import wording_of
from engram.core.kinds import Origin, Role
from engram.core.records import Memory, Turn
from engram.core.times import to_micros
from engram.db import turns
from engram.db.database import Connection
from engram.db.holdings import Holding, Kept, declare
from engram.db.view import Where
from engram.language.foreign import language_of, telling_terms
from engram.language.off_record import Reach, reach_of
from engram.language.shape import sentences
from engram.language.words import content_terms
from engram.runtime import Context

WITHHELD = "[off the record]"
_CUE_TERMS = content_terms(
    "off the record remember memorise memorize memory save store log keep between please tell know just really think"
    " want going next week today tomorrow now let's don't until say said everything something session conversation"
)
_NAME = re.compile(r"(?<=[\w,] )[A-Z][\w-]{2,}+|\b\d[\w,.]{2,}\w")
_REFERS_BACK = re.compile(r"(?i)\b(?:they|them|their|he|him|his|she|her)\b")
_MOST_TERMS, _EARLIER_TURNS = 15, 200
_BINDS_AGENTS = timedelta(hours=2)


@dataclass
class Aside:
    """Where one session stands."""

    session: str
    reach: Reach = Reach.NONE
    marks: set[str] = field(default_factory=set)
    """Short hashes of the words that tell its subject. A name weighs two, so it has two marks."""

    def kept(self, turn: Turn, earlier: Callable[[], list[Turn]]) -> str:
        """What may be stored of the session's next turn."""
        if turn.role is Role.USER:
            self._hear(turn.text, earlier)
        if self.reach:
            return WITHHELD
        pieces = (turn.text[start:end] for start, end in sentences(turn.text)) if self.marks else [turn.text]
        return "".join(each.replace(each.strip(), WITHHELD) if self.is_touched_by(each) else each for each in pieces)

    def is_touched_by(self, text: str) -> bool:
        return bool(self.marks) and any(
            len(self.marks & self._marks(terms := _terms(text[start:end]), terms)) >= 2
            for start, end in sentences(text)
        )

    def _hear(self, prompt: str, earlier: Callable[[], list[Turn]]) -> None:
        before, said = self.reach, reach_of(prompt)
        if said is Reach.BACK:
            before, said = Reach.NONE, Reach.NONE
        if said or before in (Reach.ONWARD, Reach.NEXT):
            self.reach = Reach.ONWARD if before is Reach.ONWARD else said or Reach.THIS
            known = earlier()
            if said is Reach.LAST and (taken_back := last_exchange(known)):
                known, prompt = known[: -len(taken_back)], taken_back[0].text
            self._note(prompt, _terms_of(known))
        elif before and _REFERS_BACK.search(prompt) and len(_terms(prompt) & _terms_of(earlier())) < 2:
            self.reach = Reach.THIS
        else:
            self.reach = Reach.THIS if self.is_touched_by(prompt) else Reach.NONE

    def _note(self, prompt: str, known: set[str]) -> None:
        """What the session spoke of before is no secret, and a long text has too many words to go by."""
        terms = _terms(prompt) - known - _CUE_TERMS
        # German gives every noun a capital.
        names = set() if language_of(prompt) == "german" else _terms(" ".join(_NAME.findall(prompt))) & terms
        self.marks |= self._marks(terms if len(terms) <= _MOST_TERMS else names, names)

    def _marks(self, terms: Iterable[str], names: Iterable[str]) -> set[str]:
        words = (*terms, *(f"the name {name}" for name in names))
        return {hashlib.sha256(f"{self.session} {word}".encode()).hexdigest()[:6] for word in words}


class Asides:
    """One agent's sessions, for one transaction."""

    def __init__(self, ctx: Context, db: Connection) -> None:
        self._ctx, self._db, self._agent = ctx, db, ctx.caller.agent
        self._sessions: dict[str, Aside] = {}
        self.taken_back: list[tuple[Aside, list[Turn]]] = []
        """Exchanges that were stored before the user said that they are off the record."""

    def kept(self, turn: Turn) -> str:
        if turn.session not in self._sessions:
            stored = _select(self._db, Where("namespace = ? AND session = ?", (self._agent, turn.session)))
            self._sessions[turn.session] = stored[0] if stored else Aside(turn.session)
        aside = self._sessions[turn.session]
        before = (aside.reach, len(aside.marks))
        text = aside.kept(turn, lambda: self._earlier(turn))
        if turn.role is Role.USER and aside.reach is Reach.LAST and turn.origin.trust > Origin.AGENT.trust:
            self.taken_back.append((aside, last_exchange(self._earlier(turn))))
        if aside.reach or before != (aside.reach, len(aside.marks)):
            self._db.run(
                "INSERT INTO asides (namespace, session, at, reach, marks) VALUES (?, ?, ?, ?, ?) ON CONFLICT"
                " (namespace, session) DO UPDATE SET at = excluded.at, reach = excluded.reach, marks = excluded.marks",
                [self._agent, turn.session, to_micros(turn.at), str(aside.reach), " ".join(sorted(aside.marks))],
            )
        return text

    def _earlier(self, turn: Turn) -> list[Turn]:
        where = Where("t.namespace = ? AND t.session = ?", (self._agent, turn.session))
        return turns.select(self._db, where, "t.seq DESC", _EARLIER_TURNS)[::-1]


def refuse_if_withheld(ctx: Context, saved: Iterable[Memory]) -> None:
    """An agent does not say which session it is in, so all the recent ones count."""
    if not (texts := ["\n".join(wording_of(each)) for each in saved if each.origin.trust <= Origin.AGENT.trust]):
        return
    with ctx.runtime.database.read() as db:
        recent = _select(db, Where("namespace = ? AND at > ?", (ctx.caller.agent, to_micros(ctx.now - _BINDS_AGENTS))))
    if any(each.reach is Reach.ONWARD or any(map(each.is_touched_by, texts)) for each in recent):
        raise NotAllowed(
            "Nothing was stored: the user has put this off the record. Leave it out; they can run `engram remember`."
        )


def last_exchange(earlier: list[Turn]) -> list[Turn]:
    prompts = [number for number, turn in enumerate(earlier) if turn.role is Role.USER]
    return earlier[prompts[-1] :] if prompts else []


def _terms(text: str) -> set[str]:
    return set(telling_terms(text))


def _terms_of(said: list[Turn]) -> set[str]:
    return {term for turn in said for term in _terms(turn.text)}


def _select(db: Connection, where: Where) -> list[Aside]:
    rows = db.rows(f"SELECT session, reach, marks FROM asides WHERE {where.sql}", where.parameters)
    return [Aside(session, Reach(reach), set(marks.split())) for session, reach, marks in rows]


declare(Holding("asides", Kept.BACKED_UP, checks={"reach": Reach}))
