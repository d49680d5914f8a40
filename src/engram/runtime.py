"""Operations, and what they run on: an open store, and one request's view of it.

An operation is a function whose first argument is a `Context`. It validates, redacts and applies the rules
itself, so every way in gets the same behaviour.
"""

import sys
import threading
import time
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from functools import cache
from importlib import import_module
from pkgutil import walk_packages
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from engram.core.caller import Caller
from engram.core.errors import StoreDamaged
from engram.core.paths import data_folder, store_name
from engram.core.settings import Settings
from engram.core.times import parse_time, system_clock, zone_named
from engram.db import feed, meta, projects
from engram.db.database import ALL_SHARED, Connection
from engram.db.holdings import DECLARED, Holding
from engram.db.lapsed import ENDING, lapsed
from engram.db.opening import open_store
from engram.db.schema import shared_tables
from engram.db.uses import UseCounter
from engram.db.view import View, versions_for, view_of
from engram.language.provider import EncoderProvider

if TYPE_CHECKING:
    from engram.db.meilisearch import Mirror
    from engram.llm.meter import Llm

T = TypeVar("T")
SCREENING_DUE = "screening_due"
_ALWAYS_CACHED, _CACHE_BYTES = 256, 256 * 2**20


class Runtime:
    """An open store with its model and caches. It serves any number of callers and threads."""

    def __init__(self, location: str, settings: Settings, *, is_copy: bool = False) -> None:
        self.settings, self.is_copy = settings, is_copy
        self.database = open_store(location, settings, is_copy=is_copy)
        self.name = store_name(location)
        self.encoders = EncoderProvider(settings.encoder, data_folder() / "model-unavailable")
        self.uses = UseCounter(self.database)
        self.mirror = self._open_mirror() if settings.meilisearch.url else None
        self.asked_at = 0.0
        """When the latest request came, by the monotonic clock. Background jobs wait for a pause."""
        self._cache: dict[Hashable, Any] = {}
        self._cache_lock = threading.Lock()

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        """The one object kept under this key. Those unused for longest make room."""
        with self._cache_lock:
            if key not in self._cache:
                self._make_room()
            value: T = self._cache.pop(key) if key in self._cache else make()
            self._cache[key] = value
            return value

    def _make_room(self) -> None:
        """By size, since a server may have thousands of small agents, who ask in turn."""
        held = sum(map(sys.getsizeof, self._cache.values()))
        while len(self._cache) >= _ALWAYS_CACHED and held > _CACHE_BYTES:
            held -= sys.getsizeof(self._cache.pop(next(iter(self._cache))))

    def awaits_screening(self) -> bool:
        """A damaged store must still open, so that `doctor` can tell of it."""
        with suppress(StoreDamaged), self.database.read() as db:
            return meta.get(db, SCREENING_DUE) is not None
        return False

    def close(self) -> None:
        if self.mirror:
            self.mirror.close()
        self.uses.flush()
        self.database.close()
        self._cache.clear()

    def _open_mirror(self) -> "Mirror":
        from engram.db.meilisearch import Mirror

        try:
            return Mirror(self.database, self.settings.meilisearch)
        except BaseException:
            self.database.close()
            raise


@dataclass(frozen=True)
class Context:
    """One request: who asks, and when."""

    runtime: Runtime
    caller: Caller
    now: datetime
    on_result: Callable[[Connection, Any], object] | None = None

    def conclude(self, db: Connection, result: T) -> T:
        """A write names its result inside its transaction, so that a server can tell a retry from a new request."""
        if self.on_result:
            self.on_result(db, result)
        return result

    @property
    def settings(self) -> Settings:
        return self.runtime.settings

    @property
    def llm(self) -> "Llm | None":
        """None unless the settings name one. A token's own clock cannot start a new day for the cap."""
        if not self.settings.llm.provider:
            return None
        from engram.llm.meter import Llm

        now = self.now if self.caller.holds_store else system_clock()
        return Llm(self.runtime.database, self.settings.llm, self.caller.agent, now)

    @property
    def zone(self) -> tzinfo:
        return zone_named(self.caller.timezone)

    def time(self, value: object, name: str) -> datetime:
        return parse_time(value, name, self.zone)

    @contextmanager
    def read(self) -> Iterator[tuple[Connection, View]]:
        with self.runtime.database.read([versions_for(self.caller), (ENDING, ())]) as db:
            view = view_of(db, self.caller)
            yield db, replace(view, lapsed=lapsed(db, view, self.now, self.zone))

    @contextmanager
    def write(self, shared: Collection[str] | None = None) -> Iterator[tuple[Connection, View]]:
        """Takes the caller's own namespace and `shared`: by default, every shared one that it may write to."""
        if shared is None:
            shared = [ALL_SHARED] if self.caller.writes is None else self.caller.writes
        with self.runtime.database.write({self.caller.agent, *shared}, expected=[versions_for(self.caller)]) as db:
            project = projects.register(db, self.caller, self.caller.project) if self.caller.project else None
            yield db, view_of(db, self.caller, project)
            is_mirrored = self.runtime.mirror and self.runtime.mirror.enqueue(db)
            feed.sign(db, self.caller.agent, self.now)
        if self.runtime.mirror and is_mirrored:
            self.runtime.mirror.drain_soon()


Operation = Callable[..., Any]
Defined = TypeVar("Defined", bound=Operation)
OPERATIONS: dict[str, Operation] = {}
"""By name, those whose modules are imported. `every_operation` imports the rest."""
READS: set[str] = set()


def operation(*, reads: bool = False) -> Callable[[Defined], Defined]:
    """Offers a function to other processes, as `POST /v1/NAME`. Neither its name nor its arguments' may change.

    One that only `reads` may be run twice. A write passes its result through `ctx.conclude`, and is then run once.
    """

    def define(function: Defined) -> Defined:
        OPERATIONS[function.__name__] = function
        if reads:
            READS.add(function.__name__)
        return function

    return define


def every_operation() -> dict[str, Operation]:
    import_all("engram.search", "engram.memories", "engram.features")
    return dict(sorted(OPERATIONS.items()))


@cache
def every_holding() -> Mapping[str, Holding]:
    """By table, in the order of the schema. It imports every feature, so a plain read or write does not ask."""
    every_operation()
    if undeclared := shared_tables().keys() - DECLARED.keys():
        raise LookupError(f"Nothing says what the table {min(undeclared)} holds. Declare a `Holding` beside its SQL.")
    return {name: DECLARED[name] for name in shared_tables()}


def import_all(*packages: str) -> None:
    for package in packages:
        for module in walk_packages(import_module(package).__path__, f"{package}."):
            import_module(module.name)


class Backend(Protocol):
    """The seam at which an operation is run here or sent elsewhere."""

    def run(self, operation: Operation, caller: Caller, now: datetime | None, arguments: Mapping[str, Any]) -> Any:
        """`now` is None unless the caller has a clock of its own."""

    def close(self) -> None: ...


class LocalBackend:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def run(self, operation: Operation, caller: Caller, now: datetime | None, arguments: Mapping[str, Any]) -> Any:
        self.runtime.asked_at = time.monotonic()
        return operation(Context(self.runtime, caller, now or system_clock()), **arguments)

    def close(self) -> None:
        self.runtime.close()
