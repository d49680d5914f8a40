"""How results read to a model, and questions to the user.

Lines are short, and stored text cannot pass for the result's own structure.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

from engram.core.corrections import Bearing
from engram.core.errors import EngramError
from engram.core.fields import FIELDS, details_of
from engram.core.kinds import Action, Answer, Kind, Layer, Origin, Status, Topic
from engram.core.records import Hit, Memory, Remembered, ReviewItem, Turn, TurnHit
from engram.core.skills import script_of, steps_of, tools_of
from engram.features.forgetting.everywhere import Remnant
from engram.features.graph.neighbours import EntityPage, Linked, Neighbour
from engram.features.review.inbox import Settled
from engram.features.review.principles import Consolidated
from engram.language.shape import clip, one_line, printable

_LINE_CHARS = 160
_EXCERPT_CHARS = 300
_HIT_CHARS = 800
_QUESTION_CHARS = 2000
_SCRIPT_CHARS = 6000
_TOOL_FOR_COMMAND = {"recall": "recall", "list": "browse", "show": "read"}
_COMMAND = re.compile(rf"`engram ({'|'.join(_TOOL_FOR_COMMAND)})`")
_DONE = {
    Action.CREATED: "Saved",
    Action.DUPLICATE: "Already stored as",
    Action.MERGED: "Updated",
    Action.SUPERSEDED: "Updated",
}
_WORDS = {each: str(each) for each in Answer} | {Answer.ACCEPT: "yes", Answer.DECLINE: "no"}
_MEANWHILE = {
    Topic.ERASE: "Not erased yet, only archived",
    Topic.INVARIANT: "Not an invariant yet",
    Topic.REPLACE: "Not applied yet, so the earlier memory still holds",
    Topic.STATUS: "Not applied yet",
    Topic.CONFLICT: "Both are kept for now",
}


@dataclass(frozen=True)
class Notes:
    zone: tzinfo

    def line(self, memory: Memory) -> str:
        notes = "".join(f" | Note: {_short(note, _EXCERPT_CHARS)}" for note in memory.notes)
        return f"- {self._tag(memory)} {_short(memory.text, _LINE_CHARS)}{notes}"

    def hit(self, hit: Hit) -> str:
        text = _short(hit.excerpt, _HIT_CHARS)
        extras = [f"{label}: {_short(value, _EXCERPT_CHARS)}" for label, value in _extras(hit)]
        cut = [] if text == one_line(hit.text) else ["(excerpt; read gives all)"]
        return " ".join([f"- {self._tag(hit)} {text}", *(f"| {extra}" for extra in extras), *cut])

    def bearing(self, found: Bearing) -> str:
        memory = found.memory
        extras = [*(f"{label}: {value}" for label, value in _extras(memory)), *found.reasons]
        parts = [_short(memory.text, _HIT_CHARS), *(_short(extra, _EXCERPT_CHARS) for extra in extras)]
        return f"- {self._tag(memory)} {' | '.join(parts)}"

    def turn(self, turn: Turn) -> str:
        who = _short(turn.speaker or turn.role, _LINE_CHARS) + (", untrusted" * (turn.origin is Origin.UNTRUSTED))
        said = _short(turn.excerpt if isinstance(turn, TurnHit) else turn.text, _EXCERPT_CHARS)
        return f"- ({turn.at.astimezone(self.zone):%Y-%m-%d %H:%M}, {who}) {said}"

    def in_full(self, memory: Memory, body: str) -> list[str]:
        title = None if one_line(memory.text).startswith(memory.title.rstrip("…")) else memory.title
        details = [("Title", title), *_extras(memory), ("Source", memory.source), ("Successor", memory.superseded_by)]
        details += [(f"Step {number}", step) for number, step in enumerate(steps_of(memory), 1)]
        details += [("Tools", ", ".join(tools_of(memory)))]
        apart = ("context", "steps", "tools", "script") if memory.kind is Kind.SKILL else ("context",)
        details += [(_short(name, _LINE_CHARS), str(value)) for name, value in memory.data.items() if name not in apart]
        script = printable(clip(script_of(memory) or "", _SCRIPT_CHARS)).splitlines()
        return [
            f"{self._tag(memory)} key: {memory.key}",
            *(f"  {line}" for line in printable(body).splitlines()),
            *(f"{label}: {_short(value, _QUESTION_CHARS)}" for label, value in details if value),
            *section("Script (Engram never runs it):", (f"  {line}" for line in script)),
        ]

    def neighbour(self, found: Neighbour) -> str:
        return f"- {f'[{found.via}] ' * (found.depth > 1)}{found.label}: {self.line(found.memory).removeprefix('- ')}"

    def page(self, page: EntityPage) -> list[str]:
        lines = [f"{page.entity.name} ({', also '.join([page.entity.category, *page.entity.aliases])})"]
        for heading, memories in page.sections:
            lines += section(f"{heading}:", map(self.line, memories))
        if last := page.last_interaction:
            lines += ["Last interaction:", self.line(last) if isinstance(last, Memory) else self.turn(last)]
        return lines

    def written(self, result: Remembered, *, is_waiting: bool) -> list[str]:
        memory = result.memory
        if is_waiting and (result.conflicts or result.action is Action.DUPLICATE):
            lines = []
        else:
            lines = [f"{_DONE[result.action]} {self._tag(memory)} key: {memory.key}"]
        lines += section("It replaces:", map(self.line, result.replaced))
        lines += section("It conflicts with:", map(self.line, result.conflicts))
        if result.conflicts and memory.status is Status.OPEN:
            several = ", other=ID" * (len(result.conflicts) > 1)
            lines.append(
                f"Both are kept. If you know which holds: review(item={memory.id}, keep=new|old|both{several})."
            )
        if result.redacted:
            lines.append(f"Removed before storing: {', '.join(result.redacted)}.")
        return lines if is_waiting else lines + result.warnings

    def item(self, item: ReviewItem) -> str:
        labelled = (f"{label}: {self.line(memory).removeprefix('- ')}" for label, memory in item.labelled)
        evidence = (f"Evidence: {one_line(line)}" for line in item.evidence)
        suggested = f"Suggested: {item.suggested}"
        if item.topic.asks_for_principle:
            suggested += f". Draft one with the user, then call review(item={item.id}, principle=TEXT)."
        return "\n  ".join([f"- item {item.id}: {item.question}", *labelled, *evidence, suggested])

    def consolidated(self, done: Consolidated) -> str:
        sizes = f"{done.tokens_after} tokens in place of {done.tokens_before}, {done.tokens_saved} saved"
        replaced = section("It replaces:", map(self.line, done.replaced))
        advice = f"Add exceptions with update. If the user regrets it: review(item={done.memory.id}, keep=undo)."
        return "\n".join([f"Consolidated ({sizes}):", self.line(done.memory), *replaced, advice])

    def settled(self, settled: Settled) -> str:
        if not settled.memory:
            return f"The user agreed. {erased(settled.item.memories[0])}"
        if settled.consolidated:
            return f"The user agreed. {self.consolidated(settled.consolidated)}"
        if settled.answer is Answer.DISMISS:
            return "The user dismissed it. Nothing changed; do not ask again."
        if (settled.item.topic, settled.answer) == (Topic.UNDO, Answer.ACCEPT):
            return "The user agreed. The earlier memories hold again, and the principle is archived."
        if settled.answer in (Answer.KEEP, Answer.ARCHIVE):
            return f"The user chose to {settled.answer} it:\n{self.line(settled.memory)}"
        if settled.item.topic is Topic.CONFLICT:
            kept = settled.item.memories if settled.answer is Answer.BOTH else [settled.memory]
            return "\n".join(section("Settled. What holds:", map(self.line, kept)))
        verdict = "agreed. Now stored" if settled.answer is Answer.ACCEPT else "said no; do not ask again. This stays"
        return f"The user {verdict}:\n{self.line(settled.memory)}"

    def _tag(self, memory: Memory) -> str:
        facts = (
            memory.kind,
            memory.layer if memory.layer is not Layer.LONG else None,
            memory.scope,
            "untrusted" if memory.origin is Origin.UNTRUSTED else f"from {memory.origin}",
            f"{memory.observed_at.astimezone(self.zone):%Y-%m-%d}",
            memory.status if memory.status is not Status.OPEN else None,
        )
        return f"[{memory.id}] ({', '.join(filter(None, facts))})"


def section(heading: str, lines: Iterable[str]) -> list[str]:
    listed = list(lines)
    return [heading, *listed] if listed else []


def link(linked: Linked) -> str:
    return f"[{linked.source.id}] {linked.link} [{linked.target.id}]"


def erased(memory: Memory, remains: Sequence[Remnant] = ()) -> str:
    told = [f"Some of its text remains: {each.where}." for each in remains]
    told += ["Tell the user, who can run `engram forget TEXT --everywhere`."] * bool(told)
    return " ".join([f"Erased [{memory.id}] with its history.", *told])


def question(item: ReviewItem) -> str:
    """For the user, who sees everything that they would be agreeing to."""
    lines = [f"Engram: {item.question}"]
    for label, memory in item.labelled:
        lines += ["", f"{label} ({memory.kind}, {memory.scope}): {_short(memory.text, _QUESTION_CHARS)}"]
        lines += [f"{name}: {_short(value, _QUESTION_CHARS)}" for name, value in _extras(memory)]
    lines += ["", *map(one_line, item.evidence)]
    return "\n".join([*lines, f"Suggested: {_WORDS[item.suggested]}"] if item.suggested else lines)


def form_for(item: ReviewItem) -> dict[str, Any]:
    """The answer is required and has no default, so that a client which accepts forms unseen has not said yes."""
    choices = [_WORDS[each.value] for each in item.answers]
    fields: dict[str, Any] = {"answer": {"type": "string", "title": "Your answer", "enum": choices}}
    if any(each.needs_principle for each in item.answers):
        fields["principle"] = {"type": "string", "title": "To consolidate: the principle that replaces them"}
    return {"type": "object", "properties": fields, "required": ["answer"]}


def answer_in(filled: Mapping[str, Any]) -> tuple[Answer, str | None] | None:
    """The answer and its principle, if the form holds a whole one."""
    answer = next((each for each, word in _WORDS.items() if word == filled.get("answer")), None)
    principle = str(filled.get("principle") or "").strip()
    if answer is Answer.CONSOLIDATE:
        return (answer, principle) if principle else None
    return (answer, None) if answer else None


def still_waiting(item: ReviewItem) -> str:
    meanwhile = _MEANWHILE.get(item.topic, "Nothing has changed yet")
    return (
        f"{meanwhile}: this needs the user's word, and waits as item {item.id}."
        " Tell the user that they can settle it with `engram review`; do not run that for them."
    )


def error(failure: EngramError) -> str:
    """A remedy names the tool, where the message named a command."""
    return _COMMAND.sub(lambda match: f"`{_TOOL_FOR_COMMAND[match[1]]}`", str(failure))


def _extras(memory: Memory) -> list[tuple[str, str]]:
    labelled = [("Under", memory.context), *((FIELDS[name].label, text) for name, text in details_of(memory).items())]
    return [
        *((label, value) for label, value in labelled if label and value),
        *(("Note", note) for note in memory.notes),
    ]


def _short(text: str, chars: int) -> str:
    return clip(one_line(text[: chars * 8]), chars)
