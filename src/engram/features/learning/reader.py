"""Reads a prompt with its neighbours: what it states as lasting, and what in it may turn out to be a habit."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np

from engram.core.kinds import Origin, Role
from engram.core.memory_marks import CHAT_SESSIONS, SURE
from engram.core.records import Turn
from engram.core.settings import MULTILINGUAL
from engram.core.times import DAY, to_micros
from engram.db.database import Connection
from engram.db.evidence import Evidence
from engram.features.learning.groups import LEAST_WAY, subject_of
from engram.features.learning.model import DIMENSIONS, Chances, chances, chances_in_any_language
from engram.features.learning.sentences import (
    Sentence,
    as_statement,
    corrects,
    gist,
    permits,
    requests_in,
    sentences_in,
)
from engram.language.encoder import Encoder, Floats
from engram.language.foreign import language_of
from engram.language.off_record import is_off_the_record
from engram.language.shape import one_line, sentences
from engram.language.tool_calls import ASKED
from engram.memories.scope import is_of_the_user_alone, says_everywhere
from engram.runtime import Context

# Its words name a memory to erase or to show, or the agent is saving them already.
_OWN_COMMAND = re.compile(r"\s*[/$](?:mcp__)?engram[:_-]")
_PICK = re.compile(
    r"(?:(?:ok(?:ay)?|fine|yes|yeah|sure|then|let'?s|do|go|with|use|option|approach|number)\b[ ,.#]*+)*+"
    r"(?P<label>[a-f1-9])\b[ ,.!]*+(?:then|please|pls)?[ ,.!]*+(?P<rest>from now on|always)?\W*+",
    re.IGNORECASE,
)
_YES = re.compile(
    r"(?:y|yes|yeah|yep|sure|ok(?:ay)?)\b[ ,.!]*+(?:please|pls|do)?[ ,.!]*+(?P<rest>from now on|always)?\W*+", re.I
)
_PROPOSAL = re.compile(r"(?:should|shall) (?:i|we) |(?:do you want|would you like|want) me to ", re.IGNORECASE)
_OPTION = (
    r"(?im)(?:^[ \t#*-]{{0,8}}(?:option |approach )?|\(|(?<=\s)(?={0}\))){0}\**[.):]\**\s+(.{{3,200}}?)"
    r"(?:,? or \(?\w\)|,? \(?\w\) |[?.]?$)"
)
_HOPELESS = 0.02
_FEW_SENTENCES = 4
_STATEMENT_CHARS = 500
_ANSWER_CHANCE, _LIKELY_LESSON, _LASTING_BAN = 0.4, 0.6, 0.35
_SURE_IN_REPORT = 0.75  # what is needed in place of SURE among tool calls, in a long prompt and for an order
_OUTRIGHT = 0.9  # the confidence in a user's request to remember, or always-or-never rule
DOUBTFUL = 0.2  # with less of a chance to hold a lesson, a prompt is not reflected on
_CAUTION = 0.1  # how much surer a statement must be without the default model
_MOST_GUESSES = 3  # the statements that one prompt may give, apart from declared ones


class Statement(NamedTuple):
    text: str
    confidence: float
    is_rule: bool
    is_to_remember: bool


class Reading(NamedTuple):
    statements: list[Statement]
    evidence: list[Evidence]


class Reader:
    def __init__(self, ctx: Context) -> None:
        self._encoder = ctx.runtime.encoders.get()
        self.model = self._encoder.identity if self._encoder else "words"
        self._is_multilingual = bool(self._encoder) and ctx.settings.encoder.model == MULTILINGUAL

    def can_weigh(self, text: str) -> bool:
        return self._is_multilingual or not language_of(text)

    def vector(self, text: str) -> Floats:
        return _vector(self._encoder, gist(text))

    def chances(self, text: str, prompt_chars: int) -> Chances:
        if self._is_multilingual and language_of(text):
            return chances_in_any_language(self.vector(text))
        by_words = chances(text, prompt_chars)
        if max(by_words) < _HOPELESS or not (self._encoder and self._encoder.is_default):
            return by_words
        return chances(text, prompt_chars, self.vector(text))

    def weighed(self, request: Evidence) -> Evidence:
        """With its chances and its vector by this model."""
        found, vector = self.chances(request.text, request.prompt_chars), self.vector(request.text)
        stored = (vector * (127 / max(float(np.abs(vector).max()), 1e-9))).round().astype(np.int8).tobytes()
        return request._replace(way=round(found.way, 3), lesson=round(found.lesson, 3), model=self.model, vector=stored)

    def read(self, turn: Turn, earlier: Sequence[Turn], *, is_at_work: bool) -> Reading:
        """`earlier` is the session just before the turn."""
        if not is_users_word(turn):
            return Reading([], [])
        if turn.origin is Origin.IMPORT and turn.session.startswith(tuple(CHAT_SESSIONS.values())):
            # What is kept of these stands in every briefing, and most orders and remarks there are for one chat.
            found_in_chat = self.statements(sentences_in(turn.text), len(turn.text), is_at_work=False)
            return Reading([each for each in found_in_chat if _outlasts_a_chat(each)], [])
        if answer := answer_in(turn, earlier):
            # The words are the agent's, so only a yes to something lasting is kept. A choice is left to reflection.
            is_lasting = answer.is_declared_lasting and not permits(answer.text)
            candidate = self.weighed(Evidence(turn.id, 0, answer.text))._replace(way=0, lesson=_ANSWER_CHANCE)
            return Reading(self.statements([answer], 0, is_at_work=True) if is_lasting else [], [candidate])
        said, size = sentences_in(turn.text), len(turn.text)
        least = 0 if was_corrected(turn, earlier) else DOUBTFUL
        evidence = []
        for position, text in enumerate(text for each in said for text in requests_in(each.text)):
            found = self.chances(text, size)
            if found.way >= LEAST_WAY or found.lesson >= least:
                request = self.weighed(Evidence(turn.id, position, text, prompt_chars=size))
                evidence.append(request if least else request._replace(lesson=max(request.lesson, _ANSWER_CHANCE / 2)))
        return Reading(self.statements(said, size, is_at_work=is_at_work), evidence)

    def statements(self, said: list[Sentence], prompt_chars: int, *, is_at_work: bool) -> list[Statement]:
        """Each with the sentences that go on from it. Amid work, most that sounds like a fact is about the task."""
        found = []
        is_busy = is_at_work or len(said) > _FEW_SENTENCES
        caution = 0 if self._encoder and self._encoder.is_default else _CAUTION
        for number, sentence in enumerate(said):
            if not sentence.could_stand or (sentence.leans_back and not sentence.is_to_remember):
                continue
            least = caution + (_SURE_IN_REPORT if is_busy or sentence.is_order else SURE)
            is_declared, weighed = sentence.is_declared_lasting, self.chances(sentence.text, prompt_chars)
            confidence = _OUTRIGHT if is_declared else round(min(weighed.lasting, weighed.lesson), 2)
            is_ban = sentence.is_ban and confidence >= _LASTING_BAN and weighed.lesson >= _LIKELY_LESSON
            if is_ban or (sentence.sounds_binding and (weighed.lesson >= _LIKELY_LESSON or confidence >= SURE)):
                confidence = max(confidence, least)
            if is_declared or (confidence >= least and not sentence.is_fragment):
                is_rule = is_declared and not sentence.is_to_remember
                found.append(Statement(_passage(said[number:]), confidence, is_rule, sentence.is_to_remember))
        guessed = sorted((each for each in found if each.confidence != _OUTRIGHT), key=lambda it: -it.confidence)
        return [each for each in found if each not in guessed[_MOST_GUESSES:]]


def is_users_word(turn: Turn) -> bool:
    """A transcript's prompts have the origin of an import, and are the user's all the same."""
    is_trusted = turn.role is Role.USER and turn.origin.trust > Origin.AGENT.trust
    return is_trusted and not is_off_the_record(turn.text) and not _OWN_COMMAND.match(turn.text)


def _outlasts_a_chat(statement: Statement) -> bool:
    return statement.is_to_remember or says_everywhere(statement.text) or is_of_the_user_alone(statement.text)


def is_at_work(db: Connection, turn: Turn) -> bool:
    """Whether tools are used around it, as they are not in ordinary chat."""
    sql = (
        "SELECT 1 FROM turns t WHERE t.namespace = ? AND t.role = 'tool' AND t.at BETWEEN ? AND ?"
        " AND t.project = (SELECT project FROM turns WHERE id = ?) LIMIT 1"
    )
    at = to_micros(turn.at)
    return bool(db.rows(sql, [turn.namespace, at - 7 * DAY, at + DAY, turn.id]))


def was_corrected(turn: Turn, earlier: Sequence[Turn]) -> bool:
    """In words, or by breaking in: a prompt that follows a tool call did not wait for the reply."""
    is_interruption = bool(earlier) and earlier[-1].role is Role.TOOL and not turn.text.startswith(ASKED)
    return is_interruption or corrects(turn.text)


def answer_in(turn: Turn, earlier: Sequence[Turn]) -> Sentence | None:
    """What a bare "yes" or "fine, B" agrees to. An answer to a client's question tool is logged under its question."""
    asked, _, said = turn.text.partition("\n") if turn.text.startswith(ASKED) else ("", "", turn.text)
    if not asked and earlier and earlier[-1].role is Role.ASSISTANT and earlier[-1].origin is not Origin.UNTRUSTED:
        asked = earlier[-1].text
    asked, agreed = asked.removeprefix(ASKED).strip()[-4000:], None
    if answer := _PICK.fullmatch(said.strip()):
        options = re.findall(_OPTION.format(answer["label"]), asked)
        agreed = options[-1] if options else None
    elif (answer := _YES.fullmatch(said.strip())) and asked.endswith("?"):
        question = asked[sentences(asked)[-1][0] :].strip(" ?")
        agreed = question[proposal.end() :] if (proposal := _PROPOSAL.match(question)) else None
    if not (answer and agreed):
        return None
    lead = "From now on: " if answer["rest"] else ""
    return next(iter(sentences_in(lead + one_line(agreed).replace("**", ""))), None)


def _passage(said: list[Sentence]) -> str:
    first, *rest = said
    text = as_statement(first.text)
    for each in rest:
        goes_on = each.line == first.line and each.leans_back and not each.is_question
        if not goes_on or len(text) + len(each.text) > _STATEMENT_CHARS:
            break
        text += f" {as_statement(each.text)}"
    return text


@lru_cache(2048)
def _vector(encoder: Encoder | None, gist: str) -> Floats:
    """Without an encoder, each telling word is a dimension."""
    if encoder:
        return encoder.encode(gist).vector
    vector = np.zeros(DIMENSIONS, np.float32)
    vector[[crc32(word.encode()) % DIMENSIONS for word in subject_of(gist)]] = 1
    return vector / np.float32(np.linalg.norm(vector) or 1)
