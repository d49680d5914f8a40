"""Reads a statement once: its terms and their roles, and whether it asserts, denies or reports a change."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import NamedTuple

from engram.language.judge import english
from engram.language.judge.english import PHRASES
from engram.language.words import fold, stem

# Splits a sentence into words and values, so that "one hour" and "60 min" come out alike.

WORD, NAME, CODE, MARK = "word", "name", "code", "mark"
NUMBER, VERSION, DATE, TIME, PERIOD = "number", "version", "date", "time", "period"


class Piece(NamedTuple):
    text: str
    sort: str
    """One of the constants above, or a unit."""


def _numbered(words: str, start: int = 0, step: int = 1) -> dict[str, int]:
    return {word: start + step * position for position, word in enumerate(words.split())}


_SMALL = _numbered(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_TENS = _numbered("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
_ORDINALS = _numbered("first second third fourth fifth sixth seventh eighth ninth tenth", 1)
_MONTHS = _numbered("january february march april may june july august september october november december", 1)
_MONTH_NAMES = {name[:size]: number for name, number in _MONTHS.items() for size in (3, 4, 9)}
_WEEKDAYS = _numbered("monday tuesday wednesday thursday friday saturday sunday")
_DAY = 86_400
_UNITS = {
    name: (sort, Decimal(factor))
    for names, sort, factor in (
        ("ms millisecond", "seconds", "0.001"),
        ("s sec second", "seconds", 1),
        ("min minute", "seconds", 60),
        ("h hr hour", "seconds", 3600),
        ("d day", "seconds", _DAY),
        ("wk week", "seconds", 7 * _DAY),
        ("month", "seconds", 2_628_000),
        ("yr year", "seconds", 365 * _DAY),
        ("kb kilobyte", "bytes", 10**3),
        ("mb megabyte", "bytes", 10**6),
        ("gb gig gigabyte", "bytes", 10**9),
        ("tb terabyte", "bytes", 10**12),
        ("% percent", "percent", 1),
        ("$ usd dollar buck", "dollars", 1),
        ("€ eur euro", "euros", 1),
        ("£ gbp quid", "sterling", 1),
        ("kg kilo kilogram", "grams", 1000),
        ("g gram", "grams", 1),
        ("mg milligram", "grams", "0.001"),
        ("km kilometre kilometer", "metres", 1000),
        ("metre meter", "metres", 1),
        ("cm", "metres", "0.01"),
    )
    for name in names.split()
}
_SCALES = {"k": 10**3, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_PERIODS = {"second": "second", "sec": "second", "minute": "minute", "min": "minute", "night": "day"} | {
    period: period for period in ("hour", "day", "week", "month", "quarter", "year")
}
_ADVERBS = {f"{period}ly": each for period, each in _PERIODS.items()} | {
    "daily": "day",
    "annually": "year",
    "annual": "year",
    "fortnightly": "fortnight",
    "biweekly": "fortnight",
}


def _either(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))


_SPAN = "(?:second|minute|hour|day|week|month|year)"
_CONTRACTIONS = (
    (re.compile(r"\b(?:can't|cannot|cant)\b", re.I), "can not"),
    (re.compile(r"\bwon't\b", re.I), "will not"),
    (re.compile(r"n't\b|(?<=\bdo)nt\b|(?<=\bdoes)nt\b|(?<=\bis)nt\b", re.I), " not"),
    (re.compile(r"'(?:m|re)\b"), " are"),
    (re.compile(r"'(?:ve|ll|d)\b"), " have"),
    (re.compile(r"'s(?= (?:in|on|at|a|an|the|been|not|now)\b)"), " is"),
    (re.compile(r"'s\b"), ""),
    (re.compile(rf"\ban? ({_SPAN}) and a half\b", re.I), r"1.5 \1"),
    (re.compile(rf"\bhalf an? (?={_SPAN}\b)", re.I), "0.5 "),
    (re.compile(rf"\b(for|after|within|in|is|takes|lasts) an? (?={_SPAN}\b)"), r"\1 1 "),
)
_AND_A_HALF = re.compile(r"(?<![\d.])(\d{1,9})( [a-z]{2,12})? and a half\b", re.I)
_NUMBER_WORD = re.compile(
    rf"(?<![\w/.-])(?:({_either(_TENS)})(?:[- ]({_either(_SMALL)}))?|({_either(_SMALL)}))\b", re.I
)
_PHRASE = re.compile(rf"\b(?:{_either(PHRASES)})\b", re.I)
# "POOL_SIZE=10" says what "the pool size is 10" does.
_ASSIGNED = re.compile(r"^([A-Za-z]+(?:_[A-Za-z]+)+) ?[=:] ?(?=\S+$)")
_MONTH = _either(_MONTH_NAMES)
_END = r"(?![\w/]|[.:-]\w)"
_PIECE = re.compile(
    rf"""(?P<iso>\d{{4}}-\d\d-\d\d){_END}
    |(?P<day>\d\d?)(?:st|nd|rd|th)?\ (?:of\ )?(?P<month>{_MONTH})\b
    |(?P<month_first>{_MONTH})\ (?P<day_last>\d\d?)(?:st|nd|rd|th)?{_END}
    |(?P<hour>\d\d?)(?=:\d\d|\ ?[ap]m\b)(?::(?P<minute>\d\d))?\ ?(?P<half>[ap]m)?{_END}
    |(?P<ordinal>\d\d?)(?:st|nd|rd|th)\b
    |(?P<version>v\d+(?:\.\d+)*+|\d+(?:\.\d+){{2,}}+){_END}
    |(?P<currency>[$€£])?(?P<amount>(?:(?<!\w)-)?\d{{1,18}}(?:,\d{{3}}){{0,5}}(?:\.\d{{1,12}})?)
        (?:\ ?(?P<scale>{_either(_SCALES)}))?(?:[ -]?(?P<unit>{_either(_UNITS)})s?)?(?!\w|[.:]\w|[/-]\d)
    |(?:\b(?:once\ an?|per|every|each|an?)\ |/)(?P<period>{_either(_PERIODS)}){_END}
    |(?P<token>[-~./#@$<]{{0,3}}\w[\w+#*<>]*+(?:[-./:@=?&]{{1,3}}[\w<{{*][\w+#*<>}}]*+)*+)
    |(?P<mark>[,;:(—–]|\ -\ |->|→|=(?=\ ))
    |(?P<symbol>[<>!=]=|[<>+&|^~%≤≥≠\u2600-\u27bf\U0001f300-\U0001faff])""",
    re.I | re.X,
)


def pieces(sentence: str) -> list[Piece]:
    sentence = _ASSIGNED.sub(lambda found: f"{found[1].replace('_', ' ').lower()} = ", sentence)
    for pattern, expansion in _CONTRACTIONS:
        sentence = pattern.sub(expansion, sentence)
    sentence = _PHRASE.sub(lambda found: PHRASES.get(found[0].lower(), found[0]), _NUMBER_WORD.sub(_digits, sentence))
    sentence = _AND_A_HALF.sub(r"\1.5\2", sentence)
    read: list[Piece] = []
    for found in _PIECE.finditer(sentence):
        for piece in _read(found, first=not read):
            if read and piece.sort == read[-1].sort == "seconds":  # "1 hour 30 minutes"
                total = sum(Decimal(each.text.split()[0]) for each in (piece, read.pop()))
                read.append(Piece(f"{Decimal(total).normalize():f} seconds", "seconds"))
            else:
                read.append(piece)
    return read


def _digits(found: re.Match[str]) -> str:
    return str(sum(_TENS.get(word.lower(), 0) + _SMALL.get(word.lower(), 0) for word in found.groups("")))


def _read(found: re.Match[str], *, first: bool) -> Iterator[Piece]:
    if found["token"]:
        yield from _token(found["token"], first=first)
    elif found["mark"] or found["symbol"]:
        yield Piece(found[0].strip(), MARK if found["mark"] else CODE)
    elif found["amount"]:
        yield _amount(found)
    elif found["iso"]:
        year, month, day = map(int, found["iso"].split("-"))
        yield from (Piece(f"{day}th", DATE), Piece(f"month {month}", DATE), Piece(str(year), DATE))
    elif name := found["month"] or found["month_first"]:
        yield Piece(f"{int(found['day'] or found['day_last'])}th", DATE)
        yield Piece(f"month {_MONTH_NAMES.get(name.lower(), name)}", DATE)
    elif found["hour"]:
        hour, half = int(found["hour"]), (found["half"] or "").lower()
        yield Piece(f"{hour % 12 + 12 * (half == 'pm') if half else hour}:{found['minute'] or '00'}", TIME)
    elif found["ordinal"]:
        yield Piece(f"{int(found['ordinal'])}th", DATE)
    elif found["version"]:
        yield Piece(found["version"].lower().removeprefix("v"), VERSION)
    else:
        yield Piece(f"per {_PERIODS.get(found['period'].lower())}", PERIOD)


def _amount(found: re.Match[str]) -> Piece:
    written = found["amount"].replace(",", "")
    unit = (found["unit"] or found["currency"] or "").lower()
    if not unit and not found["scale"]:
        # As written, because 3.10 is not 3.1.
        is_year = len(found["amount"]) == 4 and "1900" <= written <= "2099"
        return Piece(written, DATE if is_year else VERSION if "." in written else NUMBER)
    sort, factor = _UNITS.get(unit, (NUMBER, Decimal(1)))
    amount = (Decimal(written) * factor * _SCALES.get((found["scale"] or "").lower(), 1)).normalize()
    return Piece(f"{amount:f}" if sort == NUMBER else f"{amount:f} {sort}", sort)


def _token(token: str, *, first: bool) -> Iterator[Piece]:
    word = token.lower()
    if token.isalpha():
        yield _word(token, first=first)
    elif all(part.isalpha() and len(part) > 2 for part in token.split("-")):
        yield from (_word(part, first=first) for part in token.split("-"))
    else:
        yield Piece(token if token[0] == "-" else word, CODE)


def _word(token: str, *, first: bool) -> Piece:
    word = token.lower()
    if word in _ADVERBS:
        return Piece(f"per {_ADVERBS[word]}", PERIOD)
    if word.removesuffix("s") in _WEEKDAYS:
        return Piece(word.removesuffix("s"), DATE)
    if word in _MONTHS and (word != "may" or (token == "May" and not first)):
        return Piece(f"month {_MONTHS[word]}", DATE)
    if word in _ORDINALS:
        return Piece(f"{_ORDINALS[word]}th", DATE)
    if len(token) == 1 and token.isupper() and token != "I" and not first:
        return Piece(token, CODE)
    return Piece(word, NAME if token[1:] != word[1:] or (token != word and not first) else WORD)


# Reads a statement once: its terms and their roles, and whether it asserts, denies or reports a change.

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[ei]\.[ge]\.)(?<![DM]r\.)\s+|\n+")
_VERBS = frozenset(map(stem, english.VERBS))
_NON_LATIN = re.compile(r"[\u0370-\u1dff\u3040-\ud7af]")
_CODE_SPAN = re.compile(r"```.*?```|`[^`\n]*`", re.S)
_SUPPOSITION = re.compile(r"\b(?:if|when|whenever|unless|until|once|before)\b[^,.;]*")
_QUESTION = re.compile(r"\?(?:\s|$)")
_LIST_ITEM = re.compile(r"\n *(?:[-*|]|\d+\.) ")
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
    return Reading(
        terms=tuple(_terms(found, at)),
        words=words,
        verb=verb,
        command=at is not None and not _is_past(verb) and {*words[:at]} <= {"always", "never", "please", "only"},
        passive="by" in words and any(map(_is_past, words[: words.index("by")])),
        past=_is_past(verb) and not (at is not None and words[at + 1 : at + 2] == ("born",)),
        unasserted=bool(_QUESTION.search(lower) or english.UNASSERTED.search(lower)),
        bygone=bool(english.BYGONE.search(lower)),
        change=_reports_change(asserted),
        recency=bool(english.RECENCY.search(asserted)),
        cues=frozenset(" ".join(english.CHANGE.findall(asserted) + english.RECENCY.findall(asserted)).split()),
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


def _reports_change(text: str) -> bool:
    """In "the changed files" nothing has just changed."""
    before = (text[: found.start()].split()[-1:] for found in english.CHANGE.finditer(text))
    return any(_DESCRIBING.isdisjoint(word) for word in before)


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
