"""A short summary of some texts, for callers that have an extractive one to fall back on."""

from collections.abc import Sequence

from engram.curate.grounding import DATA_ONLY, is_grounded, shortened
from engram.domain.checks import storable
from engram.domain.errors import LlmError
from engram.models.llm import TEXT, record
from engram.runtime import Context
from engram.text.shape import clip, one_line

_LEAST_CHARS = 200


def summarise(ctx: Context, texts: Sequence[str], chars: int, purpose: str = "summary") -> str | None:
    """One line of at most `chars`. None with no LLM, or if it fails or strays from the texts.

    Call it outside any transaction, with no untrusted text, and with what matters most first.
    """
    if not (llm := ctx.llm) or not texts or not llm.settings.summaries:
        return None
    room = llm.settings.input_chars * 3 // 4
    texts = texts[: room // _LEAST_CHARS]
    notes = [shortened(text, min(room // len(texts), llm.settings.turn_chars)) for text in texts]
    instructions = f"Sum up these notes in under {chars} characters, in their own words. Add nothing. {DATA_ONLY}"
    try:
        answer = llm.ask(purpose, instructions, {"notes": notes}, record(summary=TEXT))
    except LlmError:  # counted, and shown by `engram llm`
        return None
    summary = clip(one_line(storable(answer["summary"])), chars)
    return summary if is_grounded(summary, notes, llm.settings.grounded) else None
