"""Memories checked against real git repositories."""

import json
import shutil
from dataclasses import replace

import pytest

from engram import NotAllowed, Origin
from engram.features.verify.names import anchors_in

CLI = """import json
parser.add_argument("--fast-sync")
parser.add_argument("--dry-run")
subprocess.run(["rsync", "--delete-after", source])
json.load_stream(file)


def drain_queue():
    pass
"""
FILES = {
    "jobs/retry.py": "def retry_later(job):\n    return job.again(seconds=30)\n",
    "jobs/sweep.py": "SWEEP_HOURS = 6\n",
    "cli.py": CLI,
    "package.json": '{\n  "scripts": {\n    "build:docs": "x",\n    "lint": "y"\n  }\n}\n',
    "README.md": "# Kiln\n\nThe firing schedule is rebuilt every night\nat 02:00. Pass --fast-sync to hurry.\n",
}
SWEEP = "The nightly sweep is scheduled in jobs/sweep.py"


@pytest.fixture
def repo(make_repo):
    return make_repo(files=FILES)


@pytest.fixture
def memory(open_memory, repo):
    return open_memory(folder=repo)


@pytest.fixture
def commit(git):
    def run(folder):
        git(folder, "add", "--all")
        git(folder, "commit", "--message", "Change")

    return run


def states(memory):
    return {mark.name: mark.moved_to or mark.state for each in memory.verify().checked for mark in each.marks}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("See jobs/retry.py:12, ./run.sh and `src/app`.", ["jobs/retry.py", "run.sh", "src/app"]),
        ("Call `Queue.drain()` or retry_later with MAX_TRIES", ["Queue.drain", "retry_later", "MAX_TRIES"]),
        ("Run npm run build:docs, then `make test` with --jobs=4", ["--jobs", "npm run build:docs", "make test"]),
        ("Node.js and/or PostgreSQL, e.g. 3.11 -- make sure the file(s) load 24/7", []),
        ("See https://example.org/a_b/c.py or write to a_b@example.org about src/*.py", []),
        ("We removed --fast-sync. Use --dry-run", ["--dry-run"]),
    ],
)
def test_what_counts_as_an_anchor(text, names):
    assert [anchor.name for anchor in anchors_in(text)] == names


def test_field_case_25_moved_gone_and_not_checkable(memory, repo, git, commit):
    notes = ["Retries live in `jobs/retry.py`", "Pass `--fast-sync` to skip checksums", "Edit `~/.config/kiln.toml`"]
    moved, gone, outside = (memory.remember(text).memory.id for text in notes)
    git(repo, "mv", "jobs/retry.py", "jobs/again.py")
    commit(repo)
    git(repo, "mv", "jobs/again.py", "backoff.py")
    (repo / "cli.py").write_text(CLI.replace('parser.add_argument("--fast-sync")\n', ""))
    commit(repo)
    expected = {"jobs/retry.py": "backoff.py", "--fast-sync": "gone", "~/.config/kiln.toml": "not checkable"}
    assert states(memory) == expected
    assert {each.id: each.status for each in memory.list()} == {moved: "open", gone: "stale", outside: "open"}
    assert memory.recall("where do retries live")[0].notes == ("In this checkout, jobs/retry.py moved to backoff.py",)
    assert "--fast-sync is gone" in memory.boot().text
    assert memory.get(outside).notes == ()


def test_only_what_the_repository_defined_can_be_gone(memory, repo, commit):
    memory.remember("Sync uses --delete-after, json.load_stream(), `git push --dry-run`, `use_effect` and lib/x.py")
    memory.remember("Use drain_queue(), retry_later(), npm run build:docs and npm run lint")
    (repo / "cli.py").write_text("")
    (repo / "package.json").write_text('{\n  "scripts": {\n    "lint": "y"\n  }\n}\n')
    commit(repo)
    assert states(memory) == {
        **dict.fromkeys(["--delete-after", "json.load_stream", "--dry-run", "use_effect", "lib/x.py"], "not checkable"),
        **dict.fromkeys(["drain_queue", "npm run build:docs"], "gone"),
        **dict.fromkeys(["retry_later", "npm run lint"], "present"),
    }


def test_worktrees_differ_and_the_default_branch_decides(memory, open_memory, repo, git, commit, tmp_path):
    saved = memory.remember(SWEEP, trigger="changing the nightly sweep").memory.id
    git(repo, "worktree", "add", "-b", "tidy", tmp_path / "tidy")
    (tmp_path / "tidy/jobs/sweep.py").unlink()
    commit(tmp_path / "tidy")
    other = open_memory(folder=tmp_path / "tidy")
    assert (states(other), states(memory)) == ({"jobs/sweep.py": "gone"}, {"jobs/sweep.py": "present"})
    assert "jobs/sweep.py is gone" in other.remind("I am changing the nightly sweep").text
    assert (memory.get(saved).status, memory.get(saved).notes) == ("open", ())
    git(repo, "merge", "tidy")
    assert [each.status for each in other.verify().changed] == ["stale"]
    assert "default branch" in memory.get(saved).notes[0]
    git(repo, "revert", "--no-edit", "HEAD")
    assert [each.status for each in memory.verify().changed] == ["open"]


@pytest.mark.one_database
def test_uncommitted_work_is_seen_and_left_alone(memory, repo, git):
    memory.remember("See jobs/sweep.py, jobs/retry.py, drain_queue(), --output=x, ../../secret.txt or :(top)a.py")
    (repo / "lib").mkdir()
    shutil.move(repo / "jobs/sweep.py", repo / "lib")
    git(repo, "mv", "jobs/retry.py", "later.py")
    (repo / "cli.py").write_text("")

    def files():
        return {path: path.read_bytes() for path in repo.rglob("*") if path.is_file()}

    before, found = files(), states(memory)
    assert (found["jobs/sweep.py"], found["jobs/retry.py"]) == ("lib/sweep.py", "later.py")
    assert found["drain_queue"] == "gone"
    assert (found["../../secret.txt"], memory.list()[0].status, files()) == ("not checkable", "open", before)


@pytest.mark.one_database
def test_no_alarm_for_a_moved_folder_an_ignored_file_an_event_or_a_global_note(memory, repo, git, commit):
    memory.remember("Workers are under jobs/ and read package.json")
    memory.remember("The outage began in cli.py", kind="event")
    memory.remember("I call the entry point cli.py", scope="global")
    git(repo, "mv", "jobs", "workers")
    git(repo, "rm", "--cached", "package.json")
    (repo / ".gitignore").write_text("package.json\n")
    (repo / "cli.py").unlink()
    commit(repo)
    assert states(memory) == {"jobs/": "workers/", "package.json": "present", "cli.py": "gone"}
    assert {each.status for each in memory.list()} == {"open"}


@pytest.mark.one_database
def test_a_shallow_clone_or_another_project_changes_nothing(memory, open_memory, repo, git, commit, tmp_path):
    git(repo, "remote", "add", "origin", "https://example.invalid/a/kiln")
    saved = memory.remember(SWEEP).memory.id
    (repo / "jobs/sweep.py").unlink()
    commit(repo)
    assert open_memory(folder=repo, project="glaze").verify().checkout is None
    memory.verify()
    git(tmp_path, "clone", "--depth=1", repo.as_uri(), "shallow")
    git(tmp_path / "shallow", "remote", "set-url", "origin", "https://example.invalid/a/kiln")
    assert states(open_memory(folder=tmp_path / "shallow")) == {"jobs/sweep.py": "not checkable"}
    assert memory.get(saved).status == "stale"


@pytest.mark.one_database
def test_a_partial_clone_fetches_nothing_whatever_its_settings_allow(open_memory, repo, git, commit, tmp_path):
    (repo / "cli.py").write_text("import json\n")
    commit(repo)
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", "--config=protocol.file.allow=always", repo.as_uri(), "partial")
    packs = set((tmp_path / "partial/.git/objects/pack").iterdir())
    memory = open_memory(folder=tmp_path / "partial")
    memory.remember("Call `drain_queue()` in cli.py before a deploy")
    assert "drain_queue" in str(states(memory))
    assert set((tmp_path / "partial/.git/objects/pack").iterdir()) == packs


def test_a_clone_that_lags_does_not_overturn_one_that_is_ahead(memory, open_memory, repo, git, commit, tmp_path):
    saved = memory.remember(SWEEP).memory.id
    git(tmp_path, "clone", str(repo), "other")
    git(tmp_path / "other", "remote", "rename", "origin", "upstream")
    other = open_memory(folder=tmp_path / "other")
    (repo / "jobs/sweep.py").unlink()
    commit(repo)
    memory.verify()
    assert (states(other), other.get(saved).status) == ({"jobs/sweep.py": "present"}, "stale")
    git(tmp_path / "other", "pull", "upstream", "HEAD")
    git(tmp_path / "other", "revert", "--no-edit", "HEAD")
    assert [each.status for each in other.verify().changed] == ["open"]
    assert memory.verify().changed == []


def test_forgetting_reaches_the_marks(memory, store_file):
    saved = memory.remember("The key is read by zeppelin/quokka.py").memory
    memory.verify()
    memory.forget(saved.id)
    assert not [path for path in store_file.parent.glob("engram.db*") if b"quokka" in path.read_bytes()]


def test_an_untrusted_caller_cannot_verify(memory):
    with pytest.raises(NotAllowed, match="more trust"):
        memory.acting_as(replace(memory.caller, trust=Origin.UNTRUSTED)).verify()


def test_a_note_that_repeats_a_file_is_stored_with_a_warning(memory):
    repeat = memory.remember("The firing schedule is rebuilt every night at 02:00")
    assert (repeat.action, repeat.warnings[0].split()[0]) == ("created", "README.md")
    for text in ("The firing schedule is not rebuilt every night at 02:00", "The firing schedule is rebuilt by Ana"):
        assert not [warning for warning in memory.remember(text).warnings if "README" in warning]


@pytest.mark.one_database
def test_the_command(memory, engram, repo, commit):
    memory.remember(SWEEP)
    (repo / "jobs/sweep.py").unlink()
    commit(repo)
    said = engram("verify", cwd=repo).stdout
    assert all(part in said for part in ("jobs/sweep.py is gone", "Now stale"))
    assert json.loads(engram("verify", "--json", cwd=repo).stdout)["checked"][0]["marks"][0]["state"] == "gone"


def test_the_marks_of_a_deleted_worktree_are_dropped(memory, open_memory, repo, git, commit, clock, tmp_path):
    saved = memory.remember(SWEEP).memory.id
    git(repo, "worktree", "add", "-b", "tidy", tmp_path / "tidy")
    (tmp_path / "tidy/jobs/sweep.py").unlink()
    commit(tmp_path / "tidy")
    other = open_memory(folder=tmp_path / "tidy")
    other.verify()
    git(repo, "worktree", "remove", tmp_path / "tidy")
    for days, is_marked in ((13, True), (2, False)):
        clock.advance(days=days)
        memory.verify()
        assert bool(other.get(saved).notes) == is_marked
