"""Reads a shell command line far enough to tell which programs it runs, and with which words."""

import re
from collections.abc import Iterator

Words = tuple[str, ...]

_MOST_CHARS = 100_000
_HERE_DOCUMENT = re.compile(r"(<<-?\s*+['\"]?(\w++)[^\n]*+).*?(?:^[^\S\n]*+\2$|\Z)", re.DOTALL | re.MULTILINE)
_WORD = r"""(?:\\["\\]|"(?:\\.|[^"\\])*+"|'[^']*'|[^\s;&|()`<>])++"""
_PIECE = re.compile(rf"#[^\n]*|\d?>>?[&|]? ?(?P<written>{_WORD})|(?P<end>[;&|()`\n])|(?P<word>{_WORD})")
_ASSIGNMENT = re.compile(r"\w+=")
_SHELLS = frozenset({"sh", "bash", "zsh", "dash"})
_WRAPPERS = frozenset({"sudo", "env", "time", "nice", "nohup", "timeout", "xargs", "exec", "command", "rtk"})
_LAUNCHERS = _SHELLS | _WRAPPERS | {"npx", "bunx", "uvx"}
_KEYWORDS = frozenset({"if", "then", "else", "elif", "do", "while", "until", "!", "{", "$"})
_RUNNERS = frozenset({"uv", "poetry", "pipenv", "pdm", "hatch", "bundle", "pnpm"})
_VERSION = re.compile(r"(?:(?<=^python)|(?<=^pip))[\d.]+$|\.exe$")
_DEEPEST = 4


def commands_in(line: str, depth: int = 0) -> Iterator[Words]:
    """Each simple command, and whatever it launches: `sudo pip list` gives that and `pip list`."""
    words: list[str] = []
    for piece in _pieces(line):
        if piece["word"]:
            words.append(piece["word"].replace('"', "").replace("'", ""))
        elif piece["end"]:
            yield from _launched(words, depth)
            words = []


def written_by(line: str) -> list[str]:
    """The files that output is redirected to."""
    targets = (piece["written"].strip("\"'") for piece in _pieces(line) if piece["written"])
    return [each for each in targets if not each.isdigit() and each != "/dev/null"]


def plain_words(words: Words) -> Words:
    """With the program's bare name, and without the options that git takes before its subcommand."""
    program, at = program_of(words[0]), 1
    while program == "git" and words[at : at + 1] in (("-C",), ("-c",), ("--no-pager",)):
        at += 1 if words[at] == "--no-pager" else 2
    return (words[0] if words[0].startswith("-") else program, *words[at:])


def program_of(word: str) -> str:
    return _VERSION.sub("", word.replace("\\", "/").rpartition("/")[2])


def _pieces(line: str) -> Iterator[re.Match[str]]:
    return _PIECE.finditer(_HERE_DOCUMENT.sub(r"\1", line[:_MOST_CHARS]).replace("\\\n", " ") + "\n")


def _launched(words: list[str], depth: int) -> Iterator[Words]:
    start = next((at for at, word in enumerate(words) if word not in _KEYWORDS and not _ASSIGNMENT.match(word)), None)
    if start is None or depth > _DEEPEST:
        return
    yield tuple(words[start:])
    program, rest = program_of(words[start]), words[start + 1 :]
    if program in _SHELLS and len(rest) > 1 and re.fullmatch(r"-\w*c", rest[0]):
        yield from commands_in(rest[1], depth + 1)
    elif program in _LAUNCHERS or program == "python":
        yield from _launched(_after_options(rest), depth + 1)
    elif program in _RUNNERS and rest[:1] in (["run"], ["exec"]):
        yield from _launched(_after_options(rest[1:]), depth + 1)


def _after_options(words: list[str]) -> list[str]:
    return next((words[at:] for at, word in enumerate(words) if not re.match(r"[-\d]", word)), [])
