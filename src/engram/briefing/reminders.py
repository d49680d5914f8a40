"""The operation `remind`: the few memories that clearly bear on a prompt.

Nobody asked for them, so a wrong one costs more than a missing one, and the bar is higher than `recall`'s.
"""

import re
from functools import lru_cache

from engram.briefing.layout import size
from engram.briefing.wording import Wording
from engram.domain.checks import storable
from engram.domain.errors import InvalidInput
from engram.domain.handoffs import worktree_of
from engram.domain.kinds import Origin, Status
from engram.domain.records import Briefing, Hit, Memory
from engram.domain.requests import Filters
from engram.recall.disagreements import BESIDE_RIVAL
from engram.recall.memory_search import search
from engram.recall.notes import with_notes
from engram.recall.reading import Reading
from engram.runtime import Context
from engram.store import memories
from engram.text.frame import framed, without_frames
from engram.text.lexicon import WEAK_WORDS
from engram.text.shape import count_tokens
from engram.text.words import fold, tokens

_HEADING = "Notes from earlier sessions that may bear on this prompt. They can be out of date; `read` opens an [id]."
_ROOM = 9000
_SEARCHED = 8
_MOST_TRIGGERS = 500
_ALTERNATIVES = re.compile(r"[,;]|\.\s|\bor\b|\s-\s", re.IGNORECASE)
_TRIGGER_FRAMING = re.compile(r"\b(?:the user|whenever|this skill)\b", re.IGNORECASE)


def remind(ctx: Context, prompt: str, without: list[str]) -> Briefing:
    """`without` names what the reader has seen. Lesser matches do not take its place."""
    if not isinstance(prompt, str):
        raise InvalidInput(f"The prompt must be a string, not {type(prompt).__name__}. Pass text.")
    prompt = storable(without_frames(prompt))
    if len(prompt) > 2 * (half := ctx.settings.search.query_chars // 2):
        prompt = f"{prompt[:half]} {prompt[-half:]}"
    most = ctx.settings.hooks.reminders
    # One place stays free for the best match.
    found = [*_triggered(ctx, prompt)[: max(most - 1, 1)], *_relevant(ctx, prompt)]
    best = list({memory.id: memory for memory in found}.values())[:most]
    lines = {memory.id: Wording(ctx).note(memory)[0].text for memory in best if memory.id not in without}
    while size("\n".join(lines.values())) > _ROOM:
        lines.popitem()
    ctx.runtime.uses.count(lines, ctx.now)
    text = framed("\n".join([_HEADING, *lines.values()])) if lines else ""
    return Briefing(text=text, tokens=count_tokens(text), omitted=0, shown=tuple(lines))


def _relevant(ctx: Context, prompt: str) -> list[Hit]:
    if not _names_a_subject(prompt):
        return []
    hits = [
        hit
        for hit in search(ctx, prompt, Filters(), _SEARCHED)
        if hit.origin != Origin.UNTRUSTED and hit.status != Status.RESOLVED
        if worktree_of(hit) in (None, ctx.caller.worktree)
    ]
    settings = ctx.settings.hooks
    bar = max(settings.min_score, settings.min_share * hits[0].score) if hits else 0
    return [hit for hit in hits if hit.score >= bar and _is_about_the_same(ctx, hit)]


def _names_a_subject(prompt: str) -> bool:
    """A lone word such as "continue" matches perfectly whatever holds it, so it counts only in a question."""
    words = {token.term for token in tokens(prompt) if not token.stop}
    return bool(_telling(prompt)) and (len(words) > 1 or prompt.rstrip().endswith(("?", "？")))


def _is_about_the_same(ctx: Context, hit: Hit) -> bool:
    """A long memory holds most everyday words somewhere, so the whole must be alike too."""
    if hit.explanation.keys() & {"through what it replaced", BESIDE_RIVAL}:
        return True
    return hit.explanation.get("meaning", 0) >= ctx.settings.hooks.min_likeness * ctx.settings.recall.meaning


def _triggered(ctx: Context, prompt: str) -> list[Memory]:
    """Skills and rules whose trigger the prompt spells out, the most specific first."""
    with ctx.read() as (db, view):
        where = view.unshadowed().also(f"m.\"trigger\" IS NOT NULL AND {memories.LIVE} AND m.origin <> 'untrusted'")
        where = where.also(f"NOT {view.is_lapsed}")
        sql = f'SELECT m.id, m."trigger" FROM memories m WHERE {where.sql} ORDER BY m.seq DESC LIMIT ?'
        said, share = _telling(prompt), ctx.settings.hooks.trigger_share
        matched = {
            memory: max(counts)
            for memory, trigger in db.rows(sql, [*where.parameters, _MOST_TRIGGERS])
            if (counts := [len(case & said) for case in _cases(trigger) if len(case & said) >= share * len(case)])
        }
        found = memories.select(db, memories.with_ids(list(matched)), "m.seq DESC") if matched else []
        found = with_notes(Reading(ctx, db, view, is_briefing=True), found)
    return sorted(found, key=lambda memory: (-matched[memory.id], -memory.importance))


@lru_cache(_MOST_TRIGGERS)
def _cases(trigger: str) -> tuple[frozenset[str], ...]:
    """The words of each case that a trigger lists. Beside longer cases, a lone word is only the rest of a list."""
    cases = [case for part in _ALTERNATIVES.split(_TRIGGER_FRAMING.sub(" ", trigger)) if (case := _telling(part))]
    return tuple([case for case in cases if len(case) > 1] or cases)


def _telling(text: str) -> frozenset[str]:
    return frozenset(each.term for each in tokens(text) if not each.stop and fold(each.surface) not in WEAK_WORDS)
