"""What the classifier sees of a text: its words, their classes and its grammatical shape.

The weights are fitted to these features, so run scripts/train_classifier.py after any change here.
"""

import re
from itertools import islice, pairwise

from engram.write.kind_lexicon import CLASSES

# A note says what it is at its start; what follows is detail of every kind.
OPENING_CHARS = 300
_OPENING_TOKENS = 26
_SHORTEST_OPENING = 40

_MARKUP = re.compile(r"^[\s>#*+•-]+|\*\*")
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_TOKEN = re.compile(
    r"(?P<URL>https?://\S+)|(?P<CODE>`[^`]+`)|(?P<DATE>\d{4}-\d\d-\d\d)|(?P<BOX>\[ \])"
    r"|(?P<NUMBER>\d+(?:[.,:]\d+)*(?:st|nd|rd|th)?)|(?P<PATH>[~.]?/?[\w-]+(?:[./][\w-]+)+/?)"
    r"|\w+(?:-\w+)*(?:'[tT])?|'\w+|[,;:.>]"
)
_CLAUSE_BREAKS = frozenset({",", ";", ":", ".", ">", "and", "then", "NUMBER"})
_VERBS = frozenset({"VERB", "ERRAND"})
_NOUNS = frozenset({"WORD", "S", "TECH", "SOURCE"})
_NOUN_ENDINGS = ("tion", "sion", "ment", "ance", "ence", "ity", "ure", "age", "ers", "ons", "ts", "ds", "ks", "ps")
_SUFFIXES = (("eed", "WORD"), ("ed", "PAST"), ("ing", "ING"), ("ly", "ADVERB"), ("ss", "WORD"), ("s", "S"))


def opening(text: str) -> str:
    """The first sentence or so, without list markers and emphasis."""
    head = _MARKUP.sub("", text.lstrip()[:OPENING_CHARS]).replace("’", "'")
    end = _SENTENCE_END.search(head, _SHORTEST_OPENING)
    return head[: end.start()] if end else head


def features(text: str) -> set[str]:
    """The names of the features that the text has."""
    tokens = [_read(match) for match in islice(_TOKEN.finditer(opening(text)), _OPENING_TOKENS)]
    if not tokens:
        return set()
    tokens = _mark_subject(_mark_passives(tokens))
    words, tags = zip(*tokens, strict=True)
    content = [pair for pair in tokens if pair[0] != "."]
    return {
        *(f"w:{word}" for word, _ in content),
        *(f"c:{name}" for word, _ in content for name in CLASSES.get(word, ())),
        *(f"t:{tag}" for _, tag in content),
        *(f"ww:{left} {right}" for left, right in pairwise(("^", *words))),
        *(f"cc:{left} {right}" for left, right in pairwise(tags)),
        *(f"open:{' '.join(tags[:length])}" for length in (1, 2, 3)),
        *(f"early:{tag}" for tag in tags[:4]),
        *_shape(words, tags),
    }


def is_technical(present: set[str]) -> bool:
    """Whether these are the features of a text with code, a path or the vocabulary of software."""
    return not present.isdisjoint({"t:CODE", "t:PATH", "c:TECH"})


def _read(match: re.Match[str]) -> tuple[str, str]:
    """A token as its word and its main class; links, numbers and the like stand for their class."""
    if match.lastgroup:
        return match.lastgroup, match.lastgroup
    token = match.group()
    word = token.lower()
    if word in CLASSES:
        return word, CLASSES[word][0]
    if not word[0].isalnum():
        return word, word
    by_suffix = next((tag for suffix, tag in _SUFFIXES if len(word) > 3 and word.endswith(suffix)), "WORD")
    # A capital says little at the start of a sentence, so there the ending counts first.
    if token.istitle() and (match.start() or (by_suffix in ("WORD", "S") and not word.endswith(_NOUN_ENDINGS))):
        return word, "NAME"
    return word, by_suffix


def _mark_passives(tokens: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Tells "is signed", which describes a state, from "signed", which reports an event."""
    tags_before = ("", *(tag for _, tag in tokens))
    return [
        (word, "PASSIVE" if tag == "PAST" and before in ("BE", "A", "THE") else tag)
        for (word, tag), before in zip(tokens, tags_before, strict=False)
    ]


def _mark_subject(tokens: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Tells "Test coverage is low" and "Build tool: make" from the commands that start with the same word."""
    (word, tag), *rest = tokens
    if tag not in _VERBS:
        return tokens
    after_nouns = next((tag for _, tag in rest[:3] if tag not in _NOUNS), "")
    return [(word, "WORD"), *rest] if after_nouns in ("BE", "WAS", "MODAL", "DOES", ":") else tokens


def _shape(words: tuple[str, ...], tags: tuple[str, ...]) -> set[str]:
    """Mood, tense and steps, and how the way a sentence opens combines with what it goes on to say."""
    commands = sum(tag in _VERBS and before in _CLAUSE_BREAKS for before, tag in zip((".", *words), tags, strict=False))
    tense = next((tag for tag in tags if tag in ("BE", "PAST", "WAS", "MODAL", "WILL", "DOES")), "none")
    return {
        f"commands:{min(commands, 3)}",
        f"commands:{min(commands, 2)} {tags[0]}",
        f"tense:{tense}",
        f"tense:{tense} {tags[0]}",
        *(f"then:{tags[0]} {tag}" for tag in tags[1:]),
    }
