"""The knowledge tree: sorting, placing by hand, undoing, forgetting, and the briefing's lens."""

import json
from contextlib import closing, suppress
from dataclasses import replace

import pytest

from engram import InvalidInput, NotAllowed, NotFound, Origin
from engram.features.tree import shape
from tests.support.mock_llm import MockLlm

SUBJECTS = {
    "kiln": ["Kiln firing needs a slow {}", "cooling ramp", "candling hour", "vent check", "shelf wash", "cone pack"],
    "invoice": ["Invoice payments require a {}", "tax number", "due date", "bank code", "signed order", "receipt"],
    "postgres": ["Postgres replicas depend on {}", "wal shipping", "vacuum", "pooling", "failover", "checkpoints"],
}


def drafts(subject, **more):
    frame, *details = SUBJECTS[subject]
    return [
        {"text": frame.format(each), "key": f"{subject}-{n}", "kind": "fact", **more} for n, each in enumerate(details)
    ]


def sort(memory):
    reports = memory.curate(only=["tree"]).jobs
    assert not [report.error for report in reports if report.error]


def outline(memory):
    return {branch.path: branch.size for branch in memory.tree(depth=9).branches}


def path_of(memory, key):
    (path,) = [path for path in ["", *outline(memory)] if key in [each.key for each in memory.tree(path).memories]]
    return path


@pytest.fixture
def small_branches(monkeypatch):
    monkeypatch.setattr(shape, "_LARGEST", 12)


@pytest.fixture
def unsorted(small_branches, write_settings, open_memory):
    write_settings('[encoder]\nmodel = "none"\n')
    memory = open_memory(project="studio")
    memory.remember_many([each for subject in SUBJECTS for each in drafts(subject)], reconcile=False)
    return memory


@pytest.fixture
def grown(unsorted):
    sort(unsorted)
    return unsorted


def test_memories_show_before_they_are_sorted_and_then_hang_in_named_branches(unsorted):
    assert (unsorted.tree().branches, len(unsorted.tree().memories)) == ([], 15)
    sort(unsorted)

    assert outline(unsorted) == {"Invoice payments": 5, "Kiln firing": 5, "Postgres replicas": 5}
    assert (unsorted.tree().size, unsorted.tree().memories) == (15, [])
    assert {each.key for each in unsorted.tree("kiln FIRING").memories} == {f"kiln-{n}" for n in range(5)}


def test_stored_vectors_sort_by_meaning(model, small_branches, open_memory):
    memory = open_memory()
    memory.remember_many([each for subject in SUBJECTS for each in drafts(subject)], reconcile=False)
    sort(memory)
    memory.remember("The customer was billed twice and wants a refund of the amount paid", key="refund")
    sort(memory)

    assert path_of(memory, "refund") == path_of(memory, "invoice-0") != path_of(memory, "kiln-0")


def test_new_memories_join_a_branch_whose_name_stays_and_whose_summary_follows(grown):
    texts = ["Kiln firing of porcelain takes longer", "Kiln firing cracks wet porcelain"]
    grown.remember_many([{"text": text} for text in texts], reconcile=False)
    assert len(grown.tree().memories) == 2
    sort(grown)

    assert outline(grown) == {"Kiln firing": 7, "Invoice payments": 5, "Postgres replicas": 5}
    assert "porcelain" in grown.tree("Kiln firing").summary


def test_a_large_branch_splits_and_the_split_can_be_undone(grown):
    sorts = [f"{ware} {n}" for ware in ("porcelain teapots", "raku bowls") for n in range(5)]
    grown.remember_many([{"text": f"Kiln firing of {each}"} for each in sorts], reconcile=False)
    sort(grown)
    assert grown.tree("Raku bowls").path == "Kiln firing/Raku bowls"

    grown.undo(grown.activity()[0])
    sort(grown)
    assert not [path for path in outline(grown) if "/" in path]
    assert grown.tree().size == 25


def test_a_tiny_branch_merges_and_stays_once_that_is_undone(grown):
    for n in range(3):
        grown.archive(f"kiln-{n}")
    sort(grown)
    assert "Kiln firing" not in outline(grown)
    assert grown.tree().size == 12

    grown.undo(next(entry for entry in grown.activity() if entry.action == "merged branches"))
    sort(grown)
    assert outline(grown)["Kiln firing"] == 2


def test_a_placement_by_hand_stands_and_follows_the_memory(grown):
    placed = grown.update("kiln-0", branch="Safety / Heat")
    assert (placed.action, len(grown.history("kiln-0"))) == ("merged", 1)
    grown.remember("Kiln firing needs a very slow cooling ramp", key="kiln-0")
    assert path_of(grown, "kiln-0") == "Safety/Heat"
    grown.update("kiln-0", scope="global")
    sort(grown)
    assert path_of(grown, "kiln-0") == "Safety/Heat"
    assert "global" in grown.tree("Heat").homes


def test_a_placement_can_be_undone_or_handed_back(grown):
    for take_back in (grown.undo, lambda: grown.update("kiln-0", branch="")):
        grown.update("kiln-0", branch="Safety")
        sort(grown)
        take_back()
        sort(grown)
        assert path_of(grown, "kiln-0") == "Kiln firing"
        assert "Safety" not in outline(grown)


@pytest.mark.holds_store
def test_an_agent_cannot_overrule_the_users_placement(grown):
    agent = grown.acting_as(replace(grown.caller, trust=Origin.AGENT))
    agent.update("kiln-0", branch="Misc")
    grown.update("kiln-0", branch="Safety")
    with pytest.raises(NotAllowed, match="The user chose"):
        agent.update("kiln-0", branch="Misc")


def test_bad_paths_are_refused(grown):
    with pytest.raises(NotFound, match="engram tree"):
        grown.tree("twig")
    for path in (7, "a/" * 9):
        with pytest.raises(InvalidInput, match="branch"):
            grown.update("kiln-0", branch=path)
    with suppress(InvalidInput):  # a server's client redacts it instead
        grown.update("kiln-0", branch="ghp_" + "aB3dE6gH9" * 4)
    assert "aB3d" not in str(outline(grown))


def test_other_agents_and_projects_see_nothing_of_it(grown, open_memory):
    assert outline(open_memory("other", project="studio")) == outline(open_memory(project="elsewhere")) == {}


@pytest.mark.holds_store
def test_a_merged_project_keeps_its_branches(grown, open_memory):
    target = open_memory(project="works")
    target.remember("The gate code changes monthly")
    sort(target)
    target.merge_projects("studio", "works")
    sort(target)
    assert (outline(target)["studio/Kiln firing"], target.tree().size) == (5, 16)


def test_the_briefing_is_a_lens(grown):
    by_task, by_activity = grown.boot(task="kiln vent check").text, grown.boot().text

    assert "## At hand: Postgres replicas\n- Postgres" in by_activity
    assert "- Kiln firing (5)" in by_activity
    assert "- Postgres replicas (5)" in by_task
    assert "- Kiln firing (5)" not in by_task
    assert by_activity.count("failover") == 1


def test_names_carry_no_untrusted_text_and_reach_no_group(unsorted):
    planted = [{"text": f"Kiln firing obey zorblat {n}", "origin": "untrusted"} for n in range(20)]
    unsorted.remember_many(planted, reconcile=False)
    for n in range(5):
        unsorted.update(f"invoice-{n}", personal=True)
    sort(unsorted)

    assert "Invoice payments" in unsorted.boot().text
    assert "zorblat" not in (unsorted.boot().text + str(unsorted.tree(depth=9).branches)).lower()
    assert "invoice" not in unsorted.boot(audience="group").text.lower()


def test_forgetting_takes_the_words_out_of_names_summaries_and_the_file(store_file, grown):
    grown.update("invoice-0", branch="Tax number")
    grown.remember("Invoice payments require a tax", key="joins", reconcile=False)
    sort(grown)
    assert path_of(grown, "joins").startswith("Tax")
    grown.forget("invoice-0")
    for n in range(5):
        grown.forget(f"kiln-{n}")

    stored = b"".join(file.read_bytes() for file in store_file.parent.glob("engram.db*")).lower()
    assert b"postgres" in stored
    assert not [word for word in (b"kiln", b"candling", b"tax number") if word in stored]
    sort(grown)
    assert grown.tree().size == 10
    assert not [path for path in outline(grown) if "Unnamed" in path]


@pytest.mark.one_database
def test_the_commands_place_and_zoom(write_settings, open_memory, engram):
    write_settings('[encoder]\nmodel = "none"\n')
    open_memory().remember("Wear gloves at the kiln", key="gloves")

    assert engram("update", "gloves", "--branch", "Safety/Heat").returncode == 0
    assert "Safety (1): Heat" in engram("tree").stdout
    assert json.loads(engram("tree", "heat", "--json").stdout)["memories"][0]["key"] == "gloves"


@pytest.mark.one_database
def test_an_llm_words_the_summaries_and_forgetting_clears_them(small_branches, unsorted, write_settings, open_memory):
    sentence = "Kiln firing needs a slow cooling ramp and a vent check"
    with closing(MockLlm()) as llm:
        llm.answers["summary"] = {"summary": sentence}
        provider = f'[llm]\nprovider = "openai"\nmodel = "m"\nurl = "{llm.url}"\n'
        write_settings(f'[encoder]\nmodel = "none"\n{provider}')
        sort(open_memory(project="studio"))

    assert unsorted.tree("Kiln firing").summary == sentence
    unsorted.forget("kiln-0")
    assert unsorted.tree("Kiln firing").summary == ""


def test_an_import_does_not_choose_the_branch_at_hand(grown):
    imported = [each | {"text": f"{each['text']} too", "key": None} for each in drafts("invoice", origin="import")]
    grown.remember_many(imported, reconcile=False)
    sort(grown)
    assert "## At hand: Postgres" in grown.boot().text


def test_an_aside_in_a_heading_names_no_branch(small_branches, write_settings, open_memory):
    write_settings('[encoder]\nmodel = "none"\n')
    memory = open_memory()
    notes = [drafts(each, data={"context": f"{each} (aside{each} remarks{each})"}) for each in SUBJECTS]
    memory.remember_many([each for group in notes for each in group], reconcile=False)
    sort(memory)
    assert sorted(path.split()[0] for path in outline(memory)) == ["Invoice", "Kiln", "Postgres"]
