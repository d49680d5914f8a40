"""The server's first process: it holds the port, starts the workers, replaces one that dies, and stops them.

A worker stops when its pipe to this process closes, so none outlives it however it ends.
"""

import logging
import math
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from ipaddress import ip_address
from multiprocessing.connection import Connection, wait
from pathlib import Path

from engram import __version__
from engram.api import Engram
from engram.core.errors import EngramError, InvalidInput
from engram.core.settings import Settings
from engram.runtime import LocalBackend
from engram.server.log import log_as_json, tell
from engram.server.metrics import Counts
from engram.web import process
from engram.web.rates import Rates

_MOST_BY_DEFAULT = 8
_RESTART_SECONDS = 1  # at least, from one start to the next
_CLOSING_SECONDS = 15  # what a worker gets for closing its store, after the requests under way
_LOOK_SECONDS = 0.1
_STOPS = (signal.SIGINT, signal.SIGTERM)


@dataclass(frozen=True)
class Brief:
    """What every worker is given. It travels through a pipe, so no other user sees the store's password."""

    agent: str
    store: str
    settings: Settings
    hosts: tuple[str, ...]
    rates: Rates
    counts: Counts


def serve(memory: Engram, host: str, port: int, names: Sequence[str], workers: int | None) -> None:
    """Closes `memory`. Returns after SIGTERM or Ctrl-C, once the requests under way are answered."""
    if not isinstance(memory.backend, LocalBackend):
        raise InvalidInput("The store is another server. Give --store a SQLite path or a PostgreSQL URL.")
    limit, asked = memory.backend.runtime.database.connection_limit(), memory.settings.server.workers
    count, settings = _within(limit, asked if workers is None else workers, memory.settings)
    is_closed = all(token.revoked_at for token in memory.tokens())
    memory.close()
    brief = Brief(memory.agent_id, memory.store, settings, (host, *names), Rates(), Counts(count))
    signals: list[int] = []
    with ExitStack() as running:
        listeners = [running.enter_context(each) for each in _listeners(host, port, count)]
        for stop in _STOPS:
            signal.signal(stop, lambda number, _: signals.append(number))
        log_as_json()
        team: list[_Worker] = []
        running.callback(_stop, team, listeners, signals, settings.server.shutdown_seconds + _CLOSING_SECONDS)
        team.extend(_Worker(brief, number, listener) for number, listener in enumerate(listeners))
        while not signals and not all(each.is_ready for each in team):
            if fault := next(filter(None, _news_of(team).values()), None):
                raise fault
        if not signals:
            _announce(listeners[0], count, is_closed)
        while not signals:
            for number, fault in _news_of(team).items():
                if not signals:
                    team[number] = team[number].successor(fault)
    tell("stopped")


def usable_cores() -> int:
    """Those that this process may run on, or fewer if its container has a quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = map(
                int, " ".join(Path("/sys/fs/cgroup", each).read_text("ascii") for each in names).split()
            )
            cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores


def _within(limit: int | None, workers: int, settings: Settings) -> tuple[int, Settings]:
    """How many workers, and their settings. They leave half of PostgreSQL's connections to other programs."""
    by_default = min(usable_cores(), _MOST_BY_DEFAULT)
    if limit is None:
        return workers or by_default, settings
    if 2 * workers > limit:
        raise InvalidInput(
            f"{workers} workers need {2 * workers} connections, and PostgreSQL allows {limit}. "
            "Give fewer --workers, or raise its max_connections."
        )
    workers = workers or max(min(by_default, limit // 8), 1)
    each = min(settings.store.connections, max(limit // 4 // workers, 1))  # for reads, and as many for writes
    return workers, replace(settings, store=replace(settings.store, connections=each))


def _listeners(host: str, port: int, count: int) -> list[socket.socket]:
    """Linux spreads connections over several sockets. Of one socket, the first worker to wake may take them all."""
    first = process.listener(host, port, "--host or --port")
    if count == 1 or sys.platform != "linux":
        return [first] * count
    with first:  # it has shown that no other server has the port, which sockets that share it would not
        port = first.getsockname()[1]
    return [process.listener(host, port, "--host or --port", reuse_port=True) for _ in range(count)]


def _announce(listener: socket.socket, workers: int, is_closed: bool) -> None:
    address, port = listener.getsockname()[:2]
    url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
    tell("listening", url=url, version=__version__, workers=workers)
    if not ip_address(address).is_loopback:
        tell("Traffic is not encrypted. Use a private network or a TLS proxy.", level=logging.WARNING)
    if is_closed:
        tell("No client can get in yet. Run `engram token create --agent NAME`.", level=logging.WARNING)


class _Worker:
    """As the first process sees it. Its socket stays open here, so connections wait for its successor."""

    def __init__(self, brief: Brief, number: int, listener: socket.socket) -> None:
        self._brief, self.number, self._listener = brief, number, listener
        self.is_ready, self._started_at = False, time.monotonic()
        spawning = multiprocessing.get_context("spawn")
        self.pipe, theirs = spawning.Pipe()
        with theirs:
            self.process = spawning.Process(target=_work, args=(brief, number, listener, theirs))
            try:
                self.process.start()
            except OSError as error:
                raise EngramError(f"Cannot start a worker: {error.strerror}. Give fewer --workers.") from None

    def news(self) -> EngramError | None:
        """Call when its pipe is readable. Returns why it has ended, if it has."""
        try:
            fault: EngramError | None = self.pipe.recv()
        except (EOFError, OSError):
            self.process.join(_CLOSING_SECONDS)
            fault = EngramError(
                f"A worker ended with status {self.process.exitcode}. If memory is short, give fewer --workers."
            )
        self.is_ready = fault is None
        if self.is_ready:
            tell("worker started", worker=self.number, pid=self.process.pid)
        return fault

    def successor(self, fault: EngramError) -> "_Worker":
        tell("worker ended", level=logging.ERROR, worker=self.number, pid=self.process.pid, cause=str(fault))
        self.pipe.close()
        self.process.kill()
        self.process.join()
        time.sleep(max(self._started_at + _RESTART_SECONDS - time.monotonic(), 0))
        return _Worker(self._brief, self.number, self._listener)


def _news_of(team: list[_Worker]) -> dict[int, EngramError]:
    """Waits a moment. Returns the faults of those that have ended, by their numbers."""
    readable = wait([each.pipe for each in team], _LOOK_SECONDS)
    return {each.number: fault for each in team if each.pipe in readable and (fault := each.news())}


def _stop(team: list[_Worker], listeners: list[socket.socket], signals: list[int], seconds: float) -> None:
    """A second Ctrl-C does not wait."""
    for listener in listeners:
        listener.close()
    for worker in team:
        worker.pipe.close()
    deadline = time.monotonic() + seconds
    for worker in team:
        while worker.process.is_alive() and time.monotonic() < deadline and signal.SIGINT not in signals[1:]:
            worker.process.join(_LOOK_SECONDS)
        worker.process.kill()
        worker.process.join()


def _work(brief: Brief, number: int, listener: socket.socket, pipe: Connection) -> None:
    """A worker's whole life. It sends None once it is ready, or else its fault."""
    stopped = threading.Event()
    for stop in _STOPS:
        signal.signal(stop, lambda *_: stopped.set())
    seconds = brief.settings.server.shutdown_seconds + _CLOSING_SECONDS
    threading.Thread(target=_watch, args=(pipe, stopped, seconds), daemon=True).start()
    log_as_json()
    from engram.server import app

    def send(fault: EngramError | None) -> None:
        with suppress(OSError):
            pipe.send(fault)

    try:
        with Engram(brief.agent, store=brief.store, settings=brief.settings) as memory:
            made = app.create_app(memory, brief.hosts, rates=brief.rates, counts=brief.counts, worker=number)
            send(None)
            app.run(made, listener, brief.settings, stopped)
    except EngramError as fault:
        send(fault)
    os._exit(0)  # the store is closed, and Python's own exit aborts if a thread is still loading the model


def _watch(pipe: Connection, stopped: threading.Event, seconds: float) -> None:
    """The first process sends nothing, so the pipe is readable only once it is closed."""
    wait([pipe])
    stopped.set()
    time.sleep(seconds)
    os._exit(1)
