"""Sets two readings side by side: what they share, where they differ, and whether the roles are the same."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise

from engram.language.judge import english
from engram.language.judge.pieces import CODE, DATE, NAME, NUMBER, PERIOD, VERSION, WORD
from engram.language.judge.statements import Reading, Term
from engram.language.words import stem

_SHORT = 8
_EXPLAINED = 9
_MANY_VALUED = frozenset(english.SYNONYMS.get(key, key) for key in map(stem, english.MANY_VALUED))
_FRAMING = english.SILENT - english.ARTICLES
_LOOSELY_WRITTEN = ({NUMBER, VERSION}, {NUMBER, DATE}, {PERIOD, "seconds"})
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
        verbs = {term.key for term in self.old.terms if term.verb and term.plain and not self.old.passive}
        if "work" in verbs & self.shared and any(term.lead == "with" for term in self.lost):
            return True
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
    def narrower_subject(self) -> bool:
        """One subject is the other with a word added, as in "Noor" and "Noor's brother"."""
        small, large = sorted((self.old.subject, self.new.subject), key=len)
        return bool(small) and small < large and any(term.subject for term in self.lost + self.gained)

    @cached_property
    def opposed_values(self) -> list[Term]:
        """The old values for which the new statement has another of the same sort."""
        gained = [term for term in self.gained if not term.subject or self.new.change]
        return [old for old in self.rivalled if not old.subject and any(rivals(old, new) for new in gained)]

    @cached_property
    def rivalled(self) -> list[Term]:
        """The same, wherever the values stand."""
        sorts = {english.SORTS.get(term.key, "new") for term in self.gained}
        return [
            old
            for old in self.lost
            if (old.sort not in (WORD, NAME) or english.SORTS.get(old.key) in sorts)
            and any(rivals(old, new) for new in self.gained)
        ]

    @property
    def has_rivals(self) -> bool:
        return bool(self.rivalled)

    @cached_property
    def of_a_sort(self) -> bool:
        """Each names its own of a known sort of thing, as npm and pnpm."""
        return any(old.sort in (WORD, NAME) for old in self.rivalled)

    @cached_property
    def substituted(self) -> bool:
        """One word stands for another in an otherwise identical sentence."""
        old, new = self.old.words, self.new.words
        return len(old) == len(new) and sum(one != other for one, other in zip(old, new, strict=True)) == 1

    @cached_property
    def recast(self) -> bool:
        """The function words differ, so the sentence is built another way and not merely shuffled."""
        old, new = (sorted(word for word in each.words if word in _FRAMING) for each in (self.old, self.new))
        return old != new or self.old.keys != self.new.keys

    @cached_property
    def turned_round(self) -> bool:
        """A preposition or the voice points the other way, as in "calls" and "is called by"."""
        leads = {term.key: term.lead for term in self.old.terms}
        opposed = any({leads.get(term.key), term.lead} in (*_DIRECTIONS, {"in", "on"}) for term in self.new.terms)
        return opposed or self.old.passive != self.new.passive

    @cached_property
    def same_verb(self) -> bool:
        old, new = ({stem(term.word) for term in each.terms if term.verb} for each in (self.old, self.new))
        return not old.isdisjoint(new)

    @cached_property
    def sibling_subject(self) -> bool:
        """As "design files" and "design tokens"."""
        return self.other_subject and not self.old.subject.isdisjoint(self.new.subject)

    @cached_property
    def given_up(self) -> bool:
        """Whether the new statement names part of the old one as what was left behind."""
        return self.new.change and any(term.given_up and term.key in self.shared for term in self.new.terms)

    @cached_property
    def same_topic(self) -> bool:
        topics = {english.TOPICS.get(term.key) for term in self.old.terms} - {None}
        return any(english.TOPICS.get(term.key) in topics for term in self.gained)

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
        if any({old_leads[term.key], term.lead} == {"in", "on"} for term in after if term.plain):
            return False
        if old_order == new_order:
            if sum(old.negated != new.negated for old, new in zip(before, after, strict=True)) > 1:
                return False
            return self.old.passive == self.new.passive or not self.old.subject or not self._has_agent()
        if len(before) > _SHORT or not len(before) == len(after) == len(self.shared):
            return False
        if _is_fronted(before, after) or _is_fronted(after, before):
            return True
        if self.old.passive != self.new.passive:
            return self.old.subject.isdisjoint(self.new.subject)
        return not self._exchanged(before, after) and not self._mirrored(before, new_order)

    def _has_agent(self) -> bool:
        return any(term.lead == "by" and term.key in self.shared for term in self.old.terms + self.new.terms)

    def _exchanged(self, before: list[Term], after: list[Term]) -> bool:
        """Two terms took each other's place, or two names or values came in the other order."""
        places = {term.key: position for position, term in enumerate(after)}
        heads = [{term.key: following.key for term, following in pairwise(terms)} for terms in (before, after)]
        sorts = {term.key: term.sort for term in before + after if not term.plain}
        same_frame = len(before) > 5 or _prepositions(self.old) == _prepositions(self.new)
        for (i, first), (j, second) in combinations(enumerate(before), 2):
            if places[first.key] <= places[second.key]:
                continue
            traded = (places[first.key], places[second.key]) == (j, i) and len(before) > 2
            traded |= all(one.get(first.key, "") == other.get(second.key) for one, other in (heads, heads[::-1]))
            if (traded and same_frame) or sorts.get(first.key, "first") == sorts.get(second.key, "second"):
                return True
        return False

    def _mirrored(self, before: list[Term], new_order: list[str]) -> bool:
        """The subject went to the other side of a verb that both use actively."""
        verbs = [term.key for term in before if term.verb and term.key in {t.key for t in self.new.terms if t.verb}]
        if not verbs or (self.old.verb in english.COPULAS) != (self.new.verb in english.COPULAS):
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


def _is_fronted(plain: list[Term], fronted: list[Term]) -> bool:
    """As in "On Sundays the shop is shut": the last phrase comes first, with its preposition."""
    keys = [term.key for term in plain]
    start = keys.index(fronted[0].key)
    rotated = keys[start:] + keys[:start] == [term.key for term in fronted]
    return rotated and plain[start].lead == fronted[0].lead != "" and plain[start - 1].lead != plain[start].lead


def _prepositions(reading: Reading) -> list[str]:
    return sorted(word for word in reading.words if word in english.PREPOSITIONS)


def is_quantity(term: Term) -> bool:
    return term.sort not in (WORD, NAME, CODE)


def rivals(lost: Term, gained: Term) -> bool:
    """Whether two terms are values of one sort."""
    if is_quantity(lost) or lost.sort == CODE:
        return lost.sort == gained.sort or {lost.sort, gained.sort} in _LOOSELY_WRITTEN or _has_lost_unit(lost, gained)
    return english.SORTS.get(lost.key, "old") == english.SORTS.get(gained.key, "new")


def _has_lost_unit(lost: Term, gained: Term) -> bool:
    return gained.sort == NUMBER and lost.sort not in (CODE, PERIOD)
