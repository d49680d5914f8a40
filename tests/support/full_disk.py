"""Runs commands on a small disk, with this much room in turn. Its arguments: DISK KILOBYTES..."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from click.testing import CliRunner

from engram import Engram, backup, backups
from engram.cli.app import app
from tests.support.damage import contents, doctor, note, wipe_pages

DISK = Path(sys.argv[1])
STORE, SETTINGS = DISK / "engram" / "engram.db", DISK / ".claude" / "settings.json"
OWN_SETTINGS = {"theme": "dark", "notes": "x" * 9000}
EDIT = "The kiln fires on Sundays"
PROMPT = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "Where is the cobalt kept?"}


def run(*arguments):
    return CliRunner().invoke(app, ["--no-project", *map(str, arguments)], catch_exceptions=False)


def furnish():
    STORE.parent.mkdir()
    (STORE.parent / "settings.toml").write_text('[encoder]\nmodel = "none"\n[hooks]\ndeadline_seconds = 120')
    SETTINGS.parent.mkdir()
    SETTINGS.write_text(json.dumps(OWN_SETTINGS))
    (DISK / "notes.md").write_text("".join(f"- Mould {n} is on rack R{n}, bay {3 * n}.\n" for n in range(30)))
    with Engram(project=None) as memory:
        memory.remember("The kiln fires on Thursdays", key="kiln")
        memory.remember("The spare key is under the Zeppelin", key="spare")
        for number in range(10):
            memory.remember(note(number), key=f"note-{number}")
    backup()
    assert run("vault", DISK / "vault").exit_code == 0
    for path in (DISK / "vault").rglob("*.md"):
        path.write_text(path.read_text().replace("The kiln fires on Thursdays", EDIT))


def stored():
    return "\n".join(contents(STORE)[0].values())


def is_exported():
    return "Potter9" in (DISK / "out.jsonl").read_text()


# Each command, and what is so once it has worked.
TRIALS = {
    "remember": (["remember", "Cobalt is kept in the safe"], lambda: "Cobalt" in stored()),
    "forget": (["forget", "spare"], lambda: b"Zeppelin" not in STORE.read_bytes()),
    "import": (["import", DISK / "notes.md"], lambda: stored().count("is on rack") == 30),
    "export": (["export", DISK / "out.jsonl"], is_exported),
    "backup": (["backup"], lambda: len(backups()) > 1),
    "restore": (["restore", DISK / "saved.db"], lambda: len(backups()) > 1),
    "sync": (["sync"], lambda: EDIT in stored()),
    "setup": (["setup", "claude", "--yes"], lambda: "hooks" in json.loads(SETTINGS.read_text())),
}


def leave_free(kilobytes):
    room = shutil.disk_usage(DISK)
    assert room.total < 50e6, "this is not the small disk"
    with suppress(OSError), (DISK / "ballast").open("wb", buffering=0) as ballast:
        ballast.write(bytes(max(room.free - 1024 * kilobytes, 0)))


def reset(template):
    for each in DISK.iterdir():
        shutil.rmtree(each) if each.is_dir() else each.unlink()
    shutil.copytree(template, DISK, dirs_exist_ok=True)


def check_refusal(result):
    assert result.exit_code == 1, result.output
    assert "disk" in result.output or "No space" in result.output, result.output


def check_nothing_is_lost(before, name):
    assert all(text in stored() for text in before if name != "forget" or "Zeppelin" not in text)
    assert json.loads(SETTINGS.read_text()).items() >= OWN_SETTINGS.items()
    assert any(EDIT in path.read_text() for path in (DISK / "vault").rglob("*.md"))
    assert not [path for path in DISK.rglob("*") if "partial" in path.name or path.suffix == ".tmp"]
    assert not (DISK / "out.jsonl").exists() or is_exported()
    assert all(each.memories >= 11 for each in backups())


def try_command(name, kilobytes):
    """Whether it worked in that room."""
    (arguments, has_worked), before = TRIALS[name], contents(STORE)[0].values()
    leave_free(kilobytes)
    result = run(*arguments)
    (DISK / "ballast").unlink()
    check_nothing_is_lost(before, name)
    if result.exit_code:
        check_refusal(result)
        assert (again := run(*arguments)).exit_code == 0, again.output
    assert has_worked()
    with Engram(project=None) as memory:
        assert (memory.health().damage, memory.health().index_faults) == ([], [])
    return result.exit_code == 0


def try_fix(_, kilobytes):
    before = contents(STORE)
    wipe_pages(STORE, 1)
    damaged = STORE.read_bytes()
    leave_free(kilobytes)
    result = run("doctor", "--fix")
    (DISK / "ballast").unlink()
    if result.exit_code:
        check_refusal(result)
        assert STORE.read_bytes() == damaged
        doctor("--fix")
    assert contents(STORE) == before
    check_nothing_is_lost([], "fix")
    return result.exit_code == 0


def hook(payload):
    command = [sys.executable, "-m", "engram", "hook", "claude"]
    done = subprocess.run(command, input=json.dumps(payload), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def try_hook(_, kilobytes):
    """With no room even for the spool, the event is not kept."""
    leave_free(kilobytes)
    hook(PROMPT)
    (DISK / "ballast").unlink()
    is_logged = bool(contents(STORE)[1])
    if not is_logged and kilobytes > 4:  # the first hook's copy of its settings takes a block
        hook(PROMPT | {"prompt": "And the copper?"})
        assert PROMPT["prompt"] in contents(STORE)[1].values()
    return is_logged


def answers_while_full():
    """As with a resident, which has the store open already."""
    with Engram(project=None) as memory:
        memory.list()
        leave_free(0)
        assert "Thursdays" in hook(PROMPT | {"prompt": "On which day does the kiln fire?"})
        assert "0 MB free" in doctor()[1]


def main():
    template = Path.cwd() / "template"
    os.environ.update(HOME=str(DISK), ENGRAM_HOME=str(STORE.parent))
    furnish()
    shutil.copy(backups()[0].path, DISK / "saved.db")
    shutil.copytree(DISK, template)
    outcomes = {}
    for name, attempt in (dict.fromkeys(TRIALS, try_command) | {"fix": try_fix, "hook": try_hook}).items():
        for kilobytes in map(int, sys.argv[2:]):
            print(name, kilobytes, file=sys.stderr)
            reset(template)
            outcomes.setdefault(name, []).append(attempt(name, kilobytes))
    reset(template)
    answers_while_full()
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main()
