"""Whether the code holds a symbol, a flag or a script.

Any mention outside the documents makes one present. It is gone only if the history shows that this repository once
defined it: a library's symbol or another tool's flag that the code has stopped using is not checkable.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from engram.domain.anchors import Anchor, AnchorSort, AnchorState, Mark
from engram.repo.checkout import PLAIN_DIFF, Checkout

_NOT_CODE = ("*.md", "*.mdx", "*.rst", "*.adoc", "*.lock", "*-lock.*", "*.min.js", "*.map", "*CHANGELOG*", "*NEWS")
_CODE_ONLY = ("--", ".", *(f":(exclude){pattern}" for pattern in _NOT_CODE))
_WORD = re.compile(r"\w+(?:[:-]\w+)*", re.ASCII)
_LONGEST_LINE = 500
_WORDS_AT_ONCE = 300
_DECLARES = (
    r"def|class|function\*?|fn|func(?: \([^)]*\))?|fun|struct|enum|interface|trait|type|const|let|var|val|#define"
)
_DEFINITIONS = {
    AnchorSort.SYMBOL: (
        rf"(?:^|\s)(?:{_DECLARES}) +NAME\b(?!.*\b(?:require|import)\()|^NAME *(?::[^=]+)?=(?!=)|^\s*NAME: \w[^=,]* = "
        r"|^\s*(?:[\w<>\[\]*&]+ +)*\*?NAME\([^()]*\)[^();=]*\{\s*$"
    ),
    AnchorSort.FLAG: (
        r"""(?i:arg|opt|flag|pars|usage|case).*--NAME(?![\w-])|^\s*(?:-\w ?\| ?)?--NAME(?:=\*)?[|)]"""
        r"""|^\s*(?:["']-\w["'], )?["']--NAME["'],|(?:\w ?=|==|if) ?[\[(]?["']--NAME["']|(?i:flag|long).*"NAME\""""
    ),
    AnchorSort.SCRIPT: r'^\s*"NAME" *: *"|^@?NAME(?: [^:]*)?:(?!=)',
}
_SCRIPT_FILES = re.compile(r"package\.json$|makefile$|\.mk$|justfile$", re.IGNORECASE)
Lines = dict[str, list[tuple[str, str]]]
"""For each word, the files and lines that hold it."""


class Names:
    """Those of `commit`, or with None, of the working tree. All of `anchors` are looked up in one pass."""

    def __init__(self, checkout: Checkout, commit: str | None, anchors: Collection[Anchor]) -> None:
        self._checkout, self._commit, self._anchors = checkout, commit, anchors

    def mark(self, anchor: Anchor) -> Mark:
        if self._holds(anchor):
            return Mark(anchor.sort, anchor.name, AnchorState.PRESENT)
        was_ours = any(_defines(anchor, *place) for place in self._removed.get(_word_of(anchor), ()))
        is_gone = was_ours and self._has_our_owner(anchor)
        return Mark(anchor.sort, anchor.name, AnchorState.GONE if is_gone else AnchorState.NOT_CHECKABLE)

    def _holds(self, anchor: Anchor) -> bool:
        if anchor.sort is AnchorSort.SCRIPT:
            return any(_SCRIPT_FILES.search(file) for file, _ in self._current.get(_word_of(anchor), ()))
        return any(word in self._current for word in _spellings(anchor))

    def _has_our_owner(self, anchor: Anchor) -> bool:
        """In `json.loads`, a `loads` that was once defined here is not the one meant."""
        if anchor.sort is not AnchorSort.SYMBOL or not (owner := _owner_of(anchor)) or not owner.islower():
            return True
        return any(owner in re.split(r"[/.]", file) for file, _ in self._removed[_word_of(anchor)])

    @cached_property
    def _current(self) -> Lines:
        words = {word for anchor in self._anchors for word in _spellings(anchor)}
        search = ("grep", "-I", "-z", "--no-color", "--fixed-strings", "-f", "-", self._commit or "--untracked")
        found = self._checkout.read(*search, *_CODE_ONLY, feed="\n".join(words))
        return _by_word((line.partition("\0")[::2] for line in found.split("\n")), words)

    @cached_property
    def _removed(self) -> Lines:
        words = {_word_of(anchor) for anchor in self._anchors if not self._holds(anchor)}
        if not (tip := self._commit or self._checkout.head):
            return {}
        read, patches = self._checkout.read, []
        form = ("--patch", "--unified=0", "--no-prefix", *PLAIN_DIFF)
        commits = read("rev-list", "--no-merges", f"--max-count={self._checkout.settings.commits}", tip, "--")
        # These words hold nothing that a regular expression gives a meaning to.
        plain = sorted(filter(_WORD.fullmatch, words)) if commits else []
        for some in (plain[start : start + _WORDS_AT_ONCE] for start in range(0, len(plain), _WORDS_AT_ONCE)):
            search = ("log", "--no-walk", "--stdin", "--format=", f"-G{'|'.join(some)}")
            patches.append(read(*search, *form, *_CODE_ONLY, feed=commits))
        if not self._commit:
            patches.append(read("diff-index", *form, tip, *_CODE_ONLY))
        return _by_word(_removed_lines("\n".join(patches)), words)


def _word_of(anchor: Anchor) -> str:
    if anchor.sort is AnchorSort.SYMBOL:
        return re.split(r"\.|::", anchor.name)[-1]
    return anchor.name.rpartition(" ")[2].removeprefix("--")


def _owner_of(anchor: Anchor) -> str:
    return ["", *re.split(r"\.|::", anchor.name)][-2]


def _spellings(anchor: Anchor) -> set[str]:
    """Some libraries make `--no-dry-run` from a parameter called `dry_run`."""
    word = _word_of(anchor)
    if anchor.sort is not AnchorSort.FLAG:
        return {word}
    return {word, word.removeprefix("no-"), word.removeprefix("no-").replace("-", "_")}


def _defines(anchor: Anchor, file: str, line: str) -> bool:
    if anchor.sort is AnchorSort.SCRIPT and not _SCRIPT_FILES.search(file):
        return False
    pattern = _DEFINITIONS[anchor.sort].replace("NAME", re.escape(_word_of(anchor)))
    return len(line) < _LONGEST_LINE and re.search(pattern, line) is not None


def _by_word(places: Iterable[tuple[str, str]], wanted: set[str]) -> Lines:
    found: Lines = defaultdict(list)
    for file, line in places:
        for word in wanted.intersection([*_WORD.findall(line), *re.findall(r"\w+", line)]):
            found[word].append((file, line))
    return dict(found)


def _removed_lines(patch: str) -> Iterator[tuple[str, str]]:
    file, in_header = "", False
    for line in patch.split("\n"):
        if line.startswith(("diff --git ", "@@")):
            in_header = line.startswith("diff")
        elif in_header and line.startswith("--- "):
            file = line[4:].rstrip("\t")
        elif line.startswith("-"):
            yield file, line[1:]
