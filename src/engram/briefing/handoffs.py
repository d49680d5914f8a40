"""Handoffs in a briefing: this worktree's in full, and the others that were saved by hand by name."""

from dataclasses import replace

from engram.briefing.candidates import Candidates
from engram.briefing.layout import Entry, Form
from engram.briefing.wording import Wording, plain
from engram.curate.points import gives_order
from engram.domain.handoffs import KEY_PREFIX, SESSION, folder_of, is_automatic, name_of, worktree_of
from engram.domain.records import Memory

_NAME_CHARS = 90
_HOW = Form("- If one is your task, pick it up: `update` it to `resolved`, or run `engram handoff pick-up ID`.")


def handoff_entries(pool: Candidates, session: str | None) -> tuple[list[Entry], list[Entry]]:
    """The entries of the two sections. One that names no worktree is shown where none was left."""
    # A session's own is told in its summary.
    waiting = [each for each in pool.handoffs() if not is_automatic(each) or each.data[SESSION] != session]
    word, here = Wording(pool.ctx), pool.ctx.caller.worktree
    own = next((each for place in (here, None) for each in waiting if worktree_of(each) == place), None)
    others: list[Entry] = [[_by_name(pool, each)] for each in waiting if each is not own and not is_automatic(each)]
    if own and is_automatic(own):
        # An earlier release may have written it.
        state = "\n".join(line for line in own.text.splitlines() if not gives_order(line))
        own = replace(own, title="How the last session ended", text=state, until=None) if state else None
    elif own and own.key.startswith(KEY_PREFIX):
        return [word.handoff(replace(own, title=f"Handoff {name_of(own)}")), [_HOW]], others
    shown = [word.handoff(own)] if own else []
    # After the first name, so that a tight budget spends its one line on that.
    return shown, [*others[:1], [_HOW], *others[1:]] if others else []


def _by_name(pool: Candidates, memory: Memory) -> Form:
    is_here = worktree_of(memory) == pool.ctx.caller.worktree
    folder = folder_of(memory)
    place = [] if not folder else ["left in this worktree" if is_here else f"left in {plain(folder, _NAME_CHARS)}"]
    facts = ", ".join([*place, f"{memory.observed_at.astimezone(pool.ctx.zone):%Y-%m-%d}"])
    return Form(f"- {plain(name_of(memory), _NAME_CHARS)} ({facts}) [{memory.id}]", memory.id)
