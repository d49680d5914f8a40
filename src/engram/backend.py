"""The seam at which an operation is run here or sent elsewhere."""

import time
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, Protocol

from engram.domain.caller import Caller
from engram.domain.times import system_clock
from engram.runtime import Context, Runtime

Operation = Callable[..., Any]


class Backend(Protocol):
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
