"""Background jobs: when they run, who runs them, and what a failure does."""

import json
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from engram import InvalidInput, NotAllowed, jobs
from engram.features import schedule

KEYWORDS_ONLY = '[encoder]\nmodel = "none"\n'
QUICK = f"{KEYWORDS_ONLY}[jobs]\ncheck_seconds = 0.05\n"


@pytest.fixture(autouse=True)
def _keywords_only(write_settings):
    write_settings(KEYWORDS_ONLY)


def ran(curated):
    return {each.job for each in curated.jobs}


def state_of(memory, job):
    return next(each for each in memory.jobs() if each.job == job)


def eventually(is_so):
    for _ in range(1200):
        if is_so():
            return
        time.sleep(0.05)
    pytest.fail("It never happened.")


def test_a_job_runs_when_due_and_once_after_a_long_pause(memory, clock):
    memory.remember("The kiln fires on Thursdays")
    assert "archive" in ran(memory.curate())
    clock.advance(hours=2)
    assert "archive" not in ran(memory.curate())
    assert ran(memory.curate(only="archive")) == {"archive"}
    clock.advance(days=40)
    assert [each.job for each in memory.curate().jobs].count("archive") == 1
    assert state_of(memory, "archive").ran_at == clock.now


def test_an_unknown_job_is_refused_with_the_choices(memory):
    with pytest.raises(InvalidInput, match=r"no job 'archve'.*archive"):
        memory.curate(only="archve")


def test_a_job_that_is_off_runs_only_when_named(open_memory, write_settings):
    write_settings(f'{KEYWORDS_ONLY}[jobs]\noff = ["archive"]')
    memory = open_memory()
    memory.remember("The kiln fires on Thursdays")
    assert "archive" not in ran(memory.curate())
    assert ran(memory.curate(only="archive")) == {"archive"}


def test_a_leap_of_the_clock_and_back_loses_nothing_and_stops_nothing(memory, clock):
    memory.log("ls printed three files", session="s", role="tool")
    memory.remember("The kiln is closed for repair", until="2027-01-01")
    memory.curate()
    clock.advance(days=20 * 365)
    memory.curate(due_only=True)
    clock.advance(days=-20 * 365 + 1)
    assert "archive" in ran(memory.curate())
    assert (len(memory.turns()), [each.status for each in memory.list(kind="fact")]) == (1, ["open"])


@pytest.mark.holds_store
def test_each_job_is_run_by_one_of_several_workers(open_memory):
    workers = [open_memory() for _ in range(4)]
    workers[0].remember("The kiln fires on Thursdays")
    with ThreadPoolExecutor(4) as pool:
        reports = [job for done in pool.map(lambda each: each.curate(due_only=True), workers) for job in done.jobs]
    names = [each.job for each in reports]
    assert [names.count(job) for job in ("archive", "retention", "tidy", "retire")] == [1, 1, 1, 1]
    assert not [each for each in reports if each.error]


def test_a_killed_workers_lease_lapses(store_file, open_memory, write_settings, monkeypatch):
    write_settings(KEYWORDS_ONLY)
    monkeypatch.setattr(jobs, "LEASE_SECONDS", 0.5)
    memory = open_memory()
    memory.remember("The kiln fires on Thursdays")
    # The process ends as the job makes its first file.
    dies = (
        f"import {jobs.__name__} as running; running.LEASE_SECONDS = 0.5;"
        "import os, sys, engram; memory = engram.Engram(project=None);"
        "sys.addaudithook(lambda event, of: event == 'sqlite3.connect' and 'backups' in str(of) and os._exit(9));"
        "memory.curate(only='backup')"
    )
    assert subprocess.run([sys.executable, "-c", dies]).returncode == 9
    with closing(sqlite3.connect(store_file)) as db:
        assert db.execute("SELECT name FROM jobs WHERE worker IS NOT NULL").fetchall() == [("backup",)]
    eventually(lambda: memory.curate().counts("backup") == {"made": 1})


@pytest.mark.one_database
def test_a_failing_job_backs_off_stops_no_other_and_shows_in_doctor(memory, clock, engram_home, engram):
    memory.remember("The kiln fires on Thursdays")
    (engram_home / "backups").write_text("in the way")
    first = memory.curate()
    assert ([each.job for each in first.failed], "tidy" in ran(first)) == (["backup"], True)
    tried = []
    for _ in range(8):
        clock.advance(minutes=1)
        tried.append("backup" in ran(memory.curate()))
    assert tried == [True, False, True, False, False, False, True, False]
    assert "The job backup is failing (4 in a row)" in engram("doctor").stdout
    failed = engram("curate", "backup")
    assert (failed.returncode, "backup failed. Cannot use" in failed.stderr) == (1, True)
    (engram_home / "backups").unlink()
    assert memory.curate(only="backup").counts("backup") == {"made": 1}
    assert state_of(memory, "backup").failures == 0


@pytest.mark.one_database
def test_a_token_curates_only_what_it_may_write(served):
    served.client(served.token("birch", write=["shared"])).remember("Standup is at nine", namespace="shared")
    atlas = served.client(served.token("atlas", read=["shared"]))
    atlas.remember("The kiln fires on Thursdays")
    assert {each.namespace for each in atlas.curate().jobs} == {"atlas"}
    with pytest.raises(NotAllowed):
        atlas.curate(all_agents=True)


@pytest.mark.one_database
def test_the_background_thread_runs_jobs_only_if_asked_for(open_memory, write_settings, monkeypatch):
    monkeypatch.setattr(schedule, "_QUIET_SECONDS", 0.01)
    write_settings(QUICK)
    plain = open_memory("birch")
    plain.remember("The kiln fires on Thursdays")
    memory = open_memory(background=True)
    memory.remember("The kiln is closed for repair", until="2026-03-01")
    eventually(lambda: [each.action for each in memory.activity()][:1] == ["retired"])
    assert state_of(plain, "retire").ran_at is None


@pytest.mark.one_database
def test_the_server_catches_up_for_every_agent_and_shared_namespace(open_memory, write_settings, start_server):
    write_settings(QUICK)
    owners = [open_memory("atlas"), open_memory("birch")]
    notes = [each.remember("The kiln is closed for repair", until="2026-03-01").memory for each in owners]
    shared = owners[0].remember("The studio is shut", until="2026-03-01", namespace="shared").memory
    start_server()
    for memory, note in zip([*owners, owners[1]], [*notes, shared], strict=True):
        eventually(lambda: "retired" in [each.action for each in memory.activity(note.id)])  # noqa: B023


@pytest.mark.one_database
def test_the_command_reports_what_it_did(memory, engram):
    memory.remember("The kiln is closed for repair", until="2026-03-01")
    assert "retire\n  retired: 1" in engram("curate").stdout
    states = json.loads(engram("curate", "--status", "--json").stdout)
    assert next(each for each in states if each["job"] == "retire")["ran_at"]
