"""The significance filter: what is dropped before any distiller weighs it, and why."""

import re
from collections.abc import Iterable
from enum import StrEnum

from engram.curate.commands import command_of
from engram.domain.kinds import Origin, Role
from engram.domain.records import Turn
from engram.text.shape import sentences
from engram.text.words import content_terms


class Reason(StrEnum):
    FILLER = "filler"
    QUESTION = "question"
    INSTRUCTION = "one-off instruction"
    NARRATION = "narration"
    PASSING = "nothing lasting"
    PASTED = "pasted or generated text"
    TOOL_NOISE = "tool noise"
    UNTRUSTED = "untrusted"
    ECHO = "echo of a memory"
    KNOWN = "known already"
    IN_REPOSITORY = "the repository says it"
    OFF_THE_RECORD = "off the record"
    FORGOTTEN = "forgotten"
    INBOX_FULL = "doubtful, and the inbox is full"
    MALFORMED = "malformed claim"


_FILLER = re.compile(
    r"(?:\W*+(?:ok(?:ay)?|k|thanks?|thank you|thx|ty|yes|yeah|yep|no|nope|sure|great|cool|nice|good|perfect|please"
    r"|hi|hello|hey|bye|lol|hm+|done|continue|go on|go ahead|got it|lgtm)\b)*+\W*+",
    re.IGNORECASE,
)
_PLACEHOLDERS = {"[private]": Reason.FILLER, "[briefing]": Reason.ECHO, "[forgotten]": Reason.FORGOTTEN}
# Clients put their own notices, and whole instruction files, where the user's prompt goes.
_GENERATED = re.compile(
    r"<[a-z]+[-_][\w-]+>|\[Request interrupted|This session is being continued|Base directory for this skill"
    r"|Caveat: The messages below|# AGENTS\.md instructions|/[\w:-]+$"
)
_OFF_THE_RECORD = re.compile(
    r"\boff the record\b|\b(?:don['’]?t|do not) (?:remember|memori[sz]e) (?:this|any of this)(?:[.,:!]|$| but\b)"
    r"|(?:^|[.!?] |please |you )forget (?:that|what) (?:i|my|we|our)\b",
    re.IGNORECASE,
)
_UNTRUSTED_CHARS = 20_000
_FILLER_CHARS = 200


def screen(turn: Turn) -> Reason | None:
    """Why no distiller need read this turn. A shell command passes, since the next may correct it."""
    if turn.role is Role.TOOL:
        return None if command_of(turn) else Reason.TOOL_NOISE
    if turn.origin is Origin.UNTRUSTED:
        return Reason.UNTRUSTED
    if turn.role is Role.SYSTEM or _GENERATED.match(turn.text):
        return Reason.PASTED
    if _OFF_THE_RECORD.search(turn.text):
        return Reason.OFF_THE_RECORD
    if reason := _PLACEHOLDERS.get(turn.text.rstrip(".")):
        return reason
    return Reason.FILLER if len(turn.text) < _FILLER_CHARS and _FILLER.fullmatch(turn.text) else None


def repeats(text: str, earlier: str, share: float) -> bool:
    """Whether the shorter of the two is mostly in the other, and `text` brings no new number."""
    terms, known = content_terms(text), content_terms(earlier)
    if any(term[:1].isdigit() for term in terms - known):
        return False
    shared = len(terms & known)
    return shared >= max(share * min(len(terms), len(known)), min(3, len(terms)), 1)


def relays(text: str, turns: Iterable[Turn], share: float) -> bool:
    """Whether the text repeats an untrusted turn. What a page says is not made trusted by an assistant saying it."""
    for page in (turn.text[:_UNTRUSTED_CHARS] for turn in turns if turn.origin is Origin.UNTRUSTED):
        starts, ends = zip(*sentences(page), strict=True)
        pairs = (page[start:end] for start, end in zip(starts, (*ends[1:], len(page)), strict=True))
        if any(repeats(text, pair, share) for pair in pairs):
            return True
    return False
