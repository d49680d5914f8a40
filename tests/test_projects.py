import shutil

import pytest
from checks import files_holding, refused, texts

from engram import InvalidInput, NotFound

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
