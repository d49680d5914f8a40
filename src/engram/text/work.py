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
_HOLDS_COMMANDS = re.compile(r"\.(?:\w*sh|ps1|bat|ya?ml|mk)$|(?:^|/)[^./]*$")
_WORD = re.compile(r"[^\W\d_]{3,}")
_FEWEST_WORDS = 4
_LEAD = re.compile(r"^(?:\s|[-*>#$]+\s|\d+[.)]\s|\[[ x]\]|(?i:run):?\s)+")


class Work(NamedTuple):
    files: list[str]
    commands: list[Words]
    lines: list[str]
    """The sentences of a plan, and the lines that a diff adds."""
    passages: list[str]
    """Those that say enough to be searched for by meaning."""


def read_work(text: str) -> Work:
    by_file, prose = _split_diff(text) if _DIFF_START.search(text) else ({}, text.splitlines())
    files, prose = [*filter(None, by_file)], _cleaned(prose)
    added = _cleaned([line for lines in by_file.values() for line in lines])
    # A line of source code would pass for a command.
    scripts = _cleaned([line for file, lines in by_file.items() if _HOLDS_COMMANDS.search(file) for line in lines])
    commands = [words for line in (*prose, *scripts) for words in commands_in(line)]
    commands += [words for line in prose for named in commands_named(line) for words in commands_in(" ".join(named))]
    files += [path for line in prose for path in paths_named(line)]
    said = [line[start:end].strip() for line in prose for start, end in sentences(line)]
    wordy = [line for line in added if len(_WORD.findall(line)) >= _FEWEST_WORDS]
    return Work(files, commands, [*said, *added], [*said, *wordy])


def _split_diff(text: str) -> tuple[dict[str, list[str]], list[str]]:
    """The lines added to each file, and whatever is written around the diff. Removed lines and context do nothing."""
    added: list[str] = []
    by_file, prose = {"": added}, []
    left, is_begun = 0, False  # a hunk's lines count once for each side that they are on
    for line in text.split("\n"):
        if left > 0 and line[:1] in ("+", "-", " ", ""):
            left -= 1 if line[:1] in ("+", "-") else 2
            added += [line[1:]] * line.startswith("+")
        elif hunk := _HUNK.match(line):
            left, is_begun = sum(int(count[:9]) if count else 1 for count in hunk.groups()), True
        elif named := _FILE_LINE.match(line[:_LINE_CHARS]):
            left, is_begun = 0, True
            if (file := named[1].strip()) != "/dev/null":
                added = by_file.setdefault(file, [])
        elif is_begun and line[:1] in ("+", "-", " "):
            added += [line[1:]] * line.startswith("+")
        elif not _BOOKKEEPING.match(line):
            prose.append(line)
    return by_file, prose


def _cleaned(lines: list[str]) -> list[str]:
    parts = (line[at : at + _LINE_CHARS] for line in lines for at in range(0, len(line), _LINE_CHARS))
    return list(dict.fromkeys(filter(None, (_LEAD.sub("", part).strip() for part in parts))))
