"""What of an old statement a new one speaks to. Nothing leaves use on odds alone: these rules must agree."""

import re
from itertools import takewhile
from typing import NamedTuple

from engram.language.judge import english
from engram.language.judge.contrast import Contrast, is_quantity, rivals
from engram.language.judge.pieces import CODE, DATE, NAME, NUMBER, TIME, VERSION
from engram.language.judge.statements import Reading, Term
from engram.language.words import stem

_CONDITIONS = english.stems(" ".join(english.CONDITIONS))
_MODALS = english.stems("can need fine alright")
_REASONS = ("because", "since", "due")
_THE_ONE = re.compile(r"\b(?:is|are) (?:the|our|my)\b")
_TOKEN = re.compile(r"`[^`\n]{1,200}`|[^\s`,;()\"']+")
_CASED = re.compile(r"^[`-]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|\w[_/=.\\]\w")


class Clash(NamedTuple):
    """The two give different answers on one attribute of one subject."""

    is_whole: bool
    """The old statement says nothing else."""
    excludes: bool
    """The two answers cannot both hold."""
    is_outright: bool = False
    """The wording leaves no doubt, whatever the odds."""
    is_of_words: bool = False
    """The answers are ordinary words, of which the rules know nothing."""


def differ_in_case(one: str, other: str) -> bool:
    """Case counts in code, flags, paths and names such as AcmeProd, and not in prose or in "GitHub"."""
    first, second = ({token.rstrip(".!?:") for token in _TOKEN.findall(text)} for text in (one, other))
    spellings = {token.strip("`").lower(): token for token in first - second}
    return any(
        (twin := spellings.get(token.strip("`").lower()))
        and twin.strip("`") != token.strip("`")
        and (_CASED.search(token) or _CASED.search(twin))
        and stem(token.lower()) not in english.SORTS
        for token in second - first
    )


def clash(pair: Contrast) -> Clash | None:
    old, new = pair.old, pair.new
    # After a named subject, a pronoun points back to it.
    other_person = pair.other_person and not (new.subject and new.subject <= pair.shared)
    if old.foreign or new.foreign or old.unasserted or other_person or not pair.shared:
        return None
    if (new.addition and not new.change) or (new.verb in ("was", "were") and not old.past) or _light_swap(pair, True):
        return None
    lost = [term for term in pair.lost if term.word not in old.cues]
    news = _news(pair)
    if any(term.key in _CONDITIONS for term in news):
        return None
    left = {term.key for term in new.terms if term.given_up and new.change} & pair.shared
    if left:
        return _given_up(pair, left, lost, news, "instead" in new.words)
    if news and (
        left := {t.key for t in new.terms[-1:] if t.negated and t.clause and "not" in new.words} & pair.shared
    ):
        return _given_up(pair, left, lost, news, is_instead=True)
    if pair.flipped:
        return _denied(pair, lost, news)
    return _other_values(pair, lost, news) or _other_phrase(pair, lost, news)


def is_announced(new: Reading) -> bool:
    return new.change or new.recency


def reports_on_the_subject(pair: Contrast) -> bool:
    """The new statement announces a change, and to the very thing that the old one is about."""
    old, new = pair.old, pair.new
    is_same = bool(old.subject) and old.subject <= pair.shared and not any(term.subject for term in _news(pair))
    is_addition = new.addition or (pair.many_valued and not new.change)
    is_said = new.change or ("now" in new.cues and (pair.has_rivals or pair.shared != old.subject))
    return is_same and is_said and not is_addition and not pair.other_person


def one_lifts_the_other(pair: Contrast) -> bool:
    """As "Never force push" and "Force pushing is fine". Leave for a narrower case is an exception, and both hold."""
    (one, its_deed), (other, deed) = _ruling(pair.old), _ruling(pair.new)
    is_same = deed and deed == its_deed and not pair.turned_round and not _light_swap(pair, False)
    return bool(is_same) and {one, other} in ({"ban", "leave"}, {"duty", "waiver"})


def _ruling(reading: Reading) -> tuple[str, list[tuple[str, bool]]]:
    """Whether it bans, allows, demands or waives something, and the terms of that."""
    said = [term for term in reading.terms if term.word not in reading.cues]
    modals = _MODALS | ({"feel", "free"} if reading.words[:2] == ("feel", "free") else set())
    modal = next((term for term in reversed(said) if term.key in modals), None)
    deed = [term for term in said if term.key not in modals]
    # What the user may do says nothing of what their agent may.
    if not deed or reading.past or reading.unasserted or "i" in reading.words:
        return "", []
    terms = [(term.key, term.negated and term is not deed[0]) for term in deed if not term.light]
    if modal is None:
        is_order = reading.command or not {"must", "should", "never", "no", "avoid"}.isdisjoint(reading.words)
        return ("ban" if deed[0].negated else "duty") if is_order else "", terms
    if deed[0].negated:
        return "ban" if modal.word in ("can", "may") else "", terms
    return (("duty", "waiver") if modal.key == "need" else ("leave", "ban"))[modal.negated], terms


def _news(pair: Contrast) -> list[Term]:
    """What the new statement adds, without the wording of the change, its reason, and what follows in other clauses."""
    new = pair.new
    last = max(term.clause for term in new.terms if term.key in pair.shared)
    said = takewhile(lambda term: term.word not in _REASONS, pair.gained)
    news = [term for term in said if not (term.plain and term.word in new.cues) and not term.given_up]
    near = [t for t in news if t.clause <= last or t.lead in english.QUALIFYING or t.key in _CONDITIONS]
    return near if is_announced(new) and (near or pair.flipped or pair.given_up) else news


def _given_up(pair: Contrast, left: set[str], lost: list[Term], news: list[Term], is_instead: bool) -> Clash | None:
    """As in "We moved from npm to pnpm" or "Use pnpm, not npm", with nothing that confines it to somewhere else."""
    successor = [term for term in news if term.lead in ("to", "with") or is_instead]
    if len({_place(term) for term in news}) > 1 or (is_instead and any(_is_verb(pair.new, term) for term in news)):
        return None
    if pair.old.change or pair.old.negative or left <= pair.old.subject or news != successor:
        return None
    is_another = any(term.given_up and not term.clause and term.word not in pair.new.cues for term in pair.gained)
    confining = english.QUALIFYING - {term.lead for term in pair.old.terms if term.key in left}
    if is_another or any(term.subject or term.lead in confining for term in news):
        return None
    # "We use npm as the package manager" says no more than that npm is in use.
    is_whole = all(term.lead == "as" and not term.clause for term in lost) and _is_one_claim(pair.old)
    return Clash(is_whole, excludes=True, is_outright=is_whole and bool(successor))


def _denied(pair: Contrast, lost: list[Term], news: list[Term]) -> Clash | None:
    if news or pair.turned_round or _light_swap(pair, False) or any(term.subject for term in lost):
        return None
    spoken_to = {term.clause for term in pair.old.terms if term.key in pair.shared and not term.subject}
    if not spoken_to or (not is_announced(pair.new) and any(term.clause in spoken_to for term in lost)):
        return None
    return Clash(is_whole=not lost and pair.roles_kept, excludes=True, is_outright=not lost)


def _other_values(pair: Contrast, lost: list[Term], news: list[Term]) -> Clash | None:
    """Each new number, date or time answers an old one."""
    announced, rest, changed = is_announced(pair.new), list(lost), []
    for term in news:
        answered = [each for each in rest if is_quantity(each) and rivals(each, term) and _fits(pair, each, term)]
        if answered:
            changed.append(min(answered, key=lambda each: (each.sort != term.sort, each.lead != term.lead)))
            rest.remove(changed[-1])
        elif not (announced and term.key in english.CARRIERS and not term.subject):
            return None
    if not changed or any(term.subject and term.key not in english.CARRIERS for term in rest) or not pair.roles_kept:
        return None
    # A thing has one size or price. It can run on several days, listen on several ports and support several versions.
    is_one_of_many = any(term.sort in (DATE, TIME, VERSION) or (term.sort == NUMBER and term.lead) for term in changed)
    if is_one_of_many and pair.many_valued and "need" not in pair.shared:
        return None
    has_other_verb = any(term.light and term.key not in pair.shared for term in pair.new.terms)
    if not announced and (
        (has_other_verb and rest) or _light_swap(pair, False) or len({_place(each) for each in changed}) > 1
    ):
        return None
    is_the_one = pair.old.verb == "is" and not any(term.word.endswith("day") for term in changed)
    is_whole = all(term.verb and term.key in english.CARRIERS for term in rest)
    return Clash(is_whole, announced or is_the_one or not is_one_of_many, is_outright=pair.substituted)


def _other_phrase(pair: Contrast, lost: list[Term], news: list[Term]) -> Clash | None:
    """One name or short phrase stands where another stood."""
    old, new, announced = pair.old, pair.new, is_announced(pair.new)
    if not 0 < len(news) <= 3 or len({_place(term) for term in news}) > 1 or any(_is_verb(new, t) for t in news):
        return None
    fitting = [t for t in lost if t.subject == news[0].subject and _fits(pair, t, news[0]) and not _is_verb(old, t)]
    fitting.sort(key=lambda term: (not rivals(term, news[-1]), term.plain != news[-1].plain))
    before = [term for term in fitting if _place(term) == _place(fitting[0])]
    if not 0 < len(before) <= 3 or any(map(is_quantity, before + news)):
        return None
    rest = [term for term in lost if term not in before and not (term.verb and term.key in english.CARRIERS)]
    if news[0].subject:
        return None if rest else _other_holder(pair)
    if (
        pair.many_valued
        or (old.subject and old.subject <= english.ONE_OF_MANY)
        or any(t.subject for t in rest)
        or not pair.roles_kept
    ):
        return None
    are_of_a_sort = len(before) == len(news) == 1 and rivals(before[0], news[0]) and before[0].sort != CODE
    are_names = all(term.sort in (NAME, CODE) for term in before + news)
    is_the_one = old.words[0] in ("the", "my", "our") and old.verb == "is" and (not before[0].lead or announced)
    is_in_place = _shared_before(pair, old, before) == _shared_before(pair, new, news)
    is_the_one &= new.verb == "is" and is_in_place
    is_single = not old.command and not pair.shared.isdisjoint(english.SINGLE_VALUED)
    # "We use" and "it is" name no attribute.
    has_attribute = any(t.key in pair.shared and not t.subject and not t.light for t in old.terms)
    if are_of_a_sort or are_names:
        is_said = announced and (pair.same_topic or has_attribute)
        is_clash = are_of_a_sort or is_the_one or is_single or is_said
    else:
        is_clash = announced and is_in_place and has_attribute and before[0].lead == news[0].lead
    if not is_clash or (not announced and _light_swap(pair, False)):
        return None
    # In "the blue Honda" and "a Kia", one word answers two.
    is_whole = not rest and (are_names or len(before) <= len(news))
    excludes = announced or is_the_one or not pair.shared.isdisjoint(english.ONE_AT_A_TIME)
    is_of_words = not (are_of_a_sort or are_names)
    return Clash(is_whole, excludes, is_outright=is_the_one and not is_of_words, is_of_words=is_of_words)


def _shared_before(pair: Contrast, reading: Reading, run: list[Term]) -> set[str]:
    return {term.key for term in takewhile(lambda term: term not in run, reading.terms)} & pair.shared


def _is_verb(reading: Reading, term: Term) -> bool:
    """The reading counts whatever follows "is" as one."""
    is_participle = term.word.endswith(("ed", "ing")) or term.word in english.IRREGULAR
    return term.verb and term.plain and (reading.verb not in english.AUXILIARIES or is_participle)


def _other_holder(pair: Contrast) -> Clash | None:
    """Of a post that one holds at a time."""
    old = pair.old
    is_post = _THE_ONE.search(" ".join(old.words)) or any(t.verb and t.key in english.HELD_BY_ONE for t in old.terms)
    if not is_post or pair.sibling_subject or pair.narrower_subject:
        return None
    return Clash(is_whole=_is_one_claim(old), excludes=is_announced(pair.new))


def _is_one_claim(reading: Reading) -> bool:
    return not any(term.clause for term in reading.terms)


def _place(term: Term) -> tuple[bool, str, int]:
    return term.subject, term.lead, term.clause


def _fits(pair: Contrast, old: Term, new: Term) -> bool:
    """Whether the two stand in the same sort of phrase. "Moved to" answers any but "from" and "for"."""
    is_loose = is_quantity(old) and "" in (old.lead, new.lead)
    is_moved = pair.new.change and new.lead in ("to", "") and (is_quantity(old) or old.lead not in ("from", "for"))
    return old.lead == new.lead or is_loose or is_moved


def _light_swap(pair: Contrast, nouns_only: bool) -> bool:
    """Light words are interchangeable as verbs only: "the date" is not "the time"."""
    own = ([t for t in it.terms if t.key not in pair.shared and t.word not in it.cues] for it in (pair.old, pair.new))
    return all(any(term.light and not (nouns_only and term.verb) for term in terms) for terms in own)


def are_parallel(pair: Contrast) -> bool:
    """The same people, time, sign and roles, so that only added or missing terms can tell the two apart."""
    old, new = pair.old, pair.new
    if not pair.shared or pair.other_person or old.foreign or new.foreign or pair.flipped:
        return False
    was = [not {"was", "were", "had"}.isdisjoint(each.words) for each in (old, new)]
    simple = all(each.subject and each.verb not in english.AUXILIARIES for each in (old, new))
    tense = old.past != new.past and (was[0] != was[1] or simple)
    future = ("will" in old.words) != ("will" in new.words) and not old.dated
    mood = old.bygone != new.bygone or old.unasserted != new.unasserted or old.change != new.change
    return not (tense or future or mood or _light_swap(pair, len(pair.shared) > 1))


def only_wording_differs(pair: Contrast) -> bool:
    """As in "starts at 9" and "is at 9"."""
    if len(pair.lost) > 1 or len(pair.gained) > 1 or len(pair.shared) < 2 or pair.swaps or pair.new.recency:
        return False
    differing = pair.lost + pair.gained
    narrows = bool(pair.old.subject & pair.new.subject) and any(term.subject for term in differing)
    return not narrows and all(_is_wording(term) and term.key in english.CARRIERS for term in differing)


def is_reworded(pair: Contrast) -> bool:
    """The new one keeps every thing, name and value of the old one. Only the verb may be another."""
    old, new = pair.old, pair.new
    if len(pair.lost) > 1 or len(pair.gained) > 2 or len(pair.shared) < 2 or (new.recency and not old.recency):
        return False
    if pair.substituted or not pair.recast or pair.narrower_subject or old.layout or new.layout:
        return False
    if old.command and any(term.lead for term in pair.gained):
        return False
    if not pair.roles_kept and (pair.same_verb or pair.turned_round or len(pair.shared) > 4):
        return False
    is_kept = all(_is_verb(old, term) or term.key in english.CARRIERS for term in pair.lost)
    return is_kept and all(map(_is_wording, pair.lost + pair.gained))


def _is_wording(term: Term) -> bool:
    return term.plain and not term.clause and term.key not in _CONDITIONS and term.key not in english.SORTS


def adds_detail(extra: list[Term], short: Reading, long: Reading) -> bool:
    """Whether the extra terms add to the claim, and neither narrow it nor make it about something else."""
    if len(short.keys) < 2 or any(term.subject or term.key in _CONDITIONS or term.label for term in extra):
        return False
    if any(term.verb and not term.clause for term in extra) or not _keeps_its_shape(short, long):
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


def only_trails(pair: Contrast) -> bool:
    """A shorter list may be an update, so only a phrase or a clause at the end may be missing."""
    joined = any(pair.old.words.count(word) > pair.new.words.count(word) for word in ("and", "or", "but"))
    return not joined and all(
        not right and (run[0].lead or run[0].clause) for (_, right), run in pair.lost_gaps.items()
    )
