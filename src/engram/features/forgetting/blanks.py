"""Finds a piece of text in every table that holds words, and takes it out, leaving the rest of each row."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from engram.core.fields import TEXTS
from engram.core.records import Memory
from engram.db import memories
from engram.db.database import Connection, Row, marks, new_id
from engram.db.view import Where, next_revision
from engram.features.forgetting import erasure
from engram.features.items import rows as items_rows
from engram.features.items.values import with_strings
from engram.language.shape import make_key, make_title
from engram.memories.drafts import has_generated_key
from engram.memories.echoes import BLANK
from engram.runtime import Context


class Place(NamedTuple):
    table: str
    called: str
    key: str
    texts: str
    json: str = ""
    is_remade: bool = False
    """Whether a row can simply go."""


# The inbox and the journal name memories, and hold none of their words but a key.
PLACES = (
    Place("memories", "memories", "id", " ".join(f'"{name}"' for name in (*TEXTS, "key")), "data"),
    Place("turns", "turns of the log", "seq", "text speaker ref"),
    Place("items", "items", "seq", "path", "data searched"),
    Place("summary_points", "summaries", "seq", "text", is_remade=True),
    Place("evidence", "evidence for habits", "turn", "text", is_remade=True),
    Place("entity_aliases", "aliases", "alias", "name entity", is_remade=True),
    Place("anchor_marks", "checks of the code", "memory", "", "marks", is_remade=True),
    Place("branches", "branches of the tree", "id", "name summary"),
)


@dataclass(frozen=True)
class Blot:
    text: Callable[[str], str]
    """The text as it should be."""
    hint: str = ""
    """Lower-case ASCII that any text to change must hold."""
    data: Callable[[Any], Any] | None = None

    @classmethod
    def of(cls, literal: str) -> "Blot":
        """In any case and spacing, and also inside a longer word."""
        pattern = re.compile(r"\s+".join(map(re.escape, literal.split())), re.IGNORECASE)
        hint = max(re.findall(r"[a-z0-9]++", literal.lower()), key=len, default="")
        return cls(lambda text: pattern.sub(BLANK, text), hint)

    def json(self, value: Any) -> Any:
        return self.data(value) if self.data else with_strings(value, self.text, keys=True)


class Holder(NamedTuple):
    place: Place
    namespace: str
    key: Any


def holders(db: Connection, blot: Blot, namespaces: Collection[str] | None, *, format_: int = 2) -> list[Holder]:
    """In these namespaces, or in all."""
    where = Where("1 = 1") if namespaces is None else Where(f"namespace IN {marks(namespaces)}", tuple(namespaces))
    return [
        Holder(place, row[0], row[1])
        for place in PLACES
        if format_ > 1 or place.table != "evidence"
        for row in _rows(db, place, _hinted(where, place, blot.hint))
        if _changes(place, row, blot)
    ]


def blot_out(ctx: Context, db: Connection, blot: Blot, found: list[Holder]) -> None:
    """What was derived from a changed turn goes too, since it may quote a part that the blot does not match."""
    said: dict[str, dict[int, str]] = {}
    for place, namespace, key in found:
        where = Where(f"namespace = ? AND {place.key} = ?", (namespace, key))
        for row in list(_rows(db, place, where)):
            if not (changes := _changes(place, row, blot)):
                continue
            revision = next_revision(db, namespace)
            if place.table == "turns" and "text" in changes:
                said.setdefault(namespace, {})[key] = changes.pop("text")
            if place.table == "memories":
                _blot_memory(ctx, db, memories.select(db, memories.with_ids([key]))[0], blot)
            elif place.table == "items" and "path" in changes:
                items_rows.delete(db, Where("i.seq = ?", (key,)))
            elif place.table == "items":
                items_rows.rewrite(db, key, revision, *(blot.json(json.loads(each)) for each in row[-2:]))
            elif place.is_remade:
                db.run(f"DELETE FROM {place.table} WHERE {where.sql}", where.parameters)
            elif changes:
                columns = ", ".join(f"{name} = ?" for name in changes)
                db.run(f"UPDATE {place.table} SET {columns} WHERE {where.sql}", [*changes.values(), *where.parameters])
    for namespace, texts in said.items():
        erasure.rewrite_turns(ctx, db, namespace, texts)


def _hinted(where: Where, place: Place, hint: str) -> Where:
    columns = f"{place.texts} {place.json}".split()
    either = " OR ".join(f"lower({name}) LIKE ?" for name in columns)
    return where.also(f"({either})", *[f"%{hint}%"] * len(columns)) if hint else where


def _rows(db: Connection, place: Place, where: Where) -> Iterator[Row]:
    columns = ", ".join(f"namespace {place.key} {place.texts} {place.json}".split())
    for rows in db.batches(f"SELECT {columns} FROM {place.table} WHERE {where.sql}", where.parameters, 500):
        yield from rows


def _changes(place: Place, row: Row, blot: Blot) -> dict[str, str]:
    changes, names = {}, place.texts.split()
    for name, value in zip(names, row[2:], strict=False):
        if value and (left := blot.text(value)) != value:
            changes[name] = left
    for name, value in zip(place.json.split(), row[2 + len(names) :], strict=True):
        if (left := blot.json(data := json.loads(value))) != data:
            changes[name] = json.dumps(left, ensure_ascii=False)
    return changes


def _blot_memory(ctx: Context, db: Connection, before: Memory, blot: Blot) -> None:
    """A generated title or key has the text's words in another form, or cut short, so they are made anew."""
    fields: dict[str, Any] = {name: blot.text(value) for name in TEXTS if (value := getattr(before, name))}
    if before.title == make_title(before.text):
        fields["title"] = make_title(fields["text"])
    after = replace(before, **fields, data=blot.json(before.data))
    erasure.revise(ctx, db, before, after)
    wanted = make_key(after.title)
    if blot.text(before.key) != before.key or (has_generated_key(before) and not before.key.startswith(wanted)):
        key = f"{wanted}-{new_id(4)}"
        for version in memories.select(db, Where("m.namespace = ? AND m.key = ?", (before.namespace, before.key))):
            memories.change(db, version, next_revision(db, before.namespace), key=key)
        quoted = [json.dumps(each, ensure_ascii=False) for each in (before.key, key)]
        db.run("UPDATE inbox SET details = replace(details, ?, ?) WHERE namespace = ?", [*quoted, before.namespace])
