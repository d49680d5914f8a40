"""How skills reach an agent: the whole body at a matching prompt."""

from engram.briefing.wording import Wording, plain, plain_lines
from engram.domain.records import Memory
from engram.domain.skills import script_of, steps_of, tools_of
from engram.text.shape import clip

_LINE_CHARS = 400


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
