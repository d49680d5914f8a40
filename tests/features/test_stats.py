"""`stats`: size, use and growth."""

import json

import pytest
from click.testing import CliRunner

from engram.cli.app import app
from tests.support.checks import refused, texts


def test_size_use_and_the_briefing_leave_no_trace(memory, open_memory):
    memory.remember("The kiln fires at cone six", kind="fact", key="cone")
    memory.remember("The kiln fires at cone ten", kind="fact", key="cone")
    memory.remember("Invoices go out through the portal", kind="fact")
    memory.remember("Order more feldspar", kind="task")
    memory.remember("Sweep the yard", kind="task", until="2026-03-01")
    open_memory("other").remember("Somebody else's note")
    memory.recall("kiln cone", limit=1)
    memory.stats()
    stats = memory.stats()
    assert (stats.memories, stats.by_kind, stats.by_layer) == (3, {"fact": 2, "task": 1}, {"long": 2, "short": 1})
    assert stats.by_status == {"open": 3, "resolved": 1, "superseded": 1}
    assert (stats.used, stats.never_used, texts(stats.most_used)) == (1, 2, ["The kiln fires at cone ten"])
    assert set(texts(stats.longest_unused)) == {"Invoices go out through the portal", "Order more feldspar"}
    assert stats.briefing_tokens == memory.boot().tokens
    assert stats.spend == memory.spend(days=30)


def test_the_series_follows_the_users_days(open_memory, write_settings):
    write_settings("[user]\ntimezone = 'Asia/Kathmandu'")
    memory = open_memory()
    for number, at in enumerate(["2025-01-01T09:00", "2026-03-16T23:59", "2026-03-17T00:00", "2026-03-17T08:00"]):
        memory.remember(f"Note {number}", at=at, reconcile=False)
    memory.log("Hello", session="s")
    assert [(day.day, day.added, day.total, day.turns) for day in memory.stats(days=3).days] == [
        ("2026-03-16", 1, 2, 0),
        ("2026-03-17", 2, 4, 0),
        ("2026-03-18", 0, 4, 1),
    ]
    with refused("days"):
        memory.stats(days=0)


@pytest.mark.one_database
def test_the_command(memory):
    assert "0 memories" in CliRunner().invoke(app, ["stats"]).stdout
    memory.remember("The kiln \x1b[31mfires at cone six", kind="fact")
    shown = CliRunner().invoke(app, ["stats"], color=True).stdout
    assert "fact 1" in shown and "fires at cone six" in shown and "\x1b" not in shown
    assert len(json.loads(CliRunner().invoke(app, ["stats", "--json", "--days", "7"]).stdout)["days"]) == 7


def test_growth_goes_by_when_a_memory_was_first_said(memory, clock):
    for text in ("The kiln fires at cone four", "The kiln fires at cone six", "The kiln fires at cone ten"):
        clock.advance(days=2)
        memory.remember(text, key="cone")
    assert [day.total for day in memory.stats(days=6).days] == [0, 1, 1, 1, 1, 1]
    assert [(day.added, day.total) for day in memory.stats(days=2).days] == [(0, 1), (0, 1)]
