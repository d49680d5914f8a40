"""What a token may bring in of an export: no trust, author or namespace that it lacks, and no hold on others' rows."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator

from engram.core import limits
from engram.core.caller import Caller, is_shared
from engram.core.checks import checked_data, checked_fraction, optional_text, with_strings
from engram.core.errors import InvalidInput, NotAllowed
from engram.core.fields import FIELDS, TEXTS
from engram.core.kinds import Layer, Origin, Status
from engram.core.records import GUARDS
from engram.db import memories
from engram.db.database import Connection, chunks, marks, new_id
from engram.db.view import View
from engram.features.exporting.rows import FOR_WRITERS, Record
from engram.language.secrets import REDACTED, redact, redact_data
from engram.language.shape import make_key, make_title
from engram.memories.drafts import is_guarded
from engram.runtime import Context, every_holding

Rows = list[tuple[str, Record]]
# The rest records what the user decided, or would let the user's next undo or answer do what the token may not.
_FOR_AGENTS = ("projects", "project_aliases", "memories", "turns", "sessions", "session_progress", "edges", "items")
_NEVER_SHARED = ("turns", "sessions", "session_progress", "summary_points", "evidence", "cursors", *FOR_WRITERS)
_OTHER_WORDS = ("name", "session", "reason", "action", "actor", "details", "effects")
_WITH_IDS = ("memories", "turns", "inbox", "journal", "branches")
_WHOLES = ("inbox", "journal")
_HASH = re.compile(r"(?:w\d\d)?[0-9a-f]{32}")


def without_secrets(record: Record, labels: set[str]) -> Record:
    """`labels` gains the sorts of secret that were removed."""

    def clean(text: str) -> str:
        left, found = redact(f"{text} ")  # a lone word is no id
        labels.update(found)
        return (left.strip() or REDACTED) if found else text

    holding, changed = every_holding()[record["table"]], dict(record)
    for name in {*(holding.words.columns if holding.words else ()), *_OTHER_WORDS} & record.keys():
        is_quoted = holding.json.get(name) is str
        value = json.loads(record[name]) if is_quoted else record[name]
        left, found = redact_data(value) if name in ("data", "key", "session") else (with_strings(value, clean), [])
        labels.update(found)
        if left != value:
            changed[name] = json.dumps(left, ensure_ascii=False) if is_quoted else left
    if holding.name == "memories" and changed != record:  # these two may have a secret cut short or respelled
        if record["title"] == make_title(record["text"]):
            changed["title"] = make_title(changed["text"])
        if record["key"].startswith(make_key(record["title"])) and changed["title"] != record["title"]:
            changed["key"] = make_key(changed["title"])
    return changed


def admitted(ctx: Context, db: Connection, view: View, rows: Rows) -> tuple[Rows, list[str]]:
    """The rows that may come in, as the caller's own, and what to tell of the others."""
    caller, notices = ctx.caller, []
    refused = {number for number, (table, row) in enumerate(rows) if not _may_bring(caller, table, row)}
    if closed := sorted({row["namespace"] for _, row in rows if not caller.may_write(row["namespace"])}):
        notices.append(f"Left out, since this token may not write there: {', '.join(closed)}.")
    if caller.trust is not Origin.USER:
        notices.append(
            f"This token's trust is {caller.trust}, so nothing ranks higher, or is an invariant or a guard."
            " Earlier versions, the inbox and the journal were left out."
        )
    foreign = _held_by_others(db, caller, {name for table, row in rows for name in _named_by(table, row)})
    if any(table in _WITH_IDS and row["id"] in foreign for n, (table, row) in enumerate(rows) if n not in refused):
        raise NotAllowed(
            "This store already holds that export's rows for another agent, so nothing was imported."
            " Use that agent's token, or another store."
        )
    left_out = _with_dependants(rows, refused, foreign)
    if count := len(left_out - refused):
        notices.append(f"Rows that concern what this token may not bring or change were left out: {count:,}.")
    kept = [(table, row) for number, (table, row) in enumerate(rows) if number not in left_out]
    if any(row.get("author", caller.agent) != caller.agent for _, row in kept):
        notices.append(f"What other agents wrote now has {caller.agent!r} as its author.")
    guarded = set() if caller.trust is Origin.USER else _guarded_keys(db, view, kept)
    return [(table, _as_callers(ctx, table, row, guarded)) for table, row in kept], notices


def _may_bring(caller: Caller, table: str, row: Record) -> bool:
    if not caller.may_write(row["namespace"]) or (is_shared(row["namespace"]) and table in _NEVER_SHARED):
        return False
    return caller.trust is Origin.USER or (table in _FOR_AGENTS and row.get("status") != Status.SUPERSEDED)


def _named_by(table: str, row: Record) -> set[str]:
    """Every string of the row that could be an id. An undo or an answer acts on those inside its JSON."""
    holding, named = every_holding()[table], set[str]()

    def note(text: str) -> str:
        named.add(text)
        return text

    for name in ("id", "superseded_by", "parent", *holding.goes_with, *holding.outlives, *holding.turn_numbers):
        named.add(row.get(name) or "")
    for name in ("details", "effects"):
        with_strings(json.loads(row.get(name, "{}")), note, keys=True)
    return {each for each in named if 0 < len(each) <= limits.NAME_CHARS and each.isprintable()}


def _held_by_others(db: Connection, caller: Caller, ids: set[str]) -> set[str]:
    return {
        id_
        for table in _WITH_IDS
        for some in chunks(sorted(ids))
        for id_, namespace in db.rows(f"SELECT id, namespace FROM {table} WHERE id IN {marks(some)}", some)
        if not caller.may_write(namespace)
    }


def _with_dependants(rows: Rows, refused: set[int], foreign: set[str]) -> set[int]:
    """The numbers of these rows, and of all that lead to one of them or to a foreign id."""
    naming = defaultdict(list)
    for number, (table, row) in enumerate(rows):
        for name in _named_by(table, row):
            naming[name].append(number)
    left_out, pending = set[int](), [*refused, *(number for id_ in foreign for number in naming[id_])]
    while pending:
        if (number := pending.pop()) not in left_out:
            left_out.add(number)
            pending += (each for id_ in _lost_with(*rows[number]) for each in naming.pop(id_, ()))
    return left_out


def _lost_with(table: str, row: Record) -> Iterator[str]:
    """A question or an entry of the journal makes no sense without one of its memories."""
    if table in _WITH_IDS:
        yield row["id"]
    yield from (row[name] for name, whole in every_holding()[table].goes_with.items() if whole in _WHOLES)


def _guarded_keys(db: Connection, view: View, rows: Rows) -> set[str]:
    keys = sorted({row["key"] for table, row in rows if table == "memories"})
    found = (memories.select(db, view.any_memory().also(f"m.key IN {marks(some)}", *some)) for some in chunks(keys))
    return {each.key for some in found for each in some if is_guarded(each)}


def _as_callers(ctx: Context, table: str, row: Record, guarded: set[str]) -> Record:
    caller, row = ctx.caller, dict(row)
    _check_sizes(ctx, table, row)
    if "origin" in row:
        row["origin"] = str(Origin(row["origin"]).capped_at(caller.trust))
    if table == "journal":
        effects = json.loads(row["effects"])
        for state in (state for shift in effects["memories"].values() for state in shift):
            if state.keys() & {"id", "namespace", "author"}:
                raise InvalidInput("An entry of the export's journal is not valid, so nothing was imported.")
        row["actor"] = caller.agent if is_shared(row["namespace"]) else row["actor"]
    if table == "memories":
        row["author"] = caller.agent
        if caller.trust is not Origin.USER:
            data = {name: value for name, value in json.loads(row["data"]).items() if name != GUARDS}
            row |= {"data": json.dumps(data, ensure_ascii=False), "superseded_by": None, "superseded_at": None}
            row["layer"] = str(Layer.LONG) if row["layer"] == Layer.INVARIANT else row["layer"]
            row["key"] += f"-{new_id(4)}" if row["key"] in guarded else ""  # or it could hide the user's rule
    return row


def _check_sizes(ctx: Context, table: str, row: Record) -> None:
    """As for any write."""
    most = ctx.settings.store.max_text
    try:
        if table == "fingerprints" and not _HASH.fullmatch(row["hash"]):
            raise InvalidInput("Its hash is not valid.")
        if table == "turns":
            optional_text(row["text"], "text", most)
        if table == "memories":
            checked_data(json.loads(row["data"]), most)
            for name in TEXTS:
                optional_text(row[name], name, most if name == "text" else FIELDS[name].limit)
            for name in ("importance", "confidence"):
                checked_fraction(row[name], name, 0)
    except InvalidInput as error:
        raise InvalidInput(f"Nothing was imported, because of a row of the export's {table}: {error}") from None
