"""Forks a worker of `benchmarks.kills` for each connection, so that a new one need not load the code and the model.

A worker says on its connection where it is, so its last line tells where it died.
"""

import json
import logging
import os
import socketserver
import sys
import tempfile
import threading
import traceback
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path

from benchmarks.kill_jobs import JOBS, LEASE_SECONDS, Stores, claim
from engram import Engram, jobs
from engram.db.postgres import PostgresDatabase
from engram.db.sqlite import SqliteDatabase


class Worker(socketserver.StreamRequestHandler):
    depth = 0

    def handle(self):
        name, folder, server, first, was_killed = json.loads(self.rfile.readline())
        self.say("born", os.getpid())
        for dialect in (SqliteDatabase, PostgresDatabase):
            self.watch(dialect, dialect.write, dialect.upgrade)
        try:
            with closing(JOBS[name](name, Stores(folder, server))) as job:
                self.work(job, first, was_killed)
        except Exception:  # noqa: BLE001  # whatever it is, the report must have it
            self.say("fault", traceback.format_exc())

    def work(self, job, first, was_killed):
        """Waits for a line before each step, and stops when there are no more."""
        for fault in job.torn(first) if was_killed else ():
            self.say("fault", f"after the kill, {fault}")
        for step in count(first):
            self.say("ready")
            if not self.rfile.readline():
                return
            job.prepare(step)
            self.say("began")
            job.act(step)
            self.say("acknowledged")
            for fault in job.check(step):
                self.say("fault", fault)

    def say(self, event, detail=None):
        self.wfile.write(f"{json.dumps([event, detail])}\n".encode())

    def watch(self, dialect, write, upgrade):
        """Tells of each transaction, from having the lock until the commit has returned."""

        @contextmanager
        def watched_write(*arguments, **options):
            with ExitStack() as afterwards, write(*arguments, **options) as db:
                if threading.current_thread() is threading.main_thread():
                    afterwards.enter_context(self.locked())
                yield db

        def watched_upgrade(database, first):
            with ExitStack() as afterwards:
                upgrade(database, lambda: (afterwards.enter_context(self.locked()), first()))

        dialect.write, dialect.upgrade = watched_write, watched_upgrade

    @contextmanager
    def locked(self):
        self.depth += 1
        if self.depth == 1:
            self.say("locked")
        try:
            yield
        finally:
            self.depth -= 1
            if not self.depth:
                self.say("unlocked")


class Forker(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    request_queue_size = len(JOBS)


def warm_up():
    with tempfile.TemporaryDirectory() as folder, Engram(store=Path(folder, "warm.db"), project=None) as memory:
        (notes := Path(folder, "notes.md")).write_text(f"- {claim(1)}\n", "utf-8")
        memory.import_path(notes)
        memory.log(claim(2), session="warm")
        memory.curate()


def main(address):
    logging.getLogger("engram").setLevel(logging.ERROR)
    jobs.LEASE_SECONDS = LEASE_SECONDS
    warm_up()
    with Forker(address, Worker) as forker:
        print("listening", flush=True)
        forker.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
