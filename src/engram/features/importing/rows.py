"""Which memories came from which files."""

from collections.abc import Collection

from engram.core import limits
from engram.core.checks import required_text
from engram.core.memory_marks import REMOVED
from engram.db.database import Connection
from engram.db.journal import IS_AN_EDIT
from engram.db.view import View, Where

FROM_A_FILE = "(m.origin = 'import' AND substr(coalesce(m.source, ''), 1, 5) <> 'turn:')"
_MOST_FILES = 200
_INDEXED_CHARS = 400  # as in the index memories_by_source
_LAST_CHARACTER = "\U0010ffff"


def starting_with(where: Where, prefix: str) -> Where:
    """Those whose source starts so."""
    start = prefix[:_INDEXED_CHARS]
    indexed = f"m.source IS NOT NULL AND substr(m.source, 1, {_INDEXED_CHARS}) BETWEEN ? AND ?"
    near = where.also(indexed, start, start + _LAST_CHARACTER)
    return near.also(f"substr(m.source, 1, {len(prefix):d}) = ?", prefix)


def was_updated(db: Connection, old: str, new: str) -> bool:
    """Whether `update` made the one version from the other, and no import."""
    sql = (
        "SELECT 1 FROM journal_memories a JOIN journal_memories b ON b.entry = a.entry JOIN journal j ON j.id = a.entry"
        f" WHERE a.memory = ? AND b.memory = ? AND {IS_AN_EDIT}"
    )
    return bool(db.rows(sql, [old, new]))


def from_files(db: Connection, view: View, files: Collection[str]) -> dict[int, str]:
    """Ids by row number, also of what another file said first.

    A memory that the user has since said or edited in person no longer counts, nor one that the file has dropped.
    """
    starts = [f"{required_text(file, 'a loaded file', limits.PATH_CHARS)}:" for file in files][:_MOST_FILES]
    imported = view.any_memory().also("m.origin = 'import'")
    found: dict[int, str] = {}
    for where in (starting_with(imported, each) for each in starts):
        said = where.also("m.source NOT LIKE ?", f"%{REMOVED}")
        sql = (
            f"SELECT same.seq, same.id FROM memories m CROSS JOIN memories same WHERE {said.sql}"
            " AND same.namespace = m.namespace AND same.digest = m.digest AND same.origin = 'import'"
        )
        found.update(db.rows(sql, said.parameters))
    return found
