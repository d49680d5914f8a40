"""Our comparisons of spelling give what RapidFuzz gives."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz import fuzz
from rapidfuzz.distance import OSA

from engram.language.likeness import Texts, likeness, within_slips

WORDS = st.text("ab c\0é😀", max_size=7)


@given(WORDS | st.text(max_size=200), st.lists(WORDS | st.text(max_size=200)))
def test_likeness(text, others):
    expected = pytest.approx([fuzz.ratio(text, other) for other in others])
    assert list(Texts(others).likeness(text)) == expected
    assert [likeness(text, other) for other in others] == expected


@given(st.text("abc", max_size=6), st.lists(st.text("abc", max_size=6), min_size=20), st.integers(1, 2))
def test_slips(typed, words, most):
    expected = sorted(((OSA.distance(typed, word), word) for word in words), key=lambda each: each[0])
    assert within_slips(typed, words, most) == [each for each in expected if each[0] <= most]
