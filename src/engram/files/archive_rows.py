"""An export's rows, checked so that nothing gets into a store which it could not read again."""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import fields
from typing import Any

from engram.domain.caller import checked_agent, is_shared
from engram.domain.kinds import Answer, Kind, Layer, Link, Origin, Role, Status, Topic
from engram.domain.summaries import Aspect
from engram.files.archive import Archive, damaged
from engram.store import portable
from engram.store.journal import Effects
from engram.store.old_exports import OldExport
from engram.store.portable import Record
from engram.store.schema import FORMAT_VERSION
from engram.text import item_values

_CHOICES: dict[str, dict[str, Any]] = {
    "memories": {"kind": Kind, "layer": Layer, "status": Status, "origin": Origin},
    "turns": {"role": Role, "origin": Origin},
    "edges": {"relation": Link},
    "inbox": {"topic": Topic, "answer": Answer},
    "summary_points": {"aspect": Aspect, "origin": Origin},
    "fingerprint_keys": {"key": bytes.fromhex},
    "items": item_values.COLUMN_CHECKS,
}
_LEADS_TO = {"memories": "superseded_by", "branches": "parent"}


def checked_rows(archive: Archive, agent: str) -> Iterator[tuple[str, Record]]:
    """Each table's name with a row. One agent's export becomes that of `agent`."""
    order, reached = list(portable.carried()), 0
    leads: dict[str, tuple[str, int]] = {}
    for number, record in _current_records(archive):
        try:
            row, table = portable.row_from(record), record["table"]
            if reached > (reached := order.index(table)):
                raise ValueError(f"the rows of {table} are out of order")
            _check(table, row, archive.agent)
        except ValueError as cause:
            raise damaged(archive.path, number, str(cause).rstrip(".")) from None
        if table in _LEADS_TO and (onward := row[_LEADS_TO[table]]):
            leads[row["id"]] = onward, number
        yield table, row | {name: agent for name in ("namespace", "author") if row.get(name, "") == archive.agent}
    if circular := _on_a_circle({id_: onward for id_, (onward, _) in leads.items()}):
        raise damaged(archive.path, leads[circular][1], "the row leads back to itself")


def _current_records(archive: Archive) -> Iterator[tuple[int, Record]]:
    """With their line numbers. Those of an older format are counted anew once they are migrated."""
    if archive.version == FORMAT_VERSION:
        yield from archive
        return
    with closing(OldExport(archive.version)) as old:
        for number, record in archive:
            try:
                old.add(record)
            except ValueError as cause:
                raise damaged(archive.path, number, cause) from None
        yield from enumerate(old.migrated(), 2)


def _check(table: str, row: Record, owner: str | None) -> None:
    namespace = row["namespace"]
    if owner is not None and namespace != owner and not is_shared(namespace):
        raise ValueError(f"the namespace {namespace!r} does not belong in an export of {owner!r}")
    if namespace and not is_shared(namespace):
        checked_agent(namespace)
    for name, choice in _CHOICES.get(table, {}).items():
        if row[name] is not None:
            choice(row[name])
    if table == "journal" and not _are_effects(json.loads(row["effects"])):
        raise ValueError("its effects are not valid")


def _are_effects(effects: dict[str, Any]) -> bool:
    """Undoing puts the names in a memory's state into SQL."""
    shifts, columns = effects.get("memories"), set(portable.carried()["memories"].columns)
    return (
        effects.keys() <= {each.name for each in fields(Effects)}
        and isinstance(shifts, dict)
        and all(isinstance(shift, list) and len(shift) == 2 for shift in shifts.values())
        and all(isinstance(state, dict) and state.keys() <= columns for shift in shifts.values() for state in shift)
    )


def _on_a_circle(onward: Mapping[str, str]) -> str | None:
    first_reached_from: dict[str, str] = {}
    for start in onward:
        here = start
        while here in onward and here not in first_reached_from:
            first_reached_from[here], here = start, onward[here]
        if first_reached_from.get(here) == start:
            return here
    return None
