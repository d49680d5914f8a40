"""Scratch settings, and stores that are built once and reused."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime
from itertools import cycle
from pathlib import Path

from engram import Engram
from engram.db import memories
from engram.db.database import chunks, new_id
from engram.db.view import next_revision
from engram.runtime import Context
from engram.search.index import PASSAGE_CHARS, Indexer

Overrides = Mapping[str, object]
"""Settings by `table.name`."""
Place = Path | str
"""Where stores are built: a folder that keeps them, or the URL of a PostgreSQL server, which keeps none."""


def write_settings(home: Path, overrides: Overrides) -> None:
    lines = (f"{name} = {json.dumps(value)}\n" for name, value in {"user.timezone": "UTC", **overrides}.items())
    (home / "settings.toml").write_text("".join(lines), encoding="utf-8")


@contextmanager
def scratch_home(overrides: Overrides | None = None) -> Iterator[Path]:
    """Inside, Engram has the default settings and these overrides, whatever the user's own are."""
    before = os.environ.get("ENGRAM_HOME")
    with tempfile.TemporaryDirectory(prefix="engram-benchmark-") as home:
        write_settings(Path(home), overrides or {})
        os.environ["ENGRAM_HOME"] = home
        try:
            yield Path(home)
        finally:
            if before is None:
                del os.environ["ENGRAM_HOME"]
            else:
                os.environ["ENGRAM_HOME"] = before


def digest(content: object) -> str:
    return hashlib.blake2b(json.dumps(content, default=str).encode(), digest_size=5).hexdigest()


def build_once(folder: Path, build: Callable[[Path], object]) -> None:
    """The folder gets its name only when complete, so an interrupted build is never reused."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="partial-", dir=folder.parent) as partial:
            (built := Path(partial, "store")).mkdir()
            build(built)
            built.rename(folder)


@contextmanager
def copy_of(folder: Path) -> Iterator[Path]:
    """Recall counts uses, and uses move ranks, so a kept store is never measured itself."""
    with tempfile.TemporaryDirectory(prefix="copy-", dir=folder.parent) as scratch:
        yield shutil.copytree(folder, Path(scratch, "store"))


@contextmanager
def kept_store(
    keep: Place, name: str, content: object, fill: Callable[[Engram], object], now: datetime
) -> Iterator[Engram]:
    """A copy of the store that `fill` makes. It is built again if `content` or the way of indexing changes."""

    def opened(store: Path | str) -> Engram:
        return Engram("default", store=store, project=None, clock=lambda: now)

    def build(store: Path | str) -> None:
        with opened(store) as memory:
            fill(memory)
            memory.index()

    with ExitStack() as stack:
        if isinstance(keep, str):
            build(store := stack.enter_context(scratch_database(keep)))
        else:
            folder = keep / f"{name}-{digest([content, _indexing()])}"
            build_once(folder, lambda partial: build(partial / "engram.db"))
            store = stack.enter_context(copy_of(folder)) / "engram.db"
        yield stack.enter_context(opened(store))


def add_in_bulk(ctx: Context, texts: list[str]) -> None:
    """Stored, indexed and embedded as by `remember`, but unchecked: the other fields are those of earlier memories."""
    with ctx.read() as (db, view):
        models = cycle(memories.select(db, view.memories(), limit=1000))
    for some in chunks(texts, 10_000):
        batch = [replace(next(models), id=(id_ := new_id()), key=id_, title=text[:60], text=text) for text in some]
        indexer = Indexer(ctx, batch, embed=True, ahead=2 * len(batch))
        with ctx.write() as (db, _):
            if "://" not in ctx.runtime.database.label:
                db.run("PRAGMA cache_size = -1000000")
            revision = next_revision(db, ctx.caller.agent)
            for memory in batch:
                indexer.add(db, memory, memories.insert(db, memory, "", revision), revision)


@contextmanager
def scratch_database(url: str) -> Iterator[str]:
    import psycopg

    name = f"engram_benchmark_{os.urandom(6).hex()}"
    with psycopg.connect(url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name} TEMPLATE template0")
        try:
            yield f"{url}{'&' if '?' in url else '?'}dbname={name}"
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


def _indexing() -> list[object]:
    with tempfile.TemporaryDirectory() as folder, Engram(store=Path(folder, "engram.db"), project=None) as memory:
        encoder = memory.settings.encoder
    return [encoder.model, encoder.revision, encoder.file, encoder.pooling, encoder.passage_prefix, PASSAGE_CHARS]
