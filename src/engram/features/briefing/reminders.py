"""The operation `remind`: the few memories that clearly bear on a prompt.

Nobody asked for them, so a wrong one costs more than a missing one, and the bar is higher than `recall`'s.
"""

from engram.core.checks import free_text
from engram.core.handoffs import SESSION, is_automatic, worktree_of
from engram.core.kinds import Audience, Kind, Origin, Status
from engram.core.limits import QUERY_CHARS
from engram.core.memory_marks import is_from_file, is_own_word
from engram.core.records import Briefing, Hit, Memory
from engram.core.requests import Filters, Names
from engram.core.skills import SHIPPED, script_of, steps_of, tools_of
from engram.db import memories
from engram.features.briefing.layout import size
from engram.features.briefing.wording import Wording, plain, plain_lines
from engram.features.importing import rows as imported
from engram.language.foreign import telling_terms
from engram.language.frame import ITEM_CHARS, framed, without_frames
from engram.language.shape import clip, count_tokens
from engram.language.triggers import Prompt, telling
from engram.runtime import Context, operation
from engram.search.notes import Reading, with_notes
from engram.search.ranking import BESIDE_RIVAL, MEANING_WEIGHT
from engram.search.recall import search

_LINE_CHARS = 400
_BODY_CHARS = 2400  # how much of a skill a matching prompt brings in
_HEADING = "Notes from earlier sessions that may bear on this prompt. They can be out of date; `read` opens an [id]."
_ROOM = 9000
_SEARCHED = 8
_MOST_TRIGGERS = 500
_AUTOMATIC = f'%"{SESSION}": "%'  # in a handoff's data
_MIN_SCORE = 0.52  # a prompt brings in no memory that scores less,
_MIN_SHARE = 0.85  # nor one with less than this share of the best score,
MIN_COSINE = 0.35  # nor one whose meaning is further from the prompt's
_TRIGGER_SHARE = 0.66  # of a trigger's words, which a prompt must hold


@operation(reads=True)
def remind(
    ctx: Context, prompt: str, *, without: Names = (), loaded: Names = (), audience: str = "private"
) -> Briefing:
    """The few memories and skills that clearly bear on a prompt, but for the ids in `without`. Often empty.

    Lesser matches do not take the place of those that are left out.
    """
    prompt = without_frames(free_text(prompt, "prompt"))
    if len(prompt) > 2 * (half := QUERY_CHARS // 2):
        prompt = f"{prompt[:half]} {prompt[-half:]}"
    if loaded:
        with ctx.read() as (db, view):
            without = [*without, *imported.from_files(db, view, loaded).values()]
    most, readers = ctx.settings.hooks.reminders, Audience.parse(audience)
    if _is_all_told(ctx, without):
        return Briefing(text="", tokens=0, omitted=0, shown=())
    said = Prompt(prompt, ctx.now.astimezone(ctx.zone))
    # One place stays free for the best match.
    found = [*_triggered(ctx, said, without, readers)[: max(most - 1, 1)], *_relevant(ctx, prompt, said, readers)]
    if any(map(is_own_word, found)):
        found.sort(key=lambda memory: is_from_file(memory) and memory.kind is not Kind.SKILL)
    best = list({memory.id: memory for memory in found}.values())[:most]
    lines = {memory.id: _worded(Wording(ctx), memory) for memory in best if memory.id not in without}
    while size("\n".join(lines.values())) > _ROOM:
        lines.popitem()
    ctx.runtime.uses.count(lines, ctx.now)
    text = framed("\n".join([_HEADING, *lines.values()])) if lines else ""
    return Briefing(text=text, tokens=count_tokens(text), omitted=0, shown=tuple(lines))


def _is_all_told(ctx: Context, told: Names) -> bool:
    """A briefing often holds all that a prompt could bring in, which saves the search and the encoder's run."""
    with ctx.read() as (db, view):
        where = view.memories().also(f"{memories.LIVE} AND m.origin <> 'untrusted'")
        where = where.also("""NOT (m.kind = 'handoff' AND m.data LIKE ? AND m."trigger" IS NULL)""", _AUTOMATIC)
        sql = f"SELECT m.id FROM memories m WHERE {where.sql} LIMIT {len(told) + 1:d}"
        return set(db.column(sql, where.parameters)) <= set(told)


def _worded(word: Wording, memory: Memory) -> str:
    return _skill(word, memory) if memory.kind is Kind.SKILL else word.note(memory)[0].text


def _skill(word: Wording, skill: Memory) -> str:
    """Its line in the index, then whatever that leaves out. A script is named, and read on demand."""
    head, *_ = word.note(skill)
    steps = [step for step in steps_of(skill) if step not in skill.text]
    lines = [f"{number}. {plain(step, _LINE_CHARS)}" for number, step in enumerate(steps, 1)]
    if len(skill.text) > ITEM_CHARS:
        (head,) = word.index_line(skill)
        why = [f"Why: {plain(skill.why, _LINE_CHARS)}"] if skill.why else []
        lines = [*(f"- {line}" for line in plain_lines(skill.text[: _BODY_CHARS * 8])), *lines, *why]
    lines = clip(whole := "\n".join(lines), _BODY_CHARS).splitlines()
    if len(whole) > _BODY_CHARS:
        lines.append("`read` gives the rest.")
    if tools := tools_of(skill):
        lines.append(f"Tools: {plain(', '.join(tools), _LINE_CHARS)}")
    if script_of(skill):
        lines.append(f"It has a script, which `engram skill show {skill.id} --script` prints. Read it before any use.")
    return "\n  ".join([head.text, *lines])


def _relevant(ctx: Context, prompt: str, said: Prompt, audience: Audience) -> list[Hit]:
    if not _names_a_subject(prompt):
        return []
    hits = [
        hit
        for hit in search(ctx, prompt, Filters(audience=audience), _SEARCHED)
        if hit.origin != Origin.UNTRUSTED and hit.status != Status.RESOLVED
        if worktree_of(hit) in (None, ctx.caller.worktree) and not is_automatic(hit)
        if not _waits_for_its_trigger(hit, said)
    ]
    bar = max(_MIN_SCORE, _MIN_SHARE * hits[0].score) if hits else 0
    return [hit for hit in hits if hit.score >= bar and _is_about_the_same(hit)]


def _waits_for_its_trigger(hit: Hit, said: Prompt) -> bool:
    """The shipped skills speak of memory in everyday words, which many prompts resemble."""
    return hit.kind is Kind.SKILL and (hit.source == SHIPPED or said.is_untimely_for(hit.trigger or ""))


def _names_a_subject(prompt: str) -> bool:
    """A lone word such as "continue" matches perfectly whatever holds it, so it counts only in a question."""
    words = set(telling_terms(prompt))
    return bool(telling(prompt)) and (len(words) > 1 or prompt.rstrip().endswith(("?", "？")))


def _is_about_the_same(hit: Hit) -> bool:
    """A long memory holds most everyday words somewhere, so the whole must be alike too."""
    if hit.explanation.keys() & {"through what it replaced", BESIDE_RIVAL}:
        return True
    return hit.explanation.get("meaning", 0) >= MIN_COSINE * MEANING_WEIGHT


def _triggered(ctx: Context, said: Prompt, seen: Names, audience: Audience) -> list[Memory]:
    """Skills and rules whose trigger the prompt spells out, the most specific first; then those that are due."""
    with ctx.read() as (db, view):
        where = view.unshadowed().also(f"m.\"trigger\" IS NOT NULL AND {memories.LIVE} AND m.origin <> 'untrusted'")
        where = where.also(f"NOT {view.is_lapsed}")
        where = where.also("m.personal = 0") if audience is Audience.GROUP else where
        order = f"{imported.FROM_A_FILE}, m.seq DESC"
        sql = f'SELECT m.id, m."trigger" FROM memories m WHERE {where.sql} ORDER BY {order} LIMIT ?'
        matched = {
            memory: words
            for memory, trigger in db.rows(sql, [*where.parameters, _MOST_TRIGGERS])
            # What is due matches every prompt, so once seen it must make way.
            if (words := said.strength(trigger, _TRIGGER_SHARE)) or (words == 0 and memory not in seen)
        }
        found = memories.select(db, memories.with_ids(list(matched)), "m.seq DESC") if matched else []
        found = with_notes(Reading(ctx, db, view, audience, is_briefing=True), found)
    return sorted(found, key=lambda memory: (is_from_file(memory), -matched[memory.id], -memory.importance))
