"""Making, listing and revoking the tokens of a server's clients."""

import secrets
from dataclasses import replace

from engram.domain.caller import checked_agent, is_shared
from engram.domain.checks import required_text
from engram.domain.errors import InvalidInput, NotFound
from engram.domain.kinds import Origin
from engram.domain.records import NewToken, Token
from engram.runtime import Context
from engram.store import tokens
from engram.store.database import new_id


def create_token(ctx: Context, agent: str, read: list[str], write: list[str], trust: str) -> NewToken:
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
    with ctx.runtime.database.write() as db:
        tokens.insert(db, token)
    return token


def list_tokens(ctx: Context) -> list[Token]:
    ctx.caller.require_store("Listing tokens")
    with ctx.runtime.database.read() as db:
        return tokens.every(db)


def revoke_token(ctx: Context, token: str) -> Token:
    ctx.caller.require_store("Revoking a token")
    name = required_text(token, "token", 1000)
    with ctx.runtime.database.write() as db:
        if not (found := tokens.with_id(db, name) or tokens.with_secret(db, name)):
            raise NotFound("There is no such token. `engram token list` shows their ids.")
        tokens.revoke(db, found.id, ctx.now)
    return replace(found, revoked_at=found.revoked_at or ctx.now)
