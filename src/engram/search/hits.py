"""The last step of a search: what a hit shows besides its score. An excerpt, and the words that no hit mentions."""

from collections.abc import Mapping

from engram.language.foreign import language_of
from engram.language.shape import sentences
from engram.language.words import index_terms, tokens
from engram.search import passages
from engram.search.candidates import Search
from engram.search.index import PASSAGE_CHARS, Item, document_of

EXCERPT_CHARS = 400  # about how much of a long text a hit shows
_MENTIONED = 0.5  # the credit from which a word counts as mentioned


def excerpt(search: Search, item: Item, position: int | None) -> str:
    """The sentences of the matching passage that hold most of the query."""
    if len(item.text) <= PASSAGE_CHARS:
        return item.text
    body = document_of(item).body
    span = None if position is None else passages.span_of(search.db, search.corpus, int(search.shelf.passage[position]))
    start, stop = span or (0, PASSAGE_CHARS)
    spans = [(start + first, start + last) for first, last in sentences(body[start:stop])]
    held = [index_terms(tokens(body[first:last])) for first, last in spans]
    worth = [sum(word.weight for word in search.query.words if word.terms & terms) for terms in held]
    if any(worth):
        first = last = worth.index(max(worth))
        while last + 1 < len(spans) and spans[last + 1][1] - spans[first][0] <= EXCERPT_CHARS:
            last += 1
        while first > 0 and spans[last][1] - spans[first - 1][0] <= EXCERPT_CHARS:
            first -= 1
        start, stop = spans[first][0], spans[last][1]
    return "…" * (start > 0) + body[start:stop].strip() + "…" * (stop < len(item.text))


def unmentioned(search: Search, hits: Mapping[int, Item]) -> tuple[str, ...]:
    """By spelling, which tells nothing of a hit in another language."""
    is_fluent = search.encoder and search.encoder.is_multilingual
    if is_fluent and any(language_of(each.text) != search.query.language for each in hits.values()):
        return ()
    positions = search.shelf.positions_of(list(hits))
    telling = [word for word in search.query.words if not word.weak]
    return tuple(word.token.surface for word in telling if word.credit_at(positions).max(initial=0) < _MENTIONED)
