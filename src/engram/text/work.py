"""Reads a plan or a diff for what it would do."""

import re
from typing import NamedTuple

from engram.text.concerns import commands_named, paths_named
from engram.text.shape import sentences
from engram.text.shell import Words, commands_in

_LINE_CHARS = 2000
_DIFF_START = re.compile(r"^(?:diff --git |@@ -\d|\*\*\* (?:Add|Update|Delete) File: |--- .*\n\+\+\+ )", re.MULTILINE)
_FILE_LINE = re.compile(
    r'(?:diff --git .* "?b/|rename from |(?:\+\+\+|---) "?(?:[ab]/)?|\*\*\* (?:\w+ File|Move to): )([^\t"]+)'
)
_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_BOOKKEEPING = re.compile(
    r"index \w+\.\.|@@|(?:new|deleted|old) (?:file )?mode |similarity |rename to |Binary |\\ |\*\*\* "
)
_LEAD = re.compile(r"^(?:\s|[-*>#$]+\s|\d+[.)]\s|\[[ x]\]|(?i:run):?\s)+")


class Work(NamedTuple):
    files: list[str]
    commands: list[Words]
    passages: list[str]
    """The sentences of a plan, and the lines that a diff adds."""


def read_work(text: str) -> Work:
    files, added, prose = _split_diff(text) if _DIFF_START.search(text) else ([], [], text.splitlines())
    added, prose = _cleaned(added), _cleaned(prose)
    commands = [words for line in (*prose, *added) for words in commands_in(line)]
    commands += [words for line in prose for named in commands_named(line) for words in commands_in(" ".join(named))]
    files += [path for line in prose for path in paths_named(line)]
    said = [line[start:end].strip() for line in prose for start, end in sentences(line)]
    return Work(files, commands, [*said, *added])


def _split_diff(text: str) -> tuple[list[str], list[str], list[str]]:
    """The files, the added lines, and whatever is written around the diff. Removed lines and context do nothing."""
    files, added, prose = [], [], []
    left, is_begun = 0, False  # a hunk's lines count once for each side that they are on
    for line in text.split("\n"):
        if left > 0 and line[:1] in ("+", "-", " ", ""):
            left -= 1 if line[:1] in ("+", "-") else 2
            added += [line[1:]] * line.startswith("+")
        elif hunk := _HUNK.match(line):
            left, is_begun = sum(int(count[:9]) if count else 1 for count in hunk.groups()), True
        elif named := _FILE_LINE.match(line[:_LINE_CHARS]):
            left, is_begun = 0, True
            files += [named[1].strip()] * (named[1].strip() != "/dev/null")
        elif is_begun and line[:1] in ("+", "-", " "):
            added += [line[1:]] * line.startswith("+")
        elif not _BOOKKEEPING.match(line):
            prose.append(line)
    return files, added, prose


def _cleaned(lines: list[str]) -> list[str]:
    parts = (line[at : at + _LINE_CHARS] for line in lines for at in range(0, len(line), _LINE_CHARS))
    return list(dict.fromkeys(filter(None, (_LEAD.sub("", part).strip() for part in parts))))
