"""Sets two readings side by side: what they share, where they differ, and whether the roles are the same."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from engram.reconcile import grammar, senses
from engram.reconcile.reading import Reading, Term
from engram.reconcile.values import CODE, DATE, NAME, NUMBER, PERIOD, VERSION, WORD
from engram.text.words import stem

_SHORT = 8
_EXPLAINED = 9
_MANY_VALUED = frozenset(senses.SYNONYMS.get(key, key) for key in map(stem, grammar.MANY_VALUED))
_LOOSELY_WRITTEN = ({NUMBER, VERSION}, {NUMBER, DATE})
_DIRECTIONS = ({"from", "to"}, {"from", "into"}, {"for", "against"}, {"by", "to"}, {"by", "for"}, {"from", "for"})


@dataclass(frozen=True)
class Contrast:
    old: Reading
    new: Reading

    @cached_property
    def shared(self) -> frozenset[str]:
        return self.old.keys & self.new.keys

    @cached_property
    def lost(self) -> list[Term]:
        """What only the old statement says."""
        return [term for term in self.old.terms if term.key not in self.shared and not term.light]

    @cached_property
    def gained(self) -> list[Term]:
        return [term for term in self.new.terms if term.key not in self.shared and not term.light]

    @cached_property
    def lost_gaps(self) -> dict[tuple[str, str], list[Term]]:
        return self._gaps(self.old)

    @cached_property
    def gained_gaps(self) -> dict[tuple[str, str], list[Term]]:
        return self._gaps(self.new)

    @cached_property
    def swaps(self) -> list[tuple[list[Term], list[Term]]]:
        """Runs of differing terms that stand in the same place in both statements."""
        return [(run, self.gained_gaps[place]) for place, run in self.lost_gaps.items() if place in self.gained_gaps]

    @cached_property
    def flipped(self) -> bool:
        """Whether one denies what the other says."""
        if any(term.clause for term in self.old.terms + self.new.terms):
            return self._denied(self.old) != self._denied(self.new)
        return self.old.negative != self.new.negative

    @cached_property
    def many_valued(self) -> bool:
        """Whether they share a verb that takes many objects, such as "speaks" or "has"."""
        verbs = {term.key for term in self.old.terms if term.verb and term.plain}
        return bool(verbs & self.shared & _MANY_VALUED) or {self.old.verb, self.new.verb} <= {"has", "have"}

    @cached_property
    def focus(self) -> float:
        """Falls from 1 as the two differ in more terms than one changed claim would explain."""
        differing = len(self.lost) + len(self.gained)
        return min(1.0, (_EXPLAINED / differing) ** 3) if differing else 1.0

    @cached_property
    def other_label(self) -> bool:
        return any(term.label for term in self.lost) and any(term.label for term in self.gained)

    @cached_property
    def other_subject(self) -> bool:
        """Each subject has a word that the other statement lacks."""
        return any(term.subject for term in self.lost) and any(term.subject for term in self.gained)

    @cached_property
    def other_person(self) -> bool:
        return bool(self.old.persons and self.new.persons) and self.old.persons.isdisjoint(self.new.persons)

    @cached_property
    def roles_kept(self) -> bool:
        """False if the shared terms may have changed places in a way that changes the meaning."""
        before, after = ([t for t in each.terms if t.key in self.shared] for each in (self.old, self.new))
        old_order, new_order = [term.key for term in before], [term.key for term in after]
        old_leads = {term.key: term.lead for term in before}
        if any({old_leads[term.key], term.lead} in _DIRECTIONS for term in after if new_order.count(term.key) == 1):
            return False
        if old_order == new_order:
            return self.old.passive == self.new.passive or not self.old.subject or not self._has_agent()
        if len(before) > _SHORT or sorted(old_order) != sorted(new_order):
            return False
        if self.old.passive != self.new.passive:
            return self.old.subject.isdisjoint(self.new.subject)
        return not self._exchanged(before, after) and not self._mirrored(before, new_order)

    def _has_agent(self) -> bool:
        return any(term.lead == "by" and term.key in self.shared for term in self.old.terms + self.new.terms)

    def _exchanged(self, before: list[Term], after: list[Term]) -> bool:
        """Two terms took each other's place, or two names or values came in the other order."""
        places = {term.key: position for position, term in enumerate(after)}
        sorts = {term.key: term.sort for term in before + after if not term.plain}
        same_frame = self.old.words.count("of") == self.new.words.count("of") and self.old.verb == self.new.verb
        for (i, first), (j, second) in combinations(enumerate(before), 2):
            if places[first.key] <= places[second.key]:
                continue
            traded = (places[first.key], places[second.key]) == (j, i) and len(before) > 2
            if (traded and same_frame) or sorts.get(first.key, "first") == sorts.get(second.key, "second"):
                return True
        return False

    def _mirrored(self, before: list[Term], new_order: list[str]) -> bool:
        """The subject went to the other side of a verb that both use actively."""
        verbs = [term.key for term in before if term.verb and term.key in {t.key for t in self.new.terms if t.verb}]
        if not verbs or (self.old.verb in grammar.COPULAS) != (self.new.verb in grammar.COPULAS):
            return False
        return bool(self.old.subject and self.new.subject) and self.old.subject.isdisjoint(
            new_order[: new_order.index(verbs[0])]
        )

    def _denied(self, reading: Reading) -> set[str]:
        clauses = {term.clause for term in reading.terms if term.key in self.shared}
        negated = (term for term in reading.terms if term.negated and term.clause in clauses)
        return {term.key if term.key in self.shared else "" for term in negated}

    def _gaps(self, reading: Reading) -> dict[tuple[str, str], list[Term]]:
        """The runs of terms that the other statement lacks, by the shared terms on either side."""
        gaps: dict[tuple[str, str], list[Term]] = {}
        left, run = "", list[Term]()
        for term in reading.terms:
            if term.key in self.shared:
                if run:
                    gaps[left, term.key] = run
                left, run = term.key, []
            elif not term.light:
                run.append(term)
        return gaps | ({(left, ""): run} if run else {})


def is_quantity(term: Term) -> bool:
    return term.sort not in (WORD, NAME, CODE)


def rivals(lost: Term, gained: Term) -> bool:
    """Whether two terms are values of one sort."""
    if is_quantity(lost) or lost.sort == CODE:
        return lost.sort == gained.sort or {lost.sort, gained.sort} in _LOOSELY_WRITTEN or _has_lost_unit(lost, gained)
    return senses.SORTS.get(lost.key, "old") == senses.SORTS.get(gained.key, "new")


def _has_lost_unit(lost: Term, gained: Term) -> bool:
    return gained.sort == NUMBER and lost.sort not in (CODE, PERIOD)
