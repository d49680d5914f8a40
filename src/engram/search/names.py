"""What a short query names that neither its words' spelling nor the encoder would find.

That is an operator such as ?., a name that is spelt like a stop word, or a sort of tool: "which package manager?".
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from engram.db.database import Connection, Corpus
from engram.language.words import STOP_WORDS, Token, tokens
from engram.search import passages
from engram.search.catalog import Catalog, Mask, Shelf
from engram.search.query import Query, Word

_SHORT_QUERY = 12  # words
_MOST_SCANS = 2  # for operators, and for names: each reads every text
_OPERATOR = re.compile(r"""[`"']?([!#-&(-/:-@\[-^{-~]{2,4}?|[!#-&(-/:-@\[-^{-~])[`"']?[?,]?""")
# In quotes, as in "a for loop" or "may I use any?", or by its capitals.
_AS_A_NAME = re.compile(
    r"""(?<!\w)([`"'])(?P<quoted>[a-z]+)\1(?!\w)"""
    r"|\b(?:the|an?) (?P<noun>any|this|with|in|for|if|while|not|each|then) (?=\w)"
    r"|\b(?:use|using|avoid|allow|as) (?P<object>any)(?=\W*$| (?:in|for|as|here)\b)"
    r"|\b(?P<cased>IT|US|WHO|CAN|(?<=\w )Will)\b"
)
_TOOL_CREDIT = 0.9  # what the name of a sort counts for in a passage that names one of its tools
_LONGEST_SORT = 3  # words
_ASKS_WHICH = re.compile(r"(?i)\W*(?:which|what)\b")
_BESIDE_A_SORT = 2  # how many other telling words such a question may have
# Beside a sort's name these are a part of it, as in "CSS framework".
_GENERIC = frozenset(
    each.term
    for each in tokens("""
        tool tooling library lib framework platform service provider system product software solution backend app
        engine stack vendor sdk toolkit server data message code programming relational project team company
        standard default preferred set
    """)
)


@dataclass(frozen=True)
class NameFinder:
    """Needs the catalog's lock."""

    db: Connection
    corpus: Corpus
    namespaces: Collection[str]
    catalog: Catalog
    shelf: Shelf

    def add_to(self, query: Query) -> None:
        if len(chunks := query.text.split()) > _SHORT_QUERY:
            return
        marks = [found[1] for chunk in chunks if (found := _OPERATOR.fullmatch(chunk))]
        if len(chunks) > 1:
            marks = [mark for mark in marks if len(mark) > 1 and mark.strip(".") and mark.strip("-")]
        for mark in dict.fromkeys(marks[:_MOST_SCANS]):
            self._add(query, mark, self._spelling(mark))
        named = () if query.text.isupper() else (it[it.lastgroup or 0] for it in _AS_A_NAME.finditer(query.text))
        for name in [*dict.fromkeys(each for each in named if each.lower() in STOP_WORDS)][:_MOST_SCANS]:
            # It counts where a text writes it as a name too: as code, or with those capitals.
            written = self._spelling(f"`{name}`" if name.islower() else f" {name}")
            self._add(query, name, written & self._holding([name.lower()]))
        if self.corpus is Corpus.MEMORIES:
            self._add_tools(query)

    def _add(self, query: Query, name: str, holders: Mask) -> None:
        if holders.any():
            word = Word(Token(name, name.lower()), name, literal=True, terms={name.lower()})
            word.stands_for(self.shelf, holders, 1.0)
            sequence = [word if each.reading == name else each for each in query.sequence]
            query.sequence = sequence if any(each is word for each in sequence) else [*sequence, word]
            query.words = [*(each for each in query.words if not each.token.stop), word]

    def _add_tools(self, query: Query) -> None:
        """Only if the query asks for the tool itself: "the database's port" is not about every note on MySQL."""
        words = [word for word in query.words if not word.weak or word.token.term == "type"]
        sorts, tools = _sorts_named_by([each.token.term for each in words])
        naming = [word for word in words if word.token.term in sorts]
        room = _BESIDE_A_SORT if _ASKS_WHICH.match(query.text) else len(naming) > 1
        if naming and len(words) - len(naming) <= room and (holders := self._holding(tools)).any():
            for word in naming:
                word.terms.update(tools)
                word.stands_for(self.shelf, holders, _TOOL_CREDIT)
            query.answering = holders if len(naming) == len(words) else None

    def _spelling(self, text: str) -> Mask:
        return np.isin(self.shelf.item, passages.items_spelling(self.db, self.corpus, self.namespaces, text))

    def _holding(self, terms: Collection[str]) -> Mask:
        self.catalog.expect(self.db, terms)
        holders = np.zeros(len(self.shelf), bool)
        for term in terms:
            holders[self.catalog.postings(self.db, term)] = True
        return holders


def _sorts_named_by(terms: list[str]) -> tuple[set[str], set[str]]:
    """Those of the terms that name a sort of tool, and the terms of its tools. Longer names come first."""
    naming, members = set[str](), list[str]()
    for length in range(_LONGEST_SORT, 0, -1):
        names = (tuple(terms[start : start + length]) for start in range(len(terms) - length + 1))
        for name in sorted(names, key=_GENERIC.issuperset):
            if name in _tools() and naming.isdisjoint(name) and not (naming and _GENERIC.issuperset(name)):
                naming.update(name)
                members += _tools()[name]
    if not naming:
        return set(), set()
    return naming | _GENERIC.intersection(terms), {each.term for each in tokens(" ".join(members))}


@cache
def _tools() -> dict[tuple[str, ...], list[str]]:
    tools: dict[tuple[str, ...], list[str]] = {}
    for line in Path(__file__).with_name("tools.tsv").read_text("utf-8").splitlines()[1:]:
        names, members = line.split("\t")
        for name in names.split(", "):
            tools.setdefault(tuple(each.term for each in tokens(name) if not each.stop), []).append(members)
    return tools
