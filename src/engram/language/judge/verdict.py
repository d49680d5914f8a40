"""Says how a new statement relates to a stored one. The network gives odds, and coverage.py what they may lead to."""

from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from engram.core.kinds import Kind
from engram.language.foreign import telling_terms
from engram.language.judge import coverage, english
from engram.language.judge.contrast import Contrast, is_quantity
from engram.language.judge.model import Meanings, Odds, Sight, gather, shipped_networks
from engram.language.judge.pieces import CODE
from engram.language.judge.statements import Reading, read, sentences
from engram.language.judge.unread import differ_in_another_language, is_unreadable
from engram.language.words import content_terms

LONGEST_STATEMENT = 320  # in characters; a longer text is a note
_OPENING = 400  # how far into a note it may say that it revises another
_CLAIMS_COMPARED = 2  # of a note's new sentences
_OUTRIGHT = 0.9  # the strength of what the wording alone shows
_AKIN, _ON_TOPIC = 0.42, 0.4  # cosines
_PLAIN_TERMS, _REPORT_TERMS = 6, 9  # the most terms in a plain statement, and in a report of news
_STATES_THE_PRESENT = frozenset({"now", "nowadays", "since", "currently", "days"})
_SAME_FROM = 0.6  # from this probability up, a rewording is folded into the stored memory
_REWORDED_FROM = 0.65  # a looser rewording becomes the next version
_PARAPHRASED_FROM = 0.75  # so does a free paraphrase, but only when compared word by word
_REPLACES_FROM = 0.75  # a change supersedes with nobody asked
_SURELY_REPLACES_FROM = 0.8  # so does a change in any words, but only when compared word by word
_FOLLOWS_FROM = 0.16  # recall gives both, the newer first
_LOOK_CLOSER = 0.8  # from this cosine up, a pair is always compared word by word
_DISMISSED = 0.06  # otherwise it is not, if a first look gives it less chance than this
_SAME_WORDS = 0.6  # the overlap from which recall gives both of two statements in another language
_NOTE_REPLACES = 0.6  # how close a long note must be to one that it says it replaces
_NOTE_REFERRED = 0.34  # the same, for recall to give both
_NOTE_CONFLICTS = 0.5  # the same for two long notes, if neither says so


class Relation(StrEnum):
    SAME = "same"
    EXTENDS = "extends"  # The new statement says all of the old one, and more.
    CONTAINED = "contained"  # The old one already says all of the new one.
    REPLACES = "replaces"  # It changes all that the old one says.
    AMENDS = "amends"  # It changes a part.
    CONFLICTS = "conflicts"  # They disagree, and nothing shows that the old one has ended.
    FOLLOWS = "follows"  # It may change the old one, or both may hold.
    UNRELATED = "unrelated"


AGREEING = (Relation.SAME, Relation.EXTENDS, Relation.CONTAINED)
DISAGREEING = (Relation.REPLACES, Relation.AMENDS, Relation.CONFLICTS)


@dataclass(frozen=True)
class Statement:
    text: str
    title: str = ""
    kind: Kind = Kind.FACT
    kind_stated: bool = False


@dataclass(frozen=True)
class Verdict:
    """`strength` runs from 0 to 1. `reason` quotes neither text, so it may outlive a `forget`."""

    relation: Relation
    strength: float
    reason: str


_BOTH_TRUE = Verdict(Relation.UNRELATED, 0.0, "both can be true")


def judge(old: Statement, new: Statement, similarity: float | None, meanings: Meanings | None = None) -> Verdict:
    """`similarity` is the cosine of the sentence vectors, or None without an encoder. `meanings` looks closer."""
    if old.text.rstrip(". ").split() == new.text.rstrip(". ").split():
        return Verdict(Relation.SAME, 1.0, "the same words")
    are_short = max(len(old.text), len(new.text)) <= LONGEST_STATEMENT
    is_doubted = are_short and (is_unreadable(old.text) or is_unreadable(new.text))
    if is_doubted or differ_in_another_language(old.text, new.text):
        return _unread(old.text, new.text)
    if not are_short:
        verdict = _judge_notes(old, new, similarity)
    else:
        verdict = _judge_sentences(old.text, new.text, similarity, meanings)
    agrees = verdict.relation in AGREEING
    if agrees and coverage.differ_in_case(old.text, new.text):
        return Verdict(Relation.FOLLOWS, _OUTRIGHT, "a name differs in case")
    if not agrees and all(each.kind is Kind.EVENT and each.kind_stated for each in (old, new)):
        return _BOTH_TRUE
    return verdict


def _unread(old: str, new: str) -> Verdict:
    """Any word may be a negation, so both stay. If they have most words in common, recall gives both."""
    overlap = _overlap(*(frozenset(telling_terms(each)) for each in (old, new)))
    return Verdict(Relation.FOLLOWS, overlap / 2, "it may be a change") if overlap >= _SAME_WORDS else _BOTH_TRUE


def _judge_sentences(old: str, new: str, similarity: float | None, meanings: Meanings | None = None) -> Verdict:
    pair = Contrast(read(old), read(new))
    if is_ruled_out(pair, similarity):
        return _BOTH_TRUE
    evidence = gather(pair, similarity)
    odds = shipped_networks()[evidence.sight].predict(evidence)
    verdict = relate(pair, odds, evidence.sight, similarity)
    # Most look-alikes are plainly something else, and are not worth encoding again.
    is_plain = verdict is _BOTH_TRUE and (1 - odds.both) * pair.focus < _DISMISSED
    if meanings is None or (is_plain and similarity is not None and similarity < _LOOK_CLOSER):
        return verdict
    evidence = gather(pair, similarity, (meanings(old), meanings(new)))
    return relate(pair, shipped_networks()[Sight.VECTORS].predict(evidence), Sight.VECTORS, similarity)


def is_ruled_out(pair: Contrast, similarity: float | None = None) -> bool:
    """Whether the two cannot be about one and the same present state."""
    old, new = pair.old, pair.new
    # Rows such as "Host: web1; Role: cache" are named by their first field.
    are_rows = all(each.words.count(":") > 1 and ";" in each.words for each in (old, new))
    other_row = are_rows and all(any(not term.clause for term in terms) for terms in (pair.lost, pair.gained))
    only_supposes = old.unasserted != new.unasserted and not _tells_of_a_past_change(new)
    recalls = new.bygone and not old.bygone and not new.change and "now" not in new.words and pair.lost and pair.gained
    return bool(pair.other_label or other_row or only_supposes or recalls or _are_strangers(pair, similarity))


def _tells_of_a_past_change(reading: Reading) -> bool:
    """As in "Moved to Leeds, might stay a year"."""
    happened = reading.past and reading.verb not in english.AUXILIARIES
    return happened and reading.change and any(term.clause for term in reading.terms)


def _are_strangers(pair: Contrast, similarity: float | None) -> bool:
    """The network has seen only pairs with something in common, so it guesses at the rest."""
    old, new = pair.old, pair.new
    if old.foreign or new.foreign:
        return 2 * len(pair.shared) < min(len(old.keys), len(new.keys)) or not pair.shared
    if pair.of_a_sort or new.change or new.recency or new.past or similarity is None or similarity >= _AKIN:
        return False
    words = [term for term in old.terms if term.key in pair.shared and not term.light and not is_quantity(term)]
    speaker, named = (old, new) if old.persons else (new, old)
    of_another = speaker.persons and not speaker.subject and named.subject and not named.persons
    return not words or bool(of_another and all(term.verb for term in words))


def relate(pair: Contrast, odds: Odds, sight: Sight, similarity: float | None) -> Verdict:
    """For two short statements that are not ruled out."""
    has_vectors = sight is Sight.VECTORS  # only they can vouch for words that the rules cannot place
    return _agreement(pair, odds, has_vectors) or _change(pair, odds, similarity, has_vectors)


def _agreement(pair: Contrast, odds: Odds, has_vectors: bool) -> Verdict | None:
    old, new = pair.old, pair.new
    if not coverage.are_parallel(pair):
        return None
    if pair.roles_kept:
        if not pair.lost and not pair.gained:
            return Verdict(Relation.SAME, max(odds.same, _OUTRIGHT), "the same terms in the same roles")
        if odds.same >= _SAME_FROM and coverage.only_wording_differs(pair):
            return Verdict(Relation.SAME, odds.same, "the same claim in other words")
        if not pair.lost and coverage.adds_detail(pair.gained, old, new) and "now" not in new.words:
            return Verdict(Relation.EXTENDS, 0.8, "the same claim with more detail")
        is_less = new.keys <= old.keys and not new.recency and coverage.only_trails(pair)
        if is_less and coverage.adds_detail(pair.lost, new, old):
            return Verdict(Relation.CONTAINED, 0.8, "the stored memory already says this")
    is_close = pair.roles_kept and not pair.lost
    is_likely = odds.same > _REWORDED_FROM if is_close else has_vectors and odds.same > _PARAPHRASED_FROM
    if is_likely and coverage.is_reworded(pair):
        # Less sure than a duplicate, so the new wording is the one that stays in use.
        return Verdict(Relation.EXTENDS, odds.same, "the same claim, reworded")
    return None


def _change(pair: Contrast, odds: Odds, similarity: float | None, has_vectors: bool) -> Verdict:
    old, new = pair.old, pair.new
    are_events = old.past and new.past and {"correction", "actually"}.isdisjoint(new.words)
    if are_events and not (new.change or (not old.dated and (pair.flipped or "choos" in old.keys))):
        return _BOTH_TRUE
    if not are_events and (clash := coverage.clash(pair)):
        chance = max(odds.replaces, _OUTRIGHT * clash.is_outright)
        reason = "one denies what the other says" if pair.flipped else "the same subject with another value"
        is_likely = has_vectors and chance > _SURELY_REPLACES_FROM if clash.is_of_words else chance > _REPLACES_FROM
        is_sure = clash.excludes and is_likely
        if is_sure and clash.is_whole:
            return Verdict(Relation.REPLACES, chance, reason)
        if is_sure:
            return Verdict(Relation.AMENDS, chance, f"{reason}, in part")
        return Verdict(
            Relation.CONFLICTS if clash.is_whole and not clash.is_of_words else Relation.FOLLOWS, chance, reason
        )
    if coverage.one_lifts_the_other(pair):
        return Verdict(Relation.CONFLICTS, _OUTRIGHT, "one lifts the rule that the other sets")
    chance = odds.replaces * pair.focus
    if chance >= _OUTRIGHT and not are_events and coverage.reports_on_the_subject(pair):
        return Verdict(Relation.AMENDS, chance, "the new one reports a change to the same subject")
    if _may_change(pair, odds, similarity):
        is_akin = pair.of_a_sort or (pair.same_topic and not old.subject and bool(old.persons & new.persons))
        return Verdict(Relation.FOLLOWS, (chance + (similarity or chance) + is_akin) / 3, "it may be a change")
    return _BOTH_TRUE


def _may_change(pair: Contrast, odds: Odds, similarity: float | None) -> bool:
    """The network misses most what is told in other words, or touches one part of several, so those need less."""
    if not pair.lost and not pair.gained:
        return len(pair.shared) > 1
    if _is_another_case(pair):
        return False
    old = pair.old
    if pair.of_a_sort and pair.new.change and pair.focus == 1:
        return True
    if _announces_news_of(pair, similarity):
        return True
    is_named = any(term.key in pair.shared and not term.light and term.word not in old.cues for term in old.terms)
    is_plain = len(old.terms) <= _PLAIN_TERMS and not old.negative and not any(term.clause for term in old.terms)
    if not (is_named or is_plain or (similarity or 0) >= _AKIN):
        return False
    if pair.old.change and pair.new.change and pair.substituted and not pair.other_subject:
        return True
    has_rivals = any(term.sort != CODE for term in pair.rivalled)
    is_near = pair.same_topic or pair.given_up or has_rivals or (similarity or 0) >= _AKIN
    # "We switched to pnpm" does not say from what.
    is_elliptic = pair.new.change and all(t.lead == "to" or t.light or t.word in pair.new.cues for t in pair.new.terms)
    if is_elliptic and (similarity or 0) >= 0.6 * _AKIN and not pair.old.past:
        return True
    if pair.new.change or (pair.new.recency and not pair.new.addition):
        return odds.replaces >= _FOLLOWS_FROM / 2 if is_near else odds.replaces * pair.focus >= _FOLLOWS_FROM
    is_swap = len(pair.swaps) == 1 and not any(term.subject for term in pair.lost + pair.gained)
    if is_swap and pair.old.subject and not pair.many_valued and (similarity or 0) >= _LOOK_CLOSER:
        return True
    return (is_near or len(pair.shared) > 1) and odds.replaces * pair.focus >= _FOLLOWS_FROM


def _is_another_case(pair: Contrast) -> bool:
    """One frame with two places filled otherwise, as when another service listens on another port."""
    has_one_frame = pair.old.verb == pair.new.verb and len(pair.shared) > 1
    sides = (pair.lost, pair.gained)
    other_value = all(any(not term.subject and term.word not in pair.new.cues for term in side) for side in sides)
    return has_one_frame and ((pair.other_subject and other_value) or (len(pair.swaps) > 1 and not pair.new.change))


def _announces_news_of(pair: Contrast, similarity: float | None) -> bool:
    """A short report that something has changed, on the topic of the old statement, whatever its words."""
    new = pair.new
    is_report = new.change or (new.recency and not pair.old.past and not _STATES_THE_PRESENT.isdisjoint(new.words))
    is_on_topic = (similarity or 0) >= _ON_TOPIC or (new.change and len(pair.shared) > 1)
    return is_report and is_on_topic and not new.addition and len(new.terms) <= _REPORT_TERMS


class _Note(NamedTuple):
    claims: dict[str, frozenset[str]]
    """Each sentence, and its terms."""
    run: str
    """The sentences in order, each between line breaks."""
    terms: frozenset[str]
    refers_back: bool


@lru_cache(maxsize=256)
def _note(text: str) -> _Note:
    found = [" ".join(each.split()).rstrip(".") for each in sentences(text)]
    claims = {each: frozenset(content_terms(each)) for each in found}
    refers_back = bool(english.REFERENCE.search(text[:_OPENING].lower()))
    return _Note(claims, "\n".join(["", *found, ""]), frozenset[str]().union(*claims.values()), refers_back)


def _judge_notes(old: Statement, new: Statement, similarity: float | None) -> Verdict:
    """A long note makes many claims, so only a note that says so, and speaks to each of them, replaces it."""
    before, after = _note(old.text), _note(new.text)
    if after.run.startswith(before.run):
        relation = Relation.SAME if before.run == after.run else Relation.EXTENDS
        return Verdict(relation, _OUTRIGHT, "it repeats every sentence of the stored note")
    if before.run.startswith(after.run) and not english.CHANGE.search(old.text.lower()):
        return Verdict(Relation.CONTAINED, _OUTRIGHT, "the stored note already says this")
    wording = _overlap(before.terms, after.terms)
    titles = _overlap(_note(old.title).terms, _note(new.title).terms)
    closeness = min(1.0, (2 * wording + titles + (3 * wording if similarity is None else similarity)) / 3)
    refers_back = after.refers_back or _note(new.title).refers_back
    if refers_back and closeness >= _NOTE_REPLACES and similarity is not None:
        is_whole = all(len(terms - after.terms) <= len(terms) / 4 for terms in before.claims.values())
        return Verdict(Relation.REPLACES if is_whole else Relation.AMENDS, closeness, "it says that it revises a note")
    verdicts = _on_new_sentences(before, after)
    if any(each.relation is Relation.REPLACES for each in verdicts):
        return Verdict(Relation.AMENDS, 0.6, "it changes a sentence of the stored note")
    are_long = min(len(old.text), len(new.text)) > LONGEST_STATEMENT
    is_close = closeness >= _NOTE_REFERRED if refers_back else are_long and closeness >= _NOTE_CONFLICTS
    if is_close or any(each.relation in (*DISAGREEING, Relation.FOLLOWS) for each in verdicts):
        return Verdict(Relation.FOLLOWS, closeness / 2, "it may be a later version of the same note")
    return _BOTH_TRUE


def _overlap(first: frozenset[str], second: frozenset[str]) -> float:
    return 2 * len(first & second) / (len(first) + len(second) or 1)


def _on_new_sentences(before: _Note, after: _Note) -> list[Verdict]:
    """Only the first few, each against the likest that is gone, which keeps the cost linear."""
    fresh = [claim for claim in after.claims if claim not in before.claims and len(claim) <= LONGEST_STATEMENT]
    gone = [claim for claim in before.claims if claim not in after.claims and len(claim) <= LONGEST_STATEMENT]
    verdicts = []
    for claim in fresh[:_CLAIMS_COMPARED] if gone else ():
        overlap, likest = max((_overlap(before.claims[each], after.claims[claim]), each) for each in gone)
        if overlap >= (0.2 if read(claim).change and len(after.claims) == 1 else 0.4):
            verdicts.append(_judge_sentences(likest, claim, None))
    return verdicts
