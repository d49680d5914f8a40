"""Whether the store is sound and can be written to.

Besides the database's own check, that takes a look for garbled values, and at whether the search index fits the rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from engram.core.errors import ModelError, StoreDamaged, StoreError, StoreUnavailable
from engram.core.times import from_micros
from engram.db import memories, meta, turns
from engram.db.database import Connection, Corpus, Database
from engram.db.holdings import Holding, Kept
from engram.db.schema import Column, Table
from engram.db.sqlite import SqliteConnection
from engram.features.forgetting.screening import LEFT_IN_COPIES
from engram.language.foreign import language_of
from engram.language.source import find_model
from engram.language.typed import typed
from engram.runtime import Context, every_holding, operation
from engram.search import passages
from engram.search.vectors import are_sound_vectors

_TOOL_CALLS = "SELECT seq FROM turns WHERE role = 'tool'"
_UNEVEN_SKETCHES = "count(sketch) < count(*) OR min(length(sketch)) < max(length(sketch))"
_BATCH = 200
_LATEST_PROMPTS, _TELLING_CHARS = 200, 8
_FEWEST_FOREIGN, _FOREIGN_SHARE = 5, 0.25
_TYPES: dict[str, type | tuple[type, ...]] = {"TEXT": str, "BLOB": bytes, "DOUBLE PRECISION": (int, float)}


@dataclass(frozen=True, kw_only=True)
class StoreHealth:
    label: str
    damage: list[str] = field(default_factory=list)
    index_faults: list[str] = field(default_factory=list)
    """Where the search index disagrees with the rows. It can be made again, so nothing is lost."""
    is_locked: bool = False
    write_fault: str | None = None
    """Why it cannot be written to, as when it is read-only."""
    memories: int = 0
    unembedded: int = 0
    """Passages that wait for the model."""
    screened: int = 0
    """Rows from which an upgrade removed secrets, or what was off the record. Older backups still have them."""
    has_foreign_prompts: bool = False
    """Whether a good part of what the user has typed lately is not English."""


@operation()
def store_health(ctx: Context) -> StoreHealth:
    """Whether the store is sound and can be written to. It reads the whole file."""
    ctx.caller.require_store("Examining the store")
    database = ctx.runtime.database
    damage, index_faults = faults_of(database)
    if damage or index_faults:
        return StoreHealth(label=database.label, damage=damage, index_faults=index_faults)
    model = _model_identity(ctx)
    with ctx.read() as (db, view):
        count = memories.count(db, view.memories().also(memories.LATEST))
        waiting = sum(passages.count_waiting(db, corpus, view.versions, model) for corpus in Corpus) if model else 0
        screened = int(meta.get(db, LEFT_IN_COPIES) or 0)
        prompts = turns.select(db, view.turns().also("t.role = 'user'"), "t.seq DESC", _LATEST_PROMPTS)
    languages = [language_of(text) for each in prompts if len(text := typed(each.text)) > _TELLING_CHARS]
    fault = _write_fault(ctx)
    is_locked = isinstance(fault, StoreUnavailable)
    return StoreHealth(
        label=database.label,
        memories=count,
        screened=screened,
        has_foreign_prompts=sum(map(bool, languages)) >= max(_FEWEST_FOREIGN, _FOREIGN_SHARE * len(languages)),
        unembedded=waiting,
        is_locked=is_locked,
        write_fault=str(fault) if fault and not is_locked else None,
    )


def faults_of(database: Database) -> tuple[list[str], list[str]]:
    """What is wrong with the file or the rows, and failing that, with the search index."""
    try:
        if damage := database.damage():
            return damage, []
        with database.read() as db:
            if damage := list(_garbled_rows(db)):
                return damage, []
            return [], list(_index_faults(db))
    except StoreDamaged:
        return ["Part of it cannot be read."], []


def _model_identity(ctx: Context) -> str | None:
    try:
        files = find_model(ctx.settings.encoder)
    except (ModelError, OSError):
        return None
    return files.identity if files else None


def _write_fault(ctx: Context) -> StoreError | None:
    """A read-only store lets a transaction begin, so only a statement shows it."""
    try:
        with ctx.runtime.database.write([ctx.caller.agent], wait=False) as db:
            db.run("UPDATE namespaces SET revision = revision WHERE 1 = 0")
    except StoreError as error:
        return error
    return None


def is_sound(table: Table, row: Sequence[Any]) -> bool:
    """Whether each value is one that Engram could have written."""
    holding = every_holding()[table.name]
    return len(row) == len(table.described) and all(
        _fits(holding, column, value) for column, value in zip(table.described, row, strict=True)
    )


def _fits(holding: Holding, column: Column, value: Any) -> bool:
    if value is None:
        return not column.is_required
    if not isinstance(value, _TYPES.get(column.type, int)) or (isinstance(value, str) and "\0" in value):
        return False
    try:
        if holding.is_time(column) and isinstance(value, int):
            from_micros(value)
        holding.check(column.name, value)
    except (ValueError, OverflowError):
        return False
    return True


def _garbled_rows(db: Connection) -> Iterator[str]:
    for table in (each.table for each in every_holding().values() if each.kept is not Kept.DERIVED):
        batches = db.batches(f"SELECT {table.listed} FROM {table.name}", [], _BATCH)
        if count := sum(not is_sound(table, row) for rows in batches for row in rows):
            yield f"Rows of {table.name} are garbled: {count:,}."
    if altered := altered_texts(db):
        yield f"Memories whose text is not what was stored: {len(altered):,}."


def altered_texts(db: Connection) -> list[str]:
    """The ids. A memory's digest serves as a checksum."""
    batches = db.batches("SELECT id, digest, text FROM memories", [], _BATCH)
    return [id_ for rows in batches for id_, digest, text in rows if memories.digest(str(text)) != digest]


def _index_faults(db: Connection) -> Iterator[str]:
    passage = "rowid" if isinstance(db, SqliteConnection) else "passage"
    for corpus in Corpus:
        parts, terms, vectors = (f"{corpus}_{name}" for name in ("passages", "terms", "vectors"))
        embedded = f"SELECT seq FROM {parts} WHERE model <> ''"
        if corpus is Corpus.TURNS:  # a tool call needs only its sketch
            embedded += f" AND (seq IN (SELECT passage FROM {vectors}) OR item NOT IN ({_TOOL_CALLS}))"
        pairs = {
            "passages": (f"SELECT seq, namespace FROM {corpus}", f"SELECT item, namespace FROM {parts}"),
            "keywords": (f"SELECT seq FROM {parts}", f"SELECT {passage} FROM {terms}"),
            "vectors": (embedded, f"SELECT passage FROM {vectors}"),
        }
        for name, (one, other) in pairs.items():
            if db.rows(f"{one} EXCEPT {other} LIMIT 1") or db.rows(f"{other} EXCEPT {one} LIMIT 1"):
                yield f"The {name} of the {corpus} do not match their rows."
        stored = f"SELECT p.sketch, v.vector, v.tokens FROM {parts} p JOIN {vectors} v ON v.passage = p.seq"
        if count := sum(not are_sound_vectors(*row) for rows in db.batches(stored, [], _BATCH) for row in rows):
            yield f"Vectors of the {corpus} are garbled: {count:,}."
        elif db.rows(f"SELECT 1 FROM {parts} WHERE model <> '' GROUP BY model HAVING {_UNEVEN_SKETCHES}"):
            yield f"Vectors of the {corpus} are garbled."
