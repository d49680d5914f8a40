"""A tool call, read for what it runs, names and changes, and where."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from engram.core.checkouts import git
from engram.core.corrections import Worktree
from engram.language.rules.actions import ACTIONS, Action
from engram.language.rules.concerns import is_run_by, only_looks
from engram.language.rules.shell import Words, commands_in, plain_words, written_by

_SECONDS, _MOST_FILES = 0.5, 2000
# Brackets make these patterns, which may match nothing.
_TRUNKS = ("--branches=mai[n]", "--branches=maste[r]", "--remotes=*/main", "--remotes=*/master")


def worktree_at(start: Path | None, folder: str) -> Worktree:
    """What git shows of a checkout. It runs where the agent works, which may not be where the store is."""
    if start is None:
        return Worktree()
    place = Path(folder[1:]).expanduser() if re.match(r"/(?:~/|\w:)", folder) else start / folder

    def lines(*arguments: str) -> list[str]:
        return (git(place, *arguments, seconds=_SECONDS) or "").splitlines()[:_MOST_FILES]

    if not (branch := lines("branch", "--show-current") or lines("rev-parse", "--short", "HEAD")):
        return Worktree()
    log = ("log", "--name-only", "--format=")
    return Worktree(
        branch=branch[0],
        changed=tuple(line[3:].strip('"') for line in lines("status", "--porcelain")),
        committed=tuple(filter(None, lines(*log, "-50", "HEAD", "--not", *_TRUNKS) or lines(*log, "-1"))),
    )


_WRITES = re.compile(r"(?:rm|mv|tee|touch|truncate|git (?:rm|mv|restore)|(?:sed|perl)(?: \S+){0,3} -\w*i\S*) ")


class Call:
    def __init__(self, line: str, files: Sequence[str] = (), *, is_reading: bool = False) -> None:
        self.line, self._as_given = line, list(commands_in(line))
        self.commands = [plain_words(words) for words in self._as_given]
        written = written_by(line)
        # A bare word or a sentence among the arguments is more likely a subcommand or a message than a file.
        named = [word for words in self._as_given for word in words if ("/" in word or "." in word) and " " not in word]
        changed = [*([] if is_reading else files), *written, *(f for each in self.commands for f in _changed(each))]
        staged = [word for each in self.commands if each[:2] in (("git", "add"), ("git", "commit")) for word in each]
        self.files = {"any": [*files, *named, *changed], "change": changed, "commit": staged}
        """By how they are touched."""

    @cached_property
    def actions(self) -> dict[Action, list[int]]:
        """With the places of the commands that do each. One that is done by changing a file comes after them all."""
        found, acting = {}, [(at, words) for at, words in self._acting() if not only_looks(words)]
        for action in ACTIONS:
            places = [at for at, words in acting if action.is_done_by(words)]
            if any(re.search(action.changes, file) for file in self.files["change"]):
                places.append(len(self.commands))
            if places:
                found[action] = places
        return found

    def places_of(self, command: Words) -> list[int]:
        return [at for at, words in self._acting() if is_run_by(command, words)]

    def words(self, at: int) -> Words:
        return self.commands[at] if at < len(self.commands) else ()

    def runs_as(self, at: int, better: Words, bare: Words) -> bool:
        """Whether a command that fits `bare` runs under the `better` one, or is that fuller form itself."""
        is_fuller = is_run_by(better, self.commands[at]) and not is_run_by(better, bare)
        return is_fuller or any(is_run_by(better, launcher) for launcher in self._launchers(at))

    def _launchers(self, at: int) -> Iterator[Words]:
        """What a command runs under: `uv run pytest`, for its `pytest`."""
        given = self._as_given
        while 0 < at < len(given) and given[at - 1][1:][-len(given[at]) :] == given[at]:
            at -= 1
            yield self.commands[at]

    def folder(self, at: int) -> str:
        """Where a command runs, from where the call starts."""
        moves = [words[1] for words in self.commands[:at] if words[0] == "cd" and words[1:]]
        own = self._as_given[at][2:3] if self.words(at)[:1] == ("git",) and self._as_given[at][1:2] == ("-C",) else ()
        return posixpath.join(".", *("/" * bool(re.match(r"~|\w:", each)) + each for each in (*moves, *own)))

    def branch(self, at: int) -> str | None:
        """The branch that a command acts on, if the line tells."""
        named = [word for word in self.words(at)[2:] if not word.startswith("-")]
        if self.words(at)[:2] == ("git", "push") and named[1:] and named[-1] != "HEAD":
            return named[-1].rpartition(":")[2].removeprefix("+").removeprefix("refs/heads/")
        for words in reversed(self.commands[:at]):
            if words[:2] in (("git", "checkout"), ("git", "switch")) and not {"--", "."} & set(words):
                return next((word for word in words[2:] if not word.startswith("-")), None)
        return None

    def _acting(self) -> Iterator[tuple[int, Words]]:
        return ((at, words) for at, words in enumerate(self.commands) if words[-1] not in ("--help", "--version"))


def _changed(words: Words) -> Words:
    if words[0] == "cp":
        return words[-1:]
    return words[1 + (words[0] == "git") :] if _WRITES.match(" ".join(words[:6])) else ()
