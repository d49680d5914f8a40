"""The operation `remind`: the few memories that clearly bear on a prompt.

Nobody asked for them, so a wrong one costs more than a missing one, and the bar is higher than `recall`'s.
"""

from engram.briefing.layout import size
from engram.briefing.skills import body
from engram.briefing.wording import Wording
from engram.domain.checks import storable
from engram.domain.errors import InvalidInput
from engram.domain.handoffs import is_automatic, worktree_of
from engram.domain.kinds import Kind, Origin, Status
from engram.domain.records import Briefing, Hit, Memory
from engram.domain.requests import Filters
from engram.domain.skills import SHIPPED
from engram.domain.sources import is_from_file, is_own_word
from engram.recall.disagreements import BESIDE_RIVAL
from engram.recall.memory_search import search
from engram.recall.notes import with_notes
from engram.recall.reading import Reading
from engram.runtime import Context
from engram.store import imported, memories
from engram.text.frame import framed, without_frames
from engram.text.shape import count_tokens
from engram.text.triggers import Prompt, telling
from engram.text.words import tokens

_HEADING = "Notes from earlier sessions that may bear on this prompt. They can be out of date; `read` opens an [id]."
_ROOM = 9000
_SEARCHED = 8
_MOST_TRIGGERS = 500


def remind(ctx: Context, prompt: str, without: list[str], loaded: list[str] | None = None) -> Briefing:
    """`without` names what the reader has seen. Lesser matches do not take its place."""
    if not isinstance(prompt, str):
        raise InvalidInput(f"The prompt must be a string, not {type(prompt).__name__}. Pass text.")
    prompt = storable(without_frames(prompt))
    if len(prompt) > 2 * (half := ctx.settings.search.query_chars // 2):
        prompt = f"{prompt[:half]} {prompt[-half:]}"
    if loaded:
        with ctx.read() as (db, view):
            without = [*without, *imported.from_files(db, view, loaded).values()]
    most = ctx.settings.hooks.reminders
    said = Prompt(prompt, ctx.now.astimezone(ctx.zone))
    # One place stays free for the best match.
    found = [*_triggered(ctx, said, without)[: max(most - 1, 1)], *_relevant(ctx, prompt, said)]
    if any(map(is_own_word, found)):
        found.sort(key=lambda memory: is_from_file(memory) and memory.kind is not Kind.SKILL)
    best = list({memory.id: memory for memory in found}.values())[:most]
    lines = {memory.id: _worded(Wording(ctx), memory) for memory in best if memory.id not in without}
    while size("\n".join(lines.values())) > _ROOM:
        lines.popitem()
    ctx.runtime.uses.count(lines, ctx.now)
    text = framed("\n".join([_HEADING, *lines.values()])) if lines else ""
    return Briefing(text=text, tokens=count_tokens(text), omitted=0, shown=tuple(lines))


def _worded(word: Wording, memory: Memory) -> str:
    return body(word, memory) if memory.kind is Kind.SKILL else word.note(memory)[0].text


def _relevant(ctx: Context, prompt: str, said: Prompt) -> list[Hit]:
    if not _names_a_subject(prompt):
        return []
    hits = [
        hit
        for hit in search(ctx, prompt, Filters(), _SEARCHED)
        if hit.origin != Origin.UNTRUSTED and hit.status != Status.RESOLVED
        if worktree_of(hit) in (None, ctx.caller.worktree) and not is_automatic(hit)
        if not _waits_for_its_trigger(hit, said)
    ]
    settings = ctx.settings.hooks
    bar = max(settings.min_score, settings.min_share * hits[0].score) if hits else 0
    return [hit for hit in hits if hit.score >= bar and _is_about_the_same(ctx, hit)]


def _waits_for_its_trigger(hit: Hit, said: Prompt) -> bool:
    """The shipped skills speak of memory in everyday words, which many prompts resemble."""
    return hit.kind is Kind.SKILL and (hit.source == SHIPPED or said.is_untimely_for(hit.trigger or ""))


def _names_a_subject(prompt: str) -> bool:
    """A lone word such as "continue" matches perfectly whatever holds it, so it counts only in a question."""
    words = {token.term for token in tokens(prompt) if not token.stop}
    return bool(telling(prompt)) and (len(words) > 1 or prompt.rstrip().endswith(("?", "？")))


def _is_about_the_same(ctx: Context, hit: Hit) -> bool:
    """A long memory holds most everyday words somewhere, so the whole must be alike too."""
    if hit.explanation.keys() & {"through what it replaced", BESIDE_RIVAL}:
        return True
    return hit.explanation.get("meaning", 0) >= ctx.settings.hooks.min_likeness * ctx.settings.recall.meaning


def _triggered(ctx: Context, said: Prompt, seen: list[str]) -> list[Memory]:
    """Skills and rules whose trigger the prompt spells out, the most specific first; then those that are due."""
    with ctx.read() as (db, view):
        where = view.unshadowed().also(f"m.\"trigger\" IS NOT NULL AND {memories.LIVE} AND m.origin <> 'untrusted'")
        where = where.also(f"NOT {view.is_lapsed}")
        order = f"{imported.FROM_A_FILE}, m.seq DESC"
        sql = f'SELECT m.id, m."trigger" FROM memories m WHERE {where.sql} ORDER BY {order} LIMIT ?'
        share = ctx.settings.hooks.trigger_share
        matched = {
            memory: words
            for memory, trigger in db.rows(sql, [*where.parameters, _MOST_TRIGGERS])
            # What is due matches every prompt, so once seen it must make way.
            if (words := said.strength(trigger, share)) or (words == 0 and memory not in seen)
        }
        found = memories.select(db, memories.with_ids(list(matched)), "m.seq DESC") if matched else []
        found = with_notes(Reading(ctx, db, view, is_briefing=True), found)
    return sorted(found, key=lambda memory: (is_from_file(memory), -matched[memory.id], -memory.importance))
