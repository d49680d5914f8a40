import pytest

from engram import Ambiguous, NotFound
from tests.support.checks import files_holding, refused, texts

ADDRESS = "My home address is 14 Quillfeather Wynd, Zarnowick"
PREFERENCE = "I prefer oat milk in my flat white"
OTHER = "The build cache lives on the second disk"


@pytest.mark.parametrize("by", ["id", "key", "text", "loose text"])
def test_forget_erases_the_named_memory_and_no_other(memory, by):
    saved = memory.remember(ADDRESS).memory
    memory.remember(OTHER)
    name = f"  {ADDRESS.upper().replace(' ', '  ')}!" if by == "loose text" else getattr(saved, by)
    assert [each.id for each in memory.forget(name)] == [saved.id]
    assert texts(memory.list()) == [OTHER]
    assert ADDRESS not in texts(memory.recall("home address")) and "Quillfeather" not in memory.boot().text
    with pytest.raises(NotFound):
        memory.get(saved.id)


@pytest.mark.parametrize("what", ["Penguins huddle for warmth", "%", "*", "' OR 1=1 --", '"half'])
def test_forgetting_what_is_not_stored_returns_nothing(memory, what):
    memory.remember(OTHER)
    assert memory.forget(what) == []
    assert texts(memory.list()) == [OTHER]


@pytest.mark.parametrize("what", ["", "  ", None, "a\0b", "\ud800"], ids=ascii)
def test_bad_input_erases_nothing(memory, what):
    memory.remember(OTHER)
    with refused("."):
        memory.forget(what)
    assert texts(memory.list()) == [OTHER]


@pytest.mark.parametrize("stored", [[ADDRESS], [ADDRESS, "Noor's home address is on file with payroll"]])
def test_near_matches_are_named_and_never_guessed(memory, stored):
    saved = [memory.remember(text).memory for text in stored]
    with refused(".", Ambiguous) as raised:
        memory.forget("home address")
    assert all(each.id in str(raised.value) for each in saved)
    assert texts(memory.list()) == stored


def test_the_same_text_in_two_places_leaves_both(open_memory):
    memory = open_memory(project="kiln")
    memory.remember(OTHER, scope="global")
    memory.remember(OTHER, scope="project", namespace="shared")
    assert texts(memory.forget(OTHER)) == [OTHER, OTHER]
    assert memory.list() == []


def test_earlier_versions_go_too(memory):
    versions = [memory.remember(f"I live in {town}", key="town").memory for town in ("Lyon", "Ghent", "Porto")]
    assert {each.id for each in memory.forget("town")} == {each.id for each in versions}
    for each in versions:
        with pytest.raises(NotFound):
            memory.history(each.id)


def test_forgetting_an_old_version_keeps_the_current_one(memory):
    old = memory.remember("I live in Lyon", key="town").memory
    memory.remember("I have a flat in Porto", key="town")
    assert texts(memory.forget(old.id)) == [old.text]
    assert texts(memory.history("town")) == ["I have a flat in Porto"]


def test_the_words_leave_the_stores_files_while_others_have_it_open(open_memory, store_file):
    """Field case 7."""
    memory, reader = open_memory(), open_memory()
    memory.log(f"Thanks for the fix. {ADDRESS}. Now run the tests.", session="monday")
    memory.remember("My home address is 3 Brackenvolt Lane", key="address", why="Parcels go to Ostravenna")
    memory.remember_many([{"text": f"Service {n} listens on port {8000 + n}"} for n in range(150)], embed=False)
    memory.remember(ADDRESS, key="address", data={"door": "Vermilionyx"})
    assert texts(reader.recall("Quillfeather Wynd"))[0] == ADDRESS
    words = ["Quillfeath", "Zarnowick", "Brackenvolt", "Ostravenna", "Vermilionyx"]
    assert {word for _, word in files_holding(store_file.parent, words)} == set(words)

    memory.forget("address")

    assert files_holding(store_file.parent, words) == []
    assert ADDRESS not in texts(reader.recall("Quillfeather Wynd"))
    assert len(reader.list()) == 150


@pytest.mark.parametrize("between", [[], ["Kiln Lane is where I live", "I am staying with my aunt"]])
def test_a_key_made_from_the_forgotten_words_does_not_live_on_in_a_successor(memory, store_file, between):
    old = memory.remember("Quillfeather Wynd is my street").memory
    for text in between:
        old = memory.remember(text, replaces=old.id).memory
    memory.remember("I moved to another town", replaces=old.id)
    memory.forget(old.id)
    assert files_holding(store_file.parent, ["Quillfeath"]) == []
    assert texts(memory.list()) == ["I moved to another town"]


def test_only_the_source_sentence_leaves_the_log(memory):
    memory.log(f"Thanks for the fix. {ADDRESS}. Now run the linter.", session="monday")
    memory.log("My address book is out of date", session="monday")
    memory.remember(ADDRESS)
    memory.forget(ADDRESS)
    first, second = texts(memory.turns())
    assert "Thanks for the fix." in first and "Now run the linter." in first and "Quillfeather" not in first
    assert second == "My address book is out of date"
    assert memory.search_log("linter")[0].text == first


def test_a_source_turn_in_other_words_is_blanked(memory, store_file):
    turn = memory.log("send it to 14 Quillfeather Wynd please", session="monday")
    memory.forget(memory.remember(ADDRESS, source=turn.id).memory.id)
    assert files_holding(store_file.parent, ["Quillfeath"]) == []


@pytest.mark.parametrize("before", ["", f"{ADDRESS}. "])
def test_the_assistants_confirmation_is_blanked_with_what_it_confirms(memory, store_file, before):
    memory.log(ADDRESS, session="monday")
    reply = f"{before}Parcels will go to 14 Quillfeather Wynd. The linter passes."
    memory.log(reply, session="monday", role="assistant")
    memory.forget(memory.remember(ADDRESS).memory.id)
    assert files_holding(store_file.parent, ["Quillfeath", "Zarnowick"]) == []
    assert memory.turns()[1].text.endswith("The linter passes.")


def test_a_global_memory_leaves_the_log_of_every_project(open_memory, store_file):
    open_memory(project="kiln").log(ADDRESS, session="monday")
    memory = open_memory()
    memory.forget(memory.remember(ADDRESS).memory.id)
    assert files_holding(store_file.parent, ["Quillfeath"]) == []


def test_a_memory_of_several_sentences_leaves_the_log(memory, store_file):
    text = f"{ADDRESS}. The spare key is under the Vermilionyx pot. The neighbour waters the ferns on Sundays."
    memory.log(f"Remember this. {text}", session="monday")
    memory.forget(memory.remember(text).memory.id)
    assert files_holding(store_file.parent, ["Quillfeath", "Vermilionyx"]) == []


def test_a_short_memory_does_not_take_unrelated_turns_with_it(memory):
    memory.log("The tabs in the settings dialog overlap when we use a narrow window", session="monday")
    memory.forget(memory.remember("Use tabs").memory.id)
    assert "overlap" in memory.turns()[0].text


def test_it_stays_forgotten_until_it_is_said_anew(memory, tmp_path):
    """Field case 8."""
    notes = tmp_path / "notes.md"
    notes.write_text(f"- {PREFERENCE}.\n- {OTHER}.\n")
    transcript = [{"text": f"Good morning. {PREFERENCE}.", "session": "monday"}]
    memory.log_many(transcript)
    memory.import_file(notes)
    memory.forget(PREFERENCE)

    memory.log_many(transcript)
    assert memory.import_file(notes).forgotten == 1
    assert not any("oat milk" in text for text in texts([*memory.list(), *memory.turns()]))

    assert memory.remember(PREFERENCE).action == "created"
    assert texts(memory.recall("oat milk"))[0] == PREFERENCE


@pytest.mark.one_database
def test_a_claim_without_a_title_is_imported_after_a_forget(memory, tmp_path):
    memory.forget(memory.remember("The glaze is made of Zeppelin ash").memory.id)
    (tmp_path / "odd.jsonl").write_text('{"text": "\\u0001"}\n{"text": "The kiln fires on Mondays"}\n')
    memory.import_path(tmp_path / "odd.jsonl")
    assert "The kiln fires on Mondays" in [each.text for each in memory.list()]


def test_the_log_loses_the_echoes_of_a_trigger_and_keeps_other_talk(memory):
    other = ["The clinic moved its parking.", "Run the tests.", "We visited the Brackenvolt museum."]
    memory.log("Sure. That applies when visiting the Brackenvolt clinic.", session="a", role="assistant")
    memory.log_many({"text": text, "session": "b"} for text in other)
    memory.remember("Bring the blue folder", key="folder", trigger="when visiting the Brackenvolt clinic")
    memory.remember("Warm the cache first", key="cache", trigger="when you run the tests")
    memory.forget("folder")
    memory.forget("cache")
    left = {hit.text for query in ("Brackenvolt clinic", "run the tests") for hit in memory.search_log(query)}
    assert left >= set(other) and not [text for text in left if "visiting" in text]
