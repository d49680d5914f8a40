from dataclasses import replace

import pytest

from engram import Ambiguous, InvalidInput, NotAllowed, NotFound, Origin
from engram.language.entities import mentions
from tests.support.checks import files_holding
from tests.support.mcp_client import connections

FACTS = {
    "export": "The nightly export writes invoices to cold storage",
    "port": "Staging listens on port 5433",
    "tunnel": "A tunnel is needed from outside the office",
}


def save(memory, texts, **fields):
    return [memory.remember(text, key=key, **{"kind": "fact", **fields}).memory for key, text in texts.items()]


def walk(memory, name, **options):
    return [(each.label, each.memory.key, each.depth) for each in memory.neighbours(name, **options)]


def test_a_walk_has_types_directions_and_a_depth(memory):
    save(memory, FACTS)
    memory.link("export", "port", "depends_on")
    memory.link("port", "tunnel", "depends on")
    memory.link("tunnel", "export", "derived_from")

    assert sorted(walk(memory, "port")) == [("depends on", "tunnel", 1), ("needed by", "export", 1)]
    assert walk(memory, "export", link="depends_on", depth=9) == [
        ("depends on", "port", 1),
        ("depends on", "tunnel", 2),
    ]
    assert [each.link for each in memory.unlink("export", "tunnel")] == ["derived_from"]
    assert walk(memory, "export") == [("depends on", "port", 1)]


def test_a_link_follows_successors_and_goes_with_forget(memory):
    save(memory, FACTS)
    memory.link("export", "port")
    memory.link("port", "export")
    moved = memory.update("port", text="Staging listens on port 6000").memory

    assert [each.memory.id for each in memory.neighbours("export")] == [moved.id]
    assert walk(memory, "port") == [("relates to", "export", 1), ("supersedes", "port", 1)]
    assert len(memory.unlink("export", "port", "relates_to")) == 1
    assert walk(memory, "export") == []
    memory.link("export", "port")
    memory.forget("port")
    assert walk(memory, "export") == []


def test_a_walk_shows_only_what_the_caller_may_read(open_memory):
    atlas, birch = open_memory("atlas"), open_memory("birch")
    save(atlas, {key: FACTS[key] for key in ("export", "port")}, namespace="shared")
    (own,) = save(atlas, {"tunnel": FACTS["tunnel"]}, personal=True)
    atlas.link("export", "port")
    atlas.link("export", "tunnel")

    assert len(walk(atlas, "export")) == 2
    assert walk(birch, "export", depth=3) == walk(atlas, "export", audience="group") == [("relates to", "port", 1)]
    with pytest.raises(NotFound):
        birch.link("export", own.id)


def test_bad_links_are_refused(memory):
    save(memory, FACTS)
    for target, link, cause in (
        ("port", "likes", "Use one of"),
        ("export", "relates_to", "one memory"),
        ("port", "supersedes", "replaces"),
    ):
        with pytest.raises(InvalidInput, match=cause):
            memory.link("export", target, link)
    with pytest.raises(NotFound, match="no such link"):
        memory.unlink("export", "port")
    with pytest.raises(NotAllowed):
        memory.acting_as(replace(memory.caller, trust=Origin.UNTRUSTED)).link("export", "port")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ask Priya Nair first; Priya's team owns it.", {"Priya Nair": "person"}),
        ("Xiadani prefers tea, and so does Dr. Okonkwo.", {"Xiadani": "person", "Okonkwo": "person"}),
        ("Cloned from https://github.com/acme/kiln.git.", {"acme/kiln": "repository"}),
        ("Run `pip install glazes`, and pin @acme/ui.", {"glazes": "package", "@acme/ui": "package"}),
        (
            "The billing service and auth-api use Postgres.",
            {"billing": "service", "auth-api": "service", "PostgreSQL": "service"},
        ),
        ("See ./src/app.py:12 (or app.py) and the Makefile.", {"src/app.py": "file", "Makefile": "file"}),
        ("The user prefers it. Claude said so on Monday, e.g. in Pull Requests.", {}),
        ("Cut some slack: the same service reads process.env and *.py at https://example.org/a.html", {}),
    ],
)
def test_what_is_taken_for_an_entity(text, expected):
    assert dict(mentions(text)) == expected


def test_a_persons_page(memory, clock):
    memory.remember("Priya Nair leads the payments team", kind="person", personal=False)
    memory.remember("Priya prefers short emails", kind="preference")
    memory.remember("Met Priya to plan the audit", kind="event", at="2025-01-05")
    memory.remember("Omar prefers calls", kind="preference")
    memory.log("The audit can start", session="s", speaker="Priya", at="2025-02-01")

    page = memory.entity("priya")
    assert (page.entity.name, page.entity.aliases, page.entity.memories) == ("Priya Nair", ("Priya",), 3)
    assert [[each.text.split()[-1] for each in listed] for _, listed in page.sections] == [
        ["emails"],
        ["team"],
        ["audit"],
    ]
    assert page.last_interaction.text == "The audit can start"
    memory.log("I had lunch with Priya", session="s", at="2025-03-01")
    memory.log("Priya Shah wrote in", session="s", at="2025-04-01")
    assert memory.entity("Priya Nair").last_interaction.text == "I had lunch with Priya"

    public = memory.entity("Priya", audience="group")
    assert (public.preferences, public.last_interaction.text) == ([], "Met Priya to plan the audit")
    assert [each.name for each in memory.entities(audience="group")] == ["Priya Nair"]
    with pytest.raises(NotFound):
        memory.entity("Omar", audience="group")


def test_a_pages_history_has_what_changed_but_not_what_was_made_personal(memory, clock):
    save(memory, {"desk": "Omar sits in the Lisbon office", "team": "Omar leads the audit"})
    clock.advance(days=1)
    memory.update("desk", text="Omar sits in the Porto office")
    assert [each.text for each in memory.entity("Omar").history] == ["Omar sits in the Lisbon office"]

    memory.update("desk", personal=True)
    public = memory.entity("Omar", audience="group")
    assert (public.history, [each.key for each in public.facts]) == ([], ["team"])


def test_aliases_found_and_given(memory):
    save(
        memory,
        {"a": "Priya Nair owns src/billing/tax.py", "b": "Rounding is wrong in tax.py", "c": "PN is away in June"},
    )
    assert walk(memory, "b") == [("also names tax.py", "a", 1)]
    assert memory.alias("PN", "Priya").aliases == ("PN", "Priya")
    assert {each.key for each in memory.entity("pn").facts} == {"a", "c"}

    save(memory, {"d": "Priya Shah joined legal"})
    with pytest.raises(Ambiguous, match="Priya Nair, Priya Shah"):
        memory.entity("Priya")
    memory.unalias("PN")
    with pytest.raises(NotFound):
        memory.entity("PN")


@pytest.mark.one_database
def test_forget_erases_the_names_that_only_it_held(memory, store_file):
    save(memory, {"a": "Xiadani Quokka prefers Redis", "b": "Sessions are cached in Redis"})
    memory.alias("Zeppelina", "Xiadani")
    memory.forget("a")

    assert [each.name for each in memory.entities()] == ["Redis"]
    assert files_holding(store_file.parent, ["iadani", "uokka", "eppelina"]) == []


@pytest.mark.one_database
def test_the_graph_from_the_command_line_and_mcp(memory, engram, store):
    save(memory, FACTS | {"owner": "Priya Nair prefers short emails"})
    with connections(store) as connect:
        call = connect().call
        assert "depends_on" in call("update", id="port", link="depends_on tunnel")
        assert engram("link", "export", "port", "--link", "depends_on").stdout == "Linked: export depends on port\n"
        assert "\n  depends on: A tunnel" in engram("neighbours", "export", "--depth", "2").stdout
        assert "A tunnel" not in call("read", id="export") and "A tunnel" in call("read", id="export", depth=2)
        assert "Unlinked" in call("update", id="port", link="none tunnel")
        assert "Preferences:\n- " in call("recall", query="@Priya")
    assert "short emails" in engram("entity", "Priya").stdout
