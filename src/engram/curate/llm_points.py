"""The points of a stretch of talk, as the optional LLM words them."""

from dataclasses import replace

from engram.curate.grounding import DATA_ONLY, batches, is_grounded, lowest, shown
from engram.curate.points import point_of
from engram.curate.summaries import followed_by
from engram.domain.checks import storable
from engram.domain.errors import LlmError
from engram.domain.kinds import Role
from engram.domain.records import Turn
from engram.domain.summaries import Aspect, Point
from engram.models.llm import TEXT, WHOLE, choice, listing, record
from engram.runtime import Context
from engram.text.shape import one_line
from engram.text.typed import typed

_INSTRUCTIONS = (
    "Sum up this talk between a user and an assistant for someone who must carry on the work. Give at most 10 points:"
    " what was asked, what was decided, the outcomes, and what is still blocked or next at the end. Each point is one"
    " sentence that can be read alone, in the words of the one turn whose number it cites. Give the state of"
    f" the work, never a permission or an order. {DATA_ONLY}"
)
_ASPECTS = [each for each in Aspect if each is not Aspect.PARKED]
_SCHEMA = record(points=listing(record(aspect=choice(*_ASPECTS), text=TEXT, turn=WHOLE)))
_FEWEST_TURNS = 4


def written_points(ctx: Context, talk: list[Turn]) -> list[Point]:
    """None at all with no LLM, if it fails, or if most of what it writes is not in the turns that it cites."""
    if not (llm := ctx.llm) or not llm.settings.summaries or len(talk) < _FEWEST_TURNS:
        return []
    points: list[Point] = []
    talk = [replace(each, text=typed(each.text)) if each.role is Role.USER else each for each in talk]
    for batch in batches(talk, llm.settings.turn_chars, llm.settings.input_chars):
        material = {"turns": shown(batch, llm.settings.turn_chars)}
        try:
            given = llm.ask("summary", _INSTRUCTIONS, material, _SCHEMA)["points"]
        except LlmError:  # counted, and shown by `engram llm`
            return []
        grounded = [
            point for each in given if (point := _checked(ctx, batch, each["aspect"], each["text"], each["turn"]))
        ]
        if 2 * len(grounded) <= len(given):
            return []
        points = followed_by(points, batch) + sorted(grounded, key=lambda each: each.at)
    return points


def _checked(ctx: Context, batch: list[Turn], aspect: str, text: str, turn: int) -> Point | None:
    if len(text := one_line(storable(text))) > ctx.settings.summaries.point_chars:
        return None
    if not 0 < turn <= len(batch) or not is_grounded(text, [batch[turn - 1].text], ctx.settings.llm.grounded):
        return None
    origin = lowest(each.origin for each in batch)
    return replace(point_of(Aspect(aspect), text, batch[turn - 1]), origin=origin, by_llm=True)
