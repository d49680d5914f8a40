"""Makes the search index anew from the rows."""

from engram.domain.records import Memory
from engram.recall.documents import Item, document_of, items_numbered, passages_of
from engram.runtime import Context
from engram.store import entities, passages
from engram.store.database import Connection, Corpus, chunks, marks, new_id
from engram.store.passages import Vectors
from engram.store.soundness import are_sound_vectors

_BATCH = 200
_Kept = dict[tuple[int, int, int], tuple[str, Vectors]]


def reindex(ctx: Context, db: Connection) -> None:
    """It needs the whole store. Sound vectors are kept, since they take long to make; the rest wait for `index`."""
    db.run("UPDATE namespaces SET revision = revision + 1, epoch = ?", [new_id()])
    revisions: dict[str, int] = dict(db.rows("SELECT name, revision FROM namespaces"))
    for table in ("mentions", "items_index"):
        db.run(f"DELETE FROM {table}")
    for corpus in Corpus:
        db.run(f"DELETE FROM {corpus}_terms")
        db.run(f"DELETE FROM {corpus}_words")
        db.run(f"DELETE FROM {corpus}_passages WHERE item NOT IN (SELECT seq FROM {corpus})")
        db.run(f"DELETE FROM {corpus}_vectors WHERE passage NOT IN (SELECT seq FROM {corpus}_passages)")
        for numbers in chunks([number for (number,) in db.rows(f"SELECT seq FROM {corpus} ORDER BY seq")], _BATCH):
            kept = _sound_vectors(db, corpus, list(numbers))
            passages.delete(db, corpus, numbers)
            for number, item in items_numbered(db, corpus, numbers).items():
                _index(ctx, db, corpus, (number, item), revisions[item.namespace], kept)


def drop_vectors(db: Connection) -> None:
    """For when the model that made them was damaged."""
    db.run("UPDATE namespaces SET revision = revision + 1, epoch = ?", [new_id()])
    db.run("DELETE FROM items_index")
    for corpus in Corpus:
        db.run(f"DELETE FROM {corpus}_vectors")
        db.run(f"UPDATE {corpus}_passages SET model = '', sketch = NULL")


def _sound_vectors(db: Connection, corpus: Corpus, items: list[int]) -> _Kept:
    rows = db.rows(
        f"SELECT p.item, p.start, p.stop, p.model, p.sketch, v.vector, v.tokens FROM {corpus}_passages p"
        f" JOIN {corpus}_vectors v ON v.passage = p.seq WHERE p.item IN {marks(items)} AND p.model <> ''",
        items,
    )
    return {row[:3]: (row[3], Vectors(*row[4:])) for row in rows if are_sound_vectors(*row[4:])}


def _index(ctx: Context, db: Connection, corpus: Corpus, row: tuple[int, Item], revision: int, kept: _Kept) -> None:
    number, item = row
    parts = passages_of(document_of(item), ctx.settings.search.passage_chars)
    for passage, part in zip(passages.add(db, corpus, item.namespace, revision, number, parts), parts, strict=True):
        if found := kept.get((number, part.start, part.stop)):
            passages.set_vectors(db, corpus, item.namespace, passage, *found)
    if isinstance(item, Memory):
        entities.add(db, item, number)
