"""Generated stores and files of any size, for the benchmark of growth. Every run makes the same."""

import json
import random
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from itertools import islice
from pathlib import Path

from benchmarks.stores import build_once, digest
from engram import Engram

PROJECT = "kiln"
TURNS_A_MEMORY = 5
_SESSION_TURNS = 50
_DAYS = 60
_PARTS = """cache queue importer scheduler gateway parser ledger mailer index worker dashboard exporter uploader proxy
    registry billing search session router archive report webhook sandbox compiler thumbnail invoice feed audit"""
_DOINGS = """retries batches compresses validates streams signs drops renames caches throttles merges sorts encrypts
    splits replays counts"""
_THINGS = """requests receipts images records events tokens pages orders messages files rows metrics alerts drafts
    payments snapshots"""
_FORMS = (
    "The {name} {part} {does} {things} from {other} every {number} minutes.",
    "In src/{name}/{part}.py the {other} {part2} {does} {things} before they reach {third}.",
    "{Name} owns the {other} {part} and answers questions about its {things}.",
    "The {part} of {name} keeps at most {number} {things}, because {other} {does} them slowly.",
    "We decided that the {name} {part} {does} {things}, so that {other} needs no {part2}.",
    "The runbook for {name} {things} is in docs/{other}/{part}.md, beside the notes on {third}.",
    "On {name}, the {part} listens on port {number} and the {other} {part2} {does} its {things}.",
    "Never restart the {name} {part} while {other} {does} {things}.",
)
_ROLES = ("user", "assistant", "tool", "tool", "assistant", "tool", "tool", "tool", "tool", "assistant")


def sentences(seed: str) -> Iterator[str]:
    """As in real notes, a few names are everywhere and most are rare."""
    chance = random.Random(seed)
    parts, doings, things = _PARTS.split(), _DOINGS.split(), _THINGS.split()
    while True:
        name, other, third = (_name(int(50_000 ** chance.random())) for _ in range(3))
        yield chance.choice(_FORMS).format(
            name=name,
            Name=name.title(),
            other=other,
            third=third,
            part=chance.choice(parts),
            part2=chance.choice(parts),
            does=chance.choice(doings),
            things=chance.choice(things),
            number=chance.randrange(2, 9000),
        )


def _name(rank: int) -> str:
    chance = random.Random(rank)
    return "".join(chance.choice("bdfgklmnprstvz") + chance.choice("aeiou") for _ in range(3))


def prose(count: int, seed: str) -> str:
    return " ".join(islice(sentences(seed), count))


def bullets(count: int, seed: str) -> str:
    return "".join(f"- {each}\n" for each in islice(sentences(seed), count))


def write_notes(folder: Path, count: int) -> None:
    folder.mkdir()
    for number in range(count):
        (folder / f"{_name(number)}-{number}.md").write_text(bullets(2, f"note {number}"), "utf-8")


def write_transcript(path: Path, turns: int) -> None:
    """In Claude Code's format."""
    with path.open("w", encoding="utf-8") as file:
        for number, text in enumerate(islice(sentences("transcript"), turns)):
            role = "assistant" if number % 2 else "user"
            message = {"role": role, "content": [{"type": "text", "text": text}]}
            line = {"type": role, "uuid": f"u{number}", "sessionId": "one", "timestamp": "2026-03-01T09:00:00Z"}
            file.write(json.dumps(line | {"message": message}) + "\n")


def kept_store(keep: Path, memories: int) -> Path:
    """The folder of a store that is embedded, and whose jobs have nothing left to do."""
    schema = sorted(each.read_text("utf-8") for each in (files("engram.db") / "migrations").iterdir())
    folder = keep / f"growth-{memories}-{digest([schema, prose(50, 'memories')])}"
    build_once(folder, lambda partial: _build(partial / "engram.db", memories))
    return folder


def _build(store: Path, memories: int) -> None:
    with Engram("default", store=store, project=PROJECT) as memory:
        drafts = [{"text": text, "key": f"m{n}"} for n, text in enumerate(islice(sentences("memories"), memories))]
        memory.remember_many(drafts, embed=False, reconcile=False)
        turns = _turns(memories * TURNS_A_MEMORY)
        while batch := list(islice(turns, 5000)):
            memory.log_many(batch, embed=False)
        with closing(sqlite3.connect(store)) as db, db:  # the gate would take longest, and is measured by itself
            db.execute("UPDATE turns SET distilled = 1")
        memory.index()
        memory.curate()


def _turns(count: int) -> Iterator[dict[str, object]]:
    """Each text is said ten times, in neighbouring sessions, which spares nine tenths of the embedding."""
    said, now = list(islice(sentences("turns"), count // 10 + 100)), datetime.now(UTC)
    for number in range(count):
        role, text = _ROLES[number % len(_ROLES)], said[number // 1000 * 100 + number % 100]
        yield {
            "text": f"Is this so? {text[:-1]}?" if role == "user" else text,
            "role": role,
            "session": f"s{number // _SESSION_TURNS}",
            "at": now - timedelta(days=_DAYS * (1 - number / count)),
        }
