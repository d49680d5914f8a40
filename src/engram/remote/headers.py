"""The headers in which a request says where and when it is made. Who makes it is the token's business."""

from collections.abc import Mapping
from datetime import UTC, datetime
from urllib.parse import quote, unquote

from engram.core.caller import Caller, ProjectRef
from engram.core.checks import optional_text, required_text
from engram.core.errors import InvalidInput
from engram.core.kinds import Origin
from engram.core.times import parse_time, zone_named
from engram.features.tokens import Token

PROJECT = "Engram-Project"
ALIASES = "Engram-Project-Aliases"
WORKTREE = "Engram-Worktree"
TIMEZONE = "Engram-Timezone"
TRUST = "Engram-Trust"
NOW = "Engram-Now"
RETRY_KEY = "Idempotency-Key"
MEANINGS = {
    PROJECT: "The project's name, percent-encoded. Without it, only global memories are used.",
    ALIASES: "The project's `remote:`, `root:` and `path:` identities, strongest first: percent-encoded, with commas.",
    WORKTREE: "Any percent-encoded name for the checkout. A briefing shows the handoff saved with the same one.",
    TIMEZONE: "An IANA name, for times without a zone and for words such as yesterday. Default: UTC.",
    TRUST: "An origin lower than the token's own: `agent` or `untrusted`.",
    NOW: "The time to take for now, in ISO 8601. Default: the server's clock.",
    RETRY_KEY: "Any unique text. A write that is sent again with the same key and body takes effect once.",
}
_MOST_ALIASES = 8
_ALIAS_CHARS = 600  # what PostgreSQL can index, at four bytes each


def written(caller: Caller, now: datetime | None) -> dict[str, str]:
    headers = {TIMEZONE: quote(caller.timezone, safe="/+:"), TRUST: str(caller.trust)}
    if caller.worktree:
        headers[WORKTREE] = _quoted(caller.worktree)
    if caller.project:
        headers[PROJECT] = _quoted(caller.project.name)
        headers[ALIASES] = ",".join(map(_quoted, caller.project.aliases))
    return headers | ({NOW: now.isoformat()} if now else {})


def caller_from(headers: Mapping[str, str], token: Token) -> Caller:
    timezone = required_text(unquote(headers.get(TIMEZONE) or "UTC"), "time zone")
    zone_named(timezone)
    return Caller(
        agent=token.agent,
        project=_project(headers),
        worktree=optional_text(unquote(headers.get(WORKTREE, "")), "worktree"),
        timezone=timezone,
        trust=Origin.parse(headers.get(TRUST) or token.trust).capped_at(token.trust),
        reads=frozenset(token.reads),
        writes=frozenset(token.writes),
    )


def time_from(headers: Mapping[str, str]) -> datetime | None:
    return parse_time(headers[NOW], NOW, UTC) if headers.get(NOW) else None


def _project(headers: Mapping[str, str]) -> ProjectRef | None:
    if not headers.get(PROJECT):
        return None
    listed = [unquote(each) for each in headers.get(ALIASES, "").split(",") if each]
    if len(listed) > _MOST_ALIASES:
        raise InvalidInput(f"The project has {len(listed)} aliases. Send at most {_MOST_ALIASES}.")
    aliases = tuple(required_text(each, "project's alias", _ALIAS_CHARS) for each in listed)
    return ProjectRef(required_text(unquote(headers[PROJECT]), "project"), aliases)


def _quoted(text: str) -> str:
    return quote(text, safe="/:", errors="replace")
