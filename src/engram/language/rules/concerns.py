"""The commands, files and code that a correction concerns, and whether some work reaches for them."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from engram.language.paths import is_file_name
from engram.language.rules.shell import Words, commands_in, plain_words, program_of
from engram.language.words import STOP_WORDS

_MOST_CHARS, _LONGEST, _MOST = 4000, 200, 24
SPAN = re.compile(r"(?<!`)`([^`\n]+)`")
_URL = re.compile(r"\b[a-z]{2,10}://\S+")
_PATH_WORD = re.compile(r"[\w~./*\\-]+")
_PROGRAM = re.compile(r"[a-z./~][\w./+-]*(?: |$)|--[a-z]")
_PLACEHOLDER = re.compile(r"<[\w -]+>|\[[\w -]+\]|\{\w+\}|\.\.\.|…|(?<!\S)[A-Z_]{3,}(?<!HEAD)(?!\S)")
_CLAUSE_END = re.compile(r"[.;:!?]\s|\n|\s[-–—]+\s|,\s+(?=(?:but |and )?(?:use|run|always|prefer)\b)")
_FORBIDS = re.compile(r"\b(?:no|not|never|dont|stop|avoid|instead of|rather than)\b|n['’]t\b", re.IGNORECASE)
_IS_FORBIDDEN = re.compile(r"`? (?:is|are) (?:not|never|banned|forbidden)\b")
_TOOL_IN_PROSE = re.compile(
    r"(?<![\w./-])(git|gh|docker|podman|kubectl|helm|terraform|npm|npx|pnpm|yarn|pip|pipx|uv|poetry|conda|cargo|pytest"
    r"|ruff|mypy|eslint|prettier|tsc|jest|vitest|curl|wget|rsync|scp|sed|rm|sudo|chmod|pkill|killall|psql|alembic"
    r"|systemctl|gcloud|mvn|gradle)(?![\w/-]|\.\w)(?: ([a-z][a-z-]*)\b)?((?: --?[A-Za-z][\w-]*)*)"
)
_HAS_SUBCOMMANDS = re.compile(r"git|gh|docker|podman|kubectl|helm|terraform|cargo|gcloud|systemctl")
_PACKAGE_VERBS = frozenset({"install", "uninstall", "add", "remove", "update", "publish", "run", "test", "ci"})
_FORCE_PUSH = re.compile(r"\bforce[- ]push\w*", re.IGNORECASE)
_LOOKS = re.compile(r"(?:git (?:status|diff|log|show)|ls|cat|echo|grep|rg|head|tail|pwd)(?: |$)")
_LISTS = re.compile(r"git (?:(?:stash|worktree) (?:list|show)|(?:tag|branch)(?:$| -l| --list| --sort| --show))")
_SHORT_FORMS = {"--force": "-f", "--recursive": "-r"}
_CODE_LIKE = re.compile(r"\w[._(]\w|\w\(|[a-z][A-Z]|[@#:=]|\w \S")


class Concerns(NamedTuple):
    commands: tuple[Words, ...]
    files: tuple[str, ...]
    """Paths, folders and patterns."""
    code: tuple[str, ...]
    """Spans that are distinctive enough to be looked for in a diff."""


class Reach:
    """The commands and files of a tool call, a plan or a diff."""

    def __init__(self, commands: Iterable[Words], files: Iterable[str]) -> None:
        self._by_program: dict[str | None, list[tuple[Words, set[str]]]] = defaultdict(list)
        for words in dict.fromkeys(commands):
            entry = (words, _spelt_out(words[1:]))
            self._by_program[program_of(words[0])].append(entry)
            self._by_program[None].append(entry)
        self._files = list(dict.fromkeys(each.replace("\\", "/") for each in files))
        self._all_files = "\n".join(self._files)

    def command_among(self, concerns: Concerns) -> str | None:
        for wanted in concerns.commands:
            program, rest = (None, wanted) if wanted[0].startswith("-") else (program_of(wanted[0]), wanted[1:])
            for words, present in self._by_program.get(program, ()):
                if _spelt_out(rest) <= present:
                    return " ".join(words)
        return None

    def file_among(self, concerns: Concerns) -> str | None:
        for pattern in concerns.files:
            literal, matcher = _matching(pattern)
            if literal in self._all_files and (found := next(filter(matcher, self._files), None)):
                return found
        return None


@lru_cache(4096)
def concerns_of(text: str, given: tuple[str, ...] = ()) -> Concerns:
    """What was given, or else what the text names."""
    text = text[:_MOST_CHARS]
    spans = [each.strip() for each in SPAN.findall(text) if len(each) <= _LONGEST]
    if given:
        files = [each for each in given if _is_path(each) or " " not in each]
        commands = [words for each in given for words in _as_command(each)]
    else:
        files = [*globs_in(text.partition("\n")[0]), *paths_named(text)]
        warns_of = _warnings_in(text)
        named = [(words, warns_of(*at)) for words, at in commands_at(text)]
        commands = [words for words, is_warned_of in named if is_warned_of]
        commands += [stem(words) for words, is_warned_of in named if not is_warned_of and not only_looks(words)]
    code = [each.removesuffix(")") if each.endswith("()") else each for each in spans if not _is_path(each)]
    distinctive = [each for each in code if len(each) > 3 and _CODE_LIKE.search(each)]
    return Concerns(tuple(dict.fromkeys(commands))[:_MOST], tuple(files[:_MOST]), tuple(distinctive[:_MOST]))


def is_run_by(wanted: Words, words: Words) -> bool:
    """Whether the plain words of a command hold all of the wanted ones. An option alone fits any program."""
    wanted = plain_words(wanted)
    if wanted[0].startswith("-"):
        return _spelt_out(wanted) <= _spelt_out(words[1:])
    # `git stash push` is no `git push`, and `git stash list` stashes nothing.
    is_other = wanted[0] == "git" and wanted[1:] and wanted[1][:1] != "-" and wanted[1:2] != words[1:2]
    if wanted[0] != words[0] or is_other or (_LISTS.match(" ".join(words[:4])) and len(wanted) < 3):
        return False
    return _spelt_out(wanted[1:]) <= _spelt_out(words[1:])


def is_among(pattern: str, files: Iterable[str]) -> bool:
    return any(map(_matching(pattern)[1], (each.replace("\\", "/") for each in files)))


def commands_named(text: str) -> list[Words]:
    """In code spans, and in prose where the program is a well-known one."""
    return [words for words, _ in commands_at(text)]


def paths_named(text: str) -> list[str]:
    spans, text = {each.strip() for each in SPAN.findall(text)}, _URL.sub(" ", text)
    words = (word.rstrip(".").replace("\\", "/") for word in _PATH_WORD.findall(text.replace("**`", "`")))
    # One slash between plain words is prose, as in "and/or".
    named = (each for each in words if "/" not in each or each in spans or each.endswith("/") or is_file_name(each))
    return list(dict.fromkeys(each for each in named if len(each) <= _LONGEST and _is_path(each)))


def globs_in(trigger: str) -> list[str]:
    """The patterns of a trigger that a rule file gave, such as "working on src/**, *.{ts,tsx}"."""
    if not trigger.startswith("working on "):
        return []
    found = []
    for glob in re.findall(r"""(?:\{[^{}]*+\}|[^\s,{}"'\[\]])++""", trigger[len("working on ") : _MOST_CHARS]):
        start, _, rest = glob.partition("{")
        choices, _, end = rest.partition("}")
        found += [start + choice.strip() + end for choice in choices.split(",")]
    return found[:_MOST] if all(map(_is_path, found)) else []


def commands_at(text: str) -> Iterator[tuple[Words, tuple[int, int]]]:
    for span in SPAN.finditer(text):
        yield from ((words, span.span()) for words in _as_command(span[1].strip().removeprefix("$ ")))
    prose = SPAN.sub(lambda span: " " * len(span[0]), text)
    for match in _TOOL_IN_PROSE.finditer(prose):
        tool, verb, flags = match.groups()
        needs_verb = _HAS_SUBCOMMANDS.fullmatch(tool)
        if verb in _PACKAGE_VERBS or (needs_verb and verb and verb not in STOP_WORDS):
            yield (tool, verb, *flags.split()), match.span()
        elif not needs_verb:
            yield ((tool,), match.span(1)) if verb else ((tool, *flags.split()), match.span())
    yield from ((("git", "push", "--force"), match.span()) for match in _FORCE_PUSH.finditer(prose))


def _as_command(span: str) -> Iterator[Words]:
    """Without its launchers' own entries, so that `sudo make install` does not concern every `make`."""
    if _PROGRAM.match(span) and len(span) <= _LONGEST:
        for part in re.split(r"&&|\|\|?|;", _PLACEHOLDER.sub("", span)):
            if (words := next(commands_in(part), None)) and program_of(words[0]) not in ("cd", ""):
                yield words


def _warnings_in(text: str) -> Callable[[int, int], bool]:
    """A test of whether a stretch is forbidden, earlier in its clause or right after it."""
    clauses = [0, *(each.end() for each in _CLAUSE_END.finditer(text))]
    warnings = [0, *(each.end() for each in _FORBIDS.finditer(text))]

    def warns_of(start: int, end: int) -> bool:
        is_led = warnings[bisect(warnings, start) - 1] > clauses[bisect(clauses, start) - 1]
        return is_led or bool(_IS_FORBIDDEN.match(text, end))

    return warns_of


def only_looks(words: Words) -> bool:
    """Agents run these all the time, and a rule mentions them in passing."""
    return _LOOKS.match(" ".join(words)) is not None


def stem(words: Words) -> Words:
    """A command that is asked for matters most when it is run without its options."""
    bare = next((words[:at] for at, word in enumerate(words) if word.startswith("-") and word != "-m"), words)
    return words if not bare or (len(bare) == 1 and _HAS_SUBCOMMANDS.fullmatch(bare[0])) else bare


def _spelt_out(words: Words) -> set[str]:
    """So that `-rf`, `-f -r` and `--recursive --force` are the same."""
    found: set[str] = set()
    for word in words:
        if re.fullmatch(r"-[A-Za-z]{2,4}", word):
            found.update(f"-{letter}" for letter in word[1:])
        else:
            found.update({_SHORT_FORMS.get(word, word), word.partition("=")[0]} - _SHORT_FORMS.keys())
    return found


def _is_path(word: str) -> bool:
    if not re.search(r"\w", word) or word.startswith("-") or re.search(r"\s", word):
        return False
    return "/" in word or is_file_name(word) or word.startswith("*.")


@lru_cache(4096)
def _matching(pattern: str) -> tuple[str, Callable[[str], bool]]:
    """Text that every match holds, and the test. It matches whole names at any depth, and whatever is in a folder."""
    bare = pattern.replace("\\", "/").removeprefix("~").removeprefix("./").replace("**/", "*").strip("/")
    literal = max(re.split(r"[*?]|\[(?s:.*\]|.*)", bare), key=len)
    return literal, lambda path: literal in path and fnmatchcase(f"/{path}/", f"*/{bare}/*")
