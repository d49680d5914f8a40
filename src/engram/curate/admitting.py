"""Stores a stretch's claims and marks its turns as distilled, in one transaction."""

from dataclasses import dataclass, field, replace

from engram.curate.claim_drafting import candidate_of
from engram.curate.distilling import Claim, Distilled, Stretch
from engram.curate.restating import insisted_on, restated, says_again
from engram.curate.significance import Reason, repeats
from engram.domain.capture import is_captured
from engram.domain.errors import InvalidInput
from engram.domain.kinds import Action, Kind, Origin, Status, Topic
from engram.domain.records import Memory
from engram.recall.rules import Rule, rules_of
from engram.repo.repeats import Documents
from engram.runtime import Context
from engram.store import inbox, memories, undistilled
from engram.store.database import Connection, Corpus
from engram.store.fingerprints import Fingerprints
from engram.store.view import View, Where
from engram.text.words import content_terms
from engram.write.correcting import had_to_repeat
from engram.write.drafting import Candidate
from engram.write.echoes import without_forgotten
from engram.write.lookalikes import sharing_words, stored_postings, telling_terms
from engram.write.reconciling import Batch, Reconciler
from engram.write.repeating import adopt, fold

ACTOR = "capture"
_COMPARED = 8
_SHARED_IN_ONE_TURN = 0.5


@dataclass
class Tally:
    turns: int = 0
    kept: list[str] = field(default_factory=list)
    doubtful: list[str] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)
    """Reasons, by turn."""

    def add(self, other: "Tally") -> None:
        self.turns += other.turns
        self.kept += other.kept
        self.doubtful += other.doubtful
        self.dropped |= other.dropped


def admit(ctx: Context, stretch: Stretch, distilled: Distilled, distiller: str, documents: list[Documents]) -> Tally:
    reasons = {turn.id: distilled.dropped.get(turn.id, Reason.PASSING) for turn in stretch.turns}
    candidates: list[tuple[Claim, Candidate]] = []
    for claim in (each for each in distilled.claims if each.turn in reasons):
        if isinstance(drafted := _drafted(ctx, stretch, claim, distiller, documents), Reason):
            reasons[claim.turn] = drafted
        else:
            candidates.append((claim, drafted))
    batch = Batch(ctx, [each for _, each in candidates], embed=True)
    with ctx.write(shared=()) as (db, view):
        if not undistilled.take(db, stretch.turns):
            return Tally()
        admission, fruitful = _Admission(ctx, db, view, batch), set()
        for claim, candidate in candidates:
            if reason := admission.place(candidate, is_requested=claim.is_requested):
                reasons[claim.turn] = reason
            else:
                fruitful.add(claim.turn)
        admission.count_repeats(stretch, distiller)
    batch.indexer.finish()
    dropped = {turn: str(reason) for turn, reason in reasons.items() if turn not in fruitful}
    return Tally(len(stretch.turns), admission.kept, admission.doubtful, dropped)


def _drafted(
    ctx: Context, stretch: Stretch, claim: Claim, distiller: str, documents: list[Documents]
) -> Candidate | Reason:
    try:
        candidate = candidate_of(ctx, stretch, claim, distiller)
    except InvalidInput:  # one bad claim must not hold its turns at the gate for ever
        return Reason.MALFORMED
    if candidate.memory.origin is Origin.UNTRUSTED:
        return Reason.UNTRUSTED
    return Reason.IN_REPOSITORY if any(each.saying(claim.text) for each in documents) else candidate


class _Admission:
    """For one transaction."""

    def __init__(self, ctx: Context, db: Connection, view: View, batch: Batch) -> None:
        self._ctx, self._db, self._view = ctx, db, view
        self._reconciler = Reconciler(ctx, db, view, batch)
        self._versions = self._reconciler.placer.versions
        self._forgotten = Fingerprints(db, view.agent)
        self.kept: list[str] = []
        self.doubtful: list[str] = []

    def place(self, candidate: Candidate, *, is_requested: bool) -> Reason | None:
        """Why the claim did not become a memory, if it did not."""
        memory, settings = candidate.memory, self._ctx.settings.capture
        if any(without_forgotten(text, self._forgotten) != text for text in (memory.text, memory.why or "")):
            return Reason.FORGOTTEN
        alike = self._alike(memory)
        known = [each for each in alike if repeats(memory.text, f"{each.text} {each.why or ''}", settings.echo)]
        if known and memory.origin is Origin.AGENT:
            return Reason.ECHO
        if any(None in inbox.answers_about(self._db, Topic.ERASE, each) for each in known):
            return Reason.FORGOTTEN  # or the very turn that it came from would bring it back
        same_turn = (each for each in alike if each.source == memory.source and not is_captured(each))
        if any(repeats(memory.text, each.text, _SHARED_IN_ONE_TURN) for each in same_turn):
            return Reason.KNOWN  # the agent stored it as it was said
        may_repeat = memory.confidence < settings.sure or (says_again(memory.text) and not memory.why)
        if memory.kind is Kind.FEEDBACK and may_repeat and (rule := self._rule_restated_by(memory.text)):
            self._count(candidate, rule)
            return Reason.KNOWN
        if memory.confidence < settings.sure:
            return Reason.KNOWN if known else self._ask(memory)
        return self._keep(self._beside_its_twin(candidate, alike), is_requested)

    def count_repeats(self, stretch: Stretch, distiller: str) -> None:
        """Those that reconciling has not counted already."""
        for turn in stretch.turns:
            for said in insisted_on(turn):
                if without_forgotten(said, self._forgotten) == said and (rule := self._rule_restated_by(said)):
                    claim = Claim(turn=turn.id, text=said, kind=Kind.FEEDBACK, confidence=1.0)
                    self._count(candidate_of(self._ctx, stretch, claim, distiller), rule)

    def _count(self, candidate: Candidate, rule: Rule) -> None:
        (holder,) = memories.select(self._db, memories.with_ids([rule.id]))
        repeat, earlier = candidate.changed(scope=holder.scope).memory, memories.earlier_versions(self._db, holder)
        if holder.namespace == self._view.agent and had_to_repeat(self._ctx, repeat, holder, earlier):
            self._versions.begin()
            fold(self._ctx, self._db, self._versions, repeat, holder, "the user gave the same correction again")

    def _rule_restated_by(self, said: str) -> Rule | None:
        settings = self._ctx.settings.corrections
        rules = rules_of(self._db, self._view, [Kind.FEEDBACK], settings.most_rules)
        return restated(said, rules, settings.restated_share)

    def _alike(self, memory: Memory) -> list[Memory]:
        """Of any status: an assistant may still be repeating what has since been replaced."""
        postings = stored_postings(self._db, Corpus.MEMORIES, list(self._view.versions))
        where = self._view.memories().also("m.origin <> 'untrusted' AND m.kind <> 'handoff'")
        numbers = sharing_words(self._db, Corpus.MEMORIES, postings, telling_terms(memory.text), where, _COMPARED)
        return memories.select(self._db, Where(f"m.seq IN ({', '.join(map(str, numbers)) or 'NULL'})"))

    def _beside_its_twin(self, candidate: Candidate, alike: list[Memory]) -> Candidate:
        """Reconciling stays within one scope, so a guess at the scope must not make a second copy."""
        terms = content_terms(candidate.memory.text)
        own = (each for each in alike if each.namespace == self._view.agent and each.status is Status.OPEN)
        scopes = {each.scope for each in own if terms == content_terms(each.text)}
        return candidate.changed(scope=scopes.pop()) if len(scopes) == 1 else candidate

    def _keep(self, candidate: Candidate, is_requested: bool) -> Reason | None:
        result = self._reconciler.place(candidate)
        if is_requested:
            adopt(self._db, result.memory)
        if result.action is Action.DUPLICATE or result.memory.id != candidate.memory.id:
            return Reason.KNOWN
        if not all(map(is_captured, result.replaced)):
            adopt(self._db, result.memory)
        (self.doubtful if result.memory.status is Status.ARCHIVED else self.kept).append(result.memory.id)
        if result.action is Action.CREATED and result.memory.status is Status.OPEN:
            self._versions.begin()
            self._versions.if_undone(result.memory, replace(result.memory, status=Status.ARCHIVED))
            self._versions.record(self._ctx, "captured", "it was said in a session", [result.memory], ACTOR)
        return None

    def _ask(self, memory: Memory) -> Reason | None:
        """It stays archived, and so out of briefings and recall, until the user accepts it."""
        sql = "SELECT count(*) FROM inbox WHERE namespace = ? AND answer IS NULL AND topic = ?"
        if self._db.rows(sql, [self._view.agent, str(Topic.CAPTURE)])[0][0] >= self._ctx.settings.capture.most_doubtful:
            return Reason.INBOX_FULL
        self._versions.begin()
        stored = self._versions.add(replace(memory, key=self._versions.free_key(memory.key), status=Status.ARCHIVED))
        self._versions.ask(self._ctx, Topic.CAPTURE, [stored])
        self._versions.record(self._ctx, "proposed", "it may be worth keeping", [stored], ACTOR)
        self.doubtful.append(stored.id)
        return None
