"""Handoffs in a briefing: this worktree's in full, and the others by name. Showing retires nothing."""

from dataclasses import replace

from engram.briefing.candidates import Candidates
from engram.briefing.layout import Entry, Form
from engram.briefing.wording import Wording, plain
from engram.domain.handoffs import KEY_PREFIX, SESSION, folder_of, is_automatic, name_of, worktree_of
from engram.domain.records import Memory

_NAME_CHARS = 90
_MOST_AUTOMATIC = 4
_HOW = Form(
    "- To go on with a handoff, pick it up, which returns all of it and retires it: `update` its id to status"
    " `resolved`, or run `engram handoff pick-up ID`. Leave those that are not your task."
)


def handoff_entries(pool: Candidates, session: str | None) -> tuple[list[Entry], list[Entry]]:
    """The entries of the two sections. One that names no worktree is shown where none was left."""
    waiting, word = pool.handoffs(), Wording(pool.ctx)
    # A session's own is told in its summary, and older automatic ones are left to the digest.
    automatic = [each for each in waiting if is_automatic(each) and each.data[SESSION] != session][:_MOST_AUTOMATIC]
    waiting = [each for each in waiting if not is_automatic(each) or each in automatic]
    here = pool.ctx.caller.worktree
    own = next((each for place in (here, None) for each in waiting if worktree_of(each) == place), None)
    others: list[Entry] = [[_by_name(pool, each)] for each in waiting if each is not own]
    if own and own.key.startswith(KEY_PREFIX):
        title = f"{'Automatic handoff' if is_automatic(own) else 'Handoff'} {name_of(own)}"
        return [word.handoff(replace(own, title=title)), [_HOW]], others
    shown = [word.handoff(own)] if own else []
    # After the first name, so that a tight budget spends its one line on that.
    return shown, [*others[:1], [_HOW], *others[1:]] if others else []


def _by_name(pool: Candidates, memory: Memory) -> Form:
    is_here = worktree_of(memory) == pool.ctx.caller.worktree
    folder = folder_of(memory)
    place = [] if not folder else ["left in this worktree" if is_here else f"left in {plain(folder, _NAME_CHARS)}"]
    facts = ", ".join([*place, f"{memory.observed_at.astimezone(pool.ctx.zone):%Y-%m-%d}"])
    return Form(f"- {plain(name_of(memory), _NAME_CHARS)} ({facts}) [{memory.id}]", memory.id)
