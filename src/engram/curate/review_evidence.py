"""Why an item is in the inbox. It is worded as it is read, so the inbox stores nobody's text."""

from dataclasses import dataclass
from datetime import datetime

from engram.curate import rule_history
from engram.domain.kinds import Link, Topic
from engram.domain.records import Memory, ReviewItem
from engram.runtime import Context
from engram.store import edges, journal, marks, turns
from engram.store.database import Connection
from engram.store.view import View, Where
from engram.text.shape import clip, count_tokens, one_line
from engram.write.consolidating import SOURCES, measured, tokens_of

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
    return rule_history.story(case.db, case.item.memories, case.ctx.settings.review)


def _quoted(text: str) -> str:
    return f'"{clip(one_line(text[: _QUOTED_CHARS * 8]), _QUOTED_CHARS)}"'
