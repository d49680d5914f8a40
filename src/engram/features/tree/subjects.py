"""Groups memories by subject. The name comes first: a memory goes where a reader of the names would look for it."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from engram.features.tree import names
from engram.features.tree.headings import capitalised, terms_of
from engram.features.tree.names import SPELT, Leaf
from engram.language.encoder import Floats
from engram.language.words import content_terms

SMALLEST = 2  # the fewest memories that get a branch
_LEADING_PAIR, _LEADING_WORD = 3, 5  # so many memories must lead with a phrase before it may name a branch
_DOUBTFUL = 0.65  # the most that words can tell which often mean something else
_LONGEST_ACRONYM = 3
_SURE, _UNSURE, _OWN = range(3)  # the words that lead to a name: those of its common subject, and its own
_SAMPLE = 1500
_MOST_PHRASES = 80
_FITS, _AT_HOME = 0.45, 0.65  # a memory may join a branch; it wants no other
_LIKENESS = 2.0  # the weight of being like a branch's memories, beside saying its name
_MOST_UNLIKE = 0.05  # being unlike them costs no more than this
_COHESIVE = 0.25  # how alike, by that weight, the memories that a single word names must be
_CROWD, _FITS_IN_CROWD = 1000, 0.25  # among so many, a likely branch serves a memory better than none
_RELATED = 0.8  # "Test commands" also stands for testing, though less
_TOO_COMMON = 0.6  # a phrase that more of the memories say sets nothing apart
_AS_A_NOUN = 0.3  # the share of its uses in which a single word must look like a noun
_LEAST_GAIN, _LEAST_SHARE = 1.0, 0.007  # what a new branch must add to the fit, in all and for each memory
# How well a name leads to its subject, beside a common subject's 1.
_PAIR, _PROPER, _PLAIN = 1.1, 0.75, 0.45
# Alone, these could be about anything.
_VAGUE = content_terms("""
    code page surface family system data value function method class object name line number case state model level
    issue problem task step process service user team group feature support option result version source base field
    form format flow mode point place area design structure output input message command tool app application
""")


class Subject(NamedTuple):
    name: str
    centre: Floats | None = None
    """The mean vector of its branch, if it has one."""


@cache
def _common() -> dict[str, dict[str, int]]:
    """For each common subject, the words that point to it. Not their stems: a commitment is no commit."""
    lines = files(__package__).joinpath("subjects.tsv").read_text("utf-8").splitlines()[1:]
    return {
        name: {
            SPELT + form: sort
            for words, sort in ((doubtful, _UNSURE), (sure, _SURE))
            for word in words.split()
            for form in _forms(word)
        }
        for name, sure, doubtful in (line.split("\t") for line in lines)
    }


def _forms(word: str) -> set[str]:
    stems = (word.removesuffix("e"), word + word[-1]) if len(word) > _LONGEST_ACRONYM else ()
    return {word, f"{word}s", f"{word.removesuffix('y')}ies", *(each + end for each in stems for end in ("ed", "ing"))}


@lru_cache(maxsize=4096)
def _cues(name: str) -> tuple[dict[str, int], float]:
    """The words that point to the common subject which this name stands for, and how well it does."""
    spelt, terms = {SPELT + word for word in name.lower().split()}, terms_of(name)
    for common, cues in _common().items():
        if terms and terms <= terms_of(common):
            return cues, 1
    for common, cues in _common().items():
        if (terms & terms_of(common) or len(terms) <= 2) and any(cues.get(word) == _SURE for word in spelt):
            return cues, _RELATED
    return {}, 0


def saying(leaves: Sequence[Leaf], wanted: Sequence[str]) -> Floats:
    """For each memory and name, from 0 to 1: how plainly it says the name, or words that point to it."""
    own = [set() if name in _common() else terms_of(name) or content_terms(name) for name in wanted]
    leads: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for at, name in enumerate(wanted):
        for word, sort in (_cues(name)[0] | dict.fromkeys(own[at], _OWN)).items():
            leads[word].append((sort, at))
    told, held = np.zeros((2, 3, len(leaves), len(wanted)), np.float32)
    for row, leaf in enumerate(leaves):
        for word, mention in leaf.words.items():
            for sort, at in leads.get(word, ()):
                told[sort, row, at] += (1 - told[sort, row, at]) * mention
                held[sort, row, at] += 1
    pointed = (1 - (1 - told[_SURE]) * (1 - _DOUBTFUL * told[_UNSURE])) * [_cues(name)[1] for name in wanted]
    said: Floats = np.maximum(pointed, told[_OWN] * (held[_OWN] / [len(terms) or 1 for terms in own]) ** 2)
    return said


def _fit(leaves: Sequence[Leaf], subjects: Sequence[Subject], usual: Floats | None) -> tuple[Floats, Floats]:
    """What `saying` gives, and how much more a memory is like those of the subject than like the `usual` one."""
    said = saying(leaves, [each.name for each in subjects])
    rows = [row for row, leaf in enumerate(leaves) if leaf.vector is not None]
    found = np.zeros_like(said)
    if usual is None or not rows:
        return said, found
    vectors = np.stack([leaf.vector for leaf in leaves if leaf.vector is not None])
    votes = said[rows] ** 2 * np.array([leaves[row].is_trusted for row in rows])[:, None]
    # Not the @ operator, whose threads would take the cores from recall.
    typical = np.einsum("rd,d->r", vectors, usual)[:, None]
    with_others = np.einsum("rd,cd->rc", vectors, np.einsum("rc,rd->cd", votes, vectors)) - votes
    likeness = (with_others + typical * 0.1) / (votes.sum(axis=0) - votes + 0.1)
    for at, subject in enumerate(subjects):
        if subject.centre is not None:
            likeness[:, at] = np.einsum("rd,d->r", vectors, subject.centre)
    found[rows] = _LIKENESS * np.maximum(likeness - typical, -_MOST_UNLIKE)
    return said, found


def choose(
    leaves: Sequence[Leaf], present: Sequence[Subject], usual: Floats | None, taken: Collection[str], most: int
) -> list[Subject]:
    """New subjects for trusted memories, each adding most to those before it. `taken` are the names around."""
    leaves = leaves[:: math.ceil(len(leaves) / _SAMPLE)]
    used = {term for name in taken for term in terms_of(name)}
    worth = dict.fromkeys(_common(), 1.0) | _own_phrases(leaves)
    covered = {cue for name, cues in _common().items() if not _repeats(name, used) for cue in cues}
    offered = [
        Subject(name)
        for name in worth
        if not _repeats(name, used) and (name in _common() or SPELT + name.lower() not in covered)
    ]
    said, like = _fit(leaves, [*present, *offered], usual)
    fit = np.where(said + like < _FITS, 0, said + like)
    # A word is no subject if the memories that say it have little else in common.
    cohesion = ((like * said).sum(axis=0) / np.maximum(said.sum(axis=0), 1e-6))[len(present) :]
    best, fit = fit[:, : len(present)].max(axis=1, initial=0), fit[:, len(present) :]
    fit[best >= _AT_HOME] = 0
    weights, chosen = np.array([worth[each.name] for each in offered]), list[Subject]()
    weights[(weights < 1) & (cohesion < _COHESIVE)] = 0
    while offered and len(chosen) < most:
        # What has a branch already counts for little: a second place to look for it helps nobody.
        gains = np.where(best[:, None] > 0, np.maximum(fit - best[:, None], 0) / 2, fit).sum(axis=0) * weights
        gains[(fit > best[:, None]).sum(axis=0) < SMALLEST] = 0
        if gains[at := int(gains.argmax())] < max(_LEAST_GAIN, _LEAST_SHARE * len(leaves)):
            break
        chosen.append(offered[at])
        best, used = np.maximum(best, fit[:, at]), used | terms_of(offered[at].name)
        weights[[_repeats(each.name, used) for each in offered]] = 0
    return chosen


def _repeats(name: str, used: set[str]) -> bool:
    return not used.isdisjoint(terms_of(name) - {"code"}) or not terms_of(name)


def _own_phrases(leaves: Sequence[Leaf]) -> dict[str, float]:
    """Those that several memories lead with, and how well each would name a branch."""
    group = [leaf.phrases for leaf in leaves]
    leading = Counter(terms for phrases in group for terms, phrase in phrases.items() if phrase.weight >= 1)
    nouns = Counter(terms for phrases in group for terms, phrase in phrases.items() if phrase.is_noun)
    found = {}
    for terms, count in leading.most_common(_MOST_PHRASES):
        is_noun = nouns[terms] >= _AS_A_NOUN * count and terms[0] not in _VAGUE
        is_usual = count >= _LEADING_PAIR if len(terms) > 1 else count >= _LEADING_WORD and is_noun
        if is_usual and count <= _TOO_COMMON * len(group):
            written = names.written(group, terms)
            is_plain = written.isalpha() and written.islower()
            if len(terms_of(written)) == len(terms) and not names.is_modifier(written):
                found[capitalised(written)] = _PAIR if len(terms) > 1 else _PLAIN if is_plain else _PROPER
    return found


def assign(
    leaves: Sequence[Leaf],
    present: Sequence[Subject],
    new: Sequence[Subject],
    usual: Floats | None,
    together: Collection[Sequence[int]],
) -> Mapping[str, list[Leaf]]:
    """By a subject's name, the memories that fit it best. The rows of each of `together` go to one place."""
    subjects, trusted = [*present, *new], np.array([leaf.is_trusted for leaf in leaves])
    fit, least = np.add(*_fit(leaves, subjects, usual)), _FITS if len(leaves) <= _CROWD else _FITS_IN_CROWD
    for rows in together:
        fit[rows] = fit[rows].mean(axis=0)
    while True:
        best = np.where(fit.max(axis=1) >= least, fit.argmax(axis=1), -1)
        sizes = Counter(best[trusted].tolist())
        if not (small := [at for at in range(len(present), len(subjects)) if 0 < sizes[at] < SMALLEST]):
            break
        fit[:, min(small, key=sizes.__getitem__)] = 0
    kept = (at for at in range(len(subjects)) if sizes[at] or at < len(present))
    return {subjects[at].name: [leaves[row] for row in np.flatnonzero(best == at).tolist()] for at in kept}
