"""Settling two memories that disagree: keep the new one, the old one, or both."""

from engram.domain.errors import Ambiguous, InvalidInput, NotAllowed, NotFound
from engram.domain.kinds import Action, Answer, Link, Origin, Topic
from engram.domain.records import Memory, ReviewItem
from engram.recall.disagreements import rivals_of
from engram.recall.lookup import named
from engram.runtime import Context
from engram.store import inbox, journal, memories
from engram.store.database import Connection
from engram.store.view import View
from engram.text.shape import clip, one_line
from engram.write.drafting import has_generated_key, is_guarded
from engram.write.versions import Versions

KEEPS = (Answer.NEW, Answer.OLD, Answer.BOTH)
# The item's question is whether the new one replaces the old, so a plain no loses nothing.
AS_KEEP = {Answer.ACCEPT: Answer.NEW, Answer.DECLINE: Answer.BOTH}


def conflicts_of(ctx: Context, db: Connection, view: View, memory: Memory, other: str | None) -> list[ReviewItem]:
    """A memory's disagreements, whether or not they are in the inbox. The new one is the one stored later."""
    memory = memories.latest_version(db, memory)
    rivals = rivals_of(db, view, [memory], view.memories()).get(memory.id, {})
    if other is not None:
        wanted = memories.latest_version(db, named(db, view, other))
        rivals = {number: each for number, each in rivals.items() if each.id == wanted.id}
    if not rivals:
        raise NotFound(f"{memory.id} has no such open disagreement. `engram show` names those that it has.")
    (own,), asked = memories.numbered(db, memories.with_ids([memory.id])), inbox.open_conflicts(db, [memory.id])
    return [
        ReviewItem(
            id=asked.get(frozenset((memory.id, rival.id)), memory.id),
            topic=Topic.CONFLICT,
            raised_at=ctx.now,
            memories=[memory, rival] if own > number else [rival, memory],
            details={},
        )
        for number, rival in rivals.items()
    ]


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
    versions.unlink(new, Link.CONTRADICTS, old)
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
