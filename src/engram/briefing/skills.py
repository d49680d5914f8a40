"""How skills reach an agent: the whole body at a matching prompt, and the pointer to the first conversation."""

from dataclasses import replace
from datetime import timedelta

from engram.briefing.candidates import Candidates
from engram.briefing.layout import Entry, Form
from engram.briefing.wording import Wording, plain, plain_lines
from engram.domain.kinds import Audience, Kind
from engram.domain.records import Memory
from engram.domain.skills import FIRST_CONVERSATION, script_of, steps_of, tools_of
from engram.store import memories
from engram.text.shape import clip

_LINE_CHARS = 400
_OFFERED_FOR = timedelta(days=7)


def body(word: Wording, skill: Memory) -> str:
    """Its line in the index, then whatever that leaves out. A script is named, and read on demand."""
    chars, (head, *_) = word.ctx.settings.skills.body_chars, word.note(skill)
    steps = [step for step in steps_of(skill) if step not in skill.text]
    lines = [f"{number}. {plain(step, _LINE_CHARS)}" for number, step in enumerate(steps, 1)]
    if len(skill.text) > word.ctx.settings.briefing.item_chars:
        (head,) = word.index_line(skill)
        why = [f"Why: {plain(skill.why, _LINE_CHARS)}"] if skill.why else []
        lines = [*(f"- {line}" for line in plain_lines(skill.text[: chars * 8])), *lines, *why]
    lines = clip(whole := "\n".join(lines), chars).splitlines()
    if len(whole) > chars:
        lines.append("`read` gives the rest.")
    if tools := tools_of(skill):
        lines.append(f"Tools: {plain(', '.join(tools), _LINE_CHARS)}")
    if script_of(skill):
        lines.append(f"It has a script, which `engram skill show {skill.id} --script` prints. Read it before any use.")
    return "\n  ".join([head.text, *lines])


def first_conversation(pool: Candidates) -> list[Entry]:
    """While the agent has no identity, and the skill that finds one is new: whoever passed for a week has answered."""
    if pool.audience is Audience.GROUP or pool.domain is not None:
        return []
    keyed = pool.view.memories().also(f"m.key = ? AND {memories.CURRENT}", FIRST_CONVERSATION)
    installed = [each for each in memories.select(pool.db, keyed) if pool.ctx.now - each.recorded_at < _OFFERED_FOR]
    found = pool.take(installed) if installed and _has_no_identity(pool) else []
    line = "- No name or personality is stored for you yet. At a pause in the work, offer the first conversation [{}]."
    return [[Form(line.format(skill.id), skill.id)] for skill in found]


def _has_no_identity(pool: Candidates) -> bool:
    return not memories.count(pool.db, replace(pool, loaded=()).showable().also("m.kind = ?", Kind.IDENTITY))
