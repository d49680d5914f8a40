"""From a claim to a candidate memory: its origin, scope and standing."""

import re
from dataclasses import replace

from engram.curate.distilling import Claim, Stretch
from engram.curate.significance import relays
from engram.domain.capture import CAPTURED
from engram.domain.kinds import Kind, Layer, Origin, Role, Scope
from engram.domain.records import Turn
from engram.domain.requests import Draft
from engram.runtime import Context
from engram.text.anchors import anchors_in
from engram.write.drafting import Candidate, prepare

_EVERYWHERE = re.compile(r"\b(?:(?:any|every|all)(?: of)?(?: my| our)? (?:repo|project|codebase)|everywhere)", re.I)
_HERE = re.compile(
    r"\b(?:(?:this|the|our) (?:repo|repository|project|codebase|app|service|package|library|team|monorepo|module)"
    r"|here|we|our)\b",
    re.IGNORECASE,
)
_THE_WORK_AT_HAND = re.compile(r"\b(?:it(?! when| if)|this|these)\b", re.IGNORECASE)


def candidate_of(ctx: Context, stretch: Stretch, claim: Claim, distiller: str) -> Candidate:
    turns = {turn.id: turn for turn in (*stretch.before, *stretch.turns)}
    turn, origin, defaults = turns[claim.turn], _origin(ctx, claim, turns), ctx.settings.write
    draft = Draft(
        text=claim.text,
        kind=claim.kind,
        why=claim.why,
        layer=Layer.LONG if claim.kind.default_layer is Layer.INVARIANT else None,
        scope=_scope(claim, turn, origin),
        personal=True,
        importance=claim.importance,
        confidence=min(claim.confidence, defaults.agent_confidence if origin is Origin.AGENT else defaults.confidence),
        origin=origin,
        source=f"turn:{turn.id}",
        at=turn.at,
        trigger=claim.trigger,
        until=claim.until,
        data={CAPTURED: distiller},
    )
    # These details are guesses. As stated ones they would overwrite those of a memory with the same words.
    return replace(prepare(ctx, draft), stated=frozenset({"text"}))


def _origin(ctx: Context, claim: Claim, turns: dict[str, Turn]) -> Origin:
    if not all(each in turns for each in claim.also_from):
        return Origin.UNTRUSTED
    sources = [turns[each] for each in (claim.turn, *claim.also_from)]
    if claim.is_command and all(each.role is Role.TOOL for each in sources):
        return Origin.AGENT.capped_at(ctx.caller.trust)
    lowest = min((each.origin for each in sources), key=lambda origin: origin.trust)
    if lowest is Origin.AGENT and relays(claim.text, turns.values(), ctx.settings.capture.echo):
        return Origin.UNTRUSTED
    return lowest


def _scope(claim: Claim, turn: Turn, origin: Origin) -> Scope | None:
    """Only the user's word is carried into other projects. Their feedback is, unless it concerns this one."""
    if turn.project is None:
        return None
    if origin is Origin.AGENT:
        return Scope.PROJECT
    if origin is Origin.IMPORT and claim.kind is Kind.PREFERENCE and _THE_WORK_AT_HAND.search(claim.text):
        return None if _EVERYWHERE.search(claim.text) else Scope.PROJECT  # nobody checks an import claim by claim
    if claim.kind is not Kind.FEEDBACK:
        return None
    is_local = _HERE.search(claim.text) or anchors_in(claim.text) or turn.project.lower() in claim.text.lower().split()
    return Scope.PROJECT if is_local and not _EVERYWHERE.search(claim.text) else Scope.GLOBAL
