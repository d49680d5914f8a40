"""The operations that syncing a folder needs, on a store that may be here or behind a server."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from engram.domain.caller import Caller
from engram.domain.copies import Snapshot
from engram.domain.kinds import Link
from engram.domain.records import Memory, Remembered
from engram.domain.requests import Draft
from engram.recall import lookup, snapshot
from engram.runtime import Context
from engram.write import syncing

P = ParamSpec("P")
T = TypeVar("T")


class Runner(Protocol):
    def __call__(self, operation: Callable[Concatenate[Context, P], T], *args: P.args, **kwargs: P.kwargs) -> T: ...


@dataclass(frozen=True)
class StoreSide:
    caller: Caller
    run: Runner

    def get(self, name: str) -> Memory:
        return self.run(lookup.get, name)

    def history(self, name: str) -> list[Memory]:
        return self.run(lookup.history, name)

    def look(self, ids: list[str], project_only: bool = False, texts: dict[str, str] | None = None) -> Snapshot:
        return self.run(snapshot.snapshot, ids, project_only, texts)

    def take_edit(self, name: str, changes: dict[str, Any]) -> Remembered:
        return self.run(syncing.take_edit, name, changes)

    def relink(self, source: str, target: str, link: Link, is_linked: bool) -> None:
        self.run(syncing.take_link, source, target, str(link), is_linked)

    def report_deleted(self, name: str) -> Memory:
        return self.run(syncing.report_deleted, name)

    def withdraw_question(self, name: str) -> Memory:
        return self.run(syncing.withdraw_question, name)

    def receive(self, draft: Draft) -> Remembered:
        return self.run(syncing.receive, draft)
