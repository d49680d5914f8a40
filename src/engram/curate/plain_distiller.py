"""The distiller that needs no LLM. It keeps the speaker's own sentences, so it can invent nothing."""

import re
from collections.abc import Iterator

from engram.curate.commands import corrected_commands
from engram.curate.distilling import Claim, Distilled, Stretch
from engram.curate.prose import Sentence, as_statement, reason_in, spoken
from engram.curate.significance import Reason, screen
from engram.curate.worth import Worth, weigh
from engram.domain.kinds import Kind, Role
from engram.domain.records import Turn
from engram.domain.settings import DEFAULT_MODEL, CaptureSettings
from engram.models.encoder import Encoder
from engram.runtime import Context
from engram.text.words import content_terms
from engram.write.classify import classify
from engram.write.kind_lexicon import CLASSES

# An assistant cannot give itself rules, or speak for the user's tastes.
_USERS_OWN = frozenset({Kind.IDENTITY, Kind.FEEDBACK, Kind.PREFERENCE, Kind.PERSON, Kind.TASK})
_EDIT = re.compile(r"(?:Edit|MultiEdit|Write|NotebookEdit|apply_patch|write_file|replace): ")
_CLAIM_CHARS = 450
_MOST_SENTENCES = 40
_FEW_SENTENCES = 3
# A sentence that refers back is kept with the claim before it, unless it is clearly of the moment.
_SEQUEL = 0.15


class PlainDistiller:
    name = "plain"

    def distil(self, ctx: Context, stretch: Stretch) -> Distilled:
        claims, dropped = list(corrected_commands(stretch)), dict[str, str]()
        settings, reports = ctx.settings.capture, set(_work_reports(stretch))
        for turn in stretch.turns:
            if turn.role is Role.TOOL or screen(turn):
                dropped[turn.id] = screen(turn) or Reason.TOOL_NOISE
                continue
            said = spoken(turn.text)
            found = _claims(settings, _encoder(ctx), turn, said)
            claims += [each for each in found if turn.id not in reports or each.confidence >= settings.sure_in_report]
            dropped[turn.id] = _reason(turn, said)
        order = {turn.id: position for position, turn in enumerate(stretch.turns)}
        fruitful = {claim.turn for claim in claims}
        dropped = {turn: reason for turn, reason in dropped.items() if turn not in fruitful}
        return Distilled(sorted(claims, key=lambda claim: order[claim.turn]), dropped)


def _encoder(ctx: Context) -> Encoder | None:
    """The weights were fitted to the default model's vectors."""
    return ctx.runtime.encoders.get() if ctx.settings.encoder.model == DEFAULT_MODEL else None


def _claims(settings: CaptureSettings, encoder: Encoder | None, turn: Turn, said: list[Sentence]) -> list[Claim]:
    if len(said) > _MOST_SENTENCES:
        said = said[: _MOST_SENTENCES // 2] + said[-_MOST_SENTENCES // 2 :]
    if turn.role is Role.ASSISTANT:  # its lists are inventories of work and options, and mean little out of place
        said = [each for each in said if not each.is_listed]
    caution = 0 if encoder else settings.caution
    worths = [_worth(settings, encoder, turn.role, each, len(said)) for each in said]
    claims = []
    for passage, worth in _passages(said, worths, settings.doubtful + caution):
        text = " ".join(as_statement(each.text) for each in passage)
        confidence, kind = round(worth.chance - caution, 2), worth.kind or classify(text)
        if kind is Kind.HANDOFF or (turn.role is Role.ASSISTANT and (kind in _USERS_OWN or confidence < settings.sure)):
            continue
        if confidence < settings.sure and all(each.is_order for each in passage):
            continue  # not worth a question
        asked = any(_is_requested(turn.role, each) for each in passage)
        text = f"{turn.speaker}: {text}" if turn.speaker and turn.role is Role.USER else text
        claims.append(
            Claim(text=text, kind=kind, turn=turn.id, confidence=confidence, why=reason_in(text), is_requested=asked)
        )
    best = sorted(claims, key=lambda claim: -claim.confidence)[: settings.turn_claims]
    return [claim for claim in claims if claim in best]


def _worth(settings: CaptureSettings, encoder: Encoder | None, role: Role, sentence: Sentence, among: int) -> Worth:
    """The model guesses whether a sentence matters. A user who says so outright is believed."""
    if _is_requested(role, sentence):
        return weigh(sentence.text, encoder)._replace(chance=settings.outright)
    if _is_empty(sentence) or (role is Role.ASSISTANT and sentence.is_narration):
        return Worth(0, None)
    worth = weigh(sentence.text, encoder)
    if role is Role.USER and sentence.is_rule:
        worth = Worth(max(worth.chance, settings.outright), worth.kind if worth.kind in _USERS_OWN else Kind.FEEDBACK)
    return _among(worth, among)


def _is_requested(role: Role, sentence: Sentence) -> bool:
    is_whole = not (sentence.is_question or sentence.leans_back or sentence.text.endswith(":"))
    return role is Role.USER and sentence.is_to_remember and is_whole and len(content_terms(sentence.text)) > 1


def _among(worth: Worth, sentences: int) -> Worth:
    """Of many sentences one looks good by luck, so each must do better."""
    luck = max(1, sentences / _FEW_SENTENCES)
    return worth._replace(chance=worth.chance / (worth.chance + (1 - worth.chance) * luck))


def _is_empty(sentence: Sentence) -> bool:
    is_unsettled = sentence.is_question or sentence.is_hedged or sentence.is_errand
    return is_unsettled or sentence.text.endswith(":") or not content_terms(sentence.text)


def _work_reports(stretch: Stretch) -> Iterator[str]:
    """The replies that follow edits. What they tell of is mostly in the repository by now."""
    has_edited = False
    for turn in (*stretch.before, *stretch.turns):
        if turn.role is not Role.ASSISTANT:
            has_edited = turn.role is Role.TOOL and (has_edited or bool(_EDIT.match(turn.text)))
        elif has_edited:
            yield turn.id


def _passages(said: list[Sentence], worths: list[Worth], least: float) -> Iterator[tuple[list[Sentence], Worth]]:
    """Each sentence that matters, with the neighbours that it cannot be read without."""
    taken = 0
    for index, (sentence, worth) in enumerate(zip(said, worths, strict=True)):
        if index < taken or worth.chance < least:
            continue
        start, stop = index, index + 1
        if sentence.leans_back and index > taken and said[index - 1].line == sentence.line:
            if said[index - 1].is_question:
                continue
            start -= 1
        while stop < len(said) and _goes_on(said[start:stop], said[stop], worths[stop]):
            stop += 1
        taken = stop
        yield said[start:stop], worth._replace(chance=max(each.chance for each in worths[index:stop]))


def _goes_on(passage: list[Sentence], sentence: Sentence, worth: Worth) -> bool:
    fits = sum(len(each.text) for each in (*passage, sentence)) <= _CLAIM_CHARS
    return fits and sentence.line == passage[-1].line and sentence.leans_back and worth.chance >= _SEQUEL


def _reason(turn: Turn, said: list[Sentence]) -> Reason:
    if not said:
        return Reason.PASTED
    if turn.role is Role.ASSISTANT:
        return Reason.NARRATION
    if any(each.is_question for each in said):
        return Reason.QUESTION
    openers = (each.text.lower().removeprefix("please ").split()[0] for each in said)
    return Reason.INSTRUCTION if any("VERB" in CLASSES.get(word, ()) for word in openers) else Reason.PASSING
