"""Text that is not English: which language it is in, which of its words tell, and what forms they take.

The index knows no language. It holds each word as it is spelt, and text without spaces as pairs of characters. So all
of this is applied to the query, and a store is searched alike whichever version wrote it.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from itertools import groupby

import Stemmer

from engram.language import lexicon
from engram.language.words import STOP_WORDS, UNSPACED, Token, fold, tokens

OTHER = "other"
"""A language that is not English, and has no lexicon."""
_READ_CHARS = 2000
_CODE = r"`[^`\n]*+`"
_PLAIN_WORD = re.compile(r"(?<![\w./@=-])[^\W\d_]++(?:'[a-z]{1,2}\b)?(?![\w/@=-]|\.\w)")
_SCRIPTS = {"ko": "[가-힣]", "ja": "[ぁ-ヿ]", "zh": "[㐀-鿿]", "russian": "[а-яё]", OTHER: "[\u0370-\u1dff]"}
_ENOUGH_SIGNS = 1.5
_KATAKANA, _HIRAGANA = "ァ-ヺー", "ぁ-ゖ"
_STRETCH = rf"(?P<han>[㐀-鿿々]+)|(?P<hiragana>[{_HIRAGANA}]+)|(?P<hangul>[가-힣]+)|[{_KATAKANA}]+|[{UNSPACED}]+"
_SAME_STEM, _IN_COMPOUND, _AKIN = 1.0, 0.9, 0.75  # what another word counts for
_HALF = 0.6  # the most that one half of a compound counts for
_LONGEST_SUFFIX, _SHORTEST_COMPOUND = 4, 8
_MOST_FORMS = 24


@lru_cache(4096)
def language_of(text: str) -> str:
    """A key of `lexicon.FUNCTION_WORDS`, "zh", "ja", "ko" or OTHER. Empty for English, and for too little to tell."""
    text = unicodedata.normalize("NFKC", re.sub(_CODE, " ", text[:_READ_CHARS]))
    words = set(plain_words(text))
    english = [word for word in words if word in STOP_WORDS]
    if text.isascii():
        if _foreign_function_words().isdisjoint(words):
            return ""
    else:
        letters = {name: len(re.findall(script, text.lower())) for name, script in _SCRIPTS.items()}
        weights = {name: count / (5 if name in ("russian", OTHER) else 2) for name, count in letters.items()}
        if sum(weights.values()) > 1.5 * len(english):
            return "ja" if letters["ja"] else max(weights, key=weights.__getitem__)
    signs = Counter[str]()
    for word in sorted(words):
        signs.update(signs_of(word))
    signs["spanish"] += "¿" in text or "¡" in text
    for language, count in signs.most_common(1):
        if count - sum(word not in function_words(language) for word in english) >= _ENOUGH_SIGNS:
            return language
    return ""


def plain_words(text: str) -> list[str]:
    """In lower case, without code. DES and MIT are no German."""
    found = _PLAIN_WORD.findall(re.sub(_CODE, " ", text[:_READ_CHARS]).replace("’", "'"))
    return [word.lower() for word in found if len(word) == 1 or not word.isupper()]


@lru_cache(20_000)
def signs_of(word: str) -> dict[str, float]:
    """Of each language in Latin letters."""
    folded, signs = fold(word), {}
    for language, spelling in lexicon.SPELLINGS.items():
        if folded in function_words(language):
            signs[language] = 0.1 if word in STOP_WORDS else 0.5 if word in lexicon.ALSO_ENGLISH else 1.0
        elif re.search(spelling, word):
            signs[language] = 0.5
    return signs


@cache
def function_words(language: str) -> frozenset[str]:
    """Folded, since people leave out accents."""
    return frozenset(fold(lexicon.FUNCTION_WORDS.get(language, "")).split())


@cache
def _foreign_function_words() -> frozenset[str]:
    return frozenset[str]().union(*map(function_words, lexicon.SPELLINGS)) - STOP_WORDS


def words_of(text: str, language: str) -> list[Token]:
    """Like `tokens`, but the language's function words are stop words, and text without spaces comes in stretches."""
    found: list[Token] = []
    parts = [text] if text.isascii() else re.split(f"([{UNSPACED}々]+)", unicodedata.normalize("NFKC", text))
    for number, part in enumerate(parts):
        if number % 2:
            found += _stretches(part, is_joined=parts[number - 1][-1:].isalnum())
        else:
            found += [as_read_in(language, each) for each in tokens(part)]
    return found


def as_read_in(language: str, token: Token) -> Token:
    is_function_word = language and fold(token.surface) in function_words(language)
    return token._replace(stop=True) if is_function_word else token


def telling_terms(text: str) -> list[str]:
    """In order, without the function words of its language. Of Chinese, every pair of characters counts."""
    if not (language := language_of(text)):
        return [token.term for token in tokens(text) if not token.stop]
    terms = []
    for token in words_of(text, language):
        if token.unspaced and is_han(token.term) and not token.stop:
            terms += [pair.term for pair in tokens(token.term) if not lexicon.HAN_GRAMMAR.issuperset(pair.term)]
        elif not token.stop:
            terms.append(token.term)
    return terms


def negations_in(text: str) -> int:
    """What each governs is not known."""
    return len(re.findall(lexicon.OTHER_NEGATIONS, text.lower())) + sum(
        map(lexicon.NEGATIONS.__contains__, plain_words(text))
    )


def is_weak(word: str) -> bool:
    return bool(re.fullmatch(lexicon.WEAK_WORDS, fold(word)))


def _stretches(run: str, *, is_joined: bool) -> Iterator[Token]:
    """`is_joined`: it follows a name or a number without a space, as a particle or a counter does."""
    for match in re.finditer(_STRETCH, run):
        text = match[0]
        if match["han"]:
            for number, piece in enumerate(re.split(f"({lexicon.HAN_FUNCTION_WORDS})", text)):
                yield from [Token(piece, piece, stop=bool(number % 2), unspaced=True)] if piece else ()
            continue
        if match["hiragana"]:
            # After another script they are mostly an ending and a particle.
            is_ending = is_joined or match.start() > 0
            core = _without(lexicon.JAPANESE_ENDINGS, re.sub("^[はがをにのとでも]", "", text) if is_ending else text)
            core = core if len(core) > 1 + is_ending and not re.fullmatch(lexicon.JAPANESE_FUNCTION_WORDS, core) else ""
        elif match["hangul"]:
            core = _without(lexicon.KOREAN_ENDINGS, text, least=0 if is_joined else 1)
            core = "" if {text, core} & lexicon.KOREAN_FUNCTION_WORDS else core
        else:
            core = text.rstrip("ー") if len(text) > 3 else text
        yield Token(core or text, core or text, stop=not core, unspaced=True)


def _without(endings: str, word: str, least: int = 0) -> str:
    """Endings pile up. Past the first, none is taken that leaves one character, since most nouns have two."""
    word = word[:40]
    for turn in range(3):
        if not (ending := re.compile(f"(?:{endings})$").search(word, least if turn == 0 else 2 * least)):
            break
        word = word[: ending.start()]
    return word


def is_han(text: str) -> bool:
    return "㐀" <= text[0] <= "鿿"


def han_words(stretch: str, holders: Callable[[str], int]) -> list[tuple[str, bool]]:
    """Cuts it into the pairs that the store holds, and the rest into twos. With each, whether it is only grammar."""
    best: list[tuple[float, tuple[int, ...]]] = [(0, ()), (0, ())]  # for each length: the worth, and where pairs start
    for end in range(2, len(stretch) + 1):
        pair = stretch[end - 2 : end]
        telling = sum(each not in lexicon.HAN_GRAMMAR for each in pair)
        count = holders(pair) if telling else 0
        worth = best[end - 2][0] + (telling + count / (count + 2) if count else -1)
        best.append(max(best[end - 1], (worth, (*best[end - 2][1], end - 2)), key=lambda each: each[0]))
    words, done = list[tuple[str, bool]](), 0
    for start in (*best[len(stretch)][1], len(stretch)):
        for is_grammar, run in groupby(stretch[done:start], lexicon.HAN_GRAMMAR.__contains__):
            words += [(each, is_grammar) for each in re.findall("..?", "".join(run))]
        words.append((stretch[start : start + 2], False))
        done = start + 2
    return words[:-1]


def forms(word: str, language: str, vocabulary: Iterable[str]) -> dict[str, float]:
    """The stored spellings that stand for the word, with what each counts for: inflected, derived or in a compound."""
    typed, root = fold(word), _root(word.lower(), language)
    # Each of them has one of these, and the test for that is quick.
    seeds = {typed[:3], root[: 2 if language == "spanish" else 3], root[-4:]}
    found = {}
    for other, other_root in _holding(seeds, language, vocabulary):
        shared = _shared_start(root, other_root)
        if other_root == root:
            # Three Latin letters are the stem of many words, English ones too.
            is_plural = _shared_start(typed, other) >= min(len(typed), len(other), max(len(typed), len(other)) - 1)
            found[other] = _SAME_STEM if len(root) > 3 or not root.isascii() or is_plural else _AKIN
        elif language in lexicon.COMPOUNDING and len(root) >= 4 and root in other:
            found[other] = _IN_COMPOUND if len(root) > 4 or other_root.endswith(root) else _AKIN
        elif shared >= max(5, min(len(root), len(other_root)) - 2) and len(root) - shared <= _LONGEST_SUFFIX:
            found[other] = _AKIN
        elif len(root) >= 4 and other.startswith(root) and len(other) - len(root) < _LONGEST_SUFFIX:
            found[other] = _AKIN  # an ending that the stemmer does not know
    return _best(found)


def halves(word: str, language: str, vocabulary: Iterable[str]) -> list[dict[str, float]]:
    """The stored spellings that have a compound's start, and those that have its end. Each with its share of it."""
    root = _root(word.lower(), language)
    if language not in lexicon.COMPOUNDING or len(root) < _SHORTEST_COMPOUND:
        return []
    starts, ends = {}, {}
    for other, other_root in _holding({root[:4], root[-4:]}, language, vocabulary):
        for size in range(4, len(root) - 2):
            share = min(size / len(root), _HALF)
            if root[:size] == other_root or (size > 5 and root[:size] in other):
                starts[other] = share
            if root[-size:] == other_root or (size > 5 and root[-size:] in other):
                ends[other] = share
    return [_best(starts), _best(ends)]


def _holding(seeds: set[str], language: str, vocabulary: Iterable[str]) -> Iterator[tuple[str, str]]:
    for word in filter(re.compile("|".join(map(re.escape, seeds))).search, vocabulary):
        if word not in function_words(language):
            yield word, _root(word, language)


@lru_cache(20_000)
def _root(word: str, language: str) -> str:
    """Alike with and without accents, since the index has lost them, and with them the Russian short i."""
    spelt = re.sub("(?<=[аеиоуыэюя])и$", "й", fold(word))
    root = fold(Stemmer.Stemmer(language, 0).stemWord(spelt))
    for pattern, replacement in lexicon.IRREGULARITIES.get(language, ()):
        root = re.sub(pattern, replacement, root)
    return root


def _shared_start(one: str, other: str) -> int:
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def _best(credits: dict[str, float]) -> dict[str, float]:
    return dict(sorted(credits.items(), key=lambda pair: (-pair[1], pair[0]))[:_MOST_FORMS])
