"""What the headings above an imported memory say of its subject, in words that can name a branch."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from functools import lru_cache
from pathlib import PureWindowsPath
from typing import NamedTuple

from engram.core import limits
from engram.db.database import Connection
from engram.language.words import MONTHS, WEEKDAYS, fold, stem, tokens, word_set

# These say what sort of text follows, and not what it is about.
_OF_TEXT = word_set("""
    overview note guideline guide guidance rule convention instruction reminder requirement practice standard policy
    tip general important critical key main misc miscellaneous other additional basic essential common quick detail
    info information introduction intro summary specific mandatory must best useful high-level current recent
""")
_EMPTY = frozenset(
    map(
        stem,
        _OF_TEXT.union(MONTHS, WEEKDAYS)
        | word_set("""
    project repository repo codebase development dev working work context background purpose reference example part
    section chapter step phase milestone appendix content table file memory handoff readme claude.md agents.md core
    gotcha pitfall caveat constraint principle pattern thing stuff stand complete completed new update session today
    always never do's don'ts dos tl dr tldr faq usage use using need know remember item list log daily untitled
    shipped left touched status pointer
    """),
    )
)
# The title of such a file is the project's name, or its own.
_ABOUT_EVERYTHING = word_set("claude agents gemini copilot-instructions memory readme handoff contributing")
_MOST_WORDS = 6
_MOST_UNSPACED = 24
_TITLE_SHARE = 0.9
_LONG_FILE, _SHARE_OF_LONG = 40, 0.75  # a long file may have a second title further down
_LINK = re.compile(r"!?\[([^\[\]]*+)\](?:\([^()]*+\))?")
_ASIDE = re.compile(r"\([^()]*+\)|（[^（）]*+）|</?\w[^<>]*+>|\{#[^{}]*+\}|(?<!\S):[a-z_]++(?::|$)")
_MARKUP = re.compile(r"[`*~\"“”]|(?<!\w)_++|(?<!_)_++(?!\w)")
_NUMBERING = re.compile(
    r"^(?:#++|\d++(?:[.:-]\d++)++[.)]?(?= )|\d++[.)](?!\d)|\d\d?(?= [A-Z])|(?:[IVX]++|\w)[.)](?= ))"
)
_PAUSE = re.compile(r" [-–—|→]++ |[:：;](?: |$)|—")
_FOLDER = re.compile(r"In (.+)/")
_SENTENCE = re.compile(r"(?i)^(?:this|these|it|we|you|i|if|there)\b|\b(?:is|are|was|were|has|have|should|following)\b")


class Heading(NamedTuple):
    name: str
    terms: frozenset[str]
    """Two headings with the same are about the same."""


@lru_cache(maxsize=4096)
def terms_of(name: str) -> frozenset[str]:
    """The words of a name that tell its subject."""
    words = (word for word in tokens(name) if not word.stop and any(map(str.isalpha, word.term)))
    return frozenset(word.term for word in words) - _EMPTY


@lru_cache(maxsize=4096)
def cleaned(written: str) -> Heading | None:
    """None if it says nothing, or is a sentence that leads into a list."""
    text = folder[1].replace("/", " ") if (folder := _FOLDER.fullmatch(written)) else written
    text = _MARKUP.sub("", _ASIDE.sub(" ", _LINK.sub(r"\1", text)))
    text = "".join(" " if _is_picture(each) else each for each in text)
    for part in _PAUSE.split(" ".join(text.split())):
        words = _NUMBERING.sub("", _NUMBERING.sub("", part).strip()).replace(" / ", ", ").split()
        name = " ".join(_trimmed(words)).strip(" ,.!?/&-").replace("/", "-")
        if terms := terms_of(name):
            is_long = len(words) > _MOST_WORDS or sum(word.unspaced for word in tokens(name)) > _MOST_UNSPACED
            if is_long or len(name) > limits.BRANCH_NAME_CHARS or _SENTENCE.search(name):
                return None
            return Heading(capitalised(name), terms)
    return None


def capitalised(name: str) -> str:
    first = name.split()[0]
    return name[0].upper() + name[1:] if first.isalpha() and first.islower() else name


def _is_picture(character: str) -> bool:
    return unicodedata.category(character) in ("So", "Sk", "Me", "Cf", "Cc", "Co") or character == "\ufe0f"


def _trimmed(words: list[str]) -> list[str]:
    """Guidelines for testing are about testing."""
    while len(words) > 1 and (fold(words[-1]).removesuffix("s") in _OF_TEXT or words[-1] in ("&", "and")):
        words = words[:-1]
    return words


class Titles:
    """The titles that would put a whole file, on many subjects, under one name."""

    def __init__(self, db: Connection, namespace: str, project: str) -> None:
        # A file's preferences are global and the rest is not, so it takes both scopes to see the whole of it.
        sql = (
            "SELECT source, data FROM memories WHERE namespace = ? AND (? = '' OR project IN (?, ''))"
            " AND origin = 'import' AND status <> 'superseded' AND status <> 'archived'"
        )
        by_file: dict[str, list[list[str]]] = defaultdict(list)
        for source, data in db.rows(sql, [namespace, project, project]):
            if isinstance(context := json.loads(data).get("context"), str):
                by_file[(source or "").rpartition(":")[0]].append(context.split(" > "))
        self._titles: set[str] = set()
        total = sum(map(len, by_file.values()))
        for file, chains in by_file.items():
            is_broad = 2 * len(chains) > total or fold(PureWindowsPath(file).stem) in _ABOUT_EVERYTHING
            while is_broad and (title := _title(chains)):  # its name may stand before its first heading
                self._titles.add(title)
                chains = [chain[1:] for chain in chains if chain[0] == title and chain[1:]]

    def headings(self, context: str) -> list[Heading]:
        """From the outermost in."""
        parts = [part for part in context.split(" > ") if part not in self._titles]
        return list(filter(None, map(cleaned, parts)))


def _title(chains: list[list[str]]) -> str:
    """What stands above nearly all of a file, and above several sections."""
    for first, count in Counter(chain[0] for chain in chains).most_common(1):
        sections = {cleaned(part) for chain in chains if chain[0] == first for part in chain[1:]} - {None}
        share = _SHARE_OF_LONG if len(chains) > _LONG_FILE else _TITLE_SHARE
        if count >= share * len(chains) and len(sections) > 1 and not _FOLDER.fullmatch(first):
            return first
    return ""
