"""Words such as "tomorrow" keep their day, and a day asked for means its end."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.checks import texts

FREEZE = "The release freeze ends tomorrow"


def test_tomorrow_stays_the_day_that_it_meant(memory, clock):
    clock.now = datetime(2026, 10, 2, 12, tzinfo=UTC)
    saved = memory.remember(FREEZE).memory
    audit = memory.remember("The auditors visit next week").memory.text
    assert saved.notes == ('"tomorrow" means Saturday 2026-10-03',)
    assert FREEZE in texts(memory.recall("what is happening tomorrow?"))
    clock.advance(days=1)
    assert texts(memory.recall("what is happening today?")) == [FREEZE]
    clock.now = datetime(2026, 12, 31, 12, tzinfo=UTC)
    assert memory.recall("what is happening tomorrow?") == memory.recall("anything planned for next week?") == []
    assert texts(memory.recall("what happened on 7 October?")) == [audit]
    assert "2026-10-03" in memory.recall("does the release freeze end tomorrow?")[0].notes[0]
    assert "2026-10-03" in memory.boot(task="release freeze").text
    assert "2026-10-03" in memory.remind("when does the release freeze end?").text
    memory.remember(FREEZE)
    assert [hit.notes for hit in memory.recall("what is happening tomorrow?")] == [
        ('"tomorrow" means Friday 2027-01-01',)
    ]
    for text in ("Never leave for tomorrow what you can test", "`today` is a column", "Audits take the last week"):
        assert memory.remember(text).memory.notes == ()


@pytest.mark.one_database
def test_a_day_means_its_end(open_memory, engram, write_settings):
    write_settings('[user]\ntimezone = "UTC"\n[encoder]\nmodel = "none"')
    memory, yesterday = open_memory(clock=None), datetime.now(UTC).date() - timedelta(days=1)
    memory.remember("The port is 1111", key="port", at=str(yesterday - timedelta(days=40)))
    memory.remember("The port is 2222", key="port", at=f"{yesterday}T10:00")
    memory.remember("The port is 3333", key="port")
    assert texts(memory.list(as_of=str(yesterday))) == texts(memory.list(as_of=yesterday)) == ["The port is 2222"]
    assert texts(memory.list(as_of=f"{yesterday}T00:00")) == ["The port is 1111"]
    for day in ("yesterday", f"{yesterday:%A}"):
        assert [it["text"] for it in json.loads(engram("list", "--as-of", day, "--json").stdout)] == [
            "The port is 2222"
        ]
