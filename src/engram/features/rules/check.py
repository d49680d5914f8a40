"""The operation `check`: the corrections and decisions that bear on a plan or a diff."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from engram.core import limits
from engram.core.checks import checked_count, checked_text, storable
from engram.core.corrections import Bearing
from engram.core.errors import InvalidInput
from engram.core.kinds import CORRECTIONS, Audience, Kind
from engram.core.records import Hit
from engram.core.requests import Filters
from engram.db import memories
from engram.db.database import chunks
from engram.features.rules.rules import Rule, rules_of
from engram.language.frame import without_frames
from engram.language.rules.actions import ACTIONS, Action
from engram.language.rules.concerns import Reach, commands_named, paths_named
from engram.language.rules.shell import Words, commands_in
from engram.language.secrets import redact
from engram.language.shape import clip, one_line, sentences
from engram.language.words import STOP_WORDS, WEAK_WORDS, content_terms
from engram.runtime import Context, operation
from engram.search.notes import Reading, with_notes
from engram.search.ranking import MEANING_WEIGHT
from engram.search.recall import search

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
_WORK_WORD = re.compile(r"[^\W\d_]{3,}")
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
    wordy = [line for line in added if len(_WORK_WORD.findall(line)) >= _FEWEST_WORDS]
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


_KINDS = (*CORRECTIONS, Kind.DECISION)
_QUOTED_CHARS = 100
_SEARCHED = 20
_WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])|[^\W\x00-\x7f]+")
_MOST_PASSAGES = 40  # the sentences or added lines that are searched by meaning
_MIN_MATCH = 0.45  # the least mean of search score and cosine for a rule to be listed by meaning


@operation(reads=True)
def check(ctx: Context, text: str, *, limit: int = 10, audience: str = "private") -> list[Bearing]:
    """The corrections and decisions that bear on a plan or a diff, each with its reasons.

    Those that name its commands, files or code come first, then those that are about the same thing.
    """
    if not isinstance(text, str):
        raise InvalidInput(f"The plan or diff must be a string, not {type(text).__name__}. Pass its text.")
    text = checked_text(storable(text), "plan or diff", limits.CHECKED_CHARS)
    limit, readers = checked_count(limit, "limit"), Audience.parse(audience)
    work = read_work(without_frames(text))
    with ctx.read() as (db, view):
        rules = rules_of(db, view, _KINDS)
    reach, whole = Reach(work.commands, work.files), "\n".join(work.lines)
    done = {action: " ".join(words) for words in work.commands for action in ACTIONS if action.is_done_by(words)}
    reasons = {rule.id: found for rule in rules if (found := list(_named(rule, reach, done, whole)))}
    for memory, passage in _alike(ctx, work, rules).items():
        reasons.setdefault(memory, [f'It is about the same thing as "{_quoted(passage)}"'])
    with ctx.read() as (db, view):
        held = {m.id: m for some in chunks(list(reasons)) for m in memories.select(db, memories.with_ids(some))}
        shown = [held[each] for each in reasons if each in held]
        shown = [each for each in shown if readers is Audience.PRIVATE or not each.personal][:limit]
        shown = with_notes(Reading(ctx, db, view, readers), shown)
    ctx.runtime.uses.count((memory.id for memory in shown), ctx.now)
    return [Bearing(memory=memory, reasons=reasons[memory.id]) for memory in shown]


def _named(rule: Rule, reach: Reach, done: dict[Action, str], whole: str) -> Iterator[str]:
    by_action = (command for action, command in done.items() if action in (each.action for each in rule.demands.each))
    if command := reach.command_among(rule.concerns) or next(by_action, None):
        yield f"It concerns the command `{_quoted(command)}`"
    if file := reach.file_among(rule.concerns):
        yield f"It concerns the file {_quoted(file)}"
    if not command and (code := next((each for each in rule.concerns.code if _holds(whole, each)), None)):
        yield f"It names `{_quoted(code)}{')' * code.endswith('(')}`, which appears here"


def _holds(text: str, code: str) -> bool:
    ending = r"(?!\w)" if code[-1].isalnum() else ""
    literal = re.escape(code)  # it goes first in the pattern, which lets the engine skip ahead
    return code in text and re.search(rf"{literal}(?<!\w{literal}){ending}", text) is not None


def _alike(ctx: Context, work: Work, rules: list[Rule]) -> dict[str, str]:
    """For each rule that a passage is about, the passage; the best match first."""
    known = {rule.id for rule in rules}
    found = [
        (hit.score, hit.id, passage)
        for passage in (_promising(work.passages, rules, _MOST_PASSAGES) if rules else ())
        for hit in search(ctx, passage, Filters(), _SEARCHED)
        if hit.id in known and (hit.score + _cosine(hit)) / 2 >= _MIN_MATCH
    ]
    best: dict[str, str] = {}
    for _, memory, passage in sorted(found, reverse=True):
        best.setdefault(memory, passage)
    return best


def _cosine(hit: Hit) -> float:
    return hit.explanation.get("meaning", 0) / MEANING_WEIGHT


def _promising(passages: list[str], rules: list[Rule], most: int) -> list[str]:
    """A large text cannot be searched line by line, so each rule picks the passage that shares most with it."""
    terms = {passage: found for passage in passages if len(found := _terms(passage)) > 1}
    if len(terms) <= most:
        return list(terms)
    holders: dict[str, list[str]] = defaultdict(list)
    for rule in rules:
        for term in _terms(rule.text):
            holders[term].append(rule.id)
    spread = Counter(term for found in terms.values() for term in found)
    best: dict[str, tuple[float, str]] = {}
    for passage, found in terms.items():
        shared: dict[str, float] = defaultdict(float)
        for term in found & holders.keys():
            weight = math.log(1 + len(terms) / spread[term]) / math.sqrt(len(found) * len(holders[term]))
            for each in holders[term]:
                shared[each] += weight
        for each, weight in shared.items():
            best[each] = max(best.get(each, (0, "")), (weight, passage))
    return list(dict.fromkeys(passage for _, passage in sorted(best.values(), reverse=True)))[:most]


def _terms(text: str) -> frozenset[str]:
    return frozenset().union(*map(_word_terms, _WORD.findall(text)))


@lru_cache(20_000)
def _word_terms(word: str) -> frozenset[str]:
    return frozenset() if word.lower() in STOP_WORDS or word.lower() in WEAK_WORDS else frozenset(content_terms(word))


def _quoted(text: str) -> str:
    return clip(one_line(redact(text)[0]), _QUOTED_CHARS)
