"""Text analysis: one definition of a word, for indexing and for queries, on every database."""

import re
import threading
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import Stemmer


def word_set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


# English words that say little about what a text is about.
STOP_WORDS = word_set("""
    a an the this that these those some any each every all both either neither such other another own same
    i me my mine myself we us our ours ourselves you your yours yourself he him his himself she her hers herself
    it its itself they them their theirs themselves who whom whose which what when where why how whether
    am is are was were be been being do does did doing done have has had having
    can could may might must shall should will would cannot
    and or but nor so yet if then than because as while although though until unless
    of in on at by for with about to from into onto over under up down out off through during between among
    before after above below again further once here there not no only very too also just more most much many
    i'm i've i'd i'll we're we've we'd we'll you're you've you'd you'll he'd he'll she'd she'll they're they've
    they'd they'll isn't aren't wasn't weren't don't doesn't didn't haven't hasn't hadn't can't couldn't won't
    wouldn't shouldn't mustn't
""")

# Words that frame a question without naming its subject. They count, but for little.
WEAK_WORDS = word_set("""
    thing things stuff something anything everything someone anyone kind kinds sort type types way ways one ones
    know knew known remember recall remind tell told say said says mention mentioned talk talked discuss discussed
    think thought ask asked want wanted need needs needed get gets got make makes made use uses used using
    go goes going went happen happens happened happening situation status detail details info information
    please thanks hey hi ok okay actually really exactly currently current recently recent now still ever already
    likely main usually supposed regarding let like right
""")

MONTHS = "january february march april may june july august september october november december".split()
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
NUMBER_WORDS = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen
""".split()

# Scripts written without spaces, or with particles joined on: Thai, kana, Han and Hangul.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTERS = rf"(?:[^\W{UNSPACED}]|[{_MARKS}])++"
_TOKEN = re.compile(
    rf"(?P<unspaced>[{UNSPACED}]+)"
    rf"|(?P<word>(?:(?<![\w.-])(?:--?|\.)(?=[^\W\d]))?{_LETTERS}(?:(?:[-./:@'=]|::|://|/\.){_LETTERS})*+"
    r"(?:(?:\+\+|#)(?!\w))?)"
    r"|(?P<symbol>[*&|<>=~^%$@+\u2600-\u27bf\U0001f300-\U0001faff]{1,3})"
)
_SEGMENT_BREAK = re.compile(r"[/:@=]+")
_PART_BREAK = re.compile(r"[-./:@=_']+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENTS = re.compile("[\u0300-\u036f]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_LONGEST_TERM = 80
_stemmers = threading.local()


class Token(NamedTuple):
    surface: str
    """As written."""
    term: str
    """What the index holds for the whole token."""
    parts: tuple[str, ...] = ()
    """Terms for the pieces of an identifier, a path or a flag."""
    stop: bool = False
    unspaced: bool = False


def fold(text: str) -> str:
    """Lower case, without accents."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


def stem(folded: str) -> str:
    if not hasattr(_stemmers, "english"):
        _stemmers.english = Stemmer.Stemmer("english", 0)
    stemmed: str = _stemmers.english.stemWord(folded)
    return stemmed


def tokens(text: str) -> list[Token]:
    """The text's words in order. Text without spaces comes as overlapping pairs of characters."""
    found: list[Token] = []
    for match in _TOKEN.finditer(unicodedata.normalize("NFKC", text).replace("’", "'")):
        surface = match[0]
        if match.lastgroup == "word":
            found.append(_word(surface[: 4 * _LONGEST_TERM]))
        elif match.lastgroup == "symbol":
            found.append(Token(surface, surface, stop=True))
        else:
            pairs = [surface[i : i + 2] for i in range(max(1, len(surface) - 1))]
            found += [Token(pair, pair, unspaced=True) for pair in pairs]
    return found


@lru_cache(maxsize=20_000)
def _word(surface: str) -> Token:
    written = surface[:-2] if surface[-2:] in ("'s", "'S") else surface
    whole = fold(written)[:_LONGEST_TERM]
    if whole in STOP_WORDS:
        return Token(surface, whole, stop=True)
    term = stem(whole) if whole.isalpha() else whole
    if written.isascii() and written.isalpha() and written[1:].islower() and len(written) <= _LONGEST_TERM:
        return Token(surface, term)  # most words have no parts
    segments = [fold(segment).lstrip("-.") for segment in _SEGMENT_BREAK.split(written)]
    pieces = [fold(piece) for piece in _PART_BREAK.split(written)]
    parts = [stem(p) if p.isalpha() else p for p in segments + pieces if 1 < len(p) <= _LONGEST_TERM]
    return Token(surface, term, tuple(dict.fromkeys(p for p in parts if p != term and p not in STOP_WORDS)))


def index_terms(found: list[Token]) -> set[str]:
    terms = {token.term for token in found}
    for token in found:
        terms.update(token.term if token.unspaced else token.parts)  # a pair also counts as its two characters
    return terms


def spellings(found: list[Token]) -> set[str]:
    """The plain words, unstemmed: what a misspelt query word is compared with."""
    words: set[str] = set()
    for token in found:
        if not token.stop and not token.unspaced:
            words.update([token.surface, *_PART_BREAK.split(token.surface)] if token.parts else [token.surface])
    return {fold(word) for word in words if word.isalpha() and 3 <= len(word) <= 30}


def content_terms(text: str) -> set[str]:
    return {token.term for token in tokens(text) if not token.stop}
