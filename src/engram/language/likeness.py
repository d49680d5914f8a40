"""How alike texts are, letter by letter."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


class Texts:
    """Many texts, compared with another all at once: each of their letters is one bit of a single long integer."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        # The place after each text is kept empty, to catch the carry.
        self._letters = np.frombuffer(" ".join([*texts, ""]).encode("utf-32-le", "surrogatepass"), "<u4")
        self._gaps = np.cumsum(self.lengths + 1) - 1
        is_letter = np.ones(len(self._letters), bool)
        is_letter[self._gaps] = False
        self._all = _as_bits(is_letter)
        self._places: dict[str, int] = {}

    def likeness(self, text: str) -> NDArray[np.float64]:
        """For each, the percentage of its letters and this text's that are in their longest common subsequence."""
        total = self.lengths + len(text)
        return np.where(total, 200 * self.in_common(text) / np.maximum(total, 1), 100.0)

    def likest(self, text: str, most: int) -> list[tuple[int, float]]:
        """Positions with their likeness. Of equals, the earlier comes first."""
        scores = self.likeness(text)
        return [(int(each), float(scores[each])) for each in np.argsort(-scores, kind="stable")[:most]]

    def in_common(self, text: str) -> NDArray[np.int64]:
        """For each, the length of its longest common subsequence with this text, by Hyyrö's bit-parallel method."""
        unmatched = self._all
        for letter in text:
            if matched := unmatched & self._places_of(letter):
                unmatched = ((unmatched + matched) | (unmatched ^ matched)) & self._all
        packed = np.frombuffer(unmatched.to_bytes(len(self._letters) // 8 + 1, "little"), np.uint8)
        left = np.add.reduceat(np.unpackbits(packed, bitorder="little"), self._gaps - self.lengths, dtype=np.int32)
        common: NDArray[np.int64] = self.lengths - left
        return common

    def _places_of(self, letter: str) -> int:
        if letter not in self._places:
            self._places[letter] = _as_bits(self._letters == ord(letter))
        return self._places[letter]


def likeness(one: str, other: str) -> float:
    shorter, longer = sorted((one, other), key=len)
    return float(Texts([longer]).likeness(shorter)[0])


def within_slips(typed: str, words: Sequence[str], most: int) -> list[tuple[int, str]]:
    """The words that are at most so many slips away, each with its number of them. The nearest come first."""
    packed = Texts(words)
    # A slip takes at most one letter out of what is common.
    possible = np.flatnonzero(packed.in_common(typed) >= np.maximum(packed.lengths, len(typed)) - most)
    counted = [(_slips(typed, words[each]), words[each]) for each in possible.tolist()]
    return sorted((each for each in counted if each[0] <= most), key=lambda each: each[0])


def _slips(typed: str, word: str) -> int:
    """A slip adds, drops or changes a letter, or swaps two neighbours."""
    earlier, last = [0], list(range(len(word) + 1))
    for i, letter in enumerate(typed):
        row = [i + 1]
        for j, other in enumerate(word):
            fewest = min(last[j] + (letter != other), last[j + 1] + 1, row[j] + 1)
            is_swap = i and j and letter == word[j - 1] and other == typed[i - 1]
            row.append(min(fewest, earlier[j - 1] + 1) if is_swap else fewest)
        earlier, last = last, row
    return last[-1]


def _as_bits(flags: NDArray[np.bool_]) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
