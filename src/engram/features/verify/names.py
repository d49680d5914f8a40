"""Finds the paths, symbols, flags and scripts that a text names."""

import re
from collections.abc import Iterator

from engram.core.anchors import Anchor, AnchorSort
from engram.language.paths import is_file_name, is_outside

_MOST_ANCHORS = 24
_MOST_CHARS = 20_000
_LONGEST_NAME = 200
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n")
_URL = re.compile(r"\b[a-z][a-z0-9+]{1,10}://\S+|\bwww\.\S+|(?<![\w.+-])[\w.+-]+@[\w-]+\.\S+")
_CODE = re.compile(r"`([^`]+)`")
# A note that tells of a removal is not made wrong by it.
_OF_THE_PAST = re.compile(
    r"(?<![\w/`.-])(?:removed|deleted|dropped|renamed|moved|replaced|retired|gone|no longer|formerly|previously"
    r"|used to be|any ?more|(?:re-?add|reintroduce|recreate)|bring back|there is no|(?:does not|doesn't) exist"
    r"|(?:never|not|don't) (?:commit|create|add|check in))(?![\w/`-])",
    re.IGNORECASE,
)
_WORD = re.compile(r"(?:[A-Za-z]:\\)?[\w~$./\\@*{}<>\[\]+-]+")
_FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9]+(?:[-_][a-z0-9]+)*(?![\w*-])")
_SCRIPT = re.compile(r"\b(?:(?:npm|pnpm|yarn|bun) run|(?<=`)(?:make|just|yarn|pnpm)) \w+(?:[:-]\w+)*", re.ASCII)
_NAME = re.compile(r"(?<![\w./\\$-])[A-Za-z_]\w*(?:(?:\.|::)[A-Za-z_]\w*)*(?![\w/*-])(\()?", re.ASCII)
_COMPOUND = re.compile(r"[A-Za-z0-9]_[A-Za-z0-9]|^_[a-z]")
_CAMEL = re.compile(r"[a-z]{2}[A-Z][a-z]")
_OTHER_TOOL = re.compile(
    r"(?<![\w./-])(?:git|gh|docker|podman|kubectl|helm|terraform|npm|npx|pnpm|yarn|pip|pipx|uv|poetry|cargo|pytest"
    r"|ruff|mypy|eslint|prettier|tsc|jest|vitest|curl|wget|rsync|ssh|tar|grep|rg|apt|apt-get|brew|aws|gcloud|az|psql"
    r"|systemctl)(?![\w./-])(?! run )",
    re.IGNORECASE,
)


def anchors_in(text: str) -> list[Anchor]:
    found: dict[str, Anchor] = {}
    for sentence in _SENTENCE_END.split(_URL.sub(" ", text[:_MOST_CHARS])):
        if not _OF_THE_PAST.search(sentence):
            for anchor in (*_paths(sentence), *_flags(sentence), *_scripts(sentence), *_symbols(sentence)):
                found.setdefault(anchor.name, anchor)
    return [anchor for anchor in found.values() if len(anchor.name) <= _LONGEST_NAME][:_MOST_ANCHORS]


def _paths(sentence: str) -> Iterator[Anchor]:
    quoted = set(_CODE.findall(sentence))
    for match in _WORD.finditer(sentence):
        word = match[0].rstrip(".").replace("\\", "/").removeprefix("./")
        if len(word) > _LONGEST_NAME or re.search(r"[*{}<>]|^[-\[]|\.\.\.", word) or not re.search(r"\w", word):
            continue
        # One slash between plain words is prose, as in "and/or".
        is_folder = "/" in word and (word.endswith("/") or match[0] in quoted or match[0].startswith(("./", "~/")))
        if is_file_name(word) or is_folder:
            yield Anchor(AnchorSort.PATH, word, foreign=is_outside(word))


def _flags(sentence: str) -> Iterator[Anchor]:
    tool = _OTHER_TOOL.search(sentence) if "--" in sentence else None
    for match in _FLAG.finditer(sentence):
        yield Anchor(AnchorSort.FLAG, match[0], foreign=tool is not None and tool.end() <= match.start())


def _scripts(sentence: str) -> Iterator[Anchor]:
    return (Anchor(AnchorSort.SCRIPT, name) for name in _SCRIPT.findall(sentence))


def _symbols(sentence: str) -> Iterator[Anchor]:
    quoted = set(_CODE.findall(sentence))
    for match in _NAME.finditer(sentence):
        name = match[0].removesuffix("(")
        last = re.split(r"\.|::", name)[-1]
        is_call = match[1] and not sentence.startswith(("s)", "es)"), match.end())
        is_camel = _CAMEL.search(last) and last[0].islower()
        is_quoted = name in quoted and (name != last or not last.islower())
        if len(last) > 3 and not is_file_name(name) and (is_call or is_camel or is_quoted or _COMPOUND.search(last)):
            yield Anchor(AnchorSort.SYMBOL, name)
