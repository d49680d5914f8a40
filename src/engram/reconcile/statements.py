"""Judges two short statements. The model proposes; rules guard every verdict that would take a memory out of use."""

from engram.domain.settings import JudgeSettings
from engram.reconcile import grammar, senses
from engram.reconcile.contrast import Contrast, is_quantity, rivals
from engram.reconcile.model import Odds
from engram.reconcile.reading import Reading, Term
from engram.reconcile.values import DATE
from engram.reconcile.verdicts import BOTH_TRUE, Relation, Verdict

_OUTRIGHT = 0.9
_CONDITIONS = senses.stems(" ".join(grammar.CONDITIONS))


def ruled_out(pair: Contrast) -> Verdict | None:
    """The verdict, if the two cannot be about one and the same present state."""
    old, new = pair.old, pair.new
    if pair.other_label or _other_row(pair):
        return Verdict(Relation.UNRELATED, 0.0, "they are about different items of a series")
    if old.unasserted != new.unasserted and not _tells_of_a_past_change(new):
        return Verdict(Relation.UNRELATED, 0.0, "one only asks or supposes")
    if new.bygone and not old.bygone and not new.change and "now" not in new.words and pair.lost and pair.gained:
        return Verdict(Relation.UNRELATED, 0.0, "the new one tells of the past")
    return None


def folded(pair: Contrast, odds: Odds, limits: JudgeSettings) -> Verdict | None:
    """The verdict, if one of the two says everything that the other does."""
    old, new = pair.old, pair.new
    if not pair.shared or pair.flipped or pair.other_person or old.foreign or new.foreign or not pair.roles_kept:
        return None
    if _other_time(old, new) or _light_swap(pair):
        return None
    if not pair.lost and not pair.gained:
        return Verdict(Relation.SAME, max(odds.same, 0.9), "the same terms in the same roles")
    if odds.same >= limits.same and _only_wording_differs(pair):
        return Verdict(Relation.SAME, odds.same, "the same claim in other words")
    if not pair.lost and _is_detail(pair.gained, old, new) and "now" not in new.words:
        return Verdict(Relation.EXTENDS, 0.8, "the same claim with more detail")
    if not pair.gained and _is_detail(pair.lost, new, old) and not new.recency and _only_trails(pair):
        return Verdict(Relation.CONTAINED, 0.8, "the stored memory already says this")
    if odds.same >= limits.reworded and _is_reworded(pair):
        # Less sure than a duplicate, so the new wording is the one that stays in use.
        return Verdict(Relation.EXTENDS, odds.same, "the same claim, reworded")
    return None


def disagreement(pair: Contrast, odds: Odds, limits: JudgeSettings) -> Verdict:
    events = pair.old.past and pair.new.past and {"correction", "actually"}.isdisjoint(pair.new.words)
    if events and (pair.old.dated or not (pair.flipped or pair.new.change or "choos" in pair.old.keys)):
        return Verdict(Relation.UNRELATED, 0.0, "both report something that happened")
    chance = odds.replaces * pair.focus * (0.5 if _is_unlike_a_sentence(pair) else 1)
    if _names_what_it_replaces(pair):
        chance = max(chance, _OUTRIGHT)
    if chance >= limits.replaces and not events and _may_replace(pair):
        return Verdict(Relation.REPLACES, chance, _what_changed(pair))
    # A change to a known subject, told in other words, is what the model misses most.
    announced = pair.new.change and not pair.old.subject.isdisjoint(pair.shared) and pair.focus > 0.5
    if chance >= limits.conflicts / (2 if announced else 1):
        return Verdict(Relation.CONFLICTS, chance, _what_changed(pair))
    if not pair.lost and not pair.gained and len(pair.shared) > 1:
        return Verdict(Relation.CONFLICTS, limits.conflicts, "the same terms, differently arranged")
    return BOTH_TRUE


def _other_row(pair: Contrast) -> bool:
    """Rows such as "Host: web1; Role: cache" are named by their first field."""
    rows = all(each.words.count(":") > 1 and ";" in each.words for each in (pair.old, pair.new))
    return rows and all(any(not term.clause for term in terms) for terms in (pair.lost, pair.gained))


def _names_what_it_replaces(pair: Contrast) -> bool:
    """As in "We moved from npm to pnpm", with nothing that confines the change to somewhere else."""
    confined = any(term.subject or term.clause or term.lead in grammar.QUALIFYING for term in pair.gained)
    stated = any(term.given_up and term.key in pair.shared and term.lead == "from" for term in pair.new.terms)
    return pair.given_up and stated and not confined and not pair.old.change and len(pair.lost) <= 4


def _is_unlike_a_sentence(pair: Contrast) -> bool:
    """The model knows sentences. Of lists and code it is sure only when a single value differs."""
    return (pair.old.layout or pair.new.layout) and len(pair.lost) + len(pair.gained) > 2


def _tells_of_a_past_change(reading: Reading) -> bool:
    """As in "Moved to Leeds, might stay a year"."""
    happened = reading.past and reading.verb not in grammar.AUXILIARIES
    return happened and reading.change and any(term.clause for term in reading.terms)


def _other_time(old: Reading, new: Reading) -> bool:
    was = [not {"was", "were", "had"}.isdisjoint(each.words) for each in (old, new)]
    simple = all(each.subject and each.verb not in grammar.AUXILIARIES for each in (old, new))
    tense = old.past != new.past and (was[0] != was[1] or simple)
    future = ("will" in old.words) != ("will" in new.words) and not old.dated
    return tense or future or old.bygone != new.bygone or old.unasserted != new.unasserted or old.change != new.change


def _light_swap(pair: Contrast) -> bool:
    """Light words are interchangeable as verbs only: "the date" is not "the time"."""
    lost, gained = ([t for t in each.terms if t.light and t.key not in pair.shared] for each in (pair.old, pair.new))
    if lost and gained and len(pair.shared) < 2:
        return True
    return any(not t.verb for t in lost) and any(not t.verb for t in gained)


def _only_wording_differs(pair: Contrast) -> bool:
    """No value, name, condition or subject differs, and no word stands where another stood."""
    differing = pair.lost + pair.gained
    if len(pair.lost) > 1 or len(pair.gained) > 1 or not 2 <= len(pair.shared) <= 8:
        return False
    if pair.swaps or pair.new.recency or _narrows(pair) or not all(map(_is_mere_wording, differing)):
        return False
    recast = bool(pair.lost and pair.gained) and pair.old.subject != pair.new.subject
    return recast or all(term.key in senses.CARRIERS for term in differing)


def _is_reworded(pair: Contrast) -> bool:
    """Every name and value is kept, and the few plain words that differ do not stand in each other's place."""
    if not 2 <= len(pair.shared) <= 8 or len(pair.lost) > 2 or len(pair.gained) > 2 or pair.new.recency:
        return False
    narrowed_rule = pair.old.command and any(term.lead for term in pair.gained) and not pair.lost
    same_frame = pair.old.subject == pair.new.subject and pair.old.words[-2:] == pair.new.words[-2:]
    if pair.swaps or pair.narrower_subject or narrowed_rule or (same_frame and pair.old.subject):
        return False
    return all(map(_is_mere_wording, pair.lost + pair.gained))


def _is_mere_wording(term: Term) -> bool:
    return term.plain and not term.clause and term.key not in _CONDITIONS and term.key not in senses.SORTS


def _narrows(pair: Contrast) -> bool:
    return bool(pair.old.subject & pair.new.subject) and any(term.subject for term in pair.lost + pair.gained)


def _is_detail(extra: list[Term], short: Reading, long: Reading) -> bool:
    """Whether the extra terms add to the claim, and neither narrow it nor make it about something else."""
    if len(short.keys) < 2 or any(term.subject or term.key in _CONDITIONS or term.label for term in extra):
        return False
    if any(term.verb and not term.clause for term in extra):
        return False
    if not _keeps_its_shape(short, long):
        return False
    narrowed_rule = (short.command or short.negative) and any(not term.clause for term in extra)
    values = [term for term in short.terms if not term.plain and term.sort != DATE]
    return not narrowed_rule and not any(rivals(value, term) for value in values for term in extra if not term.clause)


def _keeps_its_shape(short: Reading, long: Reading) -> bool:
    """The short statement's terms stay together, and none of them is pushed into a comparison or a side phrase."""
    found = {term.key: term for term in reversed(long.terms)}
    if any(term.key not in found for term in short.terms if not (term.verb and term.light)):
        return False
    pairs = [(term, found[term.key]) for term in short.terms if term.key in found]
    pushed = any(after.lead in ("to", "than", "from") and before.lead != after.lead for before, after in pairs)
    return not pushed and len({after.clause - before.clause for before, after in pairs}) == 1


def _only_trails(pair: Contrast) -> bool:
    """A shorter list may be an update, so only a phrase or a clause at the end may be missing."""
    joined = any(pair.old.words.count(word) > pair.new.words.count(word) for word in ("and", "or", "but"))
    return not joined and all(
        not right and (run[0].lead or run[0].clause) for (_, right), run in pair.lost_gaps.items()
    )


def _may_replace(pair: Contrast) -> bool:
    old, new = pair.old, pair.new
    if old.foreign or new.foreign or pair.other_person or not pair.shared or (new.addition and not new.change):
        return False
    # A successor must speak to all of the old memory, or the rest would be lost with it.
    untouched = {term.clause for term in old.terms} - {term.clause for term in old.terms if term.key in pair.shared}
    if sum(term.clause in untouched for term in old.terms) > 2 or len(pair.lost) > 5:
        return False
    if old.unasserted or not (pair.flipped or pair.lost or pair.given_up):
        return False
    if pair.many_valued and not (new.change or pair.flipped or any(map(is_quantity, pair.opposed_values))):
        return False
    return _speaks_to_the_value(pair) if new.change or new.recency else _one_value_changed(pair)


def _speaks_to_the_value(pair: Contrast) -> bool:
    """A word such as "now" is not enough: the change may concern something else about the same subject."""
    subject = {term.key for term in pair.old.terms if term.subject and not term.light}
    if pair.given_up or (pair.flipped and not pair.lost):
        return True
    if "instead" in pair.new.words and any(term.given_up for term in pair.gained):
        return False
    siblings = pair.other_subject and not pair.old.subject.isdisjoint(pair.new.subject)
    narrowed = pair.narrower_subject and any(term.subject for term in pair.gained)
    if siblings or (narrowed and not pair.opposed_values):
        return False
    if pair.opposed_values or pair.same_topic:
        return True
    present = "now" in pair.new.words and not subject.isdisjoint(pair.shared) and not pair.other_subject
    if present or (subject and subject <= pair.shared):
        return bool(pair.gained)
    new_holder = pair.other_subject and all(term.subject for term in pair.lost)
    return new_holder or any(not old[0].subject and not old[-1].verb for old, _ in pair.swaps)


def _one_value_changed(pair: Contrast) -> bool:
    """With no word that announces a change, little else may differ."""
    if not pair.old.verb or pair.other_qualifier or any(term.subject for term in pair.gained):
        return False
    verbs = [{t.key for t in each.terms if t.verb and t.plain} - pair.shared for each in (pair.old, pair.new)]
    if all(verbs) and pair.old.verb not in grammar.COPULAS and any(term.verb for term in pair.gained):
        return False
    if pair.narrower_subject and not pair.opposed_values:
        return False
    if pair.flipped:
        differing = pair.lost + pair.gained
        confined = any(term.lead in grammar.QUALIFYING and term.plain for term in differing)
        return not (pair.lost and pair.gained) and len(differing) <= 3 and not confined
    return len(pair.swaps) <= 1 and 0 < len(pair.lost) <= 3 and 0 < len(pair.gained) <= 3


def _what_changed(pair: Contrast) -> str:
    if pair.flipped:
        return "one denies what the other says"
    if pair.new.change or pair.new.recency:
        return "the new one reports a change to the same subject"
    return "the same subject with another value"
