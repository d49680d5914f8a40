"""Infers the kind of a memory from its text."""

import re

from engram.domain.kinds import Kind

_CUES = (
    (Kind.PREFERENCE, re.compile(r"\b(prefers?|likes|hates|dislikes)\b")),
    (Kind.DECISION, re.compile(r"\b(decided|chose)\b")),
    (Kind.FEEDBACK, re.compile(r"^(always|never|don't|do not)\b")),
)


def classify(text: str) -> Kind:
    """The kind that the text reads as; `fact` when in doubt."""
    opening = text[:400].lower()
    return next((kind for kind, cue in _CUES if cue.search(opening)), Kind.FACT)
