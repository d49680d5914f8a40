"""Two servers on one PostgreSQL database serve many agents, while a worker, a server and the database die.

python -m benchmarks.faults [--agents 50] [--rounds 60]

In each round an agent remembers, logs and recalls. It ends with 1 if a write was lost or doubled, or anything leaked.
"""

import argparse
import itertools
import json
import os
import signal
import socket
import socketserver
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from benchmarks.fleet import FAULTS, Agent, percentiles
from benchmarks.serving import ServerProcess
from engram import Engram
from engram.core import wire
from engram.core.settings import ClientSettings, Settings
from scripts import test_servers

_PATIENT = replace(Settings(), client=ClientSettings(retry_seconds=120, connect_seconds=30))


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
            port = servers[next(turns) % len(servers)].port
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


def _work(agent, memory, rounds):
    """Through Engram's own client, which retries."""
    calls = {
        "remember": lambda drafts: memory.remember_many(drafts),
        "log": lambda entries: memory.log_many(entries),
        "recall": memory.recall,
    }
    for number in range(rounds):
        steps, answer = agent.round(number), None
        with suppress(StopIteration):
            while True:
                (name, arguments), started = steps.send(answer), time.perf_counter()
                answer = wire.to_json(calls[name](**arguments))
                agent.seconds[name].append(time.perf_counter() - started)


def run(database, folder, agents, rounds):
    with ExitStack() as opened:
        with Engram(store=database.url, project=None) as held:
            tokens = [held.create_token(f"agent{number}", write=["shared"]).secret for number in range(agents)]
        servers = [
            opened.enter_context(ServerProcess(database.url, folder / f"{name}.log", "--workers", "2")) for name in "ab"
        ]
        url = opened.enter_context(balancer(servers))
        clients = (Engram(store=url, token=token, project=None, settings=_PATIENT) for token in tokens)
        fleet = {Agent(client.agent_id): opened.enter_context(client) for client in clients}
        seconds = _work_through_faults(fleet, rounds, servers, database)
        counts = sum((agent.audit(memory) for agent, memory in fleet.items()), Counter())
    return {
        "agents": agents,
        **{name: counts[name] for name in ("acknowledged", *FAULTS, "captured")},
        "seconds": round(seconds, 1),
        "calls_per_second": round(3 * agents * rounds / seconds, 1),
        **percentiles(list(fleet)),
    }


def _work_through_faults(fleet, rounds, servers, database):
    started = time.perf_counter()
    with ThreadPoolExecutor(len(fleet)) as pool:
        work = [pool.submit(_work, agent, memory, rounds) for agent, memory in fleet.items()]

        def wait_for(share):
            wanted = share * 2 * rounds * len(fleet)
            while sum(len(each.acknowledged) for each in fleet) < wanted and not all(each.done() for each in work):
                time.sleep(0.01)

        wait_for(0.15)
        os.kill(servers[1].workers()[0], signal.SIGKILL)
        wait_for(0.3)
        for pid in (servers[0].process.pid, *servers[0].workers()):
            os.kill(pid, signal.SIGKILL)
        servers[0].kill()
        wait_for(0.5)
        database.crash()
        database.start()
        servers[0].start()
        for each in work:
            each.result()
    return time.perf_counter() - started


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
    sys.exit(any(report[name] for name in FAULTS))


if __name__ == "__main__":
    main()
