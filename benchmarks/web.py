"""How long each page of `engram ui` takes to arrive, in a large store.

python -m benchmarks.web --locomo FILE --longmemeval FILE [--size N] [--keep DIR]
"""

import argparse
import json
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import cycle
from pathlib import Path
from urllib.parse import urlencode

import httpx2

from benchmarks import filler
from benchmarks.common import Scores, add_shared_options, note, table
from benchmarks.hooks import ENGRAM, environment
from benchmarks.stores import build_once, copy_of, digest, scratch_home
from engram import Engram
from engram.core.kinds import Link
from engram.core.settings import EncoderSettings, Settings
from engram.db import memories
from engram.memories.apply import tie
from engram.memories.inference import Tie
from engram.memories.versions import Versions
from engram.runtime import Context
from engram.web.pages import PAGES

KINDS = ("fact",) * 14 + ("event", "event", "decision", "reference", "preference", "feedback")
PROJECT = "work"
BATCH, REPEATS = 1000, 5
QUERIES = ("weekend trip", "my new job at the bank", "re", "what did I cook for the family dinner", "running shoes")


def fill(store: Path, texts: Sequence[str], size: int) -> None:
    """A year of memories, a session of 100 turns for each thousand, and no vectors."""
    now, drawn = datetime.now(UTC), cycle(texts)
    for start in range(0, size, BATCH):
        at = now - timedelta(days=365 * (size - start) / size)
        batch = [
            {"text": f"{next(drawn)} ({number})", "kind": KINDS[number % len(KINDS)]}
            for number in range(start, min(start + BATCH, size))
        ]
        with Engram(store=store, project=None, clock=lambda at=at: at) as memory:
            memory.remember_many(batch, embed=False, reconcile=False)
            memory.log_many([{"text": each["text"], "session": f"s{start}"} for each in batch[:100]], embed=False)
        note(f"{start + len(batch):,} memories")
    live_in(store)


def live_in(store: Path) -> None:
    """The memories are sorted into a tree, a third have been used, and a project sees them beside its own."""
    with Engram(store=store, project=PROJECT, settings=Settings(encoder=EncoderSettings(model="none"))) as memory:
        memory.curate(only=["tree"])
        memory.remember("The staging database listens on port 5433", reconcile=False)
        with memory.backend.runtime.database.write() as db:
            db.run("UPDATE memories SET uses = seq % 7, used_at = recorded_at WHERE seq % 3 = 0")


def neglect(ctx: Context) -> None:
    """As if nobody had answered: for each 100 memories a held conflict, and nine weak ones. Each has its entry."""
    with ctx.write() as (db, view):
        versions, found = Versions.of(ctx, db, view), memories.select(db, view.memories().also("m.seq % 10 < 2"))
        for number, (old, new) in enumerate(zip(found[::2], found[1::2], strict=False)):
            tie(ctx, versions, new, Tie(Link.AMENDS if number % 10 else Link.CONTRADICTS, old, ""))
            versions.record(ctx, "amended" if number % 10 else "conflict", "a value differs", [new, old])


def addresses(store: Path) -> dict[str, list[str]]:
    """Also makes what the inbox and the timeline show: twenty requests, twenty links, and a backlog."""
    with Engram(store=store, project=None) as memory:
        memory.run(neglect)
        rules = memory.list(kind="feedback", limit=20)
        for rule, other in zip(rules, memory.list(kind="fact", limit=20), strict=False):
            memory.remember(f"Not so: {rule.text}", kind="feedback", key=rule.key, origin="agent")
            memory.link(rule.id, other.id)
        largest = next((each.path for each in memory.tree().branches), "")
        many = memory.list(kind="fact", limit=100)
    ids = [each.id for each in rules[:REPEATS]]
    plain = {
        name: [name.lower()] for name in ("Tree", "Inbox", "Timeline", "Briefing", "Stats", "Projects", "Settings")
    }
    return {
        "The first page": [""],
        "The largest branch": [f"tree?{urlencode({'path': largest})}"],
        "Briefing for a task": [f"briefing-text?task={query}" for query in QUERIES],
        "Stats of a year": ["stats?days=365"],
        "Latest memories": ["search"],
        "Archived memories": ["search?in=archived"],
        "New memory": ["new"],
        "Habits": ["habits"],
        "Search results": [f"results?q={query}" for query in QUERIES],
        "Search in conversations": [f"results?in=log&q={query}" for query in QUERIES],
        "A memory": [f"memory?id={each}" for each in ids],
        "Consolidation editor": [f"consolidate?id={each}" for each in ids],
        "Finding more to consolidate": [f"consolidate-others?id={ids[0]}&q={query}" for query in QUERIES],
        "Finding what to link": [f"link-targets?id={ids[0]}&q={query}" for query in QUERIES],
        "Adding a link": [f"link?id={each}" for each in ids],
        "Moving 100 memories": ["move?" + "&".join(f"id={each.id}" for each in many)],
        "A session": ["session?id=s0"],
        "The inbox's badge": ["inbox-count"],
        "Held questions": ["inbox?pile=held&at=500"],
        "Weak conflicts": ["inbox?pile=weak&at=500"],
        "Looking for questions, behind the inbox": ["inbox-count?look=1"],
        "What an erasure takes": [f"erase?id={each}" for each in ids],
        "Timeline, far back": ["timeline?start=1000"],
        **plain,
    }


@contextmanager
def logged_in(store: Path) -> Iterator[httpx2.Client]:
    command = [ENGRAM, "--project", PROJECT, "ui", "--no-open"]
    with subprocess.Popen(
        command, env=environment(str(store)), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            link = process.stdout.readline().strip()
            with httpx2.Client(trust_env=False, timeout=300) as http:
                http.base_url = http.get(link, follow_redirects=True).url
                yield http
        finally:
            process.terminate()


def timed(http: httpx2.Client, paths: Sequence[str]) -> list[float]:
    """In milliseconds: a first request, and then the repeats."""
    times = []
    for _, path in zip(range(1 + REPEATS), cycle(paths)):
        started = time.perf_counter()
        http.get(path).raise_for_status()
        times.append(1000 * (time.perf_counter() - started))
    return times


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_shared_options(parser)
    parser.add_argument("--size", type=int, default=100_000, help="how many memories (default: 100,000)")
    options = parser.parse_args(arguments)
    with scratch_home() as home:
        if not (texts := filler.texts(options.size, options.memory_files, options.locomo, options.longmemeval)):
            parser.error("give texts with at least one of --locomo, --longmemeval and --memory-files")
        folder = (options.keep or home) / f"web-{options.size}-{digest([texts, PROJECT])}"
        build_once(folder, lambda partial: fill(partial / "engram.db", texts, options.size))
        with copy_of(folder) as copy:
            pages = addresses(copy / "engram.db")
            if missing := PAGES.keys() - {path.partition("?")[0] for paths in pages.values() for path in paths}:
                parser.error(f"no address is timed for the pages {sorted(missing)}")
            with logged_in(copy / "engram.db") as http:
                times = {name: timed(http, paths) for name, paths in pages.items()}
    columns: dict[str, Scores] = {
        "First, ms": {name: each[0] for name, each in times.items()},
        "Median after, ms": {name: statistics.median(each[1:]) for name, each in times.items()},
    }
    print(json.dumps(columns, indent=2) if options.json else table(columns, 0))


if __name__ == "__main__":
    main()
