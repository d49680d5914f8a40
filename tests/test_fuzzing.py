"""Mutated and made-up input for every parser, by itself and through the library."""

import hashlib
import json
import re
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from engram import EngramError, InvalidInput
from tests.support.fuzz_targets import (
    ENTRIES,
    MARKDOWN,
    NOISE,
    PAYLOADS,
    PROSE,
    QUERIES,
    SESSIONS,
    TARGETS,
    TOKEN,
    written,
)
from tests.support.isolation import IS_FULL

pytestmark = pytest.mark.one_database
SCALE = 10 if IS_FULL else 1
ODD = [
    *"\0\n\r\t \xa0\u2028\ufeff\ud800İıſK²٣ß\u0301😀\\\"'`*#-:|<>[]{}",
    "9" * 30,
    "0",
    "\x1b[0m",
    "\\ud800",
    "\\u0000",
]
VALUES = st.recursive(
    st.sampled_from([None, True, -1, 10**30, 1e300, float("nan"), "", " ", "\0\ud800", "/" * 5000, "0001-01-01"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "type"]), inner),
    max_leaves=3,
)


def seeded(examples):
    return settings(
        max_examples=examples * SCALE,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def pieces_of(text):
    return re.findall(r"\w+|.", text, re.DOTALL)


def mutants(samples):
    """A sample with stretches replaced, or its words in any order, or one of its JSON values replaced."""
    words = st.sampled_from(sorted({piece for sample in samples for piece in pieces_of(sample)}))
    piece = words | st.sampled_from(ODD) | st.characters()

    @st.composite
    def spliced(draw):
        pieces = pieces_of(draw(st.sampled_from(samples)))
        for _ in range(draw(st.integers(1, 4))):
            start = draw(st.integers(0, len(pieces)))
            pieces[start : start + draw(st.sampled_from([0, 1, 1, 2, 5, 20]))] = draw(st.lists(piece, max_size=3))
        return "".join(pieces)

    @st.composite
    def retyped(draw):
        sample = draw(st.sampled_from(samples))
        place = draw(st.sampled_from(values_in(sample)))
        return sample[: place[0]] + json.dumps(draw(VALUES)) + sample[place[1] :]

    shuffled = st.builds(str.join, st.sampled_from(["", " "]), st.lists(piece, max_size=30))
    return spliced() | (retyped() if all(map(values_in, samples)) else shuffled)


def values_in(text):
    """Where each value under a name stands."""
    places = []
    for name in re.finditer(r"""["']: """, text):
        with suppress(ValueError):
            places.append((name.end(), json.JSONDecoder().raw_decode(text, name.end())[1]))
    return places or [each.span() for each in re.finditer("True", text)]


@pytest.mark.parametrize("name", TARGETS)
def test_a_parser_keeps_its_promises_on_any_text(name):
    check, samples = TARGETS[name]
    for sample in samples:
        check(sample)
    seeded(100)(given(mutants(samples))(check))()


@pytest.mark.parametrize(
    ("name", "sample"),
    [("entries", ENTRIES[2]), ("hook_payloads", PAYLOADS[2])] + [("transcripts", each) for each in SESSIONS],
    ids=range(5),
)
def test_any_value_may_be_nested_as_deeply_as_json_allows(name, sample):
    check, _ = TARGETS[name]
    levels = sys.getrecursionlimit() * 2 // 3
    for start, end in values_in(sample):
        check(sample[:start] + "[" * levels + sample[start:end] + "]" * levels + sample[end:])


def everything_said(memory):
    return sorted(each.text for each in (*memory.list(), *memory.turns(limit=1000)))


@pytest.fixture
def quick(write_settings, open_memory):
    write_settings('[encoder]\nmodel = "none"\n')
    return open_memory()


@seeded(20)
@given(text=mutants(PROSE), condition=mutants(TARGETS["until"][1] + TARGETS["schedules"][1]), query=mutants(QUERIES))
def test_any_text_is_kept_without_its_secret_or_refused(quick, text, condition, query):
    with suppress(InvalidInput):
        kept = quick.remember(f"{text} {TOKEN}", trigger=condition, until=condition).memory
        assert NOISE not in str(kept)
        assert quick.get(kept.id).text == kept.text
    with suppress(InvalidInput):
        assert NOISE not in quick.log(f"{TOKEN} {text}", session="s").text
        assert all(each.reasons for each in quick.check(text))
    assert NOISE not in str([quick.recall(query), quick.boot(task=query)])
    assert not quick.curate(only=["capture"]).failed


@pytest.mark.parametrize(
    ("name", "samples"),
    [("notes/topic.md", MARKDOWN), (".memory/long.md", MARKDOWN), ("facts.json", ENTRIES), ("talk.jsonl", SESSIONS)],
    ids=["markdown", "layers", "entries", "transcripts"],
)
def test_any_file_is_imported_or_refused_by_name(quick, name, samples):
    @seeded(15)
    @given(mutants(samples))
    def check(text):
        path = written(name, text)
        try:
            quick.import_path(path)
        except EngramError as error:
            assert path.name in str(error)
        else:
            before = everything_said(quick)
            quick.import_path(path)
            assert everything_said(quick) == before

    check()


def test_an_altered_export_with_a_right_checksum_is_taken_whole_or_not_at_all(quick, open_memory, tmp_path_factory):
    quick.remember(PROSE[1], key="ship", trigger="on Fridays", until="tomorrow", data={"a": 1})
    quick.log(PROSE[0], session="s")
    quick.export("whole.jsonl")
    rows = Path("whole.jsonl").read_text("utf-8").rpartition('{"end"')[0]

    @seeded(20)
    @given(mutants([rows]))
    def check(text):
        checksum = hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()
        path = written("altered.jsonl", text + json.dumps({"end": text.count("\n") - 1, "sha256": checksum}))
        with open_memory(store=str(tmp_path_factory.mktemp("store") / "engram.db")) as other:
            try:
                other.import_archive(path)
            except InvalidInput as error:
                assert path.name in str(error)
                assert (other.list(), other.turns()) == ([], [])
            else:
                assert all(other.get(each.id) for each in (*other.list(), *other.recall("ship")))
                assert other.boot().text

    check()
