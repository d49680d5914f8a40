"""The search index's rows: passages, their terms, their vectors, and the vocabulary."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from engram.core.errors import MEND, StoreDamaged
from engram.db.database import Connection, Corpus, Row, marks
from engram.db.holdings import Holding, Kept, declare
from engram.db.view import new_epoch
from engram.search.vectors import Vectors, are_sound_vectors, fit_together

# The columns that searches filter by. Only the last may hold the separator.
FACETS = {
    Corpus.MEMORIES: ("project", "kind", "layer", "status", "origin", "personal", "namespace"),
    Corpus.TURNS: ("project", "role", "origin", "speaker"),
}
_BATCH = 5000
EXPIRED_FACET = "(expired)|||"
"""Puts a deleted turn in a project that no search covers."""


class Passage(NamedTuple):
    start: int
    stop: int
    length: int
    traits: int
    terms: set[str]
    words: set[str]


class Waiting(NamedTuple):
    passage: int
    namespace: str
    item: int
    start: int
    stop: int


def add(db: Connection, corpus: Corpus, namespace: str, revision: int, item: int, parts: list[Passage]) -> list[int]:
    numbers = []
    for part in parts:
        number = db.value(
            f"INSERT INTO {corpus}_passages (namespace, item, start, stop, length, traits, model)"
            " VALUES (?, ?, ?, ?, ?, ?, '') RETURNING seq",
            [namespace, item, part.start, part.stop, part.length, part.traits],
        )
        db.add_terms(corpus, namespace, number, part.terms)
        numbers.append(number)
    words = {word for part in parts for word in part.words}
    db.run_many(
        f"INSERT INTO {corpus}_words (namespace, word, revision) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        [(namespace, word, revision) for word in words],
    )
    return numbers


def drop_words(db: Connection, corpus: Corpus, namespace: str, words: Collection[str]) -> None:
    db.run_many(f"DELETE FROM {corpus}_words WHERE namespace = ? AND word = ?", [(namespace, word) for word in words])


def drop(db: Connection, corpus: Corpus, namespace: str, items: Sequence[int]) -> None:
    delete(db, corpus, items)
    new_epoch(db, namespace)


def expire_turns(db: Connection, namespace: str, revision: int, items: Sequence[int]) -> None:
    """Like `drop`, but readers keep the rest of what they have cached."""
    delete(db, Corpus.TURNS, items)
    rows = [(namespace, revision, item) for item in items]
    db.run_many("INSERT INTO expired_turns (namespace, revision, item) VALUES (?, ?, ?)", rows)


def turns_expired_since(db: Connection, namespace: str, revision: int) -> list[int]:
    rows = db.rows("SELECT item FROM expired_turns WHERE namespace = ? AND revision > ?", [namespace, revision])
    return [item for (item,) in rows]


def delete(db: Connection, corpus: Corpus, items: Sequence[int]) -> None:
    """Without telling readers."""
    doomed = f"FROM {corpus}_passages WHERE item IN {marks(items)}"
    db.drop_terms(corpus, db.column(f"SELECT seq {doomed}", items))
    db.run(f"DELETE FROM {corpus}_vectors WHERE passage IN (SELECT seq {doomed})", items)
    db.run(f"DELETE {doomed}", items)


def clear_terms(db: Connection, corpus: Corpus) -> None:
    """Also deletes the passages and vectors whose item is gone."""
    db.run(f"DELETE FROM {corpus}_terms")
    db.run(f"DELETE FROM {corpus}_words")
    db.run(f"DELETE FROM {corpus}_passages WHERE item NOT IN (SELECT seq FROM {corpus})")
    db.run(f"DELETE FROM {corpus}_vectors WHERE passage NOT IN (SELECT seq FROM {corpus}_passages)")


def clear_vectors(db: Connection, corpus: Corpus) -> None:
    db.run(f"DELETE FROM {corpus}_vectors")
    db.run(f"UPDATE {corpus}_passages SET model = '', sketch = NULL")


def set_vectors(db: Connection, corpus: Corpus, namespace: str, passage: int, model: str, vectors: Vectors) -> None:
    """Does nothing if the passage was erased while it was being embedded."""
    db.send(f"UPDATE {corpus}_passages SET model = ?, sketch = ? WHERE seq = ?", [model, vectors.sketch, passage])
    if not vectors.vector:
        db.send(f"DELETE FROM {corpus}_vectors WHERE passage = ?", [passage])
        return
    db.send(
        f"INSERT INTO {corpus}_vectors (passage, namespace, vector, tokens) SELECT seq, ?, ?, ? FROM {corpus}_passages"
        " WHERE seq = ? ON CONFLICT (passage) DO UPDATE SET vector = excluded.vector, tokens = excluded.tokens",
        [namespace, vectors.vector, vectors.tokens, passage],
    )


def vectors_of(db: Connection, corpus: Corpus, passages: Sequence[int], size: int) -> dict[int, tuple[bytes, bytes]]:
    """Of passages that are known to be embedded by the model in use."""
    rows = db.rows(f"SELECT passage, vector, tokens FROM {corpus}_vectors WHERE passage IN {marks(passages)}", passages)
    if rows and not fit_together([row[1] for row in rows], [row[2] for row in rows], size):
        raise StoreDamaged(f"The store is damaged: a vector is garbled. {MEND}")
    return {passage: (vector, tokens) for passage, vector, tokens in rows}


def sound_vectors(db: Connection, corpus: Corpus, items: Sequence[int]) -> dict[Row, tuple[str, Vectors]]:
    """With their model, by item, start and stop."""
    rows = db.rows(
        f"SELECT p.item, p.start, p.stop, p.model, p.sketch, v.vector, v.tokens FROM {corpus}_passages p"
        f" JOIN {corpus}_vectors v ON v.passage = p.seq WHERE p.item IN {marks(items)} AND p.model <> ''",
        items,
    )
    return {row[:3]: (row[3], Vectors(*row[4:])) for row in rows if are_sound_vectors(*row[4:])}


def opening_vectors(db: Connection, corpus: Corpus, model: str, items: Sequence[int]) -> dict[int, bytes]:
    """The sentence vector of each item's first passage."""
    rows = db.rows(
        f"SELECT p.item, v.vector, p.model FROM {corpus}_passages p JOIN {corpus}_vectors v ON v.passage = p.seq"
        f" WHERE p.item IN {marks(items)} AND p.start = 0",
        items,
    )
    return {item: vector for item, vector, made_by in rows if made_by == model}


def items_holding(db: Connection, corpus: Corpus, namespace: str, passages: Sequence[int]) -> list[int]:
    sql = f"SELECT DISTINCT item FROM {corpus}_passages WHERE seq IN {marks(passages)} AND namespace = ?"
    return db.column(sql, [*passages, namespace])


def items_spelling(db: Connection, corpus: Corpus, namespaces: Collection[str], text: str) -> list[int]:
    """Reads every text, as if it began with a space."""
    has_it = "replace(' ' || text, ?, '') <> ' ' || text"
    return db.column(
        f"SELECT seq FROM {corpus} WHERE namespace IN {marks(namespaces)} AND {has_it}", [*namespaces, text]
    )


def _unembedded(corpus: Corpus, namespaces: Collection[str]) -> str:
    # Two ranges can use the index on model; <> cannot.
    return f"FROM {corpus}_passages WHERE (model < ? OR model > ?) AND namespace IN {marks(namespaces)}"


def waiting(db: Connection, corpus: Corpus, namespaces: Collection[str], model: str, limit: int) -> list[Waiting]:
    sql = f"SELECT seq, namespace, item, start, stop {_unembedded(corpus, namespaces)} LIMIT {limit:d}"
    return [Waiting(*row) for row in db.rows(sql, [model, model, *namespaces])]


def has_vectors_of_another(db: Connection, corpus: Corpus, namespace: str, model: str) -> bool:
    sql = f"SELECT 1 FROM {corpus}_passages WHERE (model > '' AND model < ? OR model > ?) AND namespace = ? LIMIT 1"
    return bool(db.rows(sql, [model, model, namespace]))


def count_waiting(db: Connection, corpus: Corpus, namespaces: Collection[str], model: str) -> int:
    return int(db.value(f"SELECT count(*) {_unembedded(corpus, namespaces)}", [model, model, *namespaces]))


def span_of(db: Connection, corpus: Corpus, passage: int) -> tuple[int, int] | None:
    return next(iter(db.rows(f"SELECT start, stop FROM {corpus}_passages WHERE seq = ?", [passage])), None)


def holding(db: Connection, corpus: Corpus, namespaces: Sequence[str], term: str) -> list[int]:
    return [int(each) for each in db.postings(corpus, namespaces, term, 0).split(",") if each]


def changed(db: Connection, corpus: Corpus, namespace: str, revision: int, model: str) -> Iterator[list[Row]]:
    """What a catalog holds of each passage whose item changed after this revision."""
    facet = " || '|' || ".join(f"coalesce(CAST(i.{column} AS TEXT), '')" for column in FACETS[corpus])
    times, session = (f"i.observed_at, coalesce(i.superseded_at, {2**62})", "''")
    if corpus is Corpus.TURNS:
        times, session = "i.at, 0", "i.session"
    return db.batches(
        f"SELECT p.seq, p.item, p.length, p.traits, {times}, {facet}, {session}, CASE p.model WHEN ? THEN p.sketch END"
        f" FROM {corpus} i JOIN {corpus}_passages p ON p.item = i.seq WHERE i.namespace = ? AND i.revision > ?",
        [model, namespace, revision],
        _BATCH,
    )


def facet_named(corpus: Corpus, facet: str) -> dict[str, str]:
    columns = FACETS[corpus]
    return dict(zip(columns, facet.split("|", len(columns) - 1), strict=True))


def words_since(db: Connection, corpus: Corpus, namespace: str, revision: int) -> list[str]:
    sql = f"SELECT word FROM {corpus}_words WHERE namespace = ? AND revision > ?"
    return db.column(sql, [namespace, revision])


def words_among(db: Connection, corpus: Corpus, namespaces: Collection[str], words: Sequence[str]) -> list[str]:
    sql = f"SELECT word FROM {corpus}_words WHERE namespace IN {marks(namespaces)} AND word IN {marks(words)}"
    return db.column(sql, [*namespaces, *words])


def words_starting(db: Connection, corpus: Corpus, namespaces: Collection[str], start: str, limit: int) -> list[str]:
    sql = f"SELECT word FROM {corpus}_words WHERE namespace IN {marks(namespaces)} AND word > ? AND word < ? LIMIT ?"
    return db.column(sql, [*namespaces, start, f"{start}\U0010ffff", limit])


declare(
    Holding("expired_turns", Kept.BACKED_UP),
    *(Holding(f"{corpus}_{part}", Kept.DERIVED) for corpus in Corpus for part in ("passages", "vectors", "words")),
)
