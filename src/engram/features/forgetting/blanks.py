"""Finds a piece of text in every table that holds words, and takes it out, leaving the rest of each row."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from engram.core.checks import with_strings
from engram.core.fields import TEXTS
from engram.core.records import Memory
from engram.db import inbox, memories
from engram.db.database import Connection, marks, new_id
from engram.db.fingerprints import Fingerprints
from engram.db.holdings import Holding, Words
from engram.db.schema import FORMAT_VERSION, shared_tables
from engram.db.view import Where, next_revision
from engram.language.shape import make_key, make_title
from engram.memories import erasure
from engram.memories.drafts import has_generated_key
from engram.memories.echoes import BLANK
from engram.runtime import Context, every_holding


@dataclass(frozen=True)
class Edit:
    """A change to make in every text."""

    text: Callable[[str], str]
    """The text as it should be."""
    hint: str = ""
    """Lower-case ASCII that any text to change must hold."""
    data: Callable[[Any], Any] | None = None
    """The same for JSON, if changing each of its strings is not enough."""

    @classmethod
    def of(cls, literal: str) -> "Edit":
        """In any case and spacing, and also inside a longer word."""
        pattern = re.compile(r"\s+".join(map(re.escape, literal.split())), re.IGNORECASE)
        hint = max(re.findall(r"[a-z0-9]++", literal.lower()), key=len, default="")
        return cls(lambda text: pattern.sub(BLANK, text), hint)

    @classmethod
    def of_fingerprints(cls, prints: Fingerprints, hashes: Collection[str]) -> "Edit":
        """For texts that were erased everywhere, and are known only by these hashes."""
        return cls(lambda text: prints.without_literals(text, BLANK, hashes))

    def json(self, value: Any) -> Any:
        return self.data(value) if self.data else with_strings(value, self.text, keys=True)


class Holder(NamedTuple):
    """A row that an edit changes."""

    table: str
    words: Words
    namespace: str
    key: Any


def holders(
    db: Connection, edit: Edit, namespaces: Collection[str] | None, *, format_: int = FORMAT_VERSION
) -> list[Holder]:
    """In these namespaces, or in all."""
    where = Where("1 = 1") if namespaces is None else Where(f"namespace IN {marks(namespaces)}", tuple(namespaces))
    return [
        Holder(holding.name, holding.words, namespace, key)
        for holding in every_holding().values()
        if holding.words and holding.name in shared_tables(format_)
        for namespace, key, _ in _changed_rows(db, holding, holding.words, where, edit)
    ]


def apply_edit(ctx: Context, db: Connection, edit: Edit, found: list[Holder]) -> None:
    """What was made of a changed turn goes too, since it may quote a part that the edit does not match."""
    said: dict[str, dict[int, str]] = {}
    for table, words, namespace, key in found:
        where = Where(f"namespace = ? AND {words.key} = ?", (namespace, key))
        for *_, changes in list(_changed_rows(db, every_holding()[table], words, where, edit)):
            revision = next_revision(db, namespace)
            if table == "turns" and "text" in changes:
                said.setdefault(namespace, {})[key] = changes.pop("text")
            if table == "memories":
                _edit_memory(ctx, db, memories.select(db, memories.with_ids([key]))[0], edit)
            elif words.rewrite:
                words.rewrite(db, key, revision, changes)
            elif words.is_remade:
                db.run(f"DELETE FROM {table} WHERE {where.sql}", where.parameters)
            elif changes:
                columns = ", ".join(f'"{name}" = ?' for name in changes)
                db.run(f"UPDATE {table} SET {columns} WHERE {where.sql}", [*changes.values(), *where.parameters])
    for namespace, texts in said.items():
        erasure.rewrite_turns(ctx, db, namespace, texts)


def _changed_rows(
    db: Connection, holding: Holding, words: Words, where: Where, edit: Edit
) -> Iterator[tuple[str, Any, dict[str, str]]]:
    """Each row's namespace and key, and the new value of each column that changes."""
    columns = [f'"{name}"' for name in words.columns]
    if edit.hint:
        either = " OR ".join(f"lower({name}) LIKE ?" for name in columns)
        where = where.also(f"({either})", *[f"%{edit.hint}%"] * len(columns))
    sql = f"SELECT namespace, {words.key}, {', '.join(columns)} FROM {holding.name} WHERE {where.sql}"
    for rows in db.batches(sql, where.parameters, 500):
        for namespace, key, *values in rows:
            changes = {}
            for name, value in zip(words.columns, values, strict=True):
                if name in holding.json:
                    if (left := edit.json(data := json.loads(value))) != data:
                        changes[name] = json.dumps(left, ensure_ascii=False)
                elif value and (left := edit.text(value)) != value:
                    changes[name] = left
            if changes:
                yield namespace, key, changes


def _edit_memory(ctx: Context, db: Connection, before: Memory, edit: Edit) -> None:
    """A generated title or key has the text's words in another form, or cut short, so they are made anew."""
    fields: dict[str, Any] = {name: edit.text(value) for name in TEXTS if (value := getattr(before, name))}
    if before.title == make_title(before.text):
        fields["title"] = make_title(fields["text"])
    after = replace(before, **fields, data=edit.json(before.data))
    erasure.revise(ctx, db, before, after)
    wanted = make_key(after.title)
    if edit.text(before.key) != before.key or (has_generated_key(before) and not before.key.startswith(wanted)):
        key = f"{wanted}-{new_id(4)}"
        for version in memories.select(db, Where("m.namespace = ? AND m.key = ?", (before.namespace, before.key))):
            memories.change(db, version, next_revision(db, before.namespace), key=key)
        inbox.rename_key(db, before.namespace, before.key, key)
