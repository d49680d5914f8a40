"""Commands for the user's word on what Engram decided: `review`, `consolidate`, `activity` and `undo`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from engram.cli.command import command, open_for_change, open_to_read, yes_option
from engram.cli.forget import show_what_goes
from engram.cli.terminal import (
    agrees,
    answer_to,
    brief,
    can_ask,
    confirm,
    minute,
    note,
    printed_json,
    say,
    should_ask,
    show_cautions,
    show_memory,
    show_rows,
    warn,
)
from engram.core.errors import InvalidInput, NotAllowed, NotFound
from engram.core.kinds import Answer, Status, Topic
from engram.core.records import Memory
from engram.language.shape import counted

if TYPE_CHECKING:
    from engram import Activity, Consolidated, Engram, ReviewItem, Settled
    from engram.core.records import Option

_OUTCOMES = {
    Answer.ACCEPT: "Accepted",
    Answer.DECLINE: "Declined. This stays:",
    Answer.NEW: "Kept the new one:",
    Answer.OLD: "Kept the old one:",
    Answer.BOTH: "Both hold:",
    Answer.KEEP: "Kept:",
    Answer.ARCHIVE: "Archived:",
}
_SKIP, _QUIT = "s", "q"
_FEWEST_TO_CHOOSE = 3


@command()
@click.argument("item", required=False)
@click.argument("answer", required=False)
@click.option("--other", metavar="ID", help="Which conflict, if the memory has several.")
@click.option("--principle", metavar="TEXT", help="With the answer consolidate: the rule that replaces them.")
@click.option("--held", is_flag=True, help="Include the items that wait for a later week.")
@click.option("--interactive/--list", "asks", default=None, help="Ask item by item, as on a terminal, or only list.")
def review(item: str | None, answer: str | None, held: bool, asks: bool | None, **options: str) -> None:
    """See and settle what waits for your word.

    The inbox holds agents' requests, memories that disagree, rules that grow, flip or overlap, and claims that may
    be out of date. Each item lists its answers, and any can be answered with dismiss.

    For a conflict, name the item or either memory, and keep the new one, the old one or both.

    $ engram review
    $ engram review k3x9w2ab accept
    $ engram review staging-port new
    $ engram review k3x9w2ab consolidate --principle "Name a branch after its ticket"
    """
    if item is not None and answer is None:
        raise click.UsageError("Add an answer after the item, such as accept or decline. `engram review` lists them.")
    memory = open_for_change(creates=False)
    if item is not None and answer is not None:
        if not printed_json(settled := memory.settle(item, answer, **options)):
            _show_settled(settled)
        return
    everything = memory.review(held=True)
    if printed_json(items := [each for each in everything if held or not each.is_held]):
        return
    if not items:
        note("Nothing waits for your word.")
    elif can_ask() if asks is None else asks:
        _go_through(memory, items)
    else:
        _list(items)
    if later := len(everything) - len(items):
        note(f"Held for a later week: {counted(later, 'item')}. `engram review --held` shows them now.")


def _list(items: list[ReviewItem]) -> None:
    for item in items:
        _show_item(item, f"Item {item.id}")
        answers = (each.value + " (suggested)" * (each.value == item.suggested) for each in item.answers)
        say(", ".join(answers), lead="  Answers: ")
        say()
    takes_principle = any(each.needs_principle for item in items for each in item.answers)
    note(f"Answer with `engram review ITEM ANSWER`.{' To consolidate, add --principle TEXT.' * takes_principle}")


def _show_item(item: ReviewItem, heading: str) -> None:
    say(f"{heading}: {item.question}", bold=True)
    for label, memory in item.labelled:
        show_memory(memory, lead=f"  {label}: ")
    for line in item.evidence:
        say(line, lead="  - ")


def _go_through(memory: Engram, items: list[ReviewItem]) -> None:
    for number, listed in enumerate(items, 1):
        # An earlier answer may have settled this one too.
        if item := next((each for each in memory.review(held=listed.is_held) if each.id == listed.id), None):
            _show_item(item, f"{number} of {len(items)}")
            if not _ask(memory, item):
                return
            say()


def _ask(memory: Engram, item: ReviewItem) -> bool:
    """Whether to go on. A bare Enter skips, so that nothing is changed by leaning on the key."""
    options = {name: each for each in item.answers for name in (each.key, str(each.value))}
    offered = [f"[{each.key}] {each.label}{' (suggested)' * (each.value == item.suggested)}" for each in item.answers]
    say("  ".join([*offered, f"[{_SKIP}] Skip", f"[{_QUIT}] Quit"]), err=True)
    while (typed := answer_to(">")) is not None and (typed := typed.lower()) not in (_QUIT, "quit"):
        if typed in ("", _SKIP, "skip"):
            return True
        try:
            if typed not in options:
                note(f"Type one of: {', '.join(each.key for each in item.answers)}, {_SKIP}, {_QUIT}.")
            elif settled := _answer(memory, item, options[typed]):
                _show_settled(settled)
                return True
        except (InvalidInput, NotAllowed, NotFound) as error:
            warn(str(error))
    return False


def _answer(memory: Engram, item: ReviewItem, option: Option) -> Settled | None:
    from engram import Settled

    if option.value is Answer.ACCEPT and item.topic.erases_if_accepted:
        show_what_goes(memory, item.memories[0].id)
        if agrees("Erase it for good?"):
            return memory.settle(item, option.value)
    elif not option.needs_principle:
        return memory.settle(item, option.value)
    elif principle := answer_to("The principle, on one line:"):
        rules = _chosen(item.memories)
        note(_savings(memory.consolidate(rules, principle, dry_run=True)))
        if agrees(f"Replace {counted(len(rules), 'rule')} with it?"):
            done = memory.consolidate(rules, principle)
            return Settled(item=item, answer=option.value, memory=done.memory, entry=done.entry, consolidated=done)
    note("Nothing was changed.")
    return None


def _chosen(rules: list[Memory]) -> list[Memory]:
    """A cluster may have drawn in a rule that the principle does not cover."""
    if len(rules) < _FEWEST_TO_CHOOSE:
        return rules
    numbered = {str(number): each for number, each in enumerate(rules, 1)}
    for number, rule in numbered.items():
        say(brief(rule), lead=f"  {number}. ", err=True)
    left_out = set((answer_to("Numbers of any to leave as they are, or Enter:") or "").replace(",", " ").split())
    if not left_out < numbered.keys():
        raise InvalidInput(f"Nothing was changed. Give numbers from 1 to {len(rules)}, and not all of them.")
    return [each for number, each in numbered.items() if number not in left_out]


def _show_settled(settled: Settled) -> None:
    if settled.consolidated:
        _show_consolidated(settled.consolidated)
    elif settled.memory is None:
        say(f"Erased {settled.item.memories[0].id}", bold=True)
    elif settled.answer == Answer.DISMISS:
        say("Dismissed. It will not be brought up again.", bold=True)
    elif (settled.item.topic, settled.answer) == (Topic.UNDO, Answer.ACCEPT):
        say("Undone. The memories are back, and the principle is archived.", bold=True)
    else:
        say(_OUTCOMES[settled.answer], bold=True)
        for memory in settled.item.memories if settled.answer == Answer.BOTH else [settled.memory]:
            show_memory(memory)


@command()
@click.argument("memories", nargs=-1, required=True)
@click.option("--principle", metavar="TEXT", help="The one rule that replaces them.")
@click.option("--why", metavar="TEXT", help="Its reason.")
@click.option("--key", metavar="KEY", help="Its stable name.")
@click.option("--scope", metavar="global|project", help="Where it holds, if the memories differ in that.")
@click.option("--dry-run", is_flag=True, help="Show the tokens that it would save, and change nothing.")
@click.option("--exception", metavar="TEXT", help="Add this exception to the one principle named.")
def consolidate(
    memories: tuple[str, ...], principle: str | None, exception: str | None, dry_run: bool, **options: str
) -> None:
    """Replace several memories with one principle.

    Name them by id or key. They stay in the principle's history, and `engram undo` brings them back.

    $ engram consolidate k3x9w2ab branch-names --principle "Name a branch after its ticket"
    $ engram consolidate name-a-branch --exception "A release branch is named after its version"
    """
    if exception is not None and (len(memories) > 1 or dry_run or principle or any(options.values())):
        raise click.UsageError("--exception takes one principle's id or key, and no other option.")
    if exception is None and principle is None:
        raise click.UsageError("Add --principle TEXT, the one rule that replaces them.")
    memory = open_for_change(creates=False)
    if exception is None:
        if not printed_json(done := memory.consolidate(memories, principle or "", dry_run=dry_run, **options)):
            _show_consolidated(done)
    elif not printed_json(result := memory.add_exception(memories[0], exception)):
        show_memory(result.memory)
        show_cautions(result)


def _savings(done: Consolidated) -> str:
    change = f"{done.tokens_saved:,} saved" if done.tokens_saved >= 0 else f"{-done.tokens_saved:,} more"
    return f"{counted(done.tokens_after, 'token')} in place of {done.tokens_before:,}: {change}."


def _show_consolidated(done: Consolidated) -> None:
    verb = "Replaced" if done.entry else "Would replace"
    say(f"{verb} {counted(len(done.replaced), 'memory')}. {_savings(done)}", bold=True)
    if done.entry:
        show_memory(done.memory)
        note(f"`engram undo {done.entry}` takes it back.")
    else:
        show_rows(done.replaced)
    show_cautions(done)


@command()
@click.argument("name", metavar="[ID_OR_KEY]", required=False)
@click.option("--limit", type=int, default=20, metavar="N", help="At most this many. Default: 20.")
def activity(name: str | None, limit: int) -> None:
    """Show what was decided and why, the latest first.

    It lists each fold, merge, replacement, conflict and edit: all of this project's, or one memory's.

    $ engram activity
    $ engram activity staging-port
    """
    memory = open_to_read()
    if printed_json(entries := memory.activity(name, limit=limit)):
        return
    for entry in entries:
        say(f"{entry.action}: {entry.reason}{' (undone)' * bool(entry.undone_at)}", bold=not entry.undone_at)
        _concerned(entry)
        actor = f"  by {entry.actor}" * (entry.actor != memory.agent_id)
        say(f"entry {entry.id}  {minute(entry.at)}{actor}", lead="  ", dim=True)
        say()
    note("Take one back with `engram undo ENTRY`." if entries else "Nothing has been decided here yet.")


@command()
@click.argument("entry", required=False)
@click.option("--dry-run", is_flag=True, help="Show what would be taken back, and change nothing.")
@yes_option
def undo(entry: str | None, dry_run: bool, yes: bool) -> None:
    """Take back a decision, by default the latest.

    ENTRY is an id from `engram activity`. Without it you are asked first, since the latest decision may be a
    background job's. After undoing what Engram inferred, both statements stand. After undoing your own edit, the old
    version is back and the new one is archived.

    $ engram undo
    $ engram undo k3x9w2ab
    """
    memory = open_for_change(creates=False)
    if entry is None and not dry_run and should_ask(yes):
        latest = memory.undo(dry_run=True)
        confirm(f'Undo "{latest.action}: {latest.reason}", about "{brief(latest.memories[0])}"?')
        entry = latest.id
    if not printed_json(undone := memory.undo(entry, dry_run=dry_run)):
        say(
            f"{'Undid' if undone.undone_at else 'Would undo'} {undone.id} ({undone.action}: {undone.reason})", bold=True
        )
        _concerned(undone)


def _concerned(entry: Activity) -> None:
    for memory in entry.memories:
        status = f"[{memory.status}] " * (memory.status is not Status.OPEN)
        say(brief(memory, prefix=status), lead=f"  {memory.id}  ")
