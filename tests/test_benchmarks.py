"""The benchmarks' scoring, on tiny invented files in each data set's official format."""

import json
import lzma
from collections import Counter
from contextlib import closing
from xml.etree import ElementTree

import pytest

from benchmarks import abstention, chart, coding, filler, fit_log, locomo, longmemeval, quality, speed, stores, systems
from benchmarks.common import Question, records
from engram import EngramError

pytestmark = pytest.mark.usefixtures("model")

CONVERSATION = {
    "conversation": {
        "session_10_date_time": "9:05 am on 2 June, 2023",
        "session_10": [{"speaker": "Bo", "dia_id": "D10:1", "text": "Look!", "blip_caption": "a photo of a red kayak"}],
        "session_2_date_time": "1:56 pm on 8 May, 2023",
        "session_2": [{"speaker": "Al", "dia_id": "D2:1", "text": "I adopted a greyhound called Biscuit."}],
        "session_11_date_time": "1:00 pm on 3 June, 2023",
    },
    "qa": [
        {"question": "What is the greyhound called?", "evidence": ["D2:1; D9:9"], "category": 4},
        {"question": "What colour is the kayak?", "evidence": ["D10:1"], "category": 1},
        {"question": "Adversarial?", "evidence": ["D2:1"], "category": 5},
        {"question": "No valid evidence?", "evidence": ["D", "D7:7"], "category": 2},
    ],
}
MEMORIES = [
    {"id": "c", "topic": "port", "content": "Postgres uses 5433.", "replaces": "a", "created": "2026-03-01"},
    {"id": "a", "topic": "port", "content": "Postgres uses 5432.", "replaces": None, "created": "2026-01-01"},
    {"id": "b", "topic": "day", "content": "Releases ship on Tuesdays.", "replaces": None, "created": "2026-02-01"},
]
QUERIES = [
    {"slice": "retrieval", "query": "Which port does Postgres listen on?", "expected": ["a"], "forbidden": []},
    {"slice": "supersession", "query": "When do releases ship?", "expected": ["c"], "forbidden": ["b"]},
    {"slice": "abstention", "query": "How long should rhubarb simmer?", "expected": [], "forbidden": []},
]


def haystack(question_id, gold):
    said = {"answer_1": "I play the oboe in an orchestra.", **{f"x{n}": f"My oboe needs {n} reeds." for n in range(6)}}
    return {
        "question_id": question_id,
        "question_type": "multi-session",
        "question": "Which instrument do I play in the orchestra?",
        "question_date": "2023/05/30 (Tue) 23:40",
        "answer_session_ids": gold or list(said),
        "haystack_session_ids": list(said),
        "haystack_dates": ["2023/05/20 (Sat) 02:21"] * len(said),
        "haystack_sessions": [
            [{"role": "user", "content": text, "has_answer": True}, {"role": "assistant", "content": "Noted."}]
            for text in said.values()
        ],
    }


def written(path, content):
    path.write_text(json.dumps(content, indent=1))
    return path


def report(command, capsys, *arguments):
    command.main([*map(str, arguments), "--json"])
    return json.loads(capsys.readouterr().out)


@pytest.fixture
def coding_dir(tmp_path):
    written(tmp_path / "memories.json", MEMORIES)
    written(tmp_path / "queries.json", QUERIES)
    return tmp_path


def test_arrays_and_compressed_lines_read_alike(tmp_path):
    (tmp_path / "lines.jsonl.xz").write_bytes(lzma.compress("\n\n".join(map(json.dumps, QUERIES)).encode()))
    assert list(records(tmp_path / "lines.jsonl.xz")) == list(records(written(tmp_path / "a.json", QUERIES))) == QUERIES


def test_locomo_asks_categories_1_to_4_with_valid_evidence(tmp_path, capsys):
    assert [turn["ref"] for turn in locomo.turns(CONVERSATION)] == ["D2:1", "D10:1"]
    assert [question.gold for question in locomo.questions(CONVERSATION)] == [{"D2:1"}, {"D10:1"}]
    scores = report(quality, capsys, "--locomo", written(tmp_path / "locomo10.json", [CONVERSATION]))["quality"][
        "Engram"
    ]
    assert (scores["LoCoMo questions"], scores["LoCoMo recall@5"]) == (2, 1)


def test_locomo_gives_credit_for_a_share_of_the_evidence(tmp_path):
    path = written(tmp_path / "locomo10.json", [CONVERSATION])
    half = Question("What is the greyhound called?", frozenset({"D2:1", "D3:3"}))
    with stores.scratch_home():
        assert locomo.score((memory, [half]) for memory, _ in locomo.stores(path, tmp_path))["LoCoMo recall@10"] == 0.5


def test_longmemeval_hides_the_labels_and_needs_every_gold_session(tmp_path, capsys):
    samples = [haystack("one", ["answer_1"]), haystack("two_abs", ["answer_1"]), haystack("seven gold sessions", None)]
    assert "answer" not in str(longmemeval.turns(samples[0]))
    scores = report(quality, capsys, "--longmemeval", written(tmp_path / "s.json", samples))["quality"]["Engram"]
    assert [scores[f"LongMemEval {name}"] for name in ("questions", "any@1", "all@5")] == [2, 1, 0.5]


def test_the_logs_weights_are_fitted_and_cross_validated(tmp_path, capsys):
    conversations = written(tmp_path / "locomo10.json", [CONVERSATION] * 2)
    haystacks = written(tmp_path / "s.json", [haystack("one", ["answer_1"])] * 2)
    fit_log.main(["--locomo", str(conversations), "--longmemeval", str(haystacks)])
    assert "Cross-validated: LoCoMo recall@10 1.000, @5 1.000; LongMemEval all@5 1.000" in capsys.readouterr().out


def test_kept_stores_are_reused_and_a_later_run_adds_the_rest(tmp_path, capsys):
    other = {**haystack("two", None), "haystack_dates": ["2023/05/21 (Sun) 10:00"] * 7}
    arguments = "--longmemeval", written(tmp_path / "s.json", [haystack("one", None), other]), "--keep", tmp_path / "k"
    report(quality, capsys, *arguments, "--first", 1)
    (first,) = tmp_path.glob("k/*/engram.db")
    before = first.read_bytes()
    report(quality, capsys, *arguments)
    assert len(list(tmp_path.glob("k/*"))) == 2
    assert first.read_bytes() == before


def test_an_interrupted_build_is_not_kept(tmp_path):
    with pytest.raises(ZeroDivisionError):
        stores.build_once(tmp_path / "store", lambda folder: 1 / 0)
    assert not list(tmp_path.iterdir())


def test_a_successor_counts_and_a_forbidden_memory_is_noticed(coding_dir, capsys):
    scores = report(quality, capsys, "--coding", coding_dir, "--only", "coding")["quality"]["Engram"]
    assert scores["Coding hit@1"] == 0.5
    assert scores["Coding, a forbidden memory outranks"] == scores["Coding, unanswerable return nothing"] == 1


def test_settings_are_overridden_and_ablated(coding_dir, capsys):
    arguments = "--coding", coding_dir, "--only", "coding"
    assert list(report(quality, capsys, *arguments, "--ablation")["quality"]) == ["Engram", *quality.ABLATIONS]
    with pytest.raises(EngramError, match=r"unknown settings.*recall\.nonsense"):
        report(quality, capsys, *arguments, "--set", "recall.nonsense=1")


def test_exactly_one_word_is_misspelt(tmp_path):
    (tmp_path / "list.txt").write_text("relase->release\nwich->which, witch,\nteh->the\n")
    wrong_forms = coding.misspellings(tmp_path / "list.txt")
    assert coding.misspelt("Which is the release day?", wrong_forms, 0) == "Which is the relase day?"
    swapped = coding.misspelt("the pgvector bug", wrong_forms, 0).split()
    assert swapped[1] != "pgvector"
    assert [swapped[0], sorted(swapped[1]), swapped[2]] == ["the", sorted("pgvector"), "bug"]


def test_a_query_that_the_filler_may_answer_is_left_out(coding_dir):
    without, covered = (
        abstention.queries(coding_dir),
        abstention.queries(coding_dir, filler=["Podiatrists open at nine."]),
    )
    assert [q.text for q in without.unanswerable if q not in covered.unanswerable] == [
        "When is my next podiatrist appointment?"
    ]
    assert covered.left_out == without.left_out + 1


def test_the_written_queries_fit_the_real_memories(shared_dir):
    asked = abstention.queries(shared_dir / "data" / "coding-memories")
    assert asked.left_out == 0
    assert len(asked.answerable) == len(abstention.rows_of("answerable"))
    assert set(Counter(row["split"] for row in abstention.rows_of("unanswerable"))) == set(abstention.SPLITS)
    assert all(word in query for query, word in asked.near_misses.items())


@pytest.fixture
def notes_dir(tmp_path):
    (folder := tmp_path / "notes").mkdir()
    lines = (f"- The worker named w{n} reads its jobs from the queue called q{n * 7}.\n" for n in range(200))
    (folder / "CLAUDE.md").write_text("".join(lines))
    return folder


def test_filler_is_distinct_and_repeatable(notes_dir):
    with stores.scratch_home():
        few, more = filler.texts(10, notes_dir), filler.texts(20, notes_dir)
    assert len(set(more)) == 20
    assert few == more[:10]


def test_a_large_store_is_filled_with_distinct_runs_of_words_in_bulk(tmp_path, monkeypatch):
    said = " ".join(f"Crate {n} of the shipment holds {n * 7} glazed bowls." for n in range(30))
    sample = haystack("one", ["answer_1"])
    sample["haystack_sessions"][0].append({"role": "assistant", "content": said})
    texts = filler.runs(12, longmemeval_file=written(tmp_path / "s.json", [sample]))
    monkeypatch.setattr(systems, "REMEMBERED", 2)
    with stores.scratch_home(), closing(systems.EngramSystem(str(tmp_path))) as system:
        system.fill(texts)
        assert len({each.text for each in system.memory.list(limit=20)}) == 12
        assert system.memory.index() == 0
        assert texts[-1] in [hit.text for hit in system.memory.recall(texts[-1])]


def test_abstention_is_measured_at_both_sizes(coding_dir, notes_dir, capsys):
    arguments = "--coding", coding_dir, "--memory-files", notes_dir, "--only", "abstention", "--splits", "tune"
    scores = report(quality, capsys, *arguments, "--fill-to", 20)["quality"]["Engram"]
    assert scores["At 3, tune: unanswerable return nothing"] > 0.5
    assert scores["At 20, tune: unanswerable queries"] == len(abstention.rows_of("unanswerable", ["tune"]))


def test_speed_reports_every_row_and_the_chart_draws_them(notes_dir, tmp_path, capsys):
    counts = "--sizes", 10, "--queries", 2, "--writes", 1, "--cold-runs", 1, "--rivals-up-to", 0
    measured = report(speed, capsys, "--memory-files", notes_dir, *counts)
    assert measured["speed"]["10"]["Engram"].keys() >= set(chart.SPEED)
    retrieval = written(tmp_path / "quality.json", {"quality": {"Engram": {"Coding hit@1": 0.5}}})
    chart.main([str(retrieval), str(written(tmp_path / "speed.json", measured)), "--output", str(tmp_path / "c.svg")])
    widths = [bar.get("width") for bar in ElementTree.parse(tmp_path / "c.svg").findall("{*}rect[@class='ours']")]
    assert widths[:2] == [str(chart.BARS // 2), str(chart.BARS)]
