"""The distiller that asks the optional LLM. What it cannot do, the rules do."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from engram.curate.distilling import Claim, Distilled, Distiller, Stretch
from engram.curate.grounding import DATA_ONLY, batches, is_grounded, is_spoken, negates, shown
from engram.curate.plain_distiller import PlainDistiller
from engram.curate.prose import spoken
from engram.curate.significance import screen
from engram.domain.checks import storable
from engram.domain.errors import LlmError
from engram.domain.kinds import Kind, Role
from engram.domain.records import Turn
from engram.models.llm import NUMBER, TEXT, WHOLE, Failure, choice, listing, record
from engram.models.llm_meter import Llm
from engram.runtime import Context
from engram.text.shape import one_line, sentences
from engram.text.words import content_terms

UNGROUNDED = "not in the turns that the LLM cited"
_INSTRUCTIONS = (
    "Pick from this talk only what will still matter next week: the user's corrections and standing rules (feedback),"
    " preferences, people, decisions, lasting facts, references and open blockers. Leave out one-off requests,"
    " questions, narration and progress. Most talk holds nothing. Each claim is one sentence that can be read alone,"
    " in the speaker's own words, and cites the numbers of the turns that say it. `why` is the reason if one was"
    f" given, else empty. Importance and confidence are from 0 to 1. {DATA_ONLY}"
)
_KINDS = [kind for kind in Kind if kind not in (Kind.HANDOFF, Kind.IDENTITY)]
_USERS_OWN = (Kind.FEEDBACK, Kind.PREFERENCE, Kind.PERSON, Kind.TASK)
_CLAIM = record(text=TEXT, kind=choice(*_KINDS), why=TEXT, turns=listing(WHOLE), importance=NUMBER, confidence=NUMBER)
_SCHEMA = record(claims=listing(_CLAIM))
_CLAIM_CHARS = 600


def chosen_distiller(ctx: Context) -> Distiller:
    return LlmDistiller(ctx.llm) if ctx.llm and ctx.settings.llm.distil else PlainDistiller()


class LlmDistiller:
    def __init__(self, llm: Llm) -> None:
        self._llm = llm
        self.name = "llm"

    def distil(self, ctx: Context, stretch: Stretch) -> Distilled:
        """It is never sent a tool's event. The rules find commands, and stand in wherever it fails or invents."""
        settings, ruled = ctx.settings.llm, PlainDistiller().distil(ctx, stretch)
        talk = [
            said for turn in stretch.turns if is_spoken(turn) and not screen(turn) and (said := _as_said(turn)).text
        ]
        claims: list[Claim] = []
        read: set[str] = set()
        dropped = dict(ruled.dropped)
        for index, batch in enumerate(batches(talk, settings.turn_chars, settings.input_chars)):
            material = {"turns": shown(batch, settings.turn_chars)}
            try:
                given = self._llm.ask("distil", _INSTRUCTIONS, material, _SCHEMA)["claims"]
            except LlmError as error:
                if not index and _can_wait(ctx, batch[0], error):
                    raise
                break
            grounded = [claim for each in given if (claim := _checked(ctx, batch, each))]
            claims += grounded
            read |= {claim.turn for claim in grounded}
            if len(grounded) == len(given):
                read |= {turn.id for turn in batch if len(turn.text) <= settings.turn_chars}
            else:
                dropped |= {turn.id: UNGROUNDED for turn in batch}
        self.name = "llm" if claims else PlainDistiller.name
        claims += [claim for claim in ruled.claims if claim.turn not in read]
        order = {turn.id: position for position, turn in enumerate(stretch.turns)}
        return Distilled(sorted(claims, key=lambda claim: order[claim.turn]), dropped)


def _can_wait(ctx: Context, turn: Turn, error: LlmError) -> bool:
    may_pass = not isinstance(error, Failure) or error.may_pass
    return may_pass and abs(ctx.now - turn.at) < timedelta(hours=ctx.settings.llm.wait_hours)


def _as_said(turn: Turn) -> Turn:
    """What the user pasted is not their word."""
    return replace(turn, text=" ".join(each.text for each in spoken(turn.text))) if turn.role is Role.USER else turn


def _checked(ctx: Context, batch: list[Turn], given: dict[str, Any]) -> Claim | None:
    numbers, share = sorted(set(given["turns"])), ctx.settings.llm.grounded
    if not numbers or numbers[0] < 1 or numbers[-1] > len(batch):
        return None
    cited, kind = [batch[number - 1] for number in numbers], Kind(given["kind"])
    text, why = (one_line(storable(given[name])) for name in ("text", "why"))
    typed = [turn for turn in cited if turn.role is Role.USER]
    if kind in _USERS_OWN or is_grounded(text, (turn.text for turn in typed), share):
        cited = typed
    sources = [turn.text for turn in cited]
    if len(text) > _CLAIM_CHARS or not is_grounded(text, sources, share):
        return None
    confidence = _fraction(given["confidence"])
    if negates(_nearest(text, sources)) != negates(text):  # it may have turned the meaning round
        confidence = min(confidence, ctx.settings.capture.doubtful)
    terms = content_terms(text)
    source = max(cited, key=lambda turn: len(terms & content_terms(turn.text)))
    return Claim(
        text=text,
        kind=kind,
        turn=source.id,
        also_from=tuple(turn.id for turn in cited if turn is not source),
        confidence=confidence,
        importance=_fraction(given["importance"]),
        why=why if is_grounded(why, sources, share) else None,
    )


def _nearest(text: str, sources: list[str]) -> str:
    terms, said = content_terms(text), (each[start:end] for each in sources for start, end in sentences(each))
    return max(said, key=lambda sentence: len(terms & content_terms(sentence)))


def _fraction(value: float) -> float:
    return float(value) if 0 <= value <= 1 else 0.5
