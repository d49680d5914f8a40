"""The sentences that someone said in a turn, without the code, logs and documents that they pasted."""

import re
from typing import NamedTuple

from engram.reconcile.grammar import VERBS
from engram.text.frame import without_elements
from engram.text.shape import one_line, sentences
from engram.write.echoes import BLANK
from engram.write.kind_lexicon import CLASSES

_FENCED = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.DOTALL | re.MULTILINE)
_TAG = re.compile(r"<([a-z][\w-]{2,40})(?: [^<>\n]{0,200})?>")
_TAGGED_CHARS = 8000
_TERMINAL = re.compile(r"^[❯➜$] .*(?:\n.+)*", re.MULTILINE)
_HEADING = re.compile(r"^#{1,6} ", re.MULTILINE)
_NOT_PROSE = re.compile(
    r"\s{4}|\t|\s*(?:[>|$#{}+@⎿│]|//|at \S+ \(|File \"|Traceback|\d+[:→|]|\[?\d{4}-\d\d-\d\d[T ]\d|\d\d:\d\d:\d\d)"
    r"|\s*(?:[\w.]*(?:Error|Exception|Warning)|error|fatal|panic|warning)(?:\[\w+\])?:"
    r"|\s*\[\+\]|.*(?:\S {6,}\S|[·─=_.]{8})"
    r"|\s*(?:FAIL(?:ED)?|ERROR|PASS|WARN(?:ING)?|INFO|npm (?:ERR|error|warn))\b"
    r"|\s*(?:=>|\d+\.\d+ )|.*(?:[{};]|\) *:)\s*$"
)
_BULLET = re.compile(r"^\s*(?:\*\*)?(?:[-*•✅❌✓]|\d+[.)])\s+")
_LABELLED = re.compile(r"\s*\*\*[^*]+\*\*(?:\s*[-:–—(]|\s*$)|\s*\*\*[^*]+:\*\*")
_WRAP = re.compile(r"(?<=[^\n]{50}[\w,])\n(?=[a-z(])")
_LEAD = re.compile(
    r"^(?:(?:ok(?:ay)?|oh|ah|also|and|but|so|btw|fyi|by the way|anyway|actually|yeah|ugh|hey)\b[,:]? "
    r"|(?:no|yes|sure|thanks|nope|again|well|right|heads up|for context|for the record|one more thing)[,:] "
    r"|(?:please,? )?(?:remember(?: this(?=:))?|note|keep in mind|just so you know|(?:don't|do not) forget)"
    r"(?: that|[,:]) |for future reference[,:]? )+",
    re.IGNORECASE,
)
# "Remember that bug we had" only calls something to mind.
_TO_REMEMBER = re.compile(
    r"\b(?:remember|forget)(?: this:|:| that(?! (?:\w+ )(?:we|i|you|from|with|where|when|that)\b))|future reference",
    re.IGNORECASE,
)
_RULE = re.compile(
    r"(?:(?:please|from now on|going forward|you (?:must|should)),? )*(?:always|never(?: ever)?|(?:don't|do not) ever)"
    r" (?!mind\b)([a-z]+)\b",
    re.IGNORECASE,
)
_WORK_DONE = re.compile(
    r"(?:done\W+)?(?:i(?:'ve| have)? )?(?:(?:just|also|now|then) )?"
    r"(?:added|adjusted|changed|cleaned|committed|created|deleted|edited|fixed|formatted|implemented|modified|moved"
    r"|ran|refactored|removed|renamed|replaced|reverted|rewrote|rewritten|tidied|updated|wrote|written)\b",
    re.IGNORECASE,
)
_EXPLAINS = re.compile(r"\b(?:because|since|so|instead|rather|cause[ds]?|turn(?:s|ed) out|otherwise)\b", re.IGNORECASE)
_TAIL = re.compile(r",? (?:btw|by the way|fyi|lol)(?=\W*$)", re.IGNORECASE)
_LEANS_BACK = re.compile(
    r"(?:it|its|that|this (?:is|was|means|way|makes)|these are|those|they|their|he|she|his|her|otherwise|because"
    r"|which|with it|without it|then|same)\b",
    re.IGNORECASE,
)
_ASKS = re.compile(
    r"(?:what|why|how|where|which|who|when)(?:'?s| is| are| do| does| did| would| should)\b"
    r"|(?:.*, )?(?:can|could|did|would|will|are) you\b|(?:is|are|does|did|should|can) (?:it|that|this|there|we|i)\b",
    re.IGNORECASE,
)
_HEDGED = re.compile(
    r"\b(?:i (?:don't|do not) know|not sure|i (?:bet|guess|wonder|suspect|think we)|maybe|perhaps|probably|we might"
    r"|feel like|potential(?:ly)?|hypothetically|what if|\d+% chance)\b|^if .*\b(?:we|i|you) (?:can|could|would)\b",
    re.IGNORECASE,
)
_ERRAND = re.compile(r"(?:please|let's|lets) |[\w -]{5,60} - (?-i:[A-Z][a-z]+) ", re.IGNORECASE)
_BUG_REPORT = re.compile(
    r"[,;:-] (?:so )?(?:please |can you |could you ){0,2}(?:fix|debug|investigate|look into) (?:it|this|that)"
    r"(?:,? please)?[.!]?$",
    re.IGNORECASE,
)
_LASTING = re.compile(
    r"\b(?:always|never|ever|every|each|any|all|not|no|stop|avoid|only|instead|rather|when|whenever|should|future"
    r"|forward|now on|use|keep|stick|go with|standardi[sz]e|is|are|our|my)\b|n't\b",
    re.IGNORECASE,
)
_REASON = re.compile(r"\b(?:because|since(?! (?:\d|I was|last))|so that)\s+(?!of\b)(.{8,})", re.IGNORECASE)
_LONGEST = 500
_READ_CHARS = 20_000
_DOCUMENT_HEADINGS = 2


class Sentence(NamedTuple):
    text: str
    line: int
    is_listed: bool
    is_to_remember: bool = False
    """It was introduced by words such as "remember that"."""

    @property
    def leans_back(self) -> bool:
        """Whether it needs the sentence before it to be understood."""
        return bool(_LEANS_BACK.match(self.text))

    @property
    def is_hedged(self) -> bool:
        return bool(_HEDGED.search(self.text))

    @property
    def is_errand(self) -> bool:
        """A request, or the heading of one, with nothing to say that it holds beyond today."""
        return bool(_BUG_REPORT.search(self.text) or (_ERRAND.match(self.text) and not _LASTING.search(self.text)))

    @property
    def is_order(self) -> bool:
        """A bare command, with nothing to say that it holds beyond today."""
        return _is_verb(self.text.split()[0]) and not _LASTING.search(self.text)

    @property
    def is_rule(self) -> bool:
        """A command with "always" or "never". "Never seen that" and "always fails" are none."""
        found = _RULE.match(self.text)
        return bool(found and _is_verb(found[1]))

    @property
    def is_narration(self) -> bool:
        """It tells of an edit, and not of why it was needed."""
        return bool(_WORK_DONE.match(self.text)) and not _EXPLAINS.search(self.text)

    @property
    def is_question(self) -> bool:
        return self.text.endswith(("?", "？")) or bool(_ASKS.match(self.text))


def spoken(text: str) -> list[Sentence]:
    if len(text) > _READ_CHARS:
        text = f"{text[: _READ_CHARS // 2]}\n{text[-_READ_CHARS // 2 :]}"
    text = without_elements(_FENCED.sub("", text.replace("\r\n", "\n").replace("’", "'")), _TAG, _TAGGED_CHARS)
    text = _TERMINAL.sub("", text)
    if len(headings := list(_HEADING.finditer(text))) >= _DOCUMENT_HEADINGS:
        text = text[: headings[0].start()]
    found = []
    for number, line in enumerate(_WRAP.sub(" ", text).splitlines()):
        if not _NOT_PROSE.match(line):
            body = _BULLET.sub("", line).replace("**", "")
            is_listed = bool(_BULLET.match(line) or _LABELLED.match(line))
            said = (_sentence(one_line(body[start:end]), number, is_listed) for start, end in sentences(body))
            found += [each for each in said if _is_sayable(each.text)]
    return found


def _sentence(said: str, line: int, is_listed: bool) -> Sentence:
    """Without the words that only tie it to the conversation."""
    start = lead.end() if (lead := _LEAD.match(said)) else 0
    request = _TO_REMEMBER.search(said)
    return Sentence(_TAIL.sub("", said[start:]), line, is_listed, bool(request and request.start() < start))


def _is_verb(word: str) -> bool:
    """In its plain form."""
    return word.lower() in VERBS or ("VERB" in CLASSES.get(word.lower(), ()) and not word.endswith(("s", "ed")))


def as_statement(text: str) -> str:
    """With a full stop, and a capital unless the first word may be a name in code."""
    is_plain = not {(first := text.split()[0]), first.partition("'")[0]}.isdisjoint(CLASSES)
    return (text[0].upper() + text[1:] if is_plain else text) + ("." if text[-1].isalnum() or text[-1] == "`" else "")


def reason_in(text: str) -> str | None:
    reason = _REASON.search(text)
    return reason[1].rstrip(".") if reason else None


def _is_sayable(sentence: str) -> bool:
    return len(sentence) <= _LONGEST and BLANK not in sentence and any(map(str.isalpha, sentence))
