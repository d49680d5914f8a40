"""Whether one of two short statements says all that the other does. The model proposes; rules guard each verdict."""

from engram.domain.tuning import JudgeSettings
from engram.reconcile import grammar, senses
from engram.reconcile.contrast import Contrast, rivals
from engram.reconcile.model import Odds
from engram.reconcile.reading import Reading, Term
from engram.reconcile.values import CODE, DATE, NAME
from engram.reconcile.verdicts import Relation, Verdict

_CONDITIONS = senses.stems(" ".join(grammar.CONDITIONS))


def folded(pair: Contrast, odds: Odds, limits: JudgeSettings) -> Verdict | None:
    """The verdict, if one of the two says everything that the other does."""
    old, new = pair.old, pair.new
    if not pair.shared or pair.other_person or old.foreign or new.foreign:
        return None
    if verdict := _folded_by_rule(pair, odds, limits):
        return verdict
    if odds.same > limits.paraphrased and _may_be_paraphrase(pair):
        return Verdict(Relation.EXTENDS, odds.same, "the same claim, reworded")
    return None


def _folded_by_rule(pair: Contrast, odds: Odds, limits: JudgeSettings) -> Verdict | None:
    old, new = pair.old, pair.new
    if pair.flipped or not pair.roles_kept or _other_time(old, new) or _light_swap(pair):
        return None
    if not pair.lost and not pair.gained:
        return Verdict(Relation.SAME, max(odds.same, 0.9), "the same terms in the same roles")
    if odds.same >= limits.same and _only_wording_differs(pair):
        return Verdict(Relation.SAME, odds.same, "the same claim in other words")
    if not pair.lost and _is_detail(pair.gained, old, new) and "now" not in new.words:
        return Verdict(Relation.EXTENDS, 0.8, "the same claim with more detail")
    if new.keys <= old.keys and _is_detail(pair.lost, new, old) and not new.recency and _only_trails(pair):
        return Verdict(Relation.CONTAINED, 0.8, "the stored memory already says this")
    if odds.same >= limits.reworded and _is_reworded(pair):
        # Less sure than a duplicate, so the new wording is the one that stays in use.
        return Verdict(Relation.EXTENDS, odds.same, "the same claim, reworded")
    return None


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
    return all(term.key in senses.CARRIERS for term in differing)


def _is_reworded(pair: Contrast) -> bool:
    """Every name and value is kept, and the few plain words that differ do not stand in each other's place."""
    if not 2 <= len(pair.shared) <= 8 or len(pair.lost) > 2 or len(pair.gained) > 2 or pair.new.recency:
        return False
    narrowed_rule = pair.old.command and any(term.lead for term in pair.gained) and not pair.lost
    same_frame = pair.old.subject == pair.new.subject and pair.old.words[-2:] == pair.new.words[-2:]
    if pair.swaps or pair.narrower_subject or narrowed_rule or (same_frame and pair.old.subject):
        return False
    return all(map(_is_mere_wording, pair.lost + pair.gained))


def _may_be_paraphrase(pair: Contrast) -> bool:
    """The model vouches for the words. No name or value may go, and nothing may merely have changed places."""
    old, new, differing = pair.old, pair.new, pair.lost + pair.gained
    if len(pair.shared) > 6 or len(pair.lost) > 3 or len(pair.gained) > 3 or old.layout or new.layout:
        return False
    if pair.has_rivals or pair.substituted or not pair.recast or any(t.sort in (NAME, CODE) for t in pair.lost):
        return False
    if not (pair.lost and pair.gained) and (pair.narrower_subject or (old.command and new.command)):
        return False
    if (new.change or new.recency) and not (old.change or old.recency):
        return False
    if any(term.key in _CONDITIONS for term in differing if term.key != "can") or old.unasserted or new.bygone:
        return False
    if pair.flipped or _other_time(old, new):
        return False
    if not pair.roles_kept:
        converse = bool(pair.lost and pair.gained) and old.subject != new.subject
        names = sum(term.key in pair.shared for term in old.terms + new.terms if term.sort == NAME)
        is_simple = len(pair.shared) <= (4 if names < 3 else 2)
        return is_simple and not pair.same_verb and (converse or not pair.turned_round)
    return bool(pair.gained) or old.keys != new.keys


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
