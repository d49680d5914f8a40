"""The table `meta`: named values that belong to the whole store."""

from engram.db.database import Connection
from engram.db.schema import SECRET


def get(db: Connection, name: str) -> str | None:
    return next(iter(db.column("SELECT value FROM meta WHERE name = ?", [name])), None)


def put(db: Connection, name: str, value: str) -> None:
    sql = "INSERT INTO meta (name, value) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    db.run(sql, [name, value])


def drop(db: Connection, name: str) -> None:
    db.run("DELETE FROM meta WHERE name = ?", [name])


def secret(db: Connection) -> str:
    """Drawn when the store is made, and kept by its copies. Keys of fingerprints and names of backups come from it."""
    return str(db.value("SELECT value FROM meta WHERE name = ?", [SECRET]))
