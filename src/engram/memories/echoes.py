"""Finds where a turn says what a memory says, so that forgetting the memory can blank it."""

from collections.abc import Callable

from engram.core.checks import with_strings
from engram.core.fields import TEXTS
from engram.db.fingerprints import Fingerprints
from engram.language.shape import canonical, make_key, make_title, sentences
from engram.language.words import content_terms
from engram.memories.drafts import Candidate

BLANK = "[forgotten]"
FEWEST_SHARED = 3


class Claim:
    """One sentence of a memory."""

    def __init__(self, sentence: str, share: float) -> None:
        self.terms = content_terms(sentence)
        self.needed = max(share * len(self.terms), min(FEWEST_SHARED, len(self.terms)))
        self._canonical = canonical(sentence)
        self._numbers = {term for term in self.terms if any(letter.isdigit() for letter in term)}

    def is_echoed_by(self, sentence: str) -> bool:
        terms = content_terms(sentence)
        if len(self.terms) < FEWEST_SHARED:
            # Two words turn up together by chance, so the sentence must say little else.
            return canonical(sentence) == self._canonical or (
                len(self.terms) == 2 and self.terms <= terms and len(terms) <= 4
            )
        # Another number makes it another statement.
        return len(self.terms & terms) >= self.needed and (not self._numbers or bool(self._numbers & terms))


def claims_of(text: str, share: float) -> list[Claim]:
    claims = [Claim(text[start:end], share) for start, end in sentences(text) if text[start:end].strip()]
    return claims if len(claims) == 1 else [claim for claim in claims if len(claim.terms) > 1]


def blanked(text: str, is_doomed: Callable[[str], bool]) -> tuple[str, list[str]]:
    """The text with its doomed sentences blanked, and those sentences."""
    kept, removed = [], []
    for start, end in sentences(text):
        piece = text[start:end]
        if (sentence := piece.strip()) and sentence != BLANK and is_doomed(sentence):
            removed.append(sentence)
            piece = piece.replace(sentence, f"{BLANK}.")
        kept.append(piece)
    return "".join(kept), removed


def without_forgotten(text: str, forgotten: Fingerprints) -> str:
    if not forgotten.any:
        return text
    rest, removed = blanked(
        forgotten.without_literals(text, BLANK), lambda said: said in forgotten or _after_label(said) in forgotten
    )
    return BLANK if not removed and text in forgotten else rest


def _after_label(text: str) -> str:
    """As in "**Editor:** ...". A word or two may follow any label."""
    rest = text.partition(":")[2]
    return rest if len(rest.split()) >= FEWEST_SHARED else text


def less_forgotten(candidate: Candidate, forgotten: Fingerprints) -> Candidate | None:
    """A claim from a file without what was forgotten, or None if it says nothing else. Its source names the file."""
    memory = candidate.memory
    if not forgotten.any:
        return candidate
    if memory.text in forgotten or _after_label(memory.text) in forgotten:
        return None
    texts = {name: said for name in TEXTS if name != "source" and (said := getattr(memory, name)) is not None}
    left = {name: without_forgotten(said, forgotten) for name, said in texts.items()}
    left["text"] = left["text"].replace(f"{BLANK}. ", "").removesuffix(f"{BLANK}.").strip()
    if left["text"] != memory.text:
        if not content_terms(left["text"].replace(BLANK, "")):
            return None
        left["title"] = make_title(left["text"])
    if (left["text"], left["title"]) != (memory.text, memory.title) and "key" not in candidate.stated:
        left["key"] = make_key(left["title"])
    return candidate.changed(**left, data=with_strings(memory.data, lambda it: forgotten.without_literals(it, BLANK)))
