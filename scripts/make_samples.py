"""Writes what users of this format will have on disk to tests/released/format-N/, for every later release to open.

Run it once for each new format. It needs PostgreSQL: python3 scripts/test_tools.py postgres
"""

import hashlib
import json
import lzma
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import chdir, closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import engram
from engram import Engram
from engram.core.wire import to_json
from engram.db import schema
from scripts import test_servers

RELEASED = Path(__file__).parents[1] / "tests" / "released"
MIGRATIONS = Path(schema.__file__).with_name("migrations")
PROJECT = "kiln"
AGENTS = ("default", "atlas")
FORGOTTEN = "The greenhouse door opens with the word quince"
FIRST_DAY = datetime(2026, 3, 2, 9, tzinfo=UTC)
LAST_DAY = FIRST_DAY + timedelta(days=4)


def opened(store, agent="default", at=LAST_DAY, **options):
    return Engram(agent, store=store, project=PROJECT, clock=lambda: at, **options)


def answers(store):
    """What each agent reads through the public interface."""
    return {agent: _answers_to(store, agent) for agent in AGENTS}


def _answers_to(store, agent):
    with opened(store, agent) as memory:
        memories = [each for status in ("open", "stale", "resolved", "archived") for each in memory.list(status=status)]
        found = {
            "histories": [memory.history(each.id) for each in memories],
            "turns": memory.turns(limit=500),
            "inbox": [(each.id, each.topic) for each in memory.review(held=True, catch_up=False)],
            "activity": [(each.id, each.action) for each in memory.activity(limit=500)],
            "handoffs": memory.handoffs(),
            "skills": memory.skills(),
            "items": [(each.path, each.data) for each in memory.items("notes")],
        }
    return to_json(found)


def migration_hashes():
    texts = {path.name: path.read_text("utf-8") for path in sorted(MIGRATIONS.glob("*.sql"))}
    return {name: hashlib.sha256(text.encode()).hexdigest() for name, text in texts.items()}


def _first_day(memory):
    memory.remember("Answer in British English", kind="identity", layer="invariant")
    memory.remember("Staging listens on port 5432", key="staging-port")
    memory.remember("Mira Okafor prefers reports by email, not Slack", key="reports")
    memory.remember("Never run `git push --force` on main", kind="feedback", why="It drops other people's commits")
    memory.remember("The cooling curve is in src/cooling.py", key="cooling", data={"größe": [1, 2.5, None]})
    memory.remember("窯の温度は毎分記録する 🔥", key="readings")
    memory.remember("The glaze order is late", kind="blocker", key="glaze", until="2036-01-01")
    memory.remember("The old kiln had a manual damper", key="damper")
    memory.remember("The team ships on Tuesdays", namespace="shared", scope="global")
    memory.remember(FORGOTTEN, key="door")
    memory.save_skill("release", "Cut a release", trigger="cutting a release", steps=["Run the tests", "Tag it"])
    memory.install_skills()
    memory.put_items("notes", [{"path": ["mira", "tea"], "data": {"likes": "sencha"}}])


def _a_session(memory):
    turns = [
        ("user", "We decided to move the firing queue to Redis, because polling the database was too slow."),
        ("assistant", "I moved the firing queue to Redis. Next, the retry test has to be fixed."),
        ("user", "Never run `git push --force` on main. I have told you before."),
        ("assistant", "Understood. The retry test still fails, and that blocks the release."),
        ("user", "No, the old kiln did not have a manual damper, that is wrong."),
        ("user", f"{FORGOTTEN}."),
        ("assistant", "Noted."),
    ]
    memory.log_many({"role": role, "text": text, "session": "tuesday"} for role, text in turns)
    memory.mark_session("tuesday", "ended", client="claude")
    memory.curate()


def _changes(memory):
    memory.remember("Staging listens on port 5433", key="staging-port", why="The old one clashed")
    memory.remember("Never run `git push --force` on main", kind="feedback")
    memory.remember("Always answer in French", layer="invariant", origin="agent")
    memory.link("cooling", "readings", "depends_on")
    memory.alias("MO", "Mira Okafor")
    memory.update("cooling", branch="Firing/Cooling")
    memory.resolve("glaze")
    memory.archive("damper")
    memory.forget("door")
    memory.handoff("The queue is on Redis", name="queue", next_actions=["Fix the retry test"])
    memory.verify()


def _fill(store):
    for day, work in enumerate((_first_day, _a_session, _changes)):
        with opened(store, at=FIRST_DAY + timedelta(days=day)) as memory:
            work(memory)
    with opened(store, "atlas") as atlas:
        atlas.remember("The weekly report goes out on Fridays")
        return atlas.create_token("atlas").secret


def _postgres_dump(store):
    with test_servers.running("postgres") as server:
        engram.migrate(store, server.url)
        dump = [server.program.with_name("pg_dump"), "--inserts", "--no-owner", "--no-privileges", server.url]
        lines = subprocess.run(dump, check=True, capture_output=True).stdout.splitlines(keepends=True)
    return b"".join(line for line in lines if not line.startswith(b"\\"))  # psql's own commands


def _checkout():
    Path("src").mkdir()
    Path("src/cooling.py").write_text("DEGREES_AN_HOUR = 60\n")
    git = ["git", "-c", "user.name=Sample", "-c", "user.email=sample@example.invalid"]
    for step in ("init", "add .", "commit --message Start", f"remote add origin https://example.invalid/{PROJECT}"):
        subprocess.run([*git, *step.split()], check=True, capture_output=True)
    with Engram(store=Path(os.environ["ENGRAM_HOME"], "engram.db"), clock=lambda: FIRST_DAY) as memory:
        memory.remember("Firings are logged in degrees Celsius")


def _leave_this_machine_out(store):
    with closing(sqlite3.connect(store)) as db, db:
        db.execute("PRAGMA secure_delete = ON")
        db.execute("UPDATE project_aliases SET alias = ? WHERE alias LIKE 'path:%'", [f"path:studio:/srv/{PROJECT}"])


def write(folder, scratch):
    store = scratch / "home" / "engram.db"
    os.environ.update(ENGRAM_HOME=str(store.parent), TZ="UTC")
    (scratch / PROJECT).mkdir()
    with chdir(scratch / PROJECT):
        _checkout()
        token = _fill(store)
    _leave_this_machine_out(store)
    with opened(store) as memory:
        memory.vault(folder / "vault")
        memory.export(folder / "export.jsonl", all_agents=True)
    (folder / "sqlite.db.xz").write_bytes(lzma.compress(Path(engram.backup(store=store).path).read_bytes()))
    (folder / "postgres.sql.xz").write_bytes(lzma.compress(_postgres_dump(store)))
    expected = {"token": token, "migrations": migration_hashes(), "answers": answers(store)}
    (folder / "expected.json").write_text(json.dumps(expected, ensure_ascii=False, indent=1) + "\n", "utf-8")


def main():
    folder = RELEASED / f"format-{schema.FORMAT_VERSION}"
    if folder.exists():
        sys.exit(f"Format {schema.FORMAT_VERSION} has its samples. Unless it is released, delete them first.")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        (made := Path(scratch, "samples")).mkdir()
        write(made, Path(scratch))
        shutil.copytree(made, folder)
    print(f"Wrote {folder}. Until this format is released, you may delete that and run this again.")


if __name__ == "__main__":
    main()
