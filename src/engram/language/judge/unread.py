"""What the judge cannot read. In another language any word may be a negation, so nothing there is retired."""

from functools import lru_cache

from engram.language import lexicon
from engram.language.foreign import language_of, plain_words, signs_of
from engram.language.grammar import CLASSES
from engram.language.judge.statements import read, sentences
from engram.language.words import STOP_WORDS, WEAK_WORDS

_TERSE = 5  # English of up to so many words may have no common one
_SHORT_ENGLISH = frozenset({"is", "of", "it", "at", "as", "or", "be", "my", "we", "by", "on"})


@lru_cache(4096)
def is_unreadable(statement: str) -> bool:
    """For a few sentences. It is quicker to doubt than `language_of`, and doubts languages that have no lexicon too."""
    words = plain_words(statement)
    if language_of(statement) or read(statement).foreign or not lexicon.NEGATIONS.isdisjoint(words):
        return True
    if any(map(_is_english, words)):
        return False
    is_marked = any(not word.isascii() or 1 in signs_of(word).values() for word in words)
    return is_marked or (len(words) > _TERSE and STOP_WORDS.isdisjoint(words))


def differ_in_another_language(old: str, new: str) -> bool:
    """As a whole, or in one sentence. For long notes too, where `is_unreadable` would doubt many a line of code."""
    return _foreign_parts(old) != _foreign_parts(new)


@lru_cache(256)
def _foreign_parts(text: str) -> frozenset[str]:
    return frozenset(filter(language_of, (text, *sentences(text))))


def _is_english(word: str) -> bool:
    if len(word) < 3:
        return word in _SHORT_ENGLISH
    is_common = word in STOP_WORDS or word in WEAK_WORDS or word in CLASSES or word.removesuffix("s") in CLASSES
    return (is_common and not signs_of(word)) or word.endswith(("ed", "ly"))
