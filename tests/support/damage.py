"""A store with something in most tables, and ways to damage its file."""

import json
import sqlite3
from contextlib import closing

from click.testing import CliRunner

from engram import Engram, backup
from engram.cli.app import app

PAGE = 4096
ADDRESS = "My home address is 14 Zeppelin Row"


def note(number):
    return f"Glaze batch {number} was mixed by Potter{number} in barrel {7 * number}." + " It settled well." * number


def fill(store):
    """Half is written before a backup. The address is forgotten after it."""
    with Engram(store=store, project="pottery") as memory:
        memory.remember(ADDRESS, key="address")
        memory.log(ADDRESS, session="monday", role="user")
        memory.remember("The kiln fires on Thursdays", key="kiln")
        _write(memory, range(20))
        memory.link("note-1", "note-2")
        memory.log("We decided to use stoneware for all mugs.", session="monday", role="user")
        memory.curate(only=["capture", "summaries", "tree"])
        made = backup(store=store)
        memory.forget("address")
        memory.remember("The kiln fires on Fridays", key="kiln")
        memory.remember("A pattern that spans pages: " + "-=-=-=-=- " * 1000, key="long")
        _write(memory, range(20, 40))
    return made


def _write(memory, numbers):
    for number in numbers:
        memory.remember(note(number), key=f"note-{number}")
        memory.log(f"Shelf {number} is full. " * 10, session="monday", role="assistant")


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


def contents(path):
    """Every version's text by id, and every turn's."""
    return dict(sql(path, "SELECT id, text FROM memories")), dict(sql(path, "SELECT id, text FROM turns"))


def overwrite(path, start, data):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(data)


def wipe_pages(path, *numbers):
    for number in numbers:
        overwrite(path, (number - 1) * PAGE, bytes(PAGE))


def root_of(path, name):
    return sql(path, f"SELECT rootpage FROM sqlite_master WHERE name = '{name}'")[0][0]


def page_holding(path, text):
    return path.read_bytes().index(text.encode()) // PAGE + 1


def doctor(*arguments):
    """The exit code, and all that it said apart from what is well."""
    result = CliRunner().invoke(app, ["doctor", "--json", *map(str, arguments)], catch_exceptions=False)
    told = [f"{each['message']} {each['fix'] or ''}" for each in json.loads(result.stdout) if each["level"] != "ok"]
    return result.exit_code, "\n".join(told)


def use(store):
    """Goes through the main reads, a write and every job."""
    with Engram(store=store, project="pottery") as memory:
        memory.recall("glaze barrel")
        memory.boot()
        memory.tree()
        memory.activity()
        memory.review()
        memory.remember("The kiln fires on Mondays", key="kiln")
        assert memory.get("kiln").text == "The kiln fires on Mondays"
        return [job.error for job in memory.curate().jobs if job.error]
