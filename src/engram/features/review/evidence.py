"""Why an item is in the inbox. It is worded as it is read, so the inbox stores nobody's text."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, pairwise

from engram.core.kinds import Link, Topic
from engram.core.records import Memory, ReviewItem
from engram.db import edges, journal, marks, memories, turns
from engram.db.database import Connection
from engram.db.view import View, Where
from engram.features.review.principles import SOURCES, measured, tokens_of
from engram.language.judge.statements import read
from engram.language.shape import clip, count_tokens, one_line
from engram.runtime import Context

# How a rule's wording has changed: whether it keeps growing, or goes back and forth.

RETELLINGS = 2
# A few more words are no burden, however small the rule began.
_FEWEST_ADDED_CHARS = 50
_READ_CHARS = 1000
_GOES_BACK = re.compile(r"\b(?:(?:go|going|switch|move|change)\w* back|back to|revert to|after all)\b", re.IGNORECASE)
_GROWING_VERSIONS = 3  # a rule with this many wordings is growing,
_GROWTH = 1.5  # if the last is this many times as long as the first
_FEWEST_FLIPS = 2


def wordings(db: Connection, rule: Memory) -> list[Memory]:
    """The versions that changed its text, oldest first, since it was last consolidated."""
    chain, replaced = journal.versions_of(db, rule), rule.data.get(SOURCES)
    before = defaultdict(list)
    for each in reversed(chain):
        if not (isinstance(replaced, list) and each.id in replaced):
            before[each.superseded_by].append(each)
    found = [rule]
    for version in found:  # a version may have replaced both sides of a disagreement
        found += before.pop(version.id, [])
    runs = groupby(_in_order(found[::-1]), key=lambda each: memories.digest(each.text))
    return [list(run)[-1] for _, run in runs]


def story(db: Connection, rules: Sequence[Memory]) -> list[Memory]:
    """The first rule's wordings. If they show no trouble, with those of the next ones, which may retell it."""
    told = own = wordings(db, rules[0])
    for other in rules[1 : RETELLINGS + 1]:
        if not trouble(told):
            told = _in_order([*wordings(db, other), *told])
    return told if trouble(told) else own


def trouble(versions: list[Memory]) -> Topic | None:
    sizes = [len(each.text) for each in versions]
    lengthenings = sum(after > before for before, after in pairwise(sizes))
    least = max(_GROWTH * sizes[0], sizes[0] + _FEWEST_ADDED_CHARS)
    if lengthenings + 1 >= _GROWING_VERSIONS and sizes[-1] >= least:
        return Topic.GROWING
    return Topic.FLIPPING if flips(versions) >= _FEWEST_FLIPS else None


def flips(versions: list[Memory]) -> int:
    """A, B, A is two flips."""
    texts = [each.text[:_READ_CHARS] for each in versions]
    returns = sum(map(_goes_back, texts, texts[1:], texts[2:]))
    return returns + 1 if returns else 0


def _in_order(versions: list[Memory]) -> list[Memory]:
    return sorted(versions, key=lambda each: (each.observed_at, each.recorded_at))


def _goes_back(first: str, second: str, third: str) -> bool:
    """Whether the third wording sides with the first, where the second had departed from it."""
    a, b, c = map(_stance, (first, second, third))
    if not (dropped := a - b) or not b - c:
        return False
    if _GOES_BACK.search(third) and not _GOES_BACK.search(second):
        return True
    forbids = [any(negated for _, negated in each) for each in (a, b, c)]
    return forbids[0] == forbids[2] != forbids[1] or len(dropped & c) > len((b - a) & c)


def _stance(text: str) -> set[tuple[str, bool]]:
    """Each term, with whether it is denied."""
    return {(term.key, term.negated or term.given_up) for term in read(text).terms if term.negated or not term.light}


# Why an item is in the inbox. It is worded as it is read, so the inbox stores nobody's text.

_QUOTED_CHARS = 200
_WORDINGS_SHOWN = 4


@dataclass(frozen=True)
class Case:
    """An item, with the means to look into it."""

    ctx: Context
    db: Connection
    view: View
    item: ReviewItem

    @property
    def memory(self) -> Memory:
        return self.item.memories[0]

    @property
    def is_principle(self) -> bool:
        """Whether the first memory was written to consolidate the others."""
        return self.memory.data.get(SOURCES) == [each.id for each in self.item.memories[1:]]

    def day(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.ctx.zone):%Y-%m-%d}"


def request(case: Case) -> list[str]:
    lines = [f"Asked for on {case.day(case.item.raised_at)}."]
    if case.is_principle:
        sizes = measured(case.memory, case.item.memories[1:])
        lines.append(f"The principle takes {sizes.tokens_after} tokens in place of {sizes.tokens_before}.")
    return lines


def conflict(case: Case) -> list[str]:
    new, old = case.item.memories
    said = f"The new one is from {case.day(new.observed_at)} ({new.origin})"
    about_both = journal.concerning([new.id]).also(journal.concerning([old.id]).sql, old.id)
    entries = journal.select(case.db, about_both.also("j.action = ?", str(Topic.CONFLICT)), 1)
    return [
        f"{said}, the old one from {case.day(old.observed_at)} ({old.origin}).",
        *(f"Why they seem to disagree: {each.reason}." for each in entries),
    ]


def capture(case: Case) -> list[str]:
    turn = (case.memory.source or "").removeprefix("turn:").partition("#")[0]
    found = turns.select(case.db, Where("t.namespace = ? AND t.id = ?", (case.view.agent, turn)))
    said = [f"The {each.role} said on {case.day(each.at)}: {_quoted(each.text)}" for each in found]
    return [*said, f"Capture was {case.memory.confidence:.0%} sure of it."]


def sequence(case: Case) -> list[str]:
    return [
        f"They were seen in {one_line(case.memory.source or 'the log')}.",
        "They come from tool calls, so read them first. Agents are offered them only once you accept.",
    ]


def growth(case: Case) -> list[str]:
    versions = _story(case)
    first, last = count_tokens(versions[0].text), count_tokens(versions[-1].text)
    return [
        f"In {len(versions)} wordings since {case.day(versions[0].observed_at)} it went from {first} to {last} tokens.",
        f"It began as: {_quoted(versions[0].text)}",
        *overlap(case),
    ]


def flipping(case: Case) -> list[str]:
    versions = _story(case)[-_WORDINGS_SHOWN:]
    return [*(f"{case.day(each.observed_at)}: {_quoted(each.text)}" for each in versions), *overlap(case)]


def overlap(case: Case) -> list[str]:
    if len(rules := case.item.memories) == 1:
        return []
    ids = {each.id for each in rules}
    clashes = [
        each for each in edges.of(case.db, case.view, ids, Link.CONTRADICTS) if {each.source, each.target} <= ids
    ]
    return [
        f"{len(rules)} rules on this subject take {tokens_of(rules)} tokens.",
        *(f"{each.source} and {each.target} disagree." for each in clashes),
    ]


def stale(case: Case) -> list[str]:
    found = marks.of(case.db, case.view.agent, case.ctx.caller.worktree or "", [case.memory.id])
    return [
        "Something that it names is gone from the default branch.",
        *(f"{one_line(mark.name)}: {mark.state}" for mark in found.get(case.memory.id, [])),
    ]


def unused(case: Case) -> list[str]:
    used = f"last used on {case.day(case.memory.used_at)}" if case.memory.used_at else "never used"
    return [f"It was stored on {case.day(case.memory.recorded_at)} and {used}."]


def promotion(case: Case) -> list[str]:
    return [f"It was given in each of: {', '.join(one_line(each.project or '') for each in case.item.memories)}."]


def _story(case: Case) -> list[Memory]:
    return story(case.db, case.item.memories)


def _quoted(text: str) -> str:
    return f'"{clip(one_line(text[: _QUOTED_CHARS * 8]), _QUOTED_CHARS)}"'
