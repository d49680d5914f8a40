"""The memories that clearly concern a failure: what worked in the command's place, and what quotes the error."""

import re
from collections import Counter

from engram.core.kinds import Kind
from engram.core.records import Memory
from engram.db import memories
from engram.db.database import Connection, Corpus, marks
from engram.db.view import View, Where
from engram.features.rules.calls import Call
from engram.features.rules.rules import holding
from engram.language.tool_calls import shortened
from engram.language.words import STOP_WORDS, content_terms

_READ_CHARS, _MOST_TERMS, _MOST_READ = 4000, 80, 200
_RUNS = range(4, 8)
_CURE = re.compile(r"`([^`]+)` worked where `([^`]+)` failed")
_COMPLAINT = re.compile(
    r"(?i:err(?:or)?\b|exception|fatal|panic|fail|denied|refused|invalid|unknown|unable|missing|unrecognized|unexpected"
    r"|timed out|already|exceeded|locked|\bno\b(?!-)|not\b|n't\b)|\b[A-Z]{5}"
)
_CODE = re.compile(r"\b(?:E(?:CONN|ADDR|ACCES|PERM|MFILE|NOSPC|RESOLVE|TIMED)[A-Z]*|ERR_[A-Z_]+|[A-Z]{1,4}\d{4})\b")
_QUOTED = re.compile(r"""`([^`\n]+)`|"([^"\n]+)"|“([^“”\n]+)”""")
_COMMONPLACE = STOP_WORDS | set(
    re.findall(
        r"\w+",
        "error errors err failed fail fails failure fatal warning exit exited code status command found file directory "
        "cannot could find module named permission denied traceback recent call last line test tests run script task "
        "no not such unknown invalid unexpected missing modulenotfounderror",
    )
)


def cures_for(db: Connection, view: View, call: Call, error: str) -> list[Memory]:
    lines = [line for line in shortened(error, _READ_CHARS).splitlines() if _COMPLAINT.search(line)]
    complaint = "\n".join(lines)
    skills = holding(view).also("m.kind = ? AND m.text LIKE '%` worked where `%'", str(Kind.SKILL))
    learned = memories.select(db, skills, "m.seq DESC", _MOST_READ) if call.commands else []
    said, typed = _words(complaint), set(_words(call.line[:_READ_CHARS]))
    quoting = [each for each in _sharing_words(db, view, complaint) if _quotes(each, complaint, said, typed)]
    return list({each.id: each for each in (*(each for each in learned if _is_cure(each, call)), *quoting)}.values())


def _is_cure(memory: Memory, call: Call) -> bool:
    """Not when the cure is what failed, nor for another use of the same program."""
    if not (cure := _CURE.search(memory.text)):
        return False
    worked, failed = (Call(each).commands[:1] for each in cure.groups())
    return bool(worked and failed) and any(
        not call.runs_as(at, worked[0], failed[0]) for at in call.places_of(failed[0])
    )


def _sharing_words(db: Connection, view: View, complaint: str) -> list[Memory]:
    """From the keyword index, so that the size of the store does not matter."""
    terms = content_terms(" ".join(word for word in _words(complaint) if word not in _COMMONPLACE))
    shared: Counter[int] = Counter()
    for term in sorted(terms, key=lambda each: (-len(each), each))[:_MOST_TERMS]:
        holders = [int(each) for each in db.postings(Corpus.MEMORIES, list(view.versions), term, 0).split(",") if each]
        shared.update(dict.fromkeys(holders, 1 + _MOST_READ // max(1, len(holders))))
    best = [passage for passage, _ in shared.most_common(_MOST_READ)]
    where = Where(f"m.seq IN (SELECT item FROM memories_passages WHERE seq IN {marks(best)})", tuple(best))
    where = where.tested(holding(view).also("m.kind <> ?", str(Kind.HANDOFF)))
    return memories.select(db, where, "m.importance DESC, m.seq DESC") if best else []


def _quotes(memory: Memory, complaint: str, said: list[str], typed: set[str]) -> bool:
    """An error's code, a whole quotation, or a run of its words. What only echoes the command does not count."""
    text, heard = f"{memory.text[:_READ_CHARS]}\n{memory.trigger or ''}", f" {' '.join(said)} "
    if set(_CODE.findall(text)) & set(_CODE.findall(complaint)):
        return True
    quotations = [_words(each) for each in (*map("".join, _QUOTED.findall(text)), memory.trigger or "")]
    words = _words(text)
    runs = [words[at : at + size] for size in _RUNS for at in range(len(words) - size + 1)]
    return any(
        f" {' '.join(run)} " in heard
        and _COMPLAINT.search(" ".join(run))
        and len({word for word in run if len(word) > 1 and not word.isdigit()} - _COMMONPLACE - typed) >= telling
        for some, telling in (([each for each in quotations if each[1:]], 1), (runs, 2))
        for run in some
    ) or any(_names_the_missing(run, heard) for run in runs)


def _names_the_missing(run: list[str], heard: str) -> bool:
    """The commonest errors are told apart by a single name, as in "No module named yaml"."""
    is_missing = re.fullmatch(r"(?:no module named|cannot find module) (\S+)|(\S+) command not found", " ".join(run))
    return bool(is_missing and (is_missing[1] or is_missing[2]) not in _COMMONPLACE) and f" {' '.join(run)} " in heard


def _words(text: str) -> list[str]:
    return re.findall(r"\w+(?:[./@'-]\w+)*", text.lower())
