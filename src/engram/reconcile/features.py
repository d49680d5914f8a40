"""The evidence about a pair of statements, as numbers from 0 to 1 for the model."""

from collections.abc import Iterable

from engram.reconcile import grammar, senses
from engram.reconcile.contrast import Contrast, is_quantity
from engram.reconcile.reading import Reading
from engram.reconcile.values import CODE, DATE, NAME

_ENDINGS = senses.stems("cancel leave quit end stop drop sell remove delete retire resign gone churn")
_HELD_BY_ONE = senses.stems("own lead maintain")


def features(pair: Contrast, similarity: float | None) -> dict[str, float]:
    found = _overlap(pair) | _subjects(pair) | _values(pair) | _predicates(pair) | _wording(pair)
    found |= _states(pair)
    found |= _combinations(found)
    if similarity is not None:
        # Closer in meaning than the shared words explain: the differing words are related.
        surplus = similarity - 0.35 - 0.3 * (found["old covered"] + found["new covered"])
        found |= {"similarity": similarity, "surplus": 2 * surplus, "very similar": max(0.0, similarity - 0.8) * 5}
        found["similar change"] = similarity * max(found["change"], found["recency"])
    return {name: float(value) for name, value in found.items()}


def _share(keys: Iterable[str], within: frozenset[str]) -> float:
    wanted = set(keys)
    return len(wanted & within) / len(wanted) if wanted else 0.0


def _overlap(pair: Contrast) -> dict[str, float]:
    return {
        "bias": 1.0,
        "old covered": _share((t.key for t in pair.old.terms if not t.light), pair.shared),
        "new covered": _share((t.key for t in pair.new.terms if not t.light), pair.shared),
        "nothing shared": not pair.shared,
        "nothing lost": not pair.lost,
        "nothing gained": not pair.gained,
        "lost": min(len(pair.lost), 4) / 4,
        "gained": min(len(pair.gained), 4) / 4,
        "one swap": len(pair.swaps) == 1 and len(pair.lost_gaps) == 1,
        "several swaps": len(pair.swaps) > 1,
        "several gaps": len(pair.lost_gaps) > 1 and len(pair.gained_gaps) > 1,
        "reordered": not pair.swaps and bool(pair.lost and pair.gained),
    }


def _subjects(pair: Contrast) -> dict[str, float]:
    old, new = pair.old, pair.new
    remainder = [term.key for term in old.terms if not term.subject and not term.light and not term.verb]
    holder_changed = pair.other_subject and all(term.subject for term in pair.lost)
    definite = "the" in old.words[1:] and old.verb in grammar.COPULAS and not any(t.verb for t in old.terms)
    one_holder = any(term.key in _HELD_BY_ONE for term in old.terms if term.verb)
    return {
        "same subject": bool(old.subject) and old.subject == new.subject,
        "subject found": _share(old.subject, new.keys),
        "new subject found": _share(new.subject, old.keys),
        "subject missing": bool(old.subject) and old.subject.isdisjoint(new.keys),
        "other subject": pair.other_subject,
        "sibling subject": pair.sibling_subject,
        "narrower subject": pair.narrower_subject,
        "no subject": not old.subject,
        "rest found": _share(remainder, new.keys),
        "new holder": holder_changed and (one_holder or (definite and not any(t.lead for t in old.terms[:2]))),
        "new holder announced": holder_changed and (new.change or new.recency),
        "other qualifier": pair.other_qualifier,
        "added qualifier": any(t.lead in grammar.QUALIFYING and t.plain for t in pair.gained)
        and not any(t.lead for t in pair.lost),
        "commands": old.command and new.command,
    }


def _values(pair: Contrast) -> dict[str, float]:
    lost, gained = ([term for term in terms if not term.subject] for terms in (pair.lost, pair.gained))
    opposed = pair.opposed_values
    names = [[term for term in terms if term.sort in (NAME, CODE)] for terms in (lost, gained)]
    return {
        "other quantity": any(map(is_quantity, opposed)),
        "other date": any(term.sort == DATE for term in opposed),
        "other code": any(term.sort == CODE for term in opposed),
        "other of a sort": any(not is_quantity(term) and term.sort != CODE for term in opposed),
        "other name": all(names),
        "only values lost": bool(pair.lost) and all(term in opposed or term in names[0] for term in pair.lost),
        "only values gained": bool(pair.gained) and not any(t.plain or t.subject for t in pair.gained),
        "other measure": any(map(is_quantity, opposed)) and all(any(t.plain for t in s) for s in (lost, gained)),
        "own values": pair.new.change and bool(names[1]) and not names[0] and not opposed,
        "quantity dropped": any(is_quantity(term) and term not in opposed for term in lost),
        "same value": any(not t.plain and not t.subject and t.key in pair.shared for t in pair.old.terms),
        "plain swap": any(all(term.plain for term in old + new) for old, new in pair.swaps),
        "flipped": pair.flipped,
        "given up": pair.given_up,
        "other given up": any(term.given_up for term in pair.gained),
    }


def _verbs(reading: Reading) -> set[str]:
    return {term.key for term in reading.terms if term.verb}


def _predicates(pair: Contrast) -> dict[str, float]:
    old, new = pair.old, pair.new
    verbs = _verbs(old)
    return {
        "same verb": bool(verbs & pair.shared),
        "other verb": any(t.verb for t in pair.lost) and any(t.verb and t.plain for t in pair.gained),
        "many-valued": pair.many_valued and not pair.other_subject,
        "single-valued": bool(pair.shared & senses.SINGLE_VALUED),
        "both copulas": old.verb in grammar.COPULAS and new.verb in grammar.COPULAS,
        "indefinite": all("a" in each.words or "an" in each.words for each in (old, new)),
        "one place": old.verb in grammar.COPULAS and _same_phrase(pair) and not pair.other_subject,
        "same topic": pair.same_topic,
    }


def _same_phrase(pair: Contrast) -> bool:
    """All that differs stands in one phrase, as in "in the shed" and "in the garage"."""
    leads = {term.lead for term in pair.lost + pair.gained}
    return bool(pair.lost and pair.gained) and len(leads) == 1 and leads <= {"in", "on", "at"}


def _wording(pair: Contrast) -> dict[str, float]:
    old, new = pair.old, pair.new
    return {
        "change": new.change,
        "recency": new.recency,
        "addition": new.addition,
        "old past": old.past,
        "new past": new.past and not old.past,
        "ending": new.change and any(term.key in _ENDINGS for term in new.terms) and len(pair.shared) > 0,
        "no cue": not new.change and not new.recency,
    }


def _states(pair: Contrast) -> dict[str, float]:
    old, new = pair.old, pair.new
    passing, outcome = grammar.PASSING.search(" ".join(old.words)), grammar.OUTCOME.search(" ".join(new.words))
    ended = passing and passing[0] not in new.words
    qualifiers = [term.key for term in old.terms if term.subject][:-1]
    return {
        "passing state": bool(ended),
        "outcome": bool(outcome and outcome[0] not in old.words),
        "state ended": bool(ended and outcome),
        "old denies": old.negative,
        "new denies": new.negative,
        "denial lifted": old.negative and not new.negative,
        "shared denied": any(term.negated and term.key in pair.shared for term in new.terms),
        "other denied": any(term.negated for term in pair.gained),
        "second clause": any(term.clause for term in pair.gained),
        "roles changed": not pair.roles_kept,
        "subject's qualifier lost": not pair.shared.issuperset(qualifiers),
        "subject lost": any(term.subject for term in pair.lost),
        "subject gained": any(term.subject for term in pair.gained),
        "value lost": any(not term.plain for term in pair.lost),
        "value gained": any(not term.plain for term in pair.gained),
        "last term kept": bool(old.terms) and old.terms[-1].key in pair.shared,
        "rivals": pair.has_rivals,
        "quantities differ": all(any(map(is_quantity, terms)) for terms in (pair.lost, pair.gained)),
        "substituted": pair.substituted,
        "shuffled": not pair.recast,
        "value unanswered": any(not t.plain and not t.subject for t in pair.lost)
        and all(term.plain for term in pair.gained),
        "other preposition": bool({t.lead for t in pair.lost} - {""} - {t.lead for t in pair.gained}),
        "same preposition": bool({t.lead for t in pair.lost} & {t.lead for t in pair.gained} - {""}),
        "shared pushed aside": any(t.lead and t.key in old.subject and not t.given_up for t in new.terms),
        "rest lost": not any(t.key in pair.shared and not t.subject and not t.light for t in old.terms),
        "shared": min(len(pair.shared), 5) / 5,
        "old command": old.command,
        "old indefinite": "a" in old.words or "an" in old.words,
        "both past": old.past and new.past,
        "both dated": old.dated and new.dated,
        "unasserted": new.unasserted or new.bygone,
    }


def _combinations(found: dict[str, float]) -> dict[str, float]:
    """What a linear model cannot see for itself."""
    cue = max(found["change"], found["recency"])
    value = max(found[f"other {each}"] for each in ("quantity", "code", "name", "of a sort"))
    apart = max(found[each] for each in ("other subject", "narrower subject", "other qualifier", "several swaps"))
    return {
        "cue and coverage": cue * found["old covered"],
        "cue and rest": cue * found["rest found"],
        "cue and value": cue * value,
        "cue and topic": cue * found["same topic"],
        "cue about something else": cue * (1 - value) * (found["rest found"] == 0) * (1 - found["same topic"]),
        "value of the same thing": value * (1 - apart) * (1 - found["many-valued"]),
        "value of another thing": value * apart,
        "many-valued name": found["many-valued"] * (1 - found["other quantity"]) * (1 - found["flipped"]),
        "plain denial": found["flipped"] * found["old covered"] * (1 - apart) * (1 - found["one swap"]),
        "only the value differs": found["same subject"]
        * found["one swap"]
        * value
        * (1 - found["many-valued"])
        * (1 - found["indefinite"])
        * (1 - apart),
        "single-valued swap": found["single-valued"] * found["one swap"] * (1 - apart),
        "cue and subject": cue * found["subject found"] * (1 - apart),
        "no sign of change": (1 - value) * (1 - cue) * (1 - found["flipped"]) * (1 - bool(found["one swap"])),
    }
