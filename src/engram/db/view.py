"""What one caller can see. Every query for a caller takes its conditions from here."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from engram.core.caller import SHARED, Caller
from engram.db import projects
from engram.db.database import Connection, Query, marks, new_id

GLOBAL = ""


class Where(NamedTuple):
    """A SQL condition with its parameters."""

    sql: str
    parameters: tuple[Any, ...] = ()

    def also(self, sql: str, *parameters: Any) -> "Where":
        return Where(f"{self.sql} AND {sql}", (*self.parameters, *parameters))

    def tested(self, rule: "Where", *, holds: bool = True) -> "Where":
        """Inside CASE, the rule cannot draw the planner away from the index that finds these few rows."""
        return self.also(f"(CASE WHEN {rule.sql} THEN 1 ELSE 0 END) = {holds:d}", *rule.parameters)


class Version(NamedTuple):
    revision: int
    epoch: str


@dataclass(frozen=True)
class View:
    agent: str
    project: str
    versions: dict[str, Version]
    """The namespaces that the caller may read, as of this transaction."""
    lapsed: dict[str, int] = field(default_factory=dict)
    """Row numbers, by id, of the memories that count as resolved because their `until` has come. Reads only."""

    @property
    def is_lapsed(self) -> str:
        return f"m.seq IN ({', '.join(map(str, self.lapsed.values()))})" if self.lapsed else "1 = 0"

    @property
    def projects(self) -> tuple[str, ...]:
        return (GLOBAL, self.project) if self.project else (GLOBAL,)

    def readable(self, table: str) -> Where:
        """The rows, of any table or alias, that are in a namespace which the caller may read."""
        return Where(f"{table}.namespace IN {marks(self.versions)}", tuple(self.versions))

    def here(self, table: str, among: Where) -> Where:
        """Those that are global, or in the caller's project."""
        return among.also(f"{table}.project IN {marks(self.projects)}", *self.projects)

    def own(self, table: str) -> Where:
        """For the log and what is made of it, which no other agent reads."""
        return self.here(table, Where(f"{table}.namespace = ?", (self.agent,)))

    def sees(self, namespace: str, project: str) -> bool:
        """The rule of `memories`, for a row that is read already."""
        return namespace in self.versions and project in self.projects

    def any_memory(self) -> Where:
        """Memories of every project, for look-ups by id."""
        return self.readable("m")

    def memories(self) -> Where:
        return self.here("m", self.readable("m"))

    def unshadowed(self) -> Where:
        return self.without_shadowed(self.memories())

    def without_shadowed(self, where: Where) -> Where:
        """Without the global memories whose key this project uses too. An agent's use hides no rule of the user's."""
        if not self.project:
            return where
        return where.also(
            "(m.project <> '' OR NOT EXISTS (SELECT 1 FROM memories o WHERE o.namespace IN (m.namespace, ?)"
            " AND o.key = m.key AND o.project = ? AND o.status <> 'superseded' AND o.status <> 'archived'"
            " AND o.origin <> 'untrusted' AND (o.origin <> 'agent' OR m.origin = 'agent' OR m.origin = 'untrusted'"
            " OR (m.kind <> 'feedback' AND m.layer <> 'invariant'))))",
            self.agent,
            self.project,
        )

    def turns(self) -> Where:
        return self.own("t")


def versions_for(caller: Caller) -> Query:
    """The query with which a view begins."""
    sql = f"SELECT name, revision, epoch FROM namespaces WHERE name = ? OR (name >= '{SHARED}' AND name < '{SHARED}0')"
    return f"{sql} ORDER BY name", [caller.agent]


def view_of(db: Connection, caller: Caller, project: str | None = None) -> View:
    """`project` is the id of the caller's, if that is known already."""
    rows = db.rows(*versions_for(caller))
    versions = {name: Version(revision, epoch) for name, revision, epoch in rows if caller.may_read(name)}
    if project is None:
        project = projects.find(db, caller, caller.project) if caller.project else GLOBAL
    return View(caller.agent, project, {caller.agent: Version(0, ""), **versions})


def next_revision(db: Connection, namespace: str) -> int:
    """Take the namespace for this transaction, and return the revision to stamp on what it changes."""
    revision: int = db.value(
        "INSERT INTO namespaces (name, revision, epoch) VALUES (?, 1, ?)"
        " ON CONFLICT (name) DO UPDATE SET revision = namespaces.revision + 1 RETURNING revision",
        [namespace, new_id()],
    )
    return revision


def new_epoch(db: Connection, namespace: str) -> None:
    """Tell readers that rows were deleted, so that they drop what they have cached."""
    db.run("UPDATE namespaces SET epoch = ? WHERE name = ?", [new_id(), namespace])
