"""A simple model of a store. Every claim has a word of its own, by which it can be followed anywhere."""

import re
from dataclasses import dataclass, field
from itertools import product

from engram.core.kinds import Status

_WORD = re.compile(r"zq[b-d][f-t][f-t]x", re.IGNORECASE)
_WORDS = [f"zq{''.join(letters)}x" for letters in product("bcd", "fghjklmnpt", "fghjklmnpt")]
# Each is of a sort that the gate keeps, and two of one wording may be taken for a change or a conflict.
WORDINGS = (
    "We decided to run staging on port {number} of {word}.",
    "Never deploy the {word} service without ticket {number}.",
    "I prefer the {word} editor with {number} columns.",
)


def words_in(anything):
    return {word.lower() for word in _WORD.findall(repr(anything))}


def pick(choices, number):
    choices = list(choices)
    return choices[number % len(choices)] if choices else None


@dataclass(frozen=True)
class Claim:
    word: str
    text: str
    namespace: str


@dataclass
class Model:
    claims: list = field(default_factory=list)
    versions: dict = field(default_factory=dict)
    """Every stored version by its id, oldest first."""
    turns: set = field(default_factory=set)
    erased: set = field(default_factory=set)
    """Ids that may never return."""
    erased_texts: list = field(default_factory=list)
    forgotten: set = field(default_factory=set)
    """Words that may not return until they are remembered anew."""

    def new_claim(self, namespace, wording):
        word = _WORDS[len(self.claims)]
        self.claims.append(Claim(word, wording.format(word=word.title(), number=5000 + len(self.claims)), namespace))
        return self.claims[-1]

    def own(self, agent):
        return [each for each in self.claims if each.namespace == agent]

    def readable(self, agent):
        return [each for each in self.versions.values() if each.namespace in (agent, "shared")]

    def current(self, agent, project):
        here = (each for each in self.readable(agent) if each.project in (None, project))
        return [each for each in here if each.status is not Status.SUPERSEDED]

    def holder(self, namespace, project, key):
        place = (namespace, project, key)
        found = (each for each in self.current(namespace, project) if (each.namespace, each.project, each.key) == place)
        return next(found, None)

    def with_history(self, id_):
        earlier = (each.id for each in self.versions.values() if each.superseded_by == id_)
        return {id_}.union(*map(self.with_history, earlier))

    def erase(self, ids):
        """A word is forgotten once no version says it."""
        gone = [self.versions.pop(id_).text for id_ in ids]
        self.erased |= set(ids)
        self.erased_texts += gone
        self.forgotten |= words_in(gone) - words_in([each.text for each in self.versions.values()])

    def barred_from(self, namespace):
        return self.forgotten | {each.word for each in self.claims if each.namespace not in (namespace, "shared")}
