"""From the judge's verdicts on a new memory's look-alikes to what should be done, within the rules of trust."""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from engram.domain.capture import is_captured
from engram.domain.kinds import Kind, Layer, Link, Origin
from engram.domain.records import Memory
from engram.domain.sources import gives_way
from engram.reconcile.alignment import Meanings
from engram.reconcile.judge import judge
from engram.reconcile.verdicts import Relation, Statement, Verdict
from engram.runtime import Context
from engram.store import edges, journal, lapsed, memories
from engram.store.database import Connection
from engram.store.view import View
from engram.write.drafting import Candidate, has_generated_key, is_first_hand, is_guarded
from engram.write.lookalikes import IN_USE, Lookalike

_REPEATS = (Relation.SAME, Relation.CONTAINED)
_DISAGREES = (Relation.REPLACES, Relation.CONFLICTS)
_REVERSED = {Relation.EXTENDS: Relation.CONTAINED, Relation.CONTAINED: Relation.EXTENDS}
_DETAILS = ("kind", "layer", "personal", "importance", "why", "trigger", "until")
_PROVISO = re.compile(r"(?<![\s,;.(])[\s,;.(]++(?:except|unless)\b", re.IGNORECASE)
_ANOTHER_CASE = re.compile(r",? (?:or|and)\b")
_AMENDED = Verdict(Relation.EXTENDS, 1.0, "the same rule with an exception")


class Finding(NamedTuple):
    old: Memory
    verdict: Verdict


@dataclass(frozen=True)
class Plan:
    main: Finding | None = None
    """What the new memory repeats, extends or replaces."""
    also_replaced: list[Memory] = field(default_factory=list)
    conflicts: list[Finding] = field(default_factory=list)


def statement(memory: Memory, *, kind_stated: bool = False) -> Statement:
    return Statement(memory.text, memory.title, memory.kind, kind_stated)


def weigh(
    ctx: Context, db: Connection, view: View, new: Candidate, lookalikes: list[Lookalike], meanings: Meanings | None
) -> Plan:
    findings = []
    for rank, (old, similarity) in enumerate(lookalikes):
        verdict = _in_order_said(ctx, new, old, similarity, meanings if rank < ctx.settings.reconcile.aligned else None)
        if verdict.relation is Relation.UNRELATED:
            continue
        current = _still_in_use(ctx, db, view, old)
        if current and (relation := _permitted(ctx, db, new, current, verdict.relation)):
            findings.append(Finding(current, replace(verdict, relation=relation)))
    findings.sort(key=lambda each: (each.old.origin is Origin.UNTRUSTED, -each.verdict.strength))
    plan = _plan(db, view, new.memory, findings)
    return replace(plan, conflicts=plan.conflicts[: ctx.settings.reconcile.conflicts])


def disagreeing(ctx: Context, db: Connection, view: View, new: Candidate, others: list[Lookalike]) -> list[Finding]:
    """Those of another scope that clearly disagree. A faint doubt is no reason to rank one memory above another."""
    findings = []
    for old, similarity in others:
        verdict = _in_order_said(ctx, new, old, similarity, None)
        is_clear = verdict.relation is Relation.REPLACES or verdict.strength >= ctx.settings.reconcile.strong
        current = _still_in_use(ctx, db, view, old) if is_clear and verdict.relation in _DISAGREES else None
        if current and current.origin is not Origin.UNTRUSTED and _permitted(ctx, db, new, current, verdict.relation):
            findings.append(Finding(current, verdict))
    return findings


def _still_in_use(ctx: Context, db: Connection, view: View, seen: Memory) -> Memory | None:
    for memory in memories.select(db, memories.with_ids([seen.id])):
        if memory.status in IN_USE and not lapsed.holds(db, view, memory.until, ctx.now, ctx.zone):
            return memory
    return None


def _in_order_said(
    ctx: Context, new: Candidate, old: Memory, similarity: float | None, meanings: Meanings | None
) -> Verdict:
    """The judge reads the later statement as the change, whichever was stored first."""
    arriving = statement(new.memory, kind_stated="kind" in new.stated)
    if new.memory.observed_at >= old.observed_at:
        if _amends(new.memory, old):
            return _AMENDED
        return judge(statement(old), arriving, similarity, ctx.settings.judge, meanings)
    verdict = judge(arriving, statement(old), similarity, ctx.settings.judge, meanings)
    return replace(verdict, relation=_REVERSED.get(verdict.relation, verdict.relation))


def _amends(new: Memory, old: Memory) -> bool:
    """A rule that is repeated word for word and goes on with an exception is its next wording."""
    before, after = old.text.rstrip(". ").lower(), new.text.lower()
    if old.kind is Kind.EVENT or not after.startswith(before):
        return False
    rest = after[len(before) :]
    return bool(_PROVISO.match(rest) or (_PROVISO.search(before) and _ANOTHER_CASE.match(rest)))


def _permitted(ctx: Context, db: Connection, new: Candidate, old: Memory, relation: Relation) -> Relation | None:
    """As much of the verdict as may be acted on."""
    memory, doubt = new.memory, Relation.CONFLICTS if relation in _DISAGREES else None
    if "key" in new.stated and not has_generated_key(old):
        return None
    if "key" in new.stated or memory.layer is Layer.INVARIANT:
        return doubt
    if old.origin is Origin.UNTRUSTED:
        return relation if relation is Relation.REPLACES else None
    if memory.kind is old.kind is Kind.EVENT:
        days = {each.observed_at.astimezone(ctx.zone).date() for each in (memory, old)}
        if doubt or len(days) > 1:
            is_reported = all(is_captured(each) and each.origin is Origin.AGENT for each in (memory, old))
            return None if "kind" in new.stated or is_reported else doubt
    if relation in _REPEATS:
        if not _adds_details(new, old):
            return relation
        if relation is Relation.CONTAINED:
            return None
        relation = Relation.EXTENDS
    if old.guard and (relation is Relation.REPLACES or not is_first_hand(memory)):
        return doubt
    if relation is Relation.CONFLICTS or _needs_the_user(memory, old):
        return doubt
    if relation is Relation.REPLACES and old.observed_at <= memory.observed_at:
        is_said_since = any(each.observed_at > memory.observed_at for each in journal.restatements(db, [old.id]))
        return doubt if is_said_since else relation
    return relation


def _adds_details(new: Candidate, old: Memory) -> bool:
    memory = new.memory
    if is_guarded(memory) and old.origin is Origin.AGENT:  # the user's rule must stand in their own words
        return True
    extras = {name: value for name, value in memory.data.items() if name != "context"}
    return any(old.data.get(name) != value for name, value in extras.items()) or any(
        name in new.stated and getattr(memory, name) != getattr(old, name) for name in _DETAILS
    )


def _needs_the_user(memory: Memory, old: Memory) -> bool:
    """An agent's change to a guarded memory is not refused here: it becomes a proposal."""
    if gives_way(memory, old):
        return True
    if memory.origin is Origin.AGENT:
        return False
    return old.layer is Layer.INVARIANT or (is_guarded(old) and memory.origin.trust < old.origin.trust)


def _plan(db: Connection, view: View, memory: Memory, findings: list[Finding]) -> Plan:
    def having(*relations: Relation) -> list[Finding]:
        return [each for relation in relations for each in findings if each.verdict.relation is relation]

    agreeing = next(iter(having(*_REPEATS, Relation.EXTENDS)), None)
    against = [
        each
        for each in having(*_DISAGREES)
        if not (agreeing and journal.are_kept_apart(db, [agreeing.old.id, each.old.id]))
    ]
    is_amendment = agreeing is not None and agreeing.verdict == _AMENDED
    if is_amendment or not against or against[0].verdict.relation is not Relation.REPLACES:
        return Plan(agreeing, conflicts=[] if agreeing and agreeing.verdict.relation in _REPEATS else against)
    main, *others = against
    if memory.observed_at < main.old.observed_at:
        return Plan(main)
    # A change ends both sides of an open disagreement, and takes in what already said the same.
    rivals = {each.other(main.old.id) for each in edges.of(db, view, [main.old.id], Link.CONTRADICTS)}
    ended = [each.old for each in others if each.verdict.relation is Relation.REPLACES and each.old.id in rivals]
    if agreeing and agreeing.verdict.relation is not Relation.CONTAINED and not is_guarded(agreeing.old):
        ended.append(agreeing.old)
    ended = [each for each in ended if each.observed_at <= memory.observed_at]
    return Plan(main, ended, [each for each in others if each.old not in ended])
