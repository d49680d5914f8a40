"""Stores what has earned its place, as any write does: reconciled, journalled, and never against a `forget`."""

from collections.abc import Sequence
from dataclasses import replace

from engram.core.kinds import Action, Kind, Layer, Origin, Scope, Status, Topic
from engram.core.memory_marks import CAPTURED, is_captured, is_habit
from engram.core.records import Draft, Memory, Turn
from engram.db import evidence, inbox, memories
from engram.db.database import Connection
from engram.db.evidence import Evidence
from engram.db.fingerprints import Fingerprints
from engram.db.view import View, Where
from engram.features.learning import rules
from engram.features.learning.habits import ACTOR
from engram.features.learning.reader import Statement
from engram.features.learning.sentences import reason_in
from engram.language.words import content_terms
from engram.memories.apply import adopt, apply
from engram.memories.drafts import USER_CONFIDENCE, Candidate, prepare
from engram.memories.echoes import without_forgotten
from engram.memories.plan import Plan, Step, had_to_repeat
from engram.memories.remember import Batch, Writer
from engram.memories.scope import GLOBAL_KINDS, is_of_the_user_alone, kind_of, says_everywhere
from engram.runtime import Context

KEPT, KNOWN, FORGOTTEN = "memories kept", "dropped (known already)", "dropped (forgotten)"
_SURE_OF_THE_USER = 0.5


def drafted(ctx: Context, turn: Turn, how: str, **fields: object) -> Candidate:
    """A captured memory, in the project of its turn."""
    defaults = {"scope": Scope.PROJECT if ctx.caller.project else None, "origin": turn.origin, "at": turn.at}
    draft = Draft(**defaults | fields, personal=True, source=f"turn:{turn.id}", data={CAPTURED: how})  # type: ignore[arg-type]
    # These details are guesses. As stated ones they would overwrite those of a memory with the same words.
    return replace(prepare(ctx, draft), stated=frozenset({"text"}))


def from_statement(ctx: Context, turn: Turn, statement: Statement) -> Candidate:
    text, kind = statement.text, kind_of(statement.text)
    if kind is Kind.HANDOFF or (statement.is_rule and kind not in GLOBAL_KINDS):
        kind = Kind.FEEDBACK if statement.is_rule else Kind.FACT
    is_global = says_everywhere(text) or (statement.confidence >= _SURE_OF_THE_USER and is_of_the_user_alone(text))
    return drafted(
        ctx,
        turn,
        "stated",
        text=f"{turn.speaker}: {text}" if turn.speaker else text,
        kind=kind,
        why=reason_in(text),
        layer=Layer.LONG if kind.default_layer is Layer.INVARIANT else None,
        confidence=min(statement.confidence, USER_CONFIDENCE),
        **({"scope": Scope.GLOBAL} if is_global else {}),
    )


class Keeper:
    """For one transaction."""

    def __init__(self, ctx: Context, db: Connection, view: View, batch: Batch) -> None:
        self._ctx, self._db, self._view = ctx, db, view
        self._writer = Writer(ctx, db, view, batch)
        self._versions = self._writer.versions
        self._forgotten = Fingerprints(db, view.agent)

    def is_forgotten(self, text: str) -> bool:
        return without_forgotten(text, self._forgotten) != text

    def keep(self, candidate: Candidate, support: Sequence[Evidence] = (), *, is_asked_for: bool = False) -> str:
        """Returns what became of it."""
        fate, holder = self._place(candidate, is_asked_for)
        evidence.change(self._db, support, memory=holder and holder.id)
        return fate

    def _place(self, candidate: Candidate, is_asked_for: bool) -> tuple[str, Memory | None]:
        memory = candidate.memory
        same = self._view.memories().also(f"m.digest = ? AND {memories.LATEST}", memories.digest(memory.text))
        twins = [each for each in memories.select(self._db, same) if each.namespace == self._view.agent]
        if self.is_forgotten(memory.text) or any(
            None in inbox.answers_about(self._db, Topic.ERASE, it) for it in twins
        ):
            return FORGOTTEN, None
        if saved := self._saved_by_the_agent(memory):
            return KNOWN, saved
        if twins:  # reconciling stays within one scope, so a guess at the scope must not make a second copy
            candidate = candidate.changed(scope=twins[0].scope)
        elif memory.origin.trust > Origin.AGENT.trust and (opposite := self._reversed_by(memory)):
            candidate = replace(candidate, replaces=(opposite.id,))
            evidence.change(self._db, evidence.supporting(self._db, [opposite.id]), memory=None)
        result = self._writer.place(candidate)
        is_new = result.action is not Action.DUPLICATE and result.memory.id == memory.id
        if is_asked_for or not all(map(is_captured, result.replaced)):
            adopt(self._db, result.memory)
        if is_new and result.action is Action.CREATED and result.memory.status is Status.OPEN:
            self._versions.begin()
            self._versions.if_undone(result.memory, replace(result.memory, status=Status.ARCHIVED))
            self._versions.record(self._ctx, "captured", "it was said in a session", [result.memory], ACTOR)
        return KEPT if is_new else KNOWN, result.memory

    def count_repeat(self, turn: Turn, said: str, rule: Memory) -> None:
        repeat = drafted(self._ctx, turn, "stated", text=said, kind=Kind.FEEDBACK).changed(scope=rule.scope).memory
        holder = memories.latest_version(self._db, memories.reread(self._db, rule))
        is_own = holder.namespace == self._view.agent and not self.is_forgotten(said)
        if is_own and had_to_repeat(repeat, holder, memories.earlier_versions(self._db, holder)):
            plan = Plan(Step.FOLD, repeat, [holder], reason="the user gave the same correction again")
            apply(self._ctx, self._versions, plan)

    def _reversed_by(self, memory: Memory) -> Memory | None:
        """Within its scope: a project's rule leaves a global one standing for the other projects."""
        own = (
            it
            for it in rules.rules_here(self._db, self._view)
            if (it.namespace, it.scope) == (memory.namespace, memory.scope)
        )
        earlier = (each for each in own if each.observed_at <= memory.observed_at and not is_habit(each))
        return next(
            iter(rules.reversed_by(memory.text, (it for it in earlier if it.layer is not Layer.INVARIANT))), None
        )

    def _saved_by_the_agent(self, memory: Memory) -> Memory | None:
        """It may have stored the sentence as it was said, in words of its own."""
        where = Where("m.namespace = ? AND substr(m.source, 1, 400) = ?", (memory.namespace, memory.source))
        terms, saved = content_terms(memory.text), memories.select(self._db, where.also("m.source IS NOT NULL"))
        return next(
            (it for it in saved if not is_captured(it) and 2 * len(terms & content_terms(it.text)) >= len(terms)), None
        )
