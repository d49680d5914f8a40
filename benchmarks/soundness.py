"""What must hold of a store's tables at any moment, whatever was done to it and wherever that was cut off."""

from collections import defaultdict
from contextlib import closing, contextmanager

from engram.core.kinds import Kind
from engram.core.settings import StoreSettings
from engram.db import memories, turns
from engram.db.database import Corpus
from engram.db.opening import open_database
from engram.db.sqlite import SqliteConnection
from engram.db.view import Where
from engram.language.entities import mentions
from engram.search.index import document_of, passages_of

EVERY_ROW = Where("1 = 1")
# A column, and the column that it names a row of. Both rows belong to one namespace.
_REFERENCES = {
    "memories.superseded_by": "memories.id",
    "journal_memories.memory": "memories.id",
    "journal_memories.entry": "journal.id",
    "inbox_memories.item": "inbox.id",
    "placements.memory": "memories.id",
    "placements.branch": "branches.id",
    "repeats.memory": "memories.id",
    "derivations.memory": "memories.id",
    "mentions.item": "memories.seq",
    **{f"{corpus}_passages.item": f"{corpus}.seq" for corpus in Corpus},
    **{f"{corpus}_vectors.passage": f"{corpus}_passages.seq" for corpus in Corpus},
}
# An agent's own row may be about a shared memory.
_NAMING_MEMORIES = ("edges.source", "edges.target", "inbox_memories.memory", "disputes.memory")


def _dangling(source, target, condition):
    (table, column), (other, key) = source.split("."), target.split(".")
    found = f"SELECT 1 FROM {other} b WHERE b.{key} = a.{column} AND ({condition})"
    return f"SELECT a.{column} FROM {table} a WHERE a.{column} IS NOT NULL AND NOT EXISTS ({found})"


_NEVER = {
    "a key with two current versions": "SELECT key FROM memories WHERE status <> 'superseded'"
    " GROUP BY namespace, project, key HAVING count(*) > 1",
    "a status that disagrees with the history": "SELECT id FROM memories"
    " WHERE (status = 'superseded') <> (superseded_by IS NOT NULL)",
    "a history that leads to no current version": "WITH RECURSIVE held (id) AS ("
    " SELECT id FROM memories WHERE superseded_by IS NULL"
    " UNION SELECT m.id FROM memories m JOIN held ON m.superseded_by = held.id)"
    " SELECT id FROM memories WHERE id NOT IN (SELECT id FROM held)",
    **{
        f"a row of {corpus} ahead of its namespace's revision": f"SELECT id FROM {corpus} a"
        " WHERE NOT EXISTS (SELECT 1 FROM namespaces n WHERE n.name = a.namespace AND n.revision >= a.revision)"
        for corpus in Corpus
    },
    **{
        f"a passage of {corpus} that is half embedded": f"SELECT seq FROM {corpus}_passages"
        f" WHERE (model <> '') <> (seq IN (SELECT passage FROM {corpus}_vectors))"
        + " AND item NOT IN (SELECT seq FROM turns WHERE role = 'tool')"
        * (corpus is Corpus.TURNS)
        for corpus in Corpus
    },
    **{
        f"{source} without its row": _dangling(source, target, "b.namespace = a.namespace")
        for source, target in _REFERENCES.items()
    },
    **{
        f"{source} without its row": _dangling(
            source, "memories.id", "b.namespace = a.namespace OR b.namespace LIKE 'shared%'"
        )
        for source in _NAMING_MEMORIES
    },
}


@contextmanager
def snapshot(store):
    with closing(open_database(str(store), StoreSettings())) as database, database.read() as db:
        yield db


def faults_in(db):
    """One line for each broken rule; none if the store is sound."""
    found = {fault: db.rows(sql) for fault, sql in _NEVER.items()}
    stored = memories.numbered(db, EVERY_ROW)
    found["a memory that its index disagrees with"] = _misindexed(db, Corpus.MEMORIES, stored)
    found["a turn that its index disagrees with"] = _misindexed(db, Corpus.TURNS, turns.numbered(db, EVERY_ROW))
    found["a memory that its entities disagree with"] = _misnamed(db, stored)
    if isinstance(db, SqliteConnection):
        found["damage"] = [row for row in db.rows("PRAGMA integrity_check") if row != ("ok",)]
    return [f"{fault}: {rows[:3]}" for fault, rows in found.items() if rows]


def _misindexed(db, corpus, items):
    """Analyses every row afresh, and compares that with the stored passages, terms and vocabulary."""
    columns = "rowid, terms" if isinstance(db, SqliteConnection) else "passage, array_to_string(terms, ' ')"
    terms, indexed = dict(db.rows(f"SELECT {columns} FROM {corpus}_terms")), defaultdict(list)
    for passage, item, start, stop in db.rows(f"SELECT seq, item, start, stop FROM {corpus}_passages ORDER BY seq"):
        indexed[item].append((start, stop, set(terms.pop(passage, "").split())))
    vocabulary, wrong = set(db.rows(f"SELECT namespace, word FROM {corpus}_words")), []
    for number, item in items.items():
        parts = passages_of(document_of(item))
        is_spelt = {(item.namespace, word) for part in parts for word in part.words} <= vocabulary
        if indexed[number] != [(part.start, part.stop, part.terms) for part in parts] or not is_spelt:
            wrong.append(item.id)
    return wrong + [f"terms without a passage: {each}" for each in terms.values()]


def _misnamed(db, stored):
    named = defaultdict(set)
    for item, entity in db.rows("SELECT item, entity FROM mentions"):
        named[item].add(entity)
    return [memory.id for number, memory in stored.items() if named[number] != _entities_of(memory)]


def _entities_of(memory):
    text = f"{memory.text}\n.\n{memory.why or ''}"
    return {each.key for each in mentions(text, about_person=memory.kind is Kind.PERSON)}
