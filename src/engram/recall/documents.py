"""What of a memory or a turn is searched, and how it is cut into passages."""

import re
from collections.abc import Collection, Mapping
from enum import IntFlag
from typing import NamedTuple

from engram.domain.records import Memory, Turn
from engram.store import memories, turns
from engram.store.database import Connection, Corpus, marks
from engram.store.passages import Passage
from engram.store.view import Where
from engram.text import shape
from engram.text.dates import mentions_time
from engram.text.words import index_terms, spellings, tokens

Item = Memory | Turn
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b")


class Trait(IntFlag):
    ASKS = 1
    ENDS_ASKING = 2
    TELLS_TIME = 4
    FIRST_PERSON = 8


class Document(NamedTuple):
    heading: str
    """Goes with every passage."""
    body: str

    def passage(self, start: int, stop: int) -> str:
        return f"{self.heading}: {self.body[start:stop]}" if self.heading else self.body[start:stop]


def corpus_of(item: Item) -> Corpus:
    return Corpus.MEMORIES if isinstance(item, Memory) else Corpus.TURNS


def items_numbered(db: Connection, corpus: Corpus, numbers: Collection[int]) -> Mapping[int, Item]:
    where = Where(f"seq IN {marks(numbers)}", tuple(numbers))
    return memories.numbered(db, where) if corpus is Corpus.MEMORIES else turns.numbered(db, where)


def document_of(item: Item) -> Document:
    if isinstance(item, Turn):
        return Document("", item.text)
    own_title = "" if _bare(item.title) in _bare(item.text[: 8 * len(item.title)]) else item.title
    heading = " > ".join(filter(None, [item.context, own_title]))
    return Document(shape.clip(heading, 200), "\n".join(filter(None, [item.text, item.why, item.trigger])))


def passages_of(document: Document, chars: int) -> list[Passage]:
    found = []
    for start, stop in shape.passages(document.body, chars):
        words = tokens(document.passage(start, stop))
        length = sum(not word.stop for word in words)
        found.append(
            Passage(start, stop, length, _traits(document.body[start:stop]), index_terms(words), spellings(words))
        )
    return found


def _bare(text: str) -> str:
    return re.sub(r"\W+", "", text)


def _traits(text: str) -> int:
    return (
        Trait.ASKS.value * ("?" in text or "？" in text)
        + Trait.ENDS_ASKING.value * text.rstrip().endswith(("?", "？"))
        + Trait.TELLS_TIME.value * mentions_time(text)
        + Trait.FIRST_PERSON.value * bool(_FIRST_PERSON.search(text))
    )
