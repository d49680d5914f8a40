"""Adds an export's rows to a store, in one transaction. What the store has stays, and what it forgot stays out."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby

from engram.core.caller import is_shared
from engram.core.checks import with_strings
from engram.core.errors import InvalidInput
from engram.core.fields import DETAILS
from engram.core.kinds import Event, Link, Status, Topic
from engram.core.records import Memory
from engram.db import edges, entities, feed, fingerprints, inbox, memories, turns
from engram.db.database import WHOLE_STORE, Connection, marks, new_id
from engram.db.fingerprints import Fingerprints, of_id
from engram.db.holdings import drop_with
from engram.db.view import View, Where, next_revision
from engram.features.exporting.reports import ArchiveImported
from engram.features.exporting.rows import Record, carried
from engram.features.forgetting.blanks import Edit, apply_edit, holders
from engram.features.forgetting.copies import blank_again, erase_again
from engram.features.forgetting.screening import screen_log
from engram.features.items.values import as_json
from engram.features.tree import rows as tree_rows
from engram.memories.echoes import blanked
from engram.memories.erasure import note_scrub_due, scrub_if_due
from engram.runtime import Context, every_holding
from engram.search.index import Indexer

Choose = Callable[[Connection, View], tuple[Iterable[tuple[str, Record]], list[str]]]
"""Within the transaction, gives the rows that come in, and notices."""


class _DryRun(Exception):
    """Rolls the transaction back."""


def merge_rows(ctx: Context, rows: Iterable[tuple[str, Record]], embed: bool, dry_run: bool) -> ArchiveImported:
    """The rows keep their trust and their authors, so this is only for who holds the store."""
    ctx.caller.require_store("Importing an export")
    return _merge(ctx, lambda db, view: (rows, []), embed, dry_run, is_screened=False)


def merge_chosen(ctx: Context, choose: Choose, embed: bool, dry_run: bool) -> ArchiveImported:
    """For any caller. What was said off the record stays out, as with any write to the log."""
    return _merge(ctx, choose, embed, dry_run, is_screened=True)


def _merge(ctx: Context, choose: Choose, embed: bool, dry_run: bool, *, is_screened: bool) -> ArchiveImported:
    ctx = replace(ctx, caller=replace(ctx.caller, project=None))  # the current folder's must not join the export's
    indexer = Indexer(ctx, [], embed)
    with suppress(_DryRun), ctx.write([WHOLE_STORE]) as (db, view):
        rows, notices = choose(db, view)
        imported = _Merge(ctx, db, indexer).run(rows)
        imported.notices[:0] = notices
        if is_screened and "turns" in imported.added:
            screen_log(ctx, db)
        if dry_run:
            raise _DryRun
        ctx.conclude(db, imported)
    if not dry_run:
        scrub_if_due(ctx)
        indexer.finish()
    return imported


class _Merge:
    def __init__(self, ctx: Context, db: Connection, indexer: Indexer) -> None:
        self._ctx, self._db, self._indexer = ctx, db, indexer
        self._revisions: dict[str, int] = {}
        self._notices: list[str] = []
        self._last_own = db.value("SELECT coalesce(max(seq), 0) FROM memories")
        self._hashes = fingerprints.by_namespace(db)
        prints = {name: Fingerprints(db, name) for name in self._hashes}
        self._forgot = {name: each.among(self._hashes[name]) for name, each in prints.items()}
        self._edits = {name: Edit.of_fingerprints(it, it.literals) for name, it in prints.items() if it.literals}
        self._said_anew = {each for name, edit in self._edits.items() for each in holders(db, edit, [name])}
        """The store's own rows with a text that was erased everywhere."""
        sessions = "SELECT namespace, project, session FROM"
        self._own_sessions = set(db.rows(f"{sessions} session_progress UNION {sessions} summary_points"))
        self._own_branches = set(db.column("SELECT id FROM branches"))
        self._latest_turns: dict[tuple[str, str, str], tuple[int, int]] = {}
        self._twins: dict[str, str] = {}
        """For a turn or a branch of the file, the store's own that is the same."""
        self._kept_out: set[str] = set()
        """The file's memories that were erased here."""
        self._doomed: list[str] = []
        """Those whose text was. They come in and are erased, which takes their words from the file's other rows."""
        self._outdated: list[Record] = []
        """Those that the store has, and the file has a later version of."""
        self._rivals: list[Record] = []
        """Those whose key was taken."""

    def run(self, rows: Iterable[tuple[str, Record]]) -> ArchiveImported:
        before, counted = self._counts(), Counter[str]()
        special: dict[str, Callable[[Record], None]] = {
            "projects": self._add_project,
            "memories": self._add_memory,
            "turns": self._add_turn,
            "branches": self._add_branch,
            "items": self._add_item,
        }
        for table, group in groupby(rows, key=lambda pair: pair[0]):
            its = (row for _, row in group)
            for row in _parents_first(its) if table == "branches" else its:
                counted[table] += 1
                special.get(table, partial(self._add_other, table))(row)
        superseded = sum(map(self._catch_up, self._outdated))
        for row in self._rivals:
            self._settle_key(row)
        self._extend_sessions()
        self._spare_own_memories()
        self._forget_again()
        added = {table: count - before[table] for table, count in self._counts().items() if count > before[table]}
        forgotten = len(self._kept_out) + len(self._doomed)
        return ArchiveImported(
            rows=dict(counted), added=added, superseded=superseded, forgotten=forgotten, notices=self._notices
        )

    def _add_project(self, row: Record) -> None:
        for name in (row["name"], f"{row['name']}-{row['id']}"):  # another project may have its name
            self._insert("projects", row | {"name": name})

    def _add_memory(self, row: Record) -> None:
        namespace, is_current = row["namespace"], row["status"] != Status.SUPERSEDED
        if self._is_stored("memories", row):
            if not is_current and row["superseded_by"]:
                self._outdated.append(row)
            return
        if (forgot := self._forgot.get(namespace)) and forgot(of_id(row["id"])):
            self._kept_out.add(row["id"])
            return
        key = row["key"]
        if forgot and forgot(row["text"]):
            self._doomed.append(row["id"])
        if is_current and self._holder(row):
            self._rivals.append(row)
            key = f"{key}-{new_id(4)}"
        self._insert("memories", row | {"key": key, "digest": memories.digest(row["text"])})
        ((number, memory),) = memories.numbered(self._db, memories.with_ids([row["id"]])).items()
        entities.add(self._db, memory, number)
        self._indexer.add(self._db, memory, number, self._revision(namespace))
        if is_current:
            feed.record(self._db, Event.CREATED, [memory.id])

    def _add_turn(self, row: Record) -> None:
        if self._is_stored("turns", row):
            return
        if not self._insert("turns", row):  # both stores logged the same event
            sql = "SELECT id FROM turns WHERE namespace = ? AND event = ?"
            self._twins[row["id"]] = self._db.value(sql, [row["namespace"], row["event"]])
            return
        ((number, turn),) = turns.numbered(self._db, Where("t.id = ?", (row["id"],))).items()
        self._indexer.add(self._db, turn, number, self._revision(turn.namespace))
        self._latest_turns[_session_of(row)] = number, row["at"]

    def _add_item(self, row: Record) -> None:
        if forgot := self._forgot.get(row["namespace"]):
            for name in ("data", "searched"):
                row[name] = as_json(with_strings(json.loads(row[name]), lambda text: blanked(text, forgot)[0]))
        self._insert("items", row)

    def _add_other(self, table: str, row: Record) -> None:
        if table == "summary_points" and _session_of(row) in self._own_sessions:
            return
        holding = every_holding()[table]
        row |= {name: self._twins.get(row[name], row[name]) for name in (*holding.goes_with, *holding.outlives)}
        for name in holding.turn_numbers:
            id_ = self._twins.get(row[name], row[name] or "")
            row[name] = self._db.value("SELECT coalesce(max(seq), 0) FROM turns WHERE id = ?", [id_])
        self._insert(table, row)

    def _add_branch(self, row: Record) -> None:
        """A scope has one root, and branches of one name in one place become one."""
        if self._is_stored("branches", row):
            return
        row["parent"] = self._twins.get(row["parent"], row["parent"])
        if self._own_branches:  # their centres may come from another model
            row |= {"centre": None, "changed": 1}
        same = Where("namespace = ? AND project = ? AND retired = 0", (row["namespace"], row["project"]))
        found = tree_rows.select(self._db, same.also("parent = ? AND name = ?", row["parent"], row["name"]))
        if not row["retired"] and (own := [each for each in found if each.id in self._own_branches]):
            self._twins[row["id"]] = own[0].id
        else:
            self._insert("branches", row | {"revision": 0})

    def _catch_up(self, row: Record) -> bool:
        """Retire a memory of the store if the file brought its successor."""
        brought = memories.select(self._db, Where("m.id = ? AND m.seq > ?", (row["superseded_by"], self._last_own)))
        memory = self._memory(row["id"])
        if not brought or memory.status is Status.SUPERSEDED or brought[0].id in self._doomed:
            return False
        if memories.latest_version(self._db, brought[0]).id == memory.id:
            return False
        self._change(memory, **{name: row[name] for name in ("status", "superseded_at", "superseded_by")})
        return True

    def _settle_key(self, row: Record) -> None:
        """It came with a key that was taken. Only the user can say which of two different texts holds."""
        memory, holder = self._memory(row["id"]), self._holder(row)
        if memory.id in self._doomed:
            return
        if not holder:
            self._change(memory, key=row["key"])
        elif _says_the_same(memory, holder):
            ended = max(memory.observed_at, holder.observed_at)
            self._change(memory, key=holder.key, status=Status.SUPERSEDED, superseded_at=ended, superseded_by=holder.id)
        else:
            edges.add(self._db, memory.namespace, memory.id, Link.CONTRADICTS, holder.id)
            newest_first = sorted([memory, holder], key=lambda each: each.observed_at, reverse=True)
            inbox.add(self._db, Topic.CONFLICT, newest_first, row["project"], self._ctx.now)
            self._notices.append(
                f"The key {holder.key} was taken, so the file's memory is {memory.key}. See `engram review`."
            )

    def _extend_sessions(self) -> None:
        """A session that the store had summarises its new turns itself."""
        self._db.run_many(
            "UPDATE session_progress SET last_turn = ?, last_at = ?"
            " WHERE namespace = ? AND project = ? AND session = ?",
            [(*last, *session) for session, last in self._latest_turns.items() if session in self._own_sessions],
        )

    def _spare_own_memories(self) -> None:
        """An import erases nothing, and a fingerprint of a stored memory would erase it from the backups."""
        spared = []
        for namespace, new in fingerprints.by_namespace(self._db, beyond=self._hashes).items():
            prints, needless = Fingerprints(self._db, namespace), set[str]()
            sql = "SELECT id, text FROM memories WHERE namespace = ? AND seq <= ?"
            for batch in self._db.batches(sql, [namespace, self._last_own], 500):
                for id_, text in batch:
                    if found := new.intersection([*prints.hashes(of_id(id_)), *prints.hashes(text)]):
                        needless |= found
                        spared.append(id_)
            prints.drop(needless)
        if spared:
            named = ", ".join(spared)
            self._notices.append(f"Forgotten in the exported store, but still here: {named}. Use `engram forget`.")

    def _forget_again(self) -> None:
        drop_with(self._db, every_holding().values(), "memories", self._kept_out)
        erase_again(self._ctx, self._db, self._doomed)
        logs = {namespace for namespace, _, _ in self._latest_turns if not is_shared(namespace)} & self._forgot.keys()
        for namespace in sorted(logs):
            blank_again(self._ctx, self._db, namespace, self._forgot[namespace])
        for namespace, edit in self._edits.items():
            brought = [each for each in holders(self._db, edit, [namespace]) if each not in self._said_anew]
            apply_edit(self._ctx, self._db, edit, brought)
        if self._kept_out or self._doomed or logs or self._edits:
            note_scrub_due(self._db)

    def _is_stored(self, table: str, row: Record) -> bool:
        found = self._db.column(f"SELECT namespace FROM {table} WHERE id = ?", [row["id"]])
        if found and found[0] != row["namespace"]:
            raise InvalidInput(
                f"This store already holds that export's rows as those of {found[0]!r}, so nothing was imported. "
                "Import it as that agent, or into another store."
            )
        return bool(found)

    def _insert(self, table: str, row: Record) -> bool:
        revision = self._revision(row["namespace"]) if row["namespace"] else 0
        if "revision" in every_holding()[table].table.columns:
            row = {"revision": revision} | row
        columns = ", ".join(f'"{name}"' for name in row)
        sql = f"INSERT INTO {table} ({columns}) VALUES {marks(row)} ON CONFLICT DO NOTHING"
        return bool(self._db.run(sql, list(row.values())))

    def _holder(self, row: Record) -> Memory | None:
        home = Where("m.namespace = ? AND m.project = ? AND m.key = ?", (row["namespace"], row["project"], row["key"]))
        return next(iter(memories.select(self._db, home.also(memories.LATEST))), None)

    def _memory(self, id_: str) -> Memory:
        return memories.select(self._db, memories.with_ids([id_]))[0]

    def _change(self, memory: Memory, **values: object) -> None:
        memories.change(self._db, memory, self._revision(memory.namespace), **values)

    def _revision(self, namespace: str) -> int:
        if namespace not in self._revisions:
            self._revisions[namespace] = next_revision(self._db, namespace)
        return self._revisions[namespace]

    def _counts(self) -> dict[str, int]:
        return {table: self._db.value(f"SELECT count(*) FROM {table}") for table in carried()}


def _session_of(row: Record) -> tuple[str, str, str]:
    return row["namespace"], row["project"], row["session"]


def _says_the_same(memory: Memory, holder: Memory) -> bool:
    """An untrusted twin may not swallow a trusted one."""
    is_alike = all(getattr(memory, name) == getattr(holder, name) for name in ("text", *DETAILS, "status"))
    return is_alike and holder.origin.trust >= memory.origin.trust


def _parents_first(rows: Iterable[Record]) -> list[Record]:
    listed = list(rows)
    ids, children = {row["id"] for row in listed}, defaultdict(list)
    for row in listed:
        children[row["parent"] if row["parent"] in ids else tree_rows.TOP].append(row)
    ordered = children.pop(tree_rows.TOP, [])
    for row in ordered:  # it grows as it is walked
        ordered += children.pop(row["id"], [])
    return ordered
