"""Two servers on one PostgreSQL database serve many agents, while one is killed and the database crashes.

python -m benchmarks.faults [--agents 50] [--rounds 60]

In each round an agent remembers, logs and recalls. It ends with 1 if a write was lost or doubled, or anything leaked.
"""

import argparse
import itertools
import json
import os
import socket
import socketserver
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from benchmarks.serving import ServerProcess
from engram import Engram
from engram.core.settings import ClientSettings, Settings
from scripts import test_servers

_PATIENT = replace(Settings(), client=ClientSettings(retry_seconds=120, connect_seconds=30))
_SHARED_EVERY = 4


@contextmanager
def balancer(servers):
    """Hands each connection to the next server that accepts it, so that a retry reaches the other one."""
    turns = itertools.count()

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            port = int(servers[next(turns) % len(servers)].url.rpartition(":")[2])
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
                for each in (server, self.request):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=pump, args=[server, self.request], daemon=True).start()
                pump(self.request, server)

    class Listener(socketserver.ThreadingTCPServer):
        daemon_threads, request_queue_size = True, 256

    with Listener(("127.0.0.1", 0), Relay) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{listener.server_address[1]}"
        listener.shutdown()


class Agent:
    def __init__(self, memory):
        self.memory, self.name = memory, memory.agent_id
        self.memories, self.turns, self.seconds = [], [], defaultdict(list)
        self.leaks = self.repeats = 0

    def work(self, rounds):
        for number in range(rounds):
            text = f"Batch {number} of {self.name} was fired at {900 + number} degrees"
            namespace = None if number % _SHARED_EVERY else "shared"
            stored = self._timed(self.memory.remember, text, key=f"{self.name}-{number}", namespace=namespace)
            self.repeats += stored.action != "created"
            self.memories.append(stored.memory.id)
            self.turns.append(self._timed(self.memory.log, f"Firing: {text}", session="kiln").id)
            self.note_leaks(self._timed(self.memory.recall, f"how hot was batch {number} fired?"))

    def note_leaks(self, found):
        self.leaks += sum(each.namespace != "shared" and f" {self.name} " not in each.text for each in found)

    def audit(self):
        memories, turns = self.memory.list(), self.memory.turns(limit=1_000_000)
        self.note_leaks([*memories, *turns, *self.memory.search_log("firing batch")])
        own = [each for each in memories if each.author == self.name]
        # The servers' gate makes memories of the logged turns meanwhile. Each turn holds one claim.
        captures = Counter(each.source for each in own if "captured" in each.data)
        stored = [each.id for each in own if "captured" not in each.data] + [each.id for each in turns]
        acknowledged = Counter(self.memories + self.turns)
        return Counter(
            acknowledged=acknowledged.total(),
            lost=(acknowledged - Counter(stored)).total(),
            doubled=(Counter(stored) - acknowledged).total() + self.repeats + captures.total() - len(captures),
            captured=captures.total(),
            leaked=self.leaks,
        )

    def _timed(self, call, *arguments, **options):
        started = time.perf_counter()
        result = call(*arguments, **options)
        self.seconds[call.__name__].append(time.perf_counter() - started)
        return result


def run(database, folder, agents, rounds):
    with ExitStack() as opened:
        with Engram(store=database.url, project=None) as held:
            tokens = [held.create_token(f"agent{number}", write=["shared"]).secret for number in range(agents)]
        servers = [opened.enter_context(ServerProcess(database.url, folder / f"{name}.log")) for name in "ab"]
        url = opened.enter_context(balancer(servers))
        clients = (Engram(store=url, token=token, project=None, settings=_PATIENT) for token in tokens)
        fleet = [Agent(opened.enter_context(client)) for client in clients]
        seconds = _work_through_faults(fleet, rounds, servers[0], database)
        counts = sum((agent.audit() for agent in fleet), Counter())
    return {
        "agents": agents,
        **{name: counts[name] for name in ("acknowledged", "lost", "doubled", "leaked", "captured")},
        "seconds": round(seconds, 1),
        "calls_per_second": round(3 * agents * rounds / seconds, 1),
        "ms": {name: _percentiles([s for agent in fleet for s in agent.seconds[name]]) for name in fleet[0].seconds},
    }


def _work_through_faults(fleet, rounds, server, database):
    started = time.perf_counter()
    with ThreadPoolExecutor(len(fleet)) as pool:
        work = [pool.submit(agent.work, rounds) for agent in fleet]

        def wait_for(share):
            while sum(len(agent.turns) for agent in fleet) < share * rounds * len(fleet) and not all(
                each.done() for each in work
            ):
                time.sleep(0.01)

        wait_for(0.25)
        server.kill()
        wait_for(0.5)
        database.crash()
        database.start()
        server.start()
        for each in work:
            each.result()
    return time.perf_counter() - started


def _percentiles(seconds):
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    return {f"p{each}": round(1000 * cuts[each - 1]) for each in (50, 95, 99)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=60)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, test_servers.running("postgres", durable=True) as database:
        os.environ["ENGRAM_HOME"] = folder
        os.environ.pop("ENGRAM_AGENT", None)
        report = run(database, Path(folder), options.agents, options.rounds)
    print(json.dumps(report, indent=2))
    sys.exit(any(report[name] for name in ("lost", "doubled", "leaked")))


if __name__ == "__main__":
    main()
