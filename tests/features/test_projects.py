import json
import os
import platform
import shutil
from dataclasses import replace

import pytest

from engram import InvalidInput, NotFound, ProjectRef
from tests.support.checks import files_holding, refused, texts

NOTE = "The web package is built with Vite"


@pytest.fixture
def seen_from(open_memory):
    return lambda folder: texts(open_memory(folder=folder).list())


@pytest.mark.parametrize("remote", [None, "git@example.com:fernwick/kiln.git"])
def test_a_project_is_the_same_from_a_worktree_a_clone_and_a_new_name(
    open_memory, seen_from, make_repo, git, tmp_path, remote
):
    """Field case 4."""
    kiln = make_repo("kiln", remote=remote, files={"packages/web/index.js": ""})
    saved = open_memory(folder=kiln / "packages/web").remember(NOTE, kind="fact").memory
    assert (saved.scope, saved.project) == ("project", "kiln")
    git(kiln, "worktree", "add", tmp_path / "kiln-hotfix")
    git(tmp_path, "clone", kiln, "copy")
    assert seen_from(tmp_path / "kiln-hotfix") == seen_from(tmp_path / "copy") == [NOTE]
    assert seen_from(kiln.rename(tmp_path / "furnace")) == [NOTE]
    assert seen_from(make_repo("other/kiln")) == []


def test_the_current_folder_decides_by_default(python, make_repo, seen_from):
    kiln = make_repo()
    done = python("-c", f"from engram import Engram; Engram().remember({NOTE!r}, kind='fact')", cwd=kiln)
    assert done.returncode == 0, done.stderr
    assert (seen_from(kiln), seen_from(make_repo("loom"))) == ([NOTE], [])


def test_ssh_and_https_remotes_are_one_project_and_a_password_in_one_is_not_kept(
    open_memory, seen_from, make_repo, store_file
):
    https = make_repo("one", remote="https://app:gl4ssOtter77@example.com/Fernwick/kiln")
    open_memory(folder=https).remember(NOTE, kind="fact")
    assert seen_from(make_repo("two", remote="git@example.com:fernwick/kiln.git")) == [NOTE]
    assert files_holding(store_file.parent, ["gl4ssOtter77"]) == []


def test_a_project_keeps_its_memories_as_it_gains_a_commit_and_a_remote(open_memory, seen_from, make_repo, git):
    kiln = make_repo(commit=False)
    open_memory(folder=kiln).remember(NOTE, kind="fact")
    git(kiln, "commit", "--allow-empty", "-m", "Start")
    assert seen_from(kiln) == [NOTE]
    git(kiln, "remote", "add", "origin", "https://example.com/fernwick/kiln")
    assert seen_from(kiln) == [NOTE]


def test_another_repository_in_a_reused_folder_is_another_project(open_memory, seen_from, make_repo):
    kiln = make_repo(files={"a": "old"})
    open_memory(folder=kiln).remember(NOTE, kind="fact")
    shutil.rmtree(kiln)
    assert seen_from(make_repo(files={"b": "new"})) == []


def test_nothing_is_written_into_the_repository(open_memory, make_repo, git):
    kiln = make_repo()
    open_memory(folder=kiln).remember(NOTE)
    assert git(kiln, "status", "--porcelain", "--ignored") == ""


def test_outside_git_there_is_a_project_only_if_the_settings_name_one(open_memory, write_settings, tmp_path):
    (tmp_path / "drafts").mkdir()
    assert open_memory(folder=tmp_path).remember(NOTE, kind="fact").memory.scope == "global"
    write_settings(f"[user]\nprojects = {{ '{tmp_path}' = 'thesis' }}")
    assert open_memory(folder=tmp_path / "drafts").remember("Cite in APA", kind="fact").memory.project == "thesis"


@pytest.mark.parametrize(
    ("kind", "scope"),
    [("identity", "global"), ("person", "global"), ("preference", "global"), ("fact", "project"), ("task", "project")],
)
def test_the_default_scope_follows_the_kind(open_memory, kind, scope):
    assert open_memory(project="kiln").remember(NOTE, kind=kind).memory.scope == scope


@pytest.mark.parametrize("options", [{"layer": "invariant"}, {"kind": "identity"}])
def test_an_invariant_cannot_belong_to_a_project(open_memory, options):
    with refused("invariant", InvalidInput):
        open_memory(project="kiln").remember(NOTE, scope="project", **options)


def test_a_projects_memory_wins_over_a_global_one_with_its_key_and_leaves_it_alone(open_memory):
    everywhere, kiln = open_memory(), open_memory(project="kiln")
    everywhere.remember("Indent code with spaces", key="indent", kind="fact")
    assert kiln.remember("Indent code with tabs", key="indent", kind="fact").action == "created"
    assert kiln.get("indent").text == "Indent code with tabs"
    assert texts(kiln.recall("indent code")) == ["Indent code with tabs"]
    assert everywhere.get("indent").text == open_memory(project="loom").get("indent").text == "Indent code with spaces"
    kiln.forget(kiln.get("indent").id)
    assert kiln.get("indent").text == "Indent code with spaces"


def test_forgetting_by_text_does_not_reach_into_another_project(open_memory):
    open_memory(project="kiln").remember(NOTE, kind="fact")
    assert open_memory(project="loom").forget(NOTE) == []
    assert texts(open_memory(project="kiln").list()) == [NOTE]


def test_projects_are_listed_with_their_counts(open_memory):
    open_memory(project="kiln").remember(NOTE, kind="fact")
    loom = open_memory(project="loom")
    loom.remember_many({"text": text, "kind": "fact"} for text in ("Looms weave", "Shuttles fly"))
    assert {(p.name, p.memories, p.current) for p in loom.projects()} == {("kiln", 1, False), ("loom", 2, True)}


@pytest.mark.holds_store
def test_merging_joins_memories_and_logs_and_loses_nothing(open_memory, seen_from, make_repo, clock):
    folders = [make_repo("kiln"), make_repo("furnace")]
    kiln, furnace = (open_memory(folder=folder) for folder in folders)
    kiln.remember(NOTE, kind="fact")
    kiln.log("The glaze ran", session="s1")
    ids = [kiln.remember("Deploys are on Tuesdays", key="day", kind="fact").memory.id]
    clock.advance(days=1)
    ids.append(furnace.remember("Deploys are on Fridays", key="day", kind="fact").memory.id)
    assert NOTE not in texts(furnace.recall("Vite"))

    assert furnace.merge_projects("kiln", "furnace").name == "furnace"

    assert [project.name for project in kiln.projects()] == ["furnace"]
    assert seen_from(folders[0]) == seen_from(folders[1])
    assert texts(furnace.recall("Vite"))[0] == NOTE
    assert texts(furnace.search_log("glaze")) == ["The glaze ran"]
    assert furnace.get("day").text == "Deploys are on Fridays"
    assert {furnace.get(each).project for each in ids} == {"furnace"}


@pytest.mark.holds_store
def test_a_bad_merge_changes_nothing(open_memory):
    kiln = open_memory(project="kiln")
    kiln.remember(NOTE, kind="fact")
    with refused("nowhere", NotFound):
        kiln.merge_projects("kiln", "nowhere")
    with refused("."):
        kiln.merge_projects("kiln", "kiln")
    assert texts(kiln.list()) == [NOTE]


@pytest.mark.one_database
def test_only_what_is_plainly_about_a_person_leaves_its_project(open_memory):
    facts = ["Acme uses MySQL for billing", "Checkout uses Postgres", "Jenkins runs the nightly build"]
    facts += ["Secret Manager: holds the signing keys.", "Globex owns the payments API"]
    local = ["Initech prefers invoices by post", "Cassandra likes wide rows", "I prefer tabs in this repo"]
    local += ["You are an expert in TypeScript", "User service prefers gRPC", "My billing service uses Redis"]
    local += ["I like option B", "I prefer the second one"]
    people = ["Mira prefers reports by email, not Slack", "I live in Leeds", "Zxandra is allergic to nuts"]
    people += ["Ludmila is our staff engineer", "The user prefers dark themes", "My sister Noor plays the cello"]
    kiln = open_memory(project="kiln")
    saved = [kiln.remember(text, reconcile=False).memory for text in (*facts, *local, *people)]
    assert {(each.kind, each.personal) for each in saved[: len(facts)]} == {("fact", False)}
    kiln.remember("Use pnpm in this repository", kind="preference")
    assert sorted(texts(open_memory(project="loom").list())) == sorted(people)


@pytest.fixture
def twins(make_repo, git, tmp_path):
    """Two repositories that began as one starter."""
    starter = make_repo("starter")
    for name in ("acme", "globex"):
        git(tmp_path, "clone", starter, name)
        git(tmp_path / name, "remote", "remove", "origin")
    return tmp_path / "acme", tmp_path / "globex"


def test_copies_of_one_starter_are_two_projects(open_memory, seen_from, twins, git):
    for folder in twins:
        open_memory(folder=folder).remember(f"{NOTE} for {folder.name}")
    for has_remotes in (False, True):
        for folder in twins:
            if has_remotes:
                git(folder, "remote", "add", "origin", f"git@example.com:studio/{folder.name}.git")
            assert seen_from(folder) == [f"{NOTE} for {folder.name}"]


@pytest.mark.one_database
def test_a_clone_that_gives_up_the_starters_remote_shares_nothing_with_it(
    open_memory, seen_from, twins, git, make_repo
):
    (acme, globex), starter = twins, "https://example.com/studio/starter"
    git(acme, "remote", "add", "origin", starter)
    open_memory(folder=acme).log("Set this up for Acme", session="s1")
    git(acme, "remote", "set-url", "origin", "https://example.com/acme/shop")
    open_memory(folder=acme).remember(NOTE)
    original = make_repo("original", remote=starter)
    open_memory(folder=original).remember("The starter has no database")
    git(globex, "remote", "add", "origin", starter)
    open_memory(folder=globex).log("Set this up for Globex", session="s2")
    git(globex, "remote", "remove", "origin")
    open_memory(folder=globex).remember("Invoices go out monthly")
    seen = [seen_from(each) for each in (acme, original, globex)]
    assert seen == [[NOTE], ["The starter has no database"], ["Invoices go out monthly"]]


def test_submodules_and_ssh_aliases_lead_to_the_same_project(open_memory, seen_from, make_repo, git, tmp_path):
    app = make_repo("app", remote="git@github.com:acme/quill.git")
    open_memory(folder=app).remember(NOTE)
    (app / ".git/modules").mkdir()  # as `git submodule add` does, which needs a shell's tools
    git(app, "clone", "--separate-git-dir", app / ".git/modules/lib", make_repo("lib"), "vendor/lib")
    git(app, "config", "--file", ".gitmodules", "submodule.lib.path", "vendor/lib")
    assert (seen_from(app / "vendor/lib"), seen_from(make_repo("app/unrelated"))) == ([NOTE], [])
    git(tmp_path, "clone", app, "second")
    for url, expected in {
        "github-work:acme/quill": [NOTE],
        "git@github.com-work:acme/quill.git": [NOTE],
        "ssh://git@ssh.github.com:443/acme/quill": [NOTE],
        "gh:acme/quill": [NOTE],
        "github-work:globex/quill": [],
        "git@git.globex.com:acme/quill": [],
    }.items():
        git(tmp_path / "second", "remote", "set-url", "origin", url)
        assert seen_from(tmp_path / "second") == expected, url


@pytest.mark.one_database
def test_a_clone_finds_a_project_that_has_just_got_its_remote(open_memory, seen_from, twins, git):
    open_memory(folder=twins[0]).remember(NOTE)
    for folder in twins:
        git(folder, "remote", "add", "origin", "https://example.com/acme/shop")
    assert seen_from(twins[1]) == [NOTE]


@pytest.mark.one_database
def test_nothing_goes_global_because_git_refuses_or_the_folder_is_gone(
    open_memory, seen_from, make_repo, monkeypatch, tmp_path
):
    kiln = make_repo()
    open_memory(folder=kiln).remember(NOTE)
    with monkeypatch.context() as patched:
        patched.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
        assert open_memory(folder=kiln).remember("Deploys go out on Tuesdays").memory.project == "kiln"
        patched.setenv("PATH", str(tmp_path))
        assert len(seen_from(kiln)) == 2
    assert open_memory(folder=kiln / "deleted").remember("Glaze is kept cold").memory.project == "kiln"
    shutil.rmtree(kiln)
    assert open_memory(folder=kiln).remember("Shelves hold forty pots").memory.project == "kiln"
    for client in ("acme", "globex"):
        open_memory(folder=tmp_path / client / "app").remember(f"The app belongs to {client}")
    assert seen_from(tmp_path / "acme/app") == ["The app belongs to acme"]
    assert open_memory().list() == []


@pytest.mark.one_database
def test_code_that_is_not_in_git_yet_is_a_project_for_commands(engram, seen_from, git, tmp_path):
    (tmp_path / "shop/src").mkdir(parents=True)
    (tmp_path / "shop/package.json").write_text("{}")
    assert (
        json.loads(engram("remember", NOTE, "--json", cwd=tmp_path / "shop/src").stdout)["memory"]["project"] == "shop"
    )
    git(tmp_path / "shop", "init")
    assert (seen_from(tmp_path / "shop"), seen_from(tmp_path)) == ([NOTE], [])


@pytest.mark.one_database
def test_a_projects_files_imported_from_outside_stay_its_own(open_memory, seen_from, make_repo, tmp_path):
    kiln, outside = make_repo(files={"CLAUDE.md": f"- {NOTE}\n"}), open_memory(folder=tmp_path)
    outside.import_path(kiln / "CLAUDE.md")
    assert (seen_from(kiln), outside.list()) == ([NOTE], [])
    (notes := tmp_path / ".claude/projects/-work-loom/memory").mkdir(parents=True)
    with refused("cannot be told", InvalidInput):
        outside.import_path(notes)


@pytest.mark.one_database
def test_what_is_captured_where_no_project_can_be_told_is_not_global(open_memory, tmp_path):
    outside = open_memory(folder=tmp_path)
    for number, folder in enumerate([None, "/gone/acme/app", "C:\\work\\shop"]):
        said = {"role": "user", "content": f"Remember that the billing database listens on port 700{number}."}
        record = {"type": "user", "uuid": f"u{number}", "sessionId": f"s{number}", "cwd": folder, "message": said}
        (file := tmp_path / f"s{number}.jsonl").write_text(json.dumps(record | {"timestamp": "2026-03-18T10:00:00Z"}))
        assert outside.import_transcript(file).kept == 1
    assert outside.list() == outside.search_log("billing") == []
    assert {each.name: each.memories for each in outside.projects()} == {"unplaced": 1, "app": 1, "shop": 1}


@pytest.mark.holds_store
def test_a_submodules_earlier_project_joins_the_one_around_it(open_memory, seen_from, make_repo, git):
    app, lib = make_repo("app"), make_repo("lib", remote="https://example.com/acme/lib")
    (app / ".git/modules").mkdir()
    git(app, "clone", "--separate-git-dir", app / ".git/modules/lib", lib, "lib")
    open_memory(folder=app / "lib").remember(NOTE)
    git(app, "config", "--file", ".gitmodules", "submodule.lib.path", "lib")
    assert [each.action for each in open_memory(folder=app).mend_projects()] == ["merged"]
    assert (seen_from(app / "lib"), seen_from(lib)) == ([NOTE], [])


def as_format_1_joined(memory, *folders):
    aliases = [each for each in memory.caller.project.aliases if each.startswith("root:")]
    aliases += [f"path:{platform.node()}:{os.path.realpath(each)}" for each in folders]
    return memory.acting_as(replace(memory.caller, project=ProjectRef("acme", tuple(aliases))))


@pytest.mark.holds_store
def test_a_joined_project_is_found_and_split_and_can_be_joined_again(open_memory, seen_from, twins, clock):
    acme, globex = (as_format_1_joined(open_memory(folder=each), *twins) for each in twins)
    acme.remember(NOTE)
    unknown = globex.remember("Invoices go out monthly").memory
    clock.advance(days=1)
    globex.log("The queue is slow", session="s1")
    globex.remember("The queue has two workers", key="queue")
    globex.remember("The queue has four workers", key="queue")
    memory = open_memory()
    assert [(it.action, it.target) for it in memory.mend_projects(dry_run=True)] == [("split", "globex")]

    memory.mend_projects()
    there = open_memory(folder=twins[1])
    assert (seen_from(twins[1]), len(there.history("queue"))) == (["The queue has four workers"], 2)
    assert (len(there.search_log("queue")), open_memory(folder=twins[0]).search_log("queue")) == (1, [])
    there.move_memories([unknown.id])
    assert (seen_from(twins[0]), texts(there.recall("invoices"))) == ([NOTE], [unknown.text])
    memory.merge_projects("globex", "acme")
    assert (len(seen_from(twins[1])), memory.mend_projects()) == (3, [])
    assert texts(there.split_project([unknown.id]).memories) == ["The queue has four workers", unknown.text]
    with refused("nothing to split", InvalidInput):
        there.split_project()


@pytest.mark.holds_store
def test_guesses_that_went_global_go_home_and_can_come_back(open_memory, make_repo, clock):
    kiln, loom, outside = open_memory(folder=make_repo()), open_memory(project="loom"), open_memory()
    loom.remember(NOTE)
    kiln.remember("Mira prefers reports by email, not Slack")
    clock.advance(days=1)
    kiln.log("Where is billing?", session="s1", speaker=None)
    guess = kiln.remember("Acme uses MySQL for billing", kind="person").memory
    clock.advance(days=1)
    untold = kiln.acting_as(replace(kiln.caller, project=None))
    untold.log_many([{"text": "Look at the glaze", "session": "s2", "event": "e1"}])
    untold.remember("The glaze shelf is by the door")
    clock.advance(days=1)
    kiln.remember("Checkout uses Postgres", kind="person")
    outside.remember("The office closes at six")

    (lost, moved) = outside.mend_projects()
    assert (lost.target, texts(lost.memories)) == (None, ["Checkout uses Postgres"])
    assert (moved.target, len(moved.memories), kiln.get(guess.id).kind) == ("kiln", 2, "fact")
    assert loom.recall("Acme MySQL billing") == loom.search_log("glaze") == []
    assert [each.target for each in kiln.mend_projects()] == ["kiln"]
    assert sorted(texts(outside.list())) == ["Mira prefers reports by email, not Slack", "The office closes at six"]
    kiln.undo(moved.entries[0])
    assert (loom.recall("Acme MySQL billing")[0].kind, kiln.mend_projects()) == ("person", [])


@pytest.mark.one_database
def test_doctor_names_the_command_that_mends_projects(engram, open_memory, make_repo, write_settings):
    write_settings('[encoder]\nmodel = "none"')
    open_memory(folder=make_repo()).remember("Acme uses MySQL for billing", kind="person")
    assert "engram project mend" in engram("doctor").stdout
    assert "Moved 1 memory from the global scope to kiln" in engram("project", "mend").stdout
    assert "engram project mend" not in engram("doctor").stdout
