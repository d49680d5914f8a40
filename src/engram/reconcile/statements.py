"""Whether a short statement changes another. The model proposes; rules guard whatever takes a memory out of use."""

from engram.domain.tuning import JudgeSettings
from engram.reconcile import grammar
from engram.reconcile.contrast import Contrast, is_quantity
from engram.reconcile.model import Odds
from engram.reconcile.reading import Reading
from engram.reconcile.verdicts import BOTH_TRUE, Relation, Verdict

_OUTRIGHT = 0.9
_AKIN = 0.42


def ruled_out(pair: Contrast, similarity: float | None = None) -> Verdict | None:
    """The verdict, if the two cannot be about one and the same present state."""
    old, new = pair.old, pair.new
    if pair.other_label or _other_row(pair):
        return Verdict(Relation.UNRELATED, 0.0, "they are about different items of a series")
    if old.unasserted != new.unasserted and not _tells_of_a_past_change(new):
        return Verdict(Relation.UNRELATED, 0.0, "one only asks or supposes")
    if new.bygone and not old.bygone and not new.change and "now" not in new.words and pair.lost and pair.gained:
        return Verdict(Relation.UNRELATED, 0.0, "the new one tells of the past")
    if _are_strangers(pair, similarity):
        return Verdict(Relation.UNRELATED, 0.0, "they have no subject in common")
    return None


def _are_strangers(pair: Contrast, similarity: float | None) -> bool:
    """The model has seen only pairs with something in common, so it guesses at the rest."""
    old, new = pair.old, pair.new
    if old.foreign or new.foreign:
        return 2 * len(pair.shared) < min(len(old.keys), len(new.keys)) or not pair.shared
    if new.change or new.recency or new.past or similarity is None or similarity >= _AKIN:
        return False
    words = [term for term in old.terms if term.key in pair.shared and not term.light and not is_quantity(term)]
    speaker, named = (old, new) if old.persons else (new, old)
    of_another = speaker.persons and not speaker.subject and named.subject and not named.persons
    return not words or bool(of_another and all(term.verb for term in words))


def disagreement(pair: Contrast, odds: Odds, limits: JudgeSettings) -> Verdict:
    events = pair.old.past and pair.new.past and {"correction", "actually"}.isdisjoint(pair.new.words)
    if events and (pair.old.dated or not (pair.flipped or pair.new.change or "choos" in pair.old.keys)):
        return Verdict(Relation.UNRELATED, 0.0, "both report something that happened")
    chance = odds.replaces * pair.focus * (0.5 if _is_unlike_a_sentence(pair) else 1)
    if _names_what_it_replaces(pair):
        chance = max(chance, _OUTRIGHT)
    is_sure = chance > limits.surely_replaces and _is_about_the_same(pair)
    if chance >= limits.replaces and not events and _may_replace(pair) and (is_sure or _is_plain_change(pair)):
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


def _may_replace(pair: Contrast) -> bool:
    old, new = pair.old, pair.new
    # After a named subject, a pronoun points back to it.
    other_person = pair.other_person and not (new.subject and new.subject <= pair.shared)
    if old.foreign or new.foreign or other_person or not pair.shared or (new.addition and not new.change):
        return False
    # A successor must speak to all of the old memory, or the rest would be lost with it.
    untouched = {term.clause for term in old.terms} - {term.clause for term in old.terms if term.key in pair.shared}
    if sum(term.clause in untouched for term in old.terms) > 2 or len(pair.lost) > 5:
        return False
    if old.unasserted or not (pair.flipped or pair.lost or pair.given_up or new.change or (new.past and new.recency)):
        return False
    joins = pair.other_subject and "join" in new.keys and not new.change
    recalls = new.verb in ("was", "were") and "until" in new.words and not old.past
    parallel = pair.other_subject and pair.same_verb and old.subject.isdisjoint(pair.shared) and pair.opposed_values
    if joins or recalls or parallel:
        return False
    announced = new.change or (new.recency and pair.other_subject)
    return not pair.many_valued or announced or pair.flipped or any(map(is_quantity, pair.opposed_values))


def _is_about_the_same(pair: Contrast) -> bool:
    """The least that is asked when the model is sure."""
    announced = pair.new.change or pair.new.recency or pair.new.past
    narrowed = pair.narrower_subject and any(term.subject for term in pair.gained)
    return not (pair.sibling_subject or narrowed) and (
        announced or pair.has_rivals or pair.flipped or len(pair.shared) > 1
    )


def _is_plain_change(pair: Contrast) -> bool:
    if not (pair.flipped or pair.lost or pair.given_up):
        return False
    return _speaks_to_the_value(pair) if pair.new.change or pair.new.recency else _one_value_changed(pair)


def _speaks_to_the_value(pair: Contrast) -> bool:
    """A word such as "now" is not enough: the change may concern something else about the same subject."""
    subject = {term.key for term in pair.old.terms if term.subject and not term.light}
    if pair.given_up or (pair.flipped and not pair.lost):
        return True
    if "instead" in pair.new.words and any(term.given_up for term in pair.gained):
        return False
    narrowed = pair.narrower_subject and any(term.subject for term in pair.gained)
    if pair.sibling_subject or (narrowed and not pair.opposed_values):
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
