"""The operation `corrections_for`: what the user has said about a tool call, before it runs or once it has failed."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

from engram.core.checks import storable
from engram.core.corrections import Corrections, Worktree, why_besides
from engram.core.errors import InvalidInput
from engram.core.kinds import CORRECTIONS, Audience
from engram.core.records import Memory, Turn
from engram.db import memories, turns
from engram.db.database import Connection
from engram.db.view import View
from engram.features.rules.calls import Call
from engram.features.rules.conduct import Conduct, Verdict
from engram.features.rules.cures import cures_for
from engram.features.rules.rules import Rule, guards_of, rules_of
from engram.language.frame import ITEM_CHARS, framed
from engram.language.rules.actions import BRANCH_FIRST, CHORES, COMMIT
from engram.language.rules.concerns import is_among
from engram.language.shape import clip, count_tokens, one_line
from engram.runtime import Context, operation
from engram.search.notes import Reading, with_notes

_NOTES = (
    "Notes from earlier sessions about this command or file. If the call went against one, put that right"
    " or tell the user. `read` opens an [id]."
)
_CURES = "Notes from earlier sessions about this failure. `read` opens an [id]."
_STOPPED = (
    "This call was not run: it goes against a rule that the user made a guard. Do as the rule says, or ask the user"
    " in your reply. Do not work around it; only the user can lift a guard."
)
_ROOM, _MOST_CURES, _MOST_GUARDS, _TURNS_READ = 9000, 2, 3, 400
_CHANGES_MEMORY = frozenset({"update", "remember", "archive", "resolve", "forget", "consolidate"})


@operation(reads=True)
def corrections_for(
    ctx: Context,
    command: str,
    files: Sequence[str] = (),
    without: Sequence[str] = (),
    error: str = "",
    session: str | None = None,
    reading: bool = False,
    worktree: Worktree | None = None,
    audience: str = "private",
) -> Corrections:
    """It runs before every tool call, so it uses no model."""
    if not all(isinstance(each, str) for each in (command, error, session or "", *files)):
        raise InvalidInput("The command, the error, the session and each file must be a string. Pass text.")
    call = Call(storable(command), files, is_reading=reading)
    with ctx.read() as (db, view):
        conduct = Conduct(call, partial(_log, db, view, session), worktree)
        verdicts: dict[str, Verdict] = {}
        stopping: list[str] = []
        if error:
            due = [each.id for each in cures_for(db, view, call, storable(error)) if each.id not in without]
        else:
            guards = guards_of(db, view)
            unseen = [each for each in rules_of(db, view, CORRECTIONS) if each.id not in without]
            verdicts = {rule.id: conduct.under(rule.demands) for rule in _likely(call, [*guards, *unseen])}
            stopping = [each.id for each in guards if verdicts.get(each.id) is Verdict.AGAINST or _lifts(call, each)]
            ranked = sorted(verdicts, key=lambda each: -verdicts[each])
            # Only the clearest case from a file comes before what the user said.
            filed = {each.id for each in unseen if each.is_from_file} - {*ranked[:1]}
            ranked.sort(key=filed.__contains__)
            due = [each for each in ranked if verdicts[each] >= Verdict.BEARS and each not in without]
        allowed = ctx.settings.corrections.at_a_tool
        most = min(_MOST_CURES, allowed) if error else allowed
        reader = Reading(ctx, db, view, Audience.parse(audience), is_briefing=True)
        lines, reasons = (_lines(reader, ids) for ids in (due[:most], stopping[:_MOST_GUARDS]))
    if not conduct.awaited:
        ctx.runtime.uses.count(lines | reasons, ctx.now)
    text = _headed(_CURES if error else _NOTES, lines)
    return Corrections(
        text=text,
        tokens=count_tokens(text),
        omitted=len(due) - len(lines),
        shown=tuple(lines),
        refusal=framed("\n".join([_STOPPED, *reasons.values()])) if stopping else "",
        obeyed=tuple(each for each, verdict in verdicts.items() if verdict is Verdict.OBEYS),
        awaits_worktree=conduct.awaited,
    )


def _likely(call: Call, rules: list[Rule]) -> Iterator[Rule]:
    """Reading a rule closely takes time, so first it must name a program or a file of the call, or what it does."""
    names = [word for words in call.commands for word in words if word is words[0] or word.startswith("--")]
    run, files = _words.__wrapped__(" ".join(names)), call.files["any"]
    words = run | _words.__wrapped__(" ".join(files))
    cues = [cue for action in call.actions for cue in (action.verb, action.topic)]
    if COMMIT in call.actions:
        cues += [BRANCH_FIRST, *(chore.said for chore in CHORES)]
    if "git" in run:
        cues.append("force[- ]push")
    cue = "|".join(cues)
    for rule in rules:
        may_name = rule.given or (files and "*" in rule.text) or not words.isdisjoint(_words(rule.text))
        is_named = may_name and (
            any(run & _words(" ".join(each)) for each in rule.concerns.commands)
            or any(is_among(each, files) for each in rule.concerns.files)
        )
        if is_named or (cue and _has(cue, rule.text)):
            yield rule


@lru_cache(4096)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W\d_]+", text.lower()))


@lru_cache(16_384)
def _has(cue: str, text: str) -> bool:
    return re.search(rf"(?<!\w)(?:{cue})", text.lower()) is not None


def _lifts(call: Call, guard: Rule) -> bool:
    """Engram's command line acts as the user, and an agent has a shell."""
    own = (set(words) for words in call.commands if words[0] == "engram")
    return any(words & _CHANGES_MEMORY and words & {guard.id, guard.key} for words in own)


def _log(db: Connection, view: View, session: str | None) -> list[Turn]:
    """Newest first. Of the user's turns, only their own words."""
    where = view.turns().also("t.session = ? AND (t.role <> 'user' OR t.origin = 'user')", storable(session or ""))
    return turns.select(db, where, "t.seq DESC", _TURNS_READ) if session else []


def _lines(reader: Reading, ids: list[str]) -> dict[str, str]:
    found = memories.select(reader.db, memories.with_ids(ids)) if ids else []
    found = [each for each in found if reader.audience is Audience.PRIVATE or not each.personal]
    found.sort(key=lambda each: ids.index(each.id))
    lines = {each.id: _line(reader.ctx, each) for each in with_notes(reader, found)}
    while len("\n".join(lines.values()).encode()) > _ROOM and len(lines) > 1:
        lines.popitem()
    return lines


def _line(ctx: Context, memory: Memory) -> str:
    parts = [clip(memory.text, ITEM_CHARS)]
    details = (("When", memory.trigger), ("Why", why_besides(memory, parts[0])))
    parts += [f"{name}: {clip(it, ITEM_CHARS // 2)}" for name, it in details if it]
    facts = ". ".join([f"{memory.origin}, {memory.observed_at.astimezone(ctx.zone).date()}", *memory.notes])
    line = "".join(filter(str.isprintable, one_line(f"- {' | '.join(parts)} ({facts})")))
    return f"{line.encode()[:_ROOM].decode(errors='ignore')} [{memory.id}]"


def _headed(heading: str, lines: dict[str, str]) -> str:
    return framed("\n".join([heading, *lines.values()])) if lines else ""
