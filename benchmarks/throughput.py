"""The calls a second that `engram serve` answers on PostgreSQL, and what each costs, beside another installation's.

python -m benchmarks.throughput [--other PYTHON] [--agents 50] [--rounds 40] [--runs 3] [--workers N] [--sqlite]

The servers take turns, each on a new database. The agents are coroutines on bare sockets, so that they leave the cores
to the server, and each calls again as soon as it is answered. It ends with 1 if a write was lost or doubled, or
anything leaked. It reads /proc, so it needs Linux.
"""

import argparse
import asyncio
import json
import os
import re
import secrets
import statistics
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

from benchmarks.common import existing, note, table
from benchmarks.fleet import FAULTS, Agent, percentiles
from benchmarks.serving import ServerProcess
from benchmarks.stores import scratch_database, scratch_home
from engram import Engram
from scripts import test_servers

_WARM_UP_ROUNDS = 2
_MAKE_TOKENS = """
import sys, engram
with engram.Engram(store=sys.stdin.read(), project=None) as held:
    print(*(held.create_token(name, write=["shared"]).secret for name in sys.argv[1:]))
"""


class Line:
    """One agent's connection. It sends what Engram's own client would."""

    def __init__(self, agent, token, streams):
        self.agent, self._token, (self._reader, self._writer) = agent, token, streams

    async def work(self, rounds):
        for number in rounds:
            calls, answer = self.agent.round(number), None
            with suppress(StopIteration):
                while True:
                    answer = await self._call(*calls.send(answer))

    async def _call(self, name, arguments):
        body, started = json.dumps(arguments), time.perf_counter()
        self._writer.write(
            f"POST /v1/{name} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self._token}\r\n"
            f"Content-Type: application/json\r\nIdempotency-Key: {secrets.token_hex(16)}\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = await self._reader.readuntil(b"\r\n\r\n")
        answer = await self._reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
        self.agent.seconds[name].append(time.perf_counter() - started)
        if not head.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(f"{name} failed: {answer.decode()}")
        return json.loads(answer)

    def close(self):
        self._writer.close()


def family(pid):
    """The process and all below it, as folders of /proc."""
    found = [folder := Path(f"/proc/{pid}")]
    for each in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if _status(each)[1] == folder.name:
                found += family(each.name)
    return found


def _status(folder):
    return (folder / "stat").read_text().rpartition(")")[2].split()


def cpu_seconds(pid):
    """With that of its children, whether they run or have ended."""
    ticks = 0
    for each in family(pid):
        with suppress(OSError):
            ticks += sum(map(int, _status(each)[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def megabytes(pid):
    """Shared pages count once."""
    return sum(int(re.search(r"Pss:\s+(\d+)", (each / "smaps_rollup").read_text())[1]) for each in family(pid)) // 1024


async def _load(server, tokens, rounds, processes):
    lines = [Line(*each, await asyncio.open_connection("127.0.0.1", server.port)) for each in tokens.items()]
    await asyncio.gather(*(line.work(range(_WARM_UP_ROUNDS)) for line in lines))
    for agent in tokens:
        agent.seconds.clear()
    before = {name: cpu_seconds(pid) for name, pid in processes.items()}
    started, own = time.perf_counter(), time.process_time()
    await asyncio.gather(*(line.work(range(_WARM_UP_ROUNDS, _WARM_UP_ROUNDS + rounds)) for line in lines))
    seconds, own = time.perf_counter() - started, time.process_time() - own
    spent = {name: cpu_seconds(pid) - before[name] for name, pid in processes.items()} | {"load": own}
    for line in lines:
        line.close()
    calls = 3 * rounds * len(lines)
    return {"calls a second": calls / seconds} | {
        f"{name}, CPU ms a call": 1000 * s / calls for name, s in spent.items()
    }


def measure(python, options, postgres, agents, rounds):
    """Without `postgres`, on SQLite."""
    with ExitStack() as opened:
        home = opened.enter_context(scratch_home())
        store = opened.enter_context(scratch_database(postgres.url)) if postgres else str(home / "engram.db")
        fleet = [Agent(f"agent{number}") for number in range(agents)]
        command = [python, "-P", "-c", _MAKE_TOKENS, *(agent.name for agent in fleet)]
        tokens = dict(zip(fleet, subprocess.check_output(command, input=store, text=True).split(), strict=True))
        server = opened.enter_context(ServerProcess(store, home / "log", *options, python=python))
        processes = {"server": server.process.pid} | ({"database": postgres.process.pid} if postgres else {})
        scores = asyncio.run(_load(server, tokens, rounds, processes)) | percentiles(fleet)
        scores["server, MB"] = megabytes(server.process.pid)
        if postgres:
            scores["connections"] = _connections(postgres.url)
        counts = Counter()
        for agent, token in tokens.items():
            with Engram(store=server.url, token=token, project=None) as memory:
                counts += agent.audit(memory)
        server.stop()
    return scores | {name: counts[name] for name in ("acknowledged", "captured", *FAULTS)}


def _connections(url):
    import psycopg

    with psycopg.connect(url) as database:
        return database.execute("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'engram'").fetchone()[0]


def _summed_up(runs):
    """The median run's figures, and the faults of all."""
    return {name: (sum if name in FAULTS else statistics.median_low)(each[name] for each in runs) for name in runs[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--other", type=existing, metavar="PYTHON", help="of another installation, with the driver")
    parser.add_argument("--agents", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--workers", help="of this installation's server")
    parser.add_argument("--sqlite", action="store_true")
    asked = parser.parse_args()
    os.environ.pop("ENGRAM_AGENT", None)
    servers = {"this": (sys.executable, ["--workers", asked.workers] if asked.workers else [])}
    servers |= {"other": (asked.other, [])} if asked.other else {}
    runs = {name: [] for name in servers}
    with ExitStack() as opened:
        postgres = None if asked.sqlite else opened.enter_context(test_servers.running("postgres", durable=True))
        for name in [*servers] * asked.runs:
            runs[name].append(measure(*servers[name], postgres, asked.agents, asked.rounds))
            note(f"{name}: {runs[name][-1]['calls a second']:.0f} calls a second")
    columns = {name: _summed_up(each) for name, each in runs.items()}
    print(table(columns, 1))
    if asked.other:
        print(
            f"\nThis serves {columns['this']['calls a second'] / columns['other']['calls a second']:.2f} times as many."
        )
    sys.exit(any(scores[name] for scores in columns.values() for name in FAULTS))


if __name__ == "__main__":
    main()
