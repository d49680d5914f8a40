"""Twelve processes work at once, and are killed with SIGKILL at random moments inside their operations.

python -m benchmarks.kills [--kills 200] [--database sqlite|postgres] [--seed 1]

It ends with 1 if an acknowledged write was lost or doubled, an operation was left half done, or a store is unsound.
"""

import argparse
import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path
from unittest import mock

from benchmarks.kill_jobs import JOBS, LEASE_SECONDS, Stores, set_up, unsound
from engram import jobs
from scripts import test_servers
from tests.support.next_release import next_release

KINDS = list(dict.fromkeys(job.kind for job in JOBS.values()))
_SETTINGS = """
store.busy_seconds = 300
backup.every_days = 0
backup.keep = 10_000  # the audit reads every backup that a restore kept
"""
_REST_SECONDS = 2


class Slot:
    """Keeps one worker alive, and kills it `quota` times. Every second kill is aimed into a write transaction."""

    def __init__(self, name, stores, quota, seed, address):
        self.name, self.stores, self.quota, self.address = name, stores, quota, address
        self.chance = random.Random(f"{seed} {name}")
        self.steps, self.kills, self.faults = 0, Counter(), []
        self.pid, self.step, self.was_shot = None, None, False
        self.took, self.transactions = 0.0, []
        """How long the last whole step took, and each of its transactions."""

    @property
    def is_done(self):
        return self.kills["inside"] >= self.quota and self.steps > 0

    def run(self, everyone, ended):
        try:
            was_killed = False
            while was_killed := self._live(was_killed, everyone, ended):
                pass
            if not ended.is_set():
                self.faults.append(f"{self.name} ended by itself in step {self.steps}")
        finally:
            ended.set()

    def _live(self, was_killed, everyone, ended):
        """One process's life. Returns whether a kill ended it."""
        with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as lines, suppress(ConnectionError):
            link.connect(self.address)
            order = [self.name, str(self.stores.folder), self.stores.server, self.steps, was_killed]
            link.sendall(f"{json.dumps(order)}\n".encode())
            self.step, self.was_shot, first = None, False, self.steps
            self.pid = json.loads(lines.readline())[1]
            for event, detail in map(json.loads, lines):
                if event == "ready":
                    self._go_on(link, self.steps > first, everyone, ended)
                elif event == "began":
                    self.step = Step(self._kill, *self._aim(self.steps > first, everyone))
                else:
                    self._note(event, detail)
        if self.step:
            self.step.end()
        if self.was_shot:
            is_locked = bool(self.step and self.step.locked_at)
            self.kills.update(inside=int(bool(self.step)), in_transaction=int(is_locked), missed=int(not self.step))
        return self.was_shot

    def _note(self, event, detail):
        if event == "acknowledged":
            self.took, self.transactions = self.step.end()
            self.step, self.steps = None, self.steps + 1
        elif event == "fault":
            self.faults.append(f"{self.name}, step {self.steps}: {detail}")
        elif self.step:
            self.step.note(event)

    def _kill(self):
        self.was_shot = True
        os.kill(self.pid, signal.SIGKILL)

    def _go_on(self, link, is_warm, everyone, ended):
        if is_warm and all(each.is_done for each in everyone):
            ended.set()
        if is_warm and (self.is_done or not all(each.steps for each in everyone)):
            ended.wait(self.chance.uniform(0, 2 * max(_REST_SECONDS, 4 * self.took)))
        if ended.is_set() and is_warm:
            link.shutdown(socket.SHUT_WR)
        else:
            link.sendall(b"\n")

    def _aim(self, is_warm, everyone):
        """The number of a transaction, or None for the whole step; and the seconds into it, or None to let it be.

        A process's first step is spared: it finishes what was cut off, and its caches are cold.
        """
        if not is_warm or self.is_done or not all(each.steps for each in everyone):
            return None, None
        if self.kills["inside"] % 2 or not any(self.transactions):
            return None, self.chance.uniform(0, self.took)
        (number,) = self.chance.choices(range(len(self.transactions)), self.transactions)
        return number, self.chance.uniform(0, self.transactions[number])


class Step:
    """One step as its worker tells it. A kill is called off if what it was aimed at ends first."""

    def __init__(self, kill, target, delay):
        self.began, self.locked_at, self.transactions = time.monotonic(), None, []
        self.target, self.timer = target, threading.Timer(delay or 0, kill)
        if target is None and delay is not None:
            self.timer.start()

    def note(self, event):
        is_target = self.target == len(self.transactions)
        if event == "locked":
            self.locked_at = time.monotonic()
            if is_target:
                self.timer.start()
        else:
            self.transactions.append(time.monotonic() - self.locked_at)
            self.locked_at = None
            if is_target:
                self.timer.cancel()

    def end(self):
        self.timer.cancel()
        return time.monotonic() - self.began, self.transactions


def _quotas(kills):
    """Evenly over the kinds of operation, and within a kind over its workers."""
    workers = {kind: cycle([name for name, job in JOBS.items() if job.kind == kind]) for kind in KINDS}
    return Counter(next(workers[kind]) for kind in islice(cycle(KINDS), kills))


@contextmanager
def _forker(variables):
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        command = [sys.executable, "-m", "benchmarks.kill_worker", address := str(Path(folder, "socket"))]
        variables = os.environ | variables | {"TOKENIZERS_PARALLELISM": "false", "OPENBLAS_NUM_THREADS": "1"}
        with subprocess.Popen(command, cwd=Path(__file__).parents[1], env=variables, stdout=subprocess.PIPE) as process:
            try:
                process.stdout.readline()
                yield address
            finally:
                process.terminate()


def run(folder, server, kills, seed, size=100):
    """`server` is a PostgreSQL URL, or empty for SQLite. ENGRAM_HOME must be a scratch folder."""
    home, stores, quotas = Path(os.environ["ENGRAM_HOME"]), Stores(folder, server), _quotas(kills)
    home.mkdir(exist_ok=True)
    (home / "settings.toml").write_text(_SETTINGS, "utf-8")
    set_up(stores, size)
    brief = mock.patch.object(jobs, "LEASE_SECONDS", LEASE_SECONDS)
    with brief, _forker({}) as usual, _forker(next_release(folder)) as newer, ThreadPoolExecutor(len(JOBS)) as pool:
        slots = [Slot(name, stores, quotas[name], seed, newer if name == "upgrader" else usual) for name in JOBS]
        ended = threading.Event()
        list(pool.map(lambda slot: slot.run(slots, ended), slots))
    return _report(slots, stores)


def _report(slots, stores):
    counts, kills = Counter(), {kind: Counter() for kind in KINDS}
    for slot in slots:
        with closing(JOBS[slot.name](slot.name, stores)) as job:
            counts += job.audit(slot.steps)
        kills[job.kind].update(slot.kills)
    faults = [fault for slot in slots for fault in slot.faults]
    return {
        "processes": len(slots),
        "kills": {kind: dict(each) for kind, each in kills.items()},
        "kills_in_all": dict(sum(kills.values(), Counter())),
        **{name: counts[name] for name in ("acknowledged", "lost", "doubled", "unforgotten")},
        "faults": faults + unsound(stores.at("main")) + unsound(stores.at("restored")),
    }


def has_failed(report):
    return any(report[name] for name in ("lost", "doubled", "unforgotten", "faults"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--database", choices=("sqlite", "postgres"), default="sqlite")
    parser.add_argument("--seed", type=int, default=1)
    options, started = parser.parse_args(), time.monotonic()
    with ExitStack() as opened:
        folder = opened.enter_context(tempfile.TemporaryDirectory())
        is_postgres = options.database == "postgres"
        server = opened.enter_context(test_servers.running("postgres", durable=True)).url if is_postgres else ""
        os.environ["ENGRAM_HOME"] = str(Path(folder, "home"))
        report = run(folder, server, options.kills, options.seed)
    print(json.dumps(report | {"seconds": round(time.monotonic() - started)}, indent=2))
    sys.exit(has_failed(report))


if __name__ == "__main__":
    main()
