"""Reads a statement once: its terms and their roles, and whether it asserts, denies or reports a change."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from engram.language.judge import english
from engram.language.judge.pieces import CODE, DATE, MARK, NAME, NUMBER, WORD, Piece, pieces
from engram.language.words import fold, stem

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[ei]\.[ge]\.)(?<![DM]r\.)\s+|\n+")
_VERBS = frozenset(map(stem, english.VERBS))
_NON_LATIN = re.compile(r"[\u0370-\u1dff\u3040-\ud7af]")
_CODE_SPAN = re.compile(r"```.*?```|`[^`\n]*`", re.S)
_SUPPOSITION = re.compile(r"\b(?:if|when|whenever|unless|until|once|before)\b[^,.;]*")
_QUESTION = re.compile(r"\?(?:\s|$)")
_LIST_ITEM = re.compile(r"\n *(?:[-*|]|\d+\.) ")
_PRESENT_PASSIVE = frozenset({"is", "are", "get", "gets"})
_ROUTINE = re.compile(r"(?! to\b)(?: \w+){0,4} (?:every|each|after|when|daily|nightly|weekly|monthly)\b")
_DESCRIBING = frozenset({"the", "any", "all", "of", "for", "on", "to", "or", "never", "not", "be", "must", "should"})
_LINKS = (":", "=", "->", "→")


class Term(NamedTuple):
    key: str
    """Alike for words that mean the same."""
    sort: str
    lead: str
    """The preposition of its phrase."""
    subject: bool
    verb: bool
    negated: bool
    given_up: bool
    """As in "moved from npm"."""
    label: bool
    """A number that names a thing, as in "rack 12"."""
    clause: int
    word: str
    """As written, in lower case."""

    @property
    def plain(self) -> bool:
        return self.sort == WORD

    @property
    def light(self) -> bool:
        return self.sort == WORD and self.key in english.LIGHT and not english.names_a_doer(self.word)


@dataclass(frozen=True)
class Reading:
    terms: tuple[Term, ...]
    words: tuple[str, ...]
    """With the function words."""
    verb: str
    """The main verb as written; empty if none was found."""
    command: bool
    passive: bool
    past: bool
    unasserted: bool
    """A question, a wish or a suggestion."""
    bygone: bool
    change: bool
    recency: bool
    cues: frozenset[str]
    """The words that say so."""
    addition: bool
    layout: bool
    """It holds a list or a block of code."""
    foreign: bool

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(term.key for term in self.terms)

    @cached_property
    def subject(self) -> frozenset[str]:
        return frozenset(term.key for term in self.terms if term.subject)

    @cached_property
    def negative(self) -> bool:
        return sum(term.negated for term in self.terms) % 2 == 1

    @cached_property
    def persons(self) -> frozenset[str]:
        return frozenset(english.PRONOUNS[word] for word in self.words if word in english.PRONOUNS)

    @cached_property
    def dated(self) -> bool:
        return any(term.sort == DATE for term in self.terms)


def sentences(text: str) -> list[str]:
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]


@lru_cache(maxsize=4096)
def read(text: str) -> Reading:
    """For a statement of a few sentences. The first one gives the subject and the verb."""
    text = text.replace("’", "'")
    first, *rest = [pieces(sentence) for sentence in sentences(text)] or [[]]
    found = first + [piece for sentence in rest for piece in (Piece(";", MARK), *sentence)]
    words = tuple(piece.text for piece in found)
    at = _main_verb(first)
    verb, lower = "" if at is None else words[at], _CODE_SPAN.sub("_", text).lower()
    asserted = _SUPPOSITION.sub("", lower)
    changes, hints = list(english.CHANGE.finditer(asserted)), english.RECENCY.findall(asserted)
    return Reading(
        terms=tuple(_terms(found, at)),
        words=words,
        verb=verb,
        command=at is not None and not _is_past(verb) and {*words[:at]} <= {"always", "never", "please", "only"},
        passive="by" in words and any(map(_is_past, words[: words.index("by")])),
        past=_is_past(verb) and not (at is not None and words[at + 1 : at + 2] == ("born",)),
        unasserted=bool(_QUESTION.search(lower) or english.UNASSERTED.search(lower)),
        bygone=bool(english.BYGONE.search(lower)),
        change=any(map(_reports_change, changes)),
        recency=bool(hints),
        cues=frozenset(" ".join([found[0] for found in changes] + hints).split()),
        addition=bool(english.ADDITION.search(lower)),
        layout="```" in text or bool(_LIST_ITEM.search(text)),
        foreign=any(sort == WORD and word in english.FOREIGN for word, sort in found) or bool(_NON_LATIN.search(text)),
    )


def is_claim(sentence: str) -> bool:
    """A question or a request claims nothing. An order does only if it is meant to last."""
    reading, lower = read(sentence), sentence.lower().strip()
    if reading.unasserted or lower.endswith("？"):
        return False
    return bool(english.STANDING.search(lower)) or not (reading.command or english.REQUEST.search(lower))


def _reports_change(found: re.Match[str]) -> bool:
    """In "the changed files" and in "keys are rotated every month" nothing has just changed."""
    before = found.string[: found.start()].split()[-1:]
    is_passive = found[0].endswith("ed") and not _PRESENT_PASSIVE.isdisjoint(before)
    return _DESCRIBING.isdisjoint(before) and not (is_passive and _ROUTINE.match(found.string, found.end()))


def _is_past(word: str) -> bool:
    if word in english.IRREGULAR:
        return word not in ("goes", "children", "people")
    return word in ("was", "were", "had", "did", "got") or (word.endswith("ed") and not word.endswith("eed"))


def _main_verb(found: list[Piece]) -> int | None:
    """Many nouns are verbs too ("the build runs"), so the likeliest position is taken."""
    best, best_score = None, 0.0
    for position, piece in enumerate(found[:14]):
        if piece.text in (",", ";", "because", "that", "which", "when", "if") and best is not None:
            break
        score = _verb_score(found, position) - 0.12 * position
        if score > best_score:
            best, best_score = position, score
    return best


def _verb_score(found: list[Piece], position: int) -> float:
    word, sort = found[position]
    before = found[position - 1].text if position else ""
    after = found[position + 1] if position + 1 < len(found) else Piece("", MARK)
    if sort == MARK:
        return 2.0 * (word in _LINKS)
    if sort != WORD or before in english.ARTICLES or before in english.PREPOSITIONS:
        return 0.0
    if word in english.AUXILIARIES:
        return 4.0
    if word in english.SILENT or word in english.NEGATIONS or word.endswith("ing"):
        return 0.0
    if before in ("i", "we", "he", "she", "they", "always", "never"):
        return 4.0
    known = stem(english.IRREGULAR.get(word, word)) in _VERBS
    inflected = _is_past(word) or (position > 0 and word.endswith("s"))
    opens_phrase = after.sort != WORD or after.text in english.ARTICLES or after.text in english.PREPOSITIONS
    plural_subject = before.endswith("s") and not word.endswith("s")
    if position == 0 and word.endswith("s"):
        return 0.0
    if position == 0 and after.text in english.ARTICLES and (known or inflected):
        return 4.0
    return 1.5 * known + 0.8 * (inflected or plural_subject) + 0.6 * (opens_phrase and (known or inflected))


def _terms(found: list[Piece], verb_at: int | None) -> Iterator[Term]:
    lead, negated, giving_up, clause, verb_due = "", False, False, 0, False
    for position, (word, sort) in enumerate(found):
        verb_due |= position == verb_at
        if sort == MARK or word in ("and", "but"):
            lead, giving_up, clause = "", False, clause + (word not in _LINKS)
        elif word in english.NEGATIONS:
            negated = not negated
        elif word in english.PREPOSITIONS and (sort == WORD or len(word) > 2):
            lead, verb_due = word, False
            giving_up = _is_origin(found, position, verb_at) if word == "from" else giving_up and word == "of"
        elif word in english.ARTICLES and sort == WORD:
            verb_due = False
        elif word not in english.SILENT or (sort == NAME and word in ("us", "it")):
            key, opposite = _sense(word) if sort in (WORD, NAME) else (word, False)
            subject = verb_at is not None and position < verb_at
            label = _is_label(found, position, verb_at) if sort == NUMBER else word[0] == "#" and word[1:].isdigit()
            yield Term(key, sort, lead, subject, verb_due, negated != opposite, giving_up, label, clause, word)
            negated, verb_due = False, False
            giving_up |= word in english.GIVING_UP
    if negated:
        yield Term("not", CODE, lead, False, False, True, False, False, clause, "not")


def _is_origin(found: list[Piece], position: int, verb_at: int | None) -> bool:
    """One gives up npm in "moved from npm", but "removed a page from the wiki" keeps the wiki."""
    follows_verb = position - 1 == verb_at or found[position - 1].text in ("away", "over", "down", "up")
    return follows_verb or any(piece.text == "to" for piece in found)


@lru_cache(maxsize=20_000)
def _sense(word: str) -> tuple[str, bool]:
    key = stem(fold(english.IRREGULAR.get(word, word)))
    if key in english.OPPOSITES:
        return english.OPPOSITES[key], True
    return english.SYNONYMS.get(key, key), False


def _is_label(found: list[Piece], position: int, verb_at: int | None) -> bool:
    before = found[position - 1] if position else Piece("", MARK)
    if before.text == "number" and position > 1:
        return found[position - 2].text not in ("phone", "port", "version", "account", "mobile")
    if before.text in english.NUMBERED or (not position and found[1:2] and found[1].sort == MARK):
        return True
    names_a_thing = before.sort in (WORD, NAME) and before.text not in english.SILENT | english.MEASURES
    return names_a_thing and (verb_at is None or position < verb_at)
