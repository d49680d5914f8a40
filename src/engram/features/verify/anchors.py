"""Whether a checkout holds the paths, symbols, flags and scripts that memories name, or what became of them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from engram.core.anchors import Anchor, AnchorSort, AnchorState, Finding, Mark
from engram.core.records import Memory
from engram.features.verify.checkout import MOST_COMMITS, PLAIN_DIFF, Checkout, Merges
from engram.features.verify.names import anchors_in
from engram.language.conditions import Awaits, stored_condition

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
_DEPARTURES = ("--find-renames", "--diff-filter=RD", "--name-status", "-z", *PLAIN_DIFF)
Marks = dict[Anchor, Mark]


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
        commits = read("rev-list", "--no-merges", f"--max-count={MOST_COMMITS}", tip, "--")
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


class _Endings:
    """Files and folders by how their paths end, since notes often leave out the leading folders."""

    def __init__(self, files: Iterable[str]) -> None:
        self._by_name: dict[str, set[str]] = defaultdict(set)
        for file in files:
            path = file
            while path and path not in (known := self._by_name[path.rpartition("/")[2]]):
                known.add(path)
                path = path.rpartition("/")[0]

    def matching(self, name: str) -> list[str]:
        found = self._by_name.get(name.rpartition("/")[2], set())
        return [name] if name in found else [path for path in found if path.endswith(f"/{name}")]


class Paths:
    """Those of `commit`, or with None, of the working tree."""

    def __init__(self, checkout: Checkout, commit: str | None) -> None:
        self._checkout, self._commit = checkout, commit

    def mark(self, anchor: Anchor) -> Mark:
        name = anchor.name.rstrip("/")
        if self.holds(name):
            return Mark(anchor.sort, anchor.name, AnchorState.PRESENT)
        former = self._former.matching(name)
        if len(former) != 1:  # never here, or there is no telling which one is meant
            return Mark(anchor.sort, anchor.name, AnchorState.NOT_CHECKABLE)
        target = self._file_now(former[0]) or self._folder_now(former[0])
        return Mark(anchor.sort, anchor.name, AnchorState.MOVED if target else AnchorState.GONE, target)

    def holds(self, name: str) -> bool:
        if self._commit:
            return bool(self._current.matching(name))
        return any(map(self._checkout.has, (name, *self._current.matching(name))))

    def _file_now(self, path: str) -> str | None:
        seen = {path}
        while (target := self._departures.get(path)) and target not in seen:
            if self.holds(target):
                return target
            seen.add(path := target)
        return None

    def _folder_now(self, folder: str) -> str | None:
        """Where most of the files that survive it went."""
        targets = []
        for path in self._departures:
            if path.startswith(f"{folder}/") and (now := self._file_now(path)):
                rest = path.removeprefix(folder)
                targets.append(now.removesuffix(rest) if now.endswith(rest) else now.rpartition("/")[0] or ".")
        return f"{max(sorted(set(targets)), key=targets.count)}/" if targets else None

    @cached_property
    def _current(self) -> _Endings:
        if self._commit:
            return _Endings(self._checkout.read("ls-tree", "-r", "-z", "--name-only", self._commit).split("\0"))
        return _Endings([*self._listed("--cached"), *self._untracked])

    @cached_property
    def _former(self) -> _Endings:
        return _Endings(self._departures)

    @cached_property
    def _untracked(self) -> list[str]:
        return self._listed("--others", "--exclude-standard")

    @cached_property
    def _departures(self) -> dict[str, str | None]:
        """Each path's latest rename, or None for its deletion."""
        read, tip = self._checkout.read, self._commit or self._checkout.head
        if not tip:
            return {}
        history = read("log", "--format=", f"--max-count={MOST_COMMITS}", *_DEPARTURES, tip, "--")
        newest_first = list(_changes(history))
        if not self._commit:
            staged = read("diff-index", "--cached", *_DEPARTURES, tip, "--")
            newest_first = [*self._unstaged(), *_changes(staged), *newest_first]
        return dict(reversed(newest_first))

    def _unstaged(self) -> Iterator[tuple[str, str | None]]:
        """A file that was moved without git is known by its name."""
        untracked = _Endings(self._untracked)
        for path in self._listed("--deleted"):
            namesakes = untracked.matching(path.rpartition("/")[2])
            yield path, namesakes[0] if len(namesakes) == 1 else None

    def _listed(self, *which: str) -> list[str]:
        return [path for path in self._checkout.read("ls-files", "-z", *which).split("\0") if path]


def _changes(output: str) -> Iterator[tuple[str, str | None]]:
    fields = iter(output.split("\0"))
    for status in fields:
        if path := next(fields, ""):
            yield path, next(fields, None) if status.strip().startswith("R") else None


def inspect(checkout: Checkout, memories: Collection[Memory]) -> list[Finding]:
    named = {memory.id: anchors_in(memory.text) for memory in memories}
    anchors = {anchor for each in named.values() for anchor in each}
    here = _marks(checkout, None, anchors)
    on_default = _default_marks(checkout, here)
    progress = checkout.progress if on_default else 0
    is_certain = not checkout.failures
    merges = Merges(checkout)
    return [
        Finding(
            id=memory.id,
            marks=[here[anchor] for anchor in named[memory.id]],
            missing=_is_missing(checkout, named[memory.id], on_default) if is_certain else None,
            ended=_has_ended(checkout, merges, memory),
            progress=progress,
        )
        for memory in memories
    ]


def _marks(checkout: Checkout, commit: str | None, anchors: Collection[Anchor]) -> Marks:
    marks = {each: Mark(each.sort, each.name, AnchorState.NOT_CHECKABLE) for each in anchors if each.foreign}
    ours = [each for each in anchors if not each.foreign]
    paths = Paths(checkout, commit)
    names = Names(checkout, commit, [each for each in ours if each.sort is not AnchorSort.PATH])
    return marks | {each: (paths if each.sort is AnchorSort.PATH else names).mark(each) for each in ours}


def _default_marks(checkout: Checkout, here: Marks) -> Marks:
    if not here or not checkout.default_commit:
        return {}
    marks = _marks(checkout, checkout.default_commit, here)
    gone = {
        each.name: each
        for each, mark in marks.items()
        if each.sort is AnchorSort.PATH and mark.state is AnchorState.GONE and not each.name.startswith(":")
    }
    # A file such as .env that git was told to ignore has left the branch, but not the project.
    ignored = checkout.read("check-ignore", "--no-index", "-z", "--stdin", feed="\0".join(gone)) if gone else ""
    for anchor in (gone[name] for name in ignored.split("\0") if name in gone):
        marks[anchor] = Mark(anchor.sort, anchor.name, AnchorState.NOT_CHECKABLE)
        if here[anchor].state is AnchorState.GONE:
            here[anchor] = marks[anchor]
    return marks


def _is_missing(checkout: Checkout, anchors: list[Anchor], on_default: Marks) -> bool | None:
    if not checkout.default_commit:
        return None
    states = {on_default[anchor].state for anchor in anchors if not anchor.foreign}
    if AnchorState.GONE in states:
        return True
    return None if AnchorState.NOT_CHECKABLE in states and checkout.is_shallow else False


def _has_ended(checkout: Checkout, merges: Merges, memory: Memory) -> bool:
    if not memory.until or not (condition := stored_condition(memory.until)).needs_checkout:
        return False
    if condition.awaits is Awaits.MERGE:
        return merges.include(condition.subject)
    if condition.awaits is Awaits.FILE:
        return checkout.has(condition.subject)
    # Being absent from one worktree, or misspelt, is not being gone.
    anchor = Anchor(AnchorSort.PATH, condition.subject)
    places = (None, checkout.default_commit)
    states = [Paths(checkout, commit).mark(anchor).state for commit in places]
    return all(state in (AnchorState.GONE, AnchorState.MOVED) for state in states)
