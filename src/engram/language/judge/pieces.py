"""Splits a sentence into words and values, so that "one hour" and "60 min" come out alike."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from engram.language.judge.english import PHRASES
from engram.language.words import MONTHS, NUMBER_WORDS, WEEKDAYS

WORD, NAME, CODE, MARK = "word", "name", "code", "mark"
NUMBER, VERSION, DATE, TIME, PERIOD = "number", "version", "date", "time", "period"


class Piece(NamedTuple):
    text: str
    sort: str
    """One of the constants above, or a unit."""


def _numbered(words: list[str], start: int = 0, step: int = 1) -> dict[str, int]:
    return {word: start + step * position for position, word in enumerate(words)}


_SMALL = _numbered(NUMBER_WORDS)
_TENS = _numbered("twenty thirty forty fifty sixty seventy eighty ninety".split(), 20, 10)
_ORDINALS = _numbered("first second third fourth fifth sixth seventh eighth ninth tenth".split(), 1)
_MONTHS = _numbered(MONTHS, 1)
_MONTH_NAMES = {name[:size]: number for name, number in _MONTHS.items() for size in (3, 4, 9)}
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
# Each with letters that a match must hold, since most sentences have none and a pattern is slow to tell.
_CONTRACTIONS = (
    ("can", re.compile(r"\b(?:can't|cannot|cant)\b", re.I), "can not"),
    ("'", re.compile(r"\bwon't\b", re.I), "will not"),
    ("'", re.compile(r"n't\b", re.I), " not"),
    ("nt", re.compile(r"nt\b(?:(?<=\bdont)|(?<=\bdoesnt)|(?<=\bisnt))", re.I), " not"),
    ("'", re.compile(r"'(?:m|re)\b"), " are"),
    ("'", re.compile(r"'(?:ve|ll|d)\b"), " have"),
    ("'", re.compile(r"'s(?= (?:in|on|at|a|an|the|been|not|now)\b)"), " is"),
    ("'", re.compile(r"'s\b"), ""),
    ("half", re.compile(rf"\ban? ({_SPAN}) and a half\b", re.I), r"1.5 \1"),
    ("half", re.compile(rf"\bhalf an? (?={_SPAN}\b)", re.I), "0.5 "),
    (" a", re.compile(rf"\b(for|after|within|in|is|takes|lasts) an? (?={_SPAN}\b)"), r"\1 1 "),
)
_AND_A_HALF = re.compile(r"(?<![\d.])(\d{1,9})( [a-z]{2,12})? and a half\b", re.I)
_NUMBER_WORD = re.compile(
    rf"(?<![\w/.-])(?:({_either(_TENS)})(?:[- ]({_either(_SMALL)}))?|({_either(_SMALL)}))\b", re.I
)
_NUMBERS, _LETTERS = frozenset(_SMALL | _TENS), re.compile("[a-z]+")
_PHRASE = re.compile(rf"\b(?:{_either(PHRASES)})\b", re.I)
# "POOL_SIZE=10" says what "the pool size is 10" does.
_ASSIGNED = re.compile(r"^([A-Za-z]+(?:_[A-Za-z]+)+) ?[=:] ?(?=\S+$)")
_MONTH = _either(_MONTH_NAMES)
_END = r"(?![\w/]|[.:-]\w)"
_PIECE = re.compile(
    rf"""(?=\S|\ -)(?:(?P<iso>\d{{4}}-\d\d-\d\d){_END}
    |(?P<day>\d\d?)(?:st|nd|rd|th)?\ (?:of\ )?(?P<month>{_MONTH})\b
    |(?=[a-z]{{3,9}}+\ \d)(?P<month_first>{_MONTH})\ (?P<day_last>\d\d?)(?:st|nd|rd|th)?{_END}
    |(?P<hour>\d\d?)(?=:\d\d|\ ?[ap]m\b)(?::(?P<minute>\d\d))?\ ?(?P<half>[ap]m)?{_END}
    |(?P<ordinal>\d\d?)(?:st|nd|rd|th)\b
    |(?P<version>v\d+(?:\.\d+)*+|\d+(?:\.\d+){{2,}}+){_END}
    |(?P<currency>[$€£])?(?P<amount>(?:(?<!\w)-)?\d{{1,18}}(?:,\d{{3}}){{0,5}}(?:\.\d{{1,12}})?)
        (?:\ ?(?P<scale>{_either(_SCALES)}))?(?:[ -]?(?P<unit>{_either(_UNITS)})s?)?(?!\w|[.:]\w|[/-]\d)
    |(?:\b(?:once\ an?|per|every|each|an?)\ |/)(?P<period>{_either(_PERIODS)}){_END}
    |(?P<token>[-~./#@$<]{{0,3}}\w[\w+#*<>]*+(?:[-./:@=?&]{{1,3}}[\w<{{*][\w+#*<>}}]*+)*+)
    |(?P<mark>[,;:(—–]|\ -\ |->|→|=(?=\ ))
    |(?P<symbol>[<>!=]=|[<>+&|^~%≤≥≠\u2600-\u27bf\U0001f300-\U0001faff]))""",
    re.I | re.X,
)


def pieces(sentence: str) -> list[Piece]:
    sentence = _ASSIGNED.sub(lambda found: f"{found[1].replace('_', ' ').lower()} = ", sentence)
    lower = sentence.lower()
    for letters, pattern, expansion in _CONTRACTIONS:
        if letters in lower:
            sentence = pattern.sub(expansion, sentence)
    if not _NUMBERS.isdisjoint(_LETTERS.findall(lower)):
        sentence = _NUMBER_WORD.sub(_digits, sentence)
    if any(map(sentence.lower().__contains__, PHRASES)):
        sentence = _PHRASE.sub(lambda found: PHRASES.get(found[0].lower(), found[0]), sentence)
    if "half" in lower:
        sentence = _AND_A_HALF.sub(r"\1.5\2", sentence)
    read: list[Piece] = []
    for found in _PIECE.finditer(sentence):
        if token := found["token"]:
            read += _token(token, first=not read)
            continue
        for piece in _read(found):
            if read and piece.sort == read[-1].sort == "seconds":  # "1 hour 30 minutes"
                total = sum(Decimal(each.text.split()[0]) for each in (piece, read.pop()))
                read.append(Piece(f"{Decimal(total).normalize():f} seconds", "seconds"))
            else:
                read.append(piece)
    return read


def _digits(found: re.Match[str]) -> str:
    return str(sum(_TENS.get(word.lower(), 0) + _SMALL.get(word.lower(), 0) for word in found.groups("")))


def _read(found: re.Match[str]) -> Iterator[Piece]:
    if found["mark"] or found["symbol"]:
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


@lru_cache(maxsize=20_000)
def _token(token: str, *, first: bool) -> tuple[Piece, ...]:
    parts = token.split("-")
    if token.isalpha() or all(part.isalpha() and len(part) > 2 for part in parts):
        return tuple(_word(part, first=first) for part in parts)
    return (Piece(token if token[0] == "-" else token.lower(), CODE),)


def _word(token: str, *, first: bool) -> Piece:
    word = token.lower()
    if word in _ADVERBS:
        return Piece(f"per {_ADVERBS[word]}", PERIOD)
    if word.removesuffix("s") in WEEKDAYS:
        return Piece(word.removesuffix("s"), DATE)
    if word in _MONTHS and (word != "may" or (token == "May" and not first)):
        return Piece(f"month {_MONTHS[word]}", DATE)
    if word in _ORDINALS:
        return Piece(f"{_ORDINALS[word]}th", DATE)
    if len(token) == 1 and token.isupper() and token != "I" and not first:
        return Piece(token, CODE)
    return Piece(word, NAME if token[1:] != word[1:] or (token != word and not first) else WORD)
