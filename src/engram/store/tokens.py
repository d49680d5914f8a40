"""Reading and writing the rows of tokens."""

import hashlib
import json
from datetime import datetime

from engram.domain.kinds import Origin
from engram.domain.records import NewToken, Token
from engram.domain.times import from_micros, to_micros
from engram.store.database import Connection, marks

_COLUMNS = "id, namespace, trust, reads, writes, created_at"


def insert(db: Connection, token: NewToken) -> None:
    grants = [json.dumps(token.reads), json.dumps(token.writes)]
    values = [token.id, token.agent, str(token.trust), *grants, to_micros(token.created_at), hashed(token.secret)]
    db.run(f"INSERT INTO tokens ({_COLUMNS}, hash) VALUES {marks(values)}", values)


def every(db: Connection) -> list[Token]:
    return _select(db, "TRUE")


def with_secret(db: Connection, secret: str) -> Token | None:
    return next(iter(_select(db, "hash = ?", hashed(secret))), None)


def live_hashes(db: Connection) -> set[str]:
    return {each for (each,) in db.rows("SELECT hash FROM tokens WHERE revoked_at IS NULL")}


def with_id(db: Connection, id_: str) -> Token | None:
    return next(iter(_select(db, "id = ?", id_)), None)


def revoke(db: Connection, id_: str, now: datetime) -> None:
    db.run("UPDATE tokens SET revoked_at = ? WHERE id = ? AND revoked_at IS NULL", [to_micros(now), id_])


def hashed(secret: str) -> str:
    """A secret is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def _select(db: Connection, condition: str, *parameters: str) -> list[Token]:
    rows = db.rows(f"SELECT {_COLUMNS}, revoked_at FROM tokens WHERE {condition} ORDER BY created_at, id", parameters)
    return [
        Token(
            id=id_,
            agent=agent,
            trust=Origin(trust),
            reads=tuple(json.loads(reads)),
            writes=tuple(json.loads(writes)),
            created_at=from_micros(created),
            revoked_at=None if revoked is None else from_micros(revoked),
        )
        for id_, agent, trust, reads, writes, created, revoked in rows
    ]
