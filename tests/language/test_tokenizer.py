"""Our WordPiece gives the ids that Hugging Face's library gives, which also serves every other kind of model."""

import json
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engram.core.settings import EncoderSettings
from engram.language.source import find_model
from engram.language.tokenizer import AnyTokenizer, WordPiece, load_tokenizer

pytestmark = pytest.mark.one_database

# The library's Unicode tables are older than Python's, so they differ on recent marks.
LONG_KNOWN = st.characters(exclude_categories=["Cs"], max_codepoint=0xFFFF).filter(
    lambda each: unicodedata.ucd_3_2_0.category(each) == unicodedata.category(each) != "Cn"
)
SAMPLES = [
    "",
    "[CLS] ##ing [UNK]",
    "ΟΔΟΣ İstanbul Ça naïve ﬁn",
    "東京タワー 한국어 😀",
    "x" * 100,
    "x" * 101,
    "a\0b\u200dc\x85d",
]
RECALL = """
import sys
from engram import Engram
if sys.argv[1] == "without":
    sys.modules["tokenizers"] = None
with Engram(project=None) as memory:
    memory.remember("The physician prescribed antibiotics")
    print(len(memory.recall("antibiotics")), len(memory.recall("Which medicine did the doctor give?")))
"""


def changed_copy(folder, **changes):
    recipe = json.loads(find_model(EncoderSettings()).tokenizer.read_bytes())
    for step, values in changes.items():
        recipe[step] |= values
    (folder / "tokenizer.json").write_text(json.dumps(recipe))
    return folder / "tokenizer.json"


@pytest.mark.parametrize("rules", [{}, {"lowercase": False}, {"strip_accents": False, "handle_chinese_chars": False}])
def test_wordpiece_agrees_with_the_library(model, tmp_path, rules):
    path = changed_copy(tmp_path, normalizer=rules)
    ours, theirs = load_tokenizer(path), AnyTokenizer(path)
    assert isinstance(ours, WordPiece)
    assert (ours.size, ours.opening, ours.closing) == (theirs.size, theirs.opening, theirs.closing)
    for text in (*SAMPLES, (Path(__file__).parents[2] / "README.md").read_text("utf-8")):
        assert ours.pieces(text) == theirs.pieces(text)

    @given(st.text(LONG_KNOWN | st.sampled_from("etaoin S.")))
    def agree(text):
        assert ours.pieces(text) == theirs.pieces(text)

    agree()


def test_another_kind_of_tokenizer_needs_the_extra_and_keywords_go_on_without(model, python, tmp_path, write_settings):
    changed_copy(tmp_path, pre_tokenizer={"type": "Whitespace"})
    (tmp_path / "model.onnx").write_bytes(find_model(EncoderSettings()).onnx.read_bytes())
    write_settings(f"[encoder]\nmodel = '{tmp_path}'")
    without = python("-c", RECALL, "without")
    assert (without.stdout, " 'tokenizers<" in without.stderr) == ("1 0\n", True), without.stderr
    assert python("-c", RECALL, "with").stdout == "1 1\n"
