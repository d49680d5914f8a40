"""The tokens of a server's clients: making, listing and revoking them. Only a hash of each secret is stored."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from engram.core.caller import checked_agent, is_shared
from engram.core.checks import required_text
from engram.core.errors import InvalidInput, NotFound
from engram.core.kinds import Origin
from engram.core.times import from_micros, to_micros
from engram.db.database import Connection, Database, marks, new_id
from engram.db.holdings import Holding, Kept, declare
from engram.runtime import Context, operation

_COLUMNS = "id, namespace, trust, reads, writes, created_at"


@dataclass(frozen=True, kw_only=True)
class Token:
    """What a token for the server allows. The token itself is shown once, and stored only as a hash."""

    id: str
    agent: str
    trust: Origin
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    created_at: datetime
    revoked_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class NewToken(Token):
    secret: str = field(repr=False)


@operation()
def create_token(ctx: Context, agent: str, trust: str, read: Sequence[str] = (), write: Sequence[str] = ()) -> NewToken:
    ctx.caller.require_store("Making a token")
    for name in (*read, *write):
        if not isinstance(name, str) or not is_shared(name):
            raise InvalidInput(f"A token cannot be given {name!r}. Use 'shared' or 'shared/NAME'.")
    token = NewToken(
        id=new_id(8),
        agent=checked_agent(agent),
        trust=Origin.parse(trust),
        reads=tuple(sorted({*read, *write})),
        writes=tuple(sorted({*write})),
        created_at=ctx.now,
        secret=f"engram_{agent.encode().hex()}_{secrets.token_hex(32)}",
    )
    grants = [json.dumps(token.reads), json.dumps(token.writes)]
    values = [token.id, token.agent, str(token.trust), *grants, to_micros(ctx.now), hashed(token.secret)]
    with ctx.runtime.database.write() as db:
        db.run(f"INSERT INTO tokens ({_COLUMNS}, hash) VALUES {marks(values)}", values)
    return token


@operation()
def list_tokens(ctx: Context) -> list[Token]:
    ctx.caller.require_store("Listing tokens")
    with ctx.runtime.database.read() as db:
        return _select(db, "TRUE")


@operation()
def revoke_token(ctx: Context, token: str) -> Token:
    """By its id or its secret. Every server refuses it from the next request on."""
    ctx.caller.require_store("Revoking a token")
    name = required_text(token, "token", 1000)
    with ctx.runtime.database.write() as db:
        if not (found := next(iter(_select(db, "id = ? OR hash = ?", name, hashed(name))), None)):
            raise NotFound("There is no such token. `engram token list` shows their ids.")
        db.run("UPDATE tokens SET revoked_at = ? WHERE id = ? AND revoked_at IS NULL", [to_micros(ctx.now), found.id])
    return replace(found, revoked_at=found.revoked_at or ctx.now)


def with_secret(db: Database, secret: str) -> Token | None:
    return next(iter(_select(db, "hash = ?", hashed(secret))), None)


def with_id(db: Connection, id_: str) -> Token | None:
    return next(iter(_select(db, "id = ?", id_)), None)


def live_hashes(db: Database) -> set[str]:
    return {each for (each,) in db.rows("SELECT hash FROM tokens WHERE revoked_at IS NULL")}


def hashed(secret: str) -> str:
    """A secret is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def _select(db: Connection | Database, condition: str, *parameters: str) -> list[Token]:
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


declare(Holding("tokens", Kept.LIVE, json={"reads": list, "writes": list}))
