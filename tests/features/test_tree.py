"""The knowledge tree: sorting, placing by hand, undoing, forgetting, and the briefing's lens."""

import json
from contextlib import closing, suppress
from dataclasses import replace

import pytest

from benchmarks import tree as benchmark
from engram import InvalidInput, NotAllowed, NotFound, Origin
from engram.features.tree import branches, job, shape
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


@pytest.mark.parametrize("many", [0, 2000])
def test_the_sizes_count_what_the_pages_show(grown, open_memory, monkeypatch, many):
    monkeypatch.setattr(branches, "_MANY", many)
    open_memory().remember("A global note that the project overrides", key="kiln-0")
    grown.archive("kiln-1")
    grown.update("kiln-2", text="The kiln is fired with the door shut")
    grown.resolve(grown.remember("Sweep the yard", kind="task").memory.id)
    grown.remember("Order more feldspar", kind="task", until="2020-01-01")
    grown.remember("A note from long ago", at="2001-01-01")
    top = grown.tree(depth=9)
    pages = {each.path: grown.tree(each.path).memories for each in (top, *top.branches)}
    assert sorted(each.id for page in pages.values() for each in page) == sorted(each.id for each in grown.list())
    assert top.size == len(grown.list()) and [each.size for each in top.branches] == [
        len(pages[each.path]) for each in top.branches
    ]
    assert grown.tree(status="archived").size == 1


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
    for n in range(4):
        grown.archive(f"kiln-{n}")
    sort(grown)
    assert "Kiln firing" not in outline(grown)
    assert grown.tree().size == 11

    grown.undo(next(entry for entry in grown.activity() if entry.action == "merged branches"))
    sort(grown)
    assert outline(grown)["Kiln firing"] == 1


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
    grown.remember("Tax falls due in April, also the tax on salaries", key="joins", reconcile=False)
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


RULES = """# Acme Shop

## Overview
- Every entry in CHANGELOG.md must name its ticket.
- The changelog is written for customers, never for developers.

## 🧪 1. **Testing** guidelines
- Never mock the payment gateway in a smoke run.
- Always freeze the clock before comparing dates.

## 2) `CI/CD` (since March) — MUST READ
- The nightly job is cancelled after forty minutes.
- Caches are keyed by the lock's hash.

## Notes
### [Zorblat queue](docs/queue.md) :rocket:
- Workers must acknowledge within ten seconds.
- Poisoned letters are parked for a week.

## Mascot
The mascot is a heron.
"""
OUTLINE = {"Testing": 2, "CI-CD": 2, "Zorblat queue": 2, "Releases and changelog": 2}


@pytest.fixture
def rules(tmp_path):
    (folder := tmp_path / "shop").mkdir()
    (folder / "CLAUDE.md").write_text(RULES, "utf-8")
    return folder / "CLAUDE.md"


@pytest.fixture
def imported(write_settings, open_memory, rules):
    write_settings('[encoder]\nmodel = "none"\n')
    memory = open_memory(project="shop")
    memory.import_path(rules)
    return memory


def test_an_import_ends_with_a_tree_of_its_headings_that_curation_leaves(imported):
    assert outline(imported) == OUTLINE
    assert [each.text for each in imported.tree().memories] == ["The mascot is a heron."]
    assert "sorted" not in [each.action for each in imported.activity()]  # or a plain `undo` would take that back
    imported.curate()
    assert outline(imported) == OUTLINE


@pytest.mark.one_database
def test_the_command_shows_the_tree_right_after_an_import(write_settings, engram, rules):
    write_settings('[encoder]\nmodel = "none"\n')
    assert engram("import", str(rules)).returncode == 0
    assert "Zorblat queue (2)" in engram("tree").stdout


def test_other_files_and_memories_without_headings_join_the_branches(imported, rules):
    other = rules.with_name("AGENTS.md")
    other.write_text("## Development\n### Tests\nSeeds are fixed at seven.\n", "utf-8")
    imported.import_path(other)
    imported.remember("Run pytest with two workers", scope="project")
    imported.remember("The zorblat queue is drained on Fridays", scope="project")
    sort(imported)
    assert outline(imported) == OUTLINE | {"Testing": 4, "Zorblat queue": 3}


def test_importing_again_follows_a_changed_heading_but_not_for_what_the_user_placed(imported, rules):
    placed = imported.tree("Testing").memories[0]
    imported.update(placed.key, branch="Mine")
    rules.write_text(RULES.replace("Zorblat queue", "Message broker").replace("**Testing**", "Quality"), "utf-8")
    imported.import_path(rules)

    assert outline(imported) == {"Message broker": 2, "CI-CD": 2, "Releases and changelog": 2, "Mine": 1}
    assert path_of(imported, placed.key) == "Mine"


def test_a_heading_is_forgotten_with_its_last_memory(store_file, imported):
    for each in imported.tree("Zorblat queue").memories:
        imported.forget(each.id)
    assert b"zorblat" not in b"".join(file.read_bytes() for file in store_file.parent.glob("engram.db*")).lower()


@pytest.mark.holds_store
def test_a_tree_of_an_earlier_edition_is_sorted_anew_around_what_the_user_placed(imported):
    imported.update(imported.tree().memories[0].key, branch="Mine")
    sort(imported)
    with imported.backend.runtime.database.write() as db:
        db.run("UPDATE branches SET name = 'Core' WHERE name = 'Testing'")
        db.run("UPDATE branches SET named_at = 0")
    imported.curate(due_only=True)
    assert outline(imported) == OUTLINE | {"Mine": 1}


@pytest.mark.holds_store
def test_many_places_are_written_in_several_transactions(monkeypatch, write_settings, open_memory, rules):
    monkeypatch.setattr(job, "_PLACED_AT_ONCE", 4)
    write_settings('[encoder]\nmodel = "none"\n')
    memory = open_memory(project="shop")
    memory.import_path(rules)
    assert outline(memory) == OUTLINE
    assert "tree" not in [each.job for each in memory.curate(due_only=True).jobs]


@pytest.mark.one_database
def test_more_notes_than_fit_side_by_side_are_grouped_by_subject(monkeypatch, write_settings, open_memory, tmp_path):
    monkeypatch.setattr(shape, "_FAN_OUT", 3)
    write_settings('[encoder]\nmodel = "none"\n')
    (folder := tmp_path / "notes").mkdir()
    for name in ("Lisbon hotel", "Oslo airport", "Thai dinner", "Rye baking"):
        (folder / f"{name}.md").write_text(f"Ask Ana about {name[:4]}.\n\nThe {name[:4]} folder is blue.\n", "utf-8")
    memory = open_memory(project="home")
    memory.import_path(folder)
    assert outline(memory) == {"Travel": 4, "Food and cooking": 4}


def test_the_quiz_shows_no_heading_with_a_memory_and_scores_the_answers(write_settings, rules, tmp_path, capsys):
    write_settings('[encoder]\nmodel = "none"\n')
    key = benchmark.quiz([rules], sample=9, seed=0, keep=tmp_path)
    names, notes = capsys.readouterr().out.split("# Notes")
    assert "Zorblat" in names
    assert "Zorblat" not in notes

    answers = [f"{label} {each['branches'].index(each['right'])}" for label, each in key.items()]
    assert benchmark.score(key, "\n".join(answers[3:]))["All"]["right"] == pytest.approx(6 / 9)
