"""Every table says what it holds, so that forgetting, export and repair cannot miss it."""

import pytest

from engram import Engram
from engram.db.holdings import DECLARED, Kept
from engram.db.schema import FORMAT_VERSION, shared_tables
from engram.runtime import every_holding
from tests.support.damage import doctor
from tests.support.next_release import MIGRATION, next_release

HOLDINGS = pytest.mark.parametrize("holding", every_holding().values(), ids=every_holding())


def test_the_declared_tables_are_those_of_the_schema():
    assert DECLARED.keys() == shared_tables().keys()


@HOLDINGS
def test_a_declaration_names_columns_that_exist(holding):
    words = (holding.words.key, "namespace", *holding.words.columns) if holding.words else ()
    named = {*words, *holding.goes_with, *holding.outlives, *holding.json, *holding.checks, *holding.turn_numbers}
    assert named | set(holding.sizes) <= set(holding.table.columns)
    assert all("id" in shared_tables()[target].columns for target in holding.goes_with.values())


@HOLDINGS
def test_a_column_that_plainly_has_words_or_an_id_is_declared(holding):
    columns = set(holding.table.columns)
    assert columns & {"memory", "turn"} <= {*holding.goes_with, *holding.outlives}
    assert columns & {"text", "title", "why", "summary", "data"} <= set(holding.words.columns if holding.words else ())


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
def test_an_older_exports_rows_are_todays(version):
    """A migration that changes an exported table must come with a step in `checked_rows` for older exports."""
    for name, table in shared_tables(version).items():
        assert every_holding()[name].kept is not Kept.EXPORTED or table == shared_tables()[name]


@pytest.mark.one_database
def test_a_table_that_is_not_declared_stops_an_export(engram, tmp_path):
    newer = next_release(tmp_path, f"{MIGRATION}CREATE TABLE stray (namespace TEXT NOT NULL, text TEXT NOT NULL);\n")
    done = engram("export", tmp_path / "all.jsonl", env=newer)
    assert done.returncode and "Nothing says what the table stray holds" in done.stderr


@pytest.mark.one_database
def test_a_plain_write_or_read_does_not_gather_the_declarations(python, write_settings):
    write_settings('[encoder]\nmodel = "none"\n')
    steps = "m.remember('Port 1', key='p'); m.remember('Port 2', key='p'); m.log('Hi', session='s'); m.recall('port')"
    done = python("-c", f"import sys, engram; m = engram.Engram(); {steps}; print(*sys.modules)")
    assert "engram.memories.log" in done.stdout and "engram.features.forgetting" not in done.stdout


def test_a_store_is_sound_after_something_was_off_the_record(store_file, write_settings):
    write_settings('[encoder]\nmodel = "none"\n')
    with Engram(project=None) as memory:
        assert memory.log("Off the record: Priya is leaving in June.", session="s").text == "[off the record]"
    assert doctor() == (0, "")
