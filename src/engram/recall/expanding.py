"""Other wordings of a vague query, from the optional LLM."""

from engram.domain.checks import storable
from engram.domain.errors import LlmError, StoreUnavailable
from engram.domain.kinds import Origin
from engram.models.llm import TEXT, listing, record
from engram.runtime import Context
from engram.text.shape import clip, one_line
from engram.text.words import content_terms

_MOST_WORDINGS, _CHARS = 3, 200
_INSTRUCTIONS = (
    f"A search of someone's notes found nothing for this query. Give up to {_MOST_WORDINGS} short queries that ask the"
    " same thing in the more specific words that a note would use."
)


def other_wordings(ctx: Context, query: str) -> list[str]:
    """None unless the LLM gives them in time."""
    llm, seconds = ctx.llm, ctx.settings.llm.expand_seconds
    if not llm or not seconds or ctx.caller.trust is Origin.UNTRUSTED:
        return []
    # Starting a coding client takes longer than a recall may.
    if llm.settings.is_client or not 0 < len(content_terms(query)) <= ctx.settings.search.vague_words:
        return []
    try:
        answer = llm.hurried(seconds).ask("expand", _INSTRUCTIONS, {"query": query}, record(queries=listing(TEXT)))
    except (LlmError, StoreUnavailable):
        return []
    wordings = (clip(one_line(storable(each)), _CHARS) for each in answer["queries"])
    return [*dict.fromkeys(filter(None, wordings))][:_MOST_WORDINGS]
