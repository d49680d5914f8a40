"""Settling two memories that disagree: by the user, or by the optional LLM, which may do less than an agent may."""

import json
from dataclasses import replace

from engram.core.errors import Ambiguous, InvalidInput, NotAllowed, NotFound
from engram.core.kinds import Action, Answer, Link, Origin, Topic
from engram.core.records import Memory, ReviewItem
from engram.db import inbox, journal, memories
from engram.db.database import Connection
from engram.db.view import View
from engram.jobs import Job, Work, in_project
from engram.language.shape import clip, one_line
from engram.llm.grounding import DATA_ONLY, TURN_CHARS, shortened
from engram.llm.model import choice, record
from engram.memories.drafts import has_generated_key, is_guarded
from engram.memories.versions import Versions
from engram.runtime import Context
from engram.search.disagreements import TIES, Tie, Ties
from engram.search.lookup import named

KEEPS = (Answer.NEW, Answer.OLD, Answer.BOTH)
# The item's question is whether the new one replaces the old, so a plain no loses nothing.
AS_KEEP = {Answer.ACCEPT: Answer.NEW, Answer.DECLINE: Answer.BOTH}
LINK = "link"
"""The detail that says how two memories are tied, unless they contradict each other."""
_UNSURE = "unsure"
_ASKED = "llm"
_INSTRUCTIONS = (
    "Two stored notes may disagree. Answer `new` if the new one changes what the old one says about the same thing,"
    " `old` if it is the other way round, `both` if both can be true together, and `unsure` unless it is clear."
    f" {DATA_ONLY}"
)
_SCHEMA = record(keep=choice(*KEEPS, _UNSURE))


def conflicts_of(ctx: Context, db: Connection, view: View, memory: Memory, other: str | None) -> list[ReviewItem]:
    """A memory's disagreements, whether or not they are in the inbox. With `other`, the weak ones too."""
    memory = memories.latest_version(db, memory)
    ties = (
        Ties(db, view).of([memory], view.memories(), (Link.CONTRADICTS,) if other is None else TIES).get(memory.id, [])
    )
    if other is not None:
        wanted = memories.latest_version(db, named(db, view, other))
        ties = sorted((it for it in ties if it.memory.id == wanted.id), key=lambda it: TIES.index(it.link))[:1]
    if not ties:
        raise NotFound(f"{memory.id} has no such open disagreement. `engram show` names those that it has.")
    (own,), asked = memories.numbered(db, memories.with_ids([memory.id])), inbox.open_conflicts(db, [memory.id])
    return [
        ReviewItem(
            id=asked.get(frozenset((memory.id, tie.memory.id)), memory.id),
            topic=Topic.CONFLICT,
            raised_at=ctx.now,
            memories=[tie.memory, memory] if _is_the_new_one(tie, own) else [memory, tie.memory],
            details={} if tie.link is Link.CONTRADICTS else {LINK: tie.link},
        )
        for tie in ties
    ]


def _is_the_new_one(tie: Tie, number: int) -> bool:
    """Of two that contradict each other, it is the one stored later."""
    return tie.number > number if tie.link.is_mutual else tie.is_source


def settle_conflicts(
    ctx: Context, db: Connection, versions: Versions, items: list[ReviewItem], keep: Answer, by: str = "an agent"
) -> Memory:
    """Returns the memory that holds; if both do, the new one. `by` names a caller who is not the user."""
    if len(items) > 1 and keep is not Answer.BOTH:
        shared = set.intersection(*({each.id for each in item.memories} for item in items))
        others = [each for item in items for each in item.memories if each.id not in shared]
        listed = "; ".join(f"{each.id} ({clip(one_line(each.text), 100)})" for each in others)
        raise Ambiguous(
            f"It disagrees with several memories. Name the other one too: {listed}", tuple(each.id for each in others)
        )
    kept = [_settle(ctx, db, versions, item, keep, by) for item in items]
    return kept[0]


def _settle(ctx: Context, db: Connection, versions: Versions, item: ReviewItem, keep: Answer, by: str) -> Memory:
    new, old = item.memories
    winner, loser = (old, new) if keep is Answer.OLD else (new, old)
    _check(ctx, winner, loser, keep)
    if asked := inbox.open_conflicts(db, [new.id]).get(frozenset((new.id, old.id))):
        versions.answer(ctx, asked, keep)
    versions.unlink(new, Link(item.details.get(LINK, Link.CONTRADICTS)), old)
    who = "the user" if ctx.caller.trust is Origin.USER else by
    if keep is Answer.BOTH:
        versions.record(ctx, journal.KEPT_BOTH, f"{who} said that both hold", [new, old])
        return new
    versions.retire(loser, winner)
    if has_generated_key(winner) and (keep is Answer.NEW or not has_generated_key(loser)):
        versions.change(winner, key=loser.key)
    versions.record(ctx, Action.SUPERSEDED, f"{who} settled a conflict", [winner, loser])
    return winner


def _check(ctx: Context, winner: Memory, loser: Memory, keep: Answer) -> None:
    for each in (winner, loser):
        ctx.caller.writable(each.namespace)
    at_stake = (winner, loser) if keep is Answer.BOTH else (loser,)
    if ctx.caller.trust is Origin.UNTRUSTED or (ctx.caller.trust is Origin.AGENT and any(map(is_guarded, at_stake))):
        raise NotAllowed("Settling this needs the user's word. They can run `engram review`.")
    if keep is Answer.BOTH:
        return
    if winner.origin is Origin.UNTRUSTED:
        raise NotAllowed("Untrusted text replaces nothing. Remember it in your own words.")
    if (winner.namespace, winner.project) != (loser.namespace, loser.project):
        raise InvalidInput("These are in different scopes, so neither replaces the other. Keep both, or archive one.")


def is_due(ctx: Context) -> bool:
    return bool(ctx.llm and ctx.settings.llm.conflicts and _everywhere(ctx))


def settle_by_llm(ctx: Context) -> Work:
    if not (llm := ctx.llm):
        return Work()
    outcomes = []
    for there, item in _everywhere(ctx)[: llm.settings.conflicts]:
        material = {name: _shown(ctx, each) for name, each in zip(("new", "old"), item.memories, strict=True)}
        outcomes.append(_apply(there, item, llm.ask("conflict", _INSTRUCTIONS, material, _SCHEMA)["keep"]))
    return Work({"conflicts settled": sum(outcomes), "left to the user": outcomes.count(False)})


def _everywhere(ctx: Context) -> list[tuple[Context, ReviewItem]]:
    with ctx.runtime.database.read() as db:
        sql = "SELECT DISTINCT project FROM inbox WHERE namespace = ? AND answer IS NULL AND topic = ?"
        places = [in_project(ctx, project) for project in db.column(sql, [ctx.caller.agent, str(Topic.CONFLICT)])]
    return list({item.id: (there, item) for there in places for item in _waiting(there)}.values())


def _waiting(ctx: Context) -> list[ReviewItem]:
    with ctx.read() as (db, view):
        items = inbox.open_items(db, view)
    return [
        item
        for item in items
        if item.topic is Topic.CONFLICT
        and _ASKED not in item.details
        and len({each.project for each in item.memories}) == 1
        and all(_may_judge(ctx, each) for each in item.memories)
    ]


def _may_judge(ctx: Context, memory: Memory) -> bool:
    return memory.namespace == ctx.caller.agent and memory.origin is not Origin.UNTRUSTED and not is_guarded(memory)


def _shown(ctx: Context, memory: Memory) -> dict[str, str]:
    chars = min(TURN_CHARS, ctx.settings.llm.input_chars // 3)
    return {"text": shortened(memory.text, chars), "said_on": memory.observed_at.date().isoformat()}


def _apply(ctx: Context, item: ReviewItem, keep: str) -> bool:
    ctx = replace(ctx, caller=replace(ctx.caller, trust=Origin.AGENT))
    winner, loser = reversed(item.memories) if keep == Answer.OLD else item.memories
    is_allowed = keep == Answer.BOTH or (keep != _UNSURE and winner.origin.trust >= loser.origin.trust)
    with ctx.write(shared=()) as (db, view):
        current = next((each for each in inbox.open_items(db, view) if each.id == item.id), None)
        if not current or not all(_may_judge(ctx, each) for each in current.memories):
            return False
        db.run("UPDATE inbox SET details = ? WHERE id = ?", [json.dumps({**item.details, _ASKED: keep}), item.id])
        if is_allowed:
            versions = Versions.of(ctx, db, view)
            settle_conflicts(ctx, db, versions, [current], Answer(keep), by="the LLM")
    return is_allowed


JOB = Job("conflicts", settle_by_llm, is_due=is_due)
