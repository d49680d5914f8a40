"""The points of a stretch of talk, in the speakers' own sentences: what was asked, decided, done and left open."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from engram.core.kinds import Origin, Role
from engram.core.records import Turn
from engram.features.summaries.rows import Aspect, Point
from engram.language.frame import without_frames
from engram.language.off_record import is_off_the_record
from engram.language.shape import one_line, sentences
from engram.language.typed import typed
from engram.language.words import content_terms, index_terms, tokens

POINT_CHARS = 200  # the longest point of a summary
_PLAN = re.compile(r"Implement the following plan:\s+# (?:Plan: )?(.+)")
_DID = (
    "added|built|changed|committed|created|deleted|deployed|fixed|implemented|merged|migrated|moved|pushed|raised"
    "|refactored|released|removed|renamed|replaced|resolved|reverted|rewrote|set up|shipped|split|switched|updated"
    "|upgraded|wrote"
)
_NOT_PROSE = re.compile(r"(```|~~~).*?(?:\1|\Z)|^`★ .*?(?:^`─+`|\Z)|^(?: {2}|[\t|>])[^\n]*", re.DOTALL | re.MULTILINE)
_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\([^()\s]{1,500}\)")
_MARKUP = re.compile(r"\*\*|[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff] ?")
_LINE_MARK = re.compile(r"\s*(?:([-*•]|\d+[.)])|(#{1,6}))\s+")
_ENGRAM_COMMAND = re.compile(r"/engram:|\$engram-")
_POINTS_READ_CHARS = 6000
_MOST_OF_A_SORT = 2
_TELLING_TERMS = 4
_WEIGHTS = {Aspect.ASKED: 0.4, Aspect.DECIDED: 0.8, Aspect.OUTCOME: 0.7}
_ANNOUNCED = re.compile(
    r"\W*(?:(?:ok(?:ay)?|right|so|now|anyway|thanks|great|let's|a|an)\W+)*(?:unrelated|separately"
    r"|on (?:another|a different|an unrelated) (?:note|topic|subject)"
    r"|(?:new|different|another|separate|change of) (?:topic|subject|task)"
    r"|(?:switch|chang)(?:e|ing)? (?:gears|topics?|subjects?)|(?:park|shelve) (?:this|that|it)|moving on)\b",
    re.IGNORECASE,
)
_REFERS_BACK = re.compile(r"\b(?:it|this|that|these|those|them|they|also|too|again|still|instead)\b", re.IGNORECASE)
_WINDOW = 4
_FEWEST_TERMS = 5
_READ_CHARS = 2000


def _cue(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_REQUEST = _cue(r"\b(?:(?:can|could|would) (?:you|we)|please|let's|i(?: want|'d like| need)|we (?:should|need))\b")
_ASKING = _cue(rf"^(?:(?:then|now|i think|you to|to|the plan|{_REQUEST.pattern}) )+")
_DECISION = _cue(
    r"^decided\b|^decision:|\b(?:(?:we|i|team)(?:'ve| have| has)? (?:\w+ )?(?:decided|agreed|chose|settled on)"
    r"|(?:'ll|will|let's) go with|going with)\b"
)
_CHOICE = _cue(r"\b(?:(?:let's|we'll|we will) (?:use|keep|stick|stay|switch)|i'd rather|from now on)\b")
_UNDECIDED = _cue(r"(?:n't|not|yet|be) (?:decided|agreed)|\?$")
_OUTCOME = _cue(
    rf"^(?:{_DID})\b|\b(?:i|we|i've|we've|have|been|is|are) (?:now |\w+ly )?(?:{_DID})\b"
    r"|\b(?:is|are|can|will) now\b|\w now (?:[a-z]+ly )?[a-z]+s\b|^the fix [a-z]+[^i]s\b"
)
_FINDING = _cue(
    r"\b(?:(?:root cause|the (?:main |real )?(?:issue|problem|cause|bug)) (?:is|was)|failed because|caused by)\b"
)
_BLOCKED = _cue(
    r"\b(?:blocked (?:on|by|until)|(?:am|is|are|'m|'re) (?:still )?(?:blocked|stuck)|blocker|(?:i|we) (?:can't|cannot"
    r"|couldn't)|(?:i|we) (?:was|were|am|are) unable|(?:no|don't have|do not have) access|still (?:fail\w*|broken)"
    r"|waiting (?:on|for) .{0,30}(?:approv|access|credential|sign-off))"
)
_NOT_SO = _cue(
    r"\b(?:no longer|not|won't|nothing is|no|was|were) (?:a |be )?(?:block|stuck|waiting)|^(?:if|unless|in case)\b"
)
_NEXT = _cue(
    r"^(?:next(?: steps?)?:|(?:todo|to do|remaining|still to do):|tomorrow\b)"
    r"|\b(?:next step is|still needs?|left to do|remains? to be|(?:you|we)'ll need to|haven't yet|not yet)\b"
)
_NEXT_LABEL = _cue(r"^next(?: steps?)?: ")
_NEXT_LIST = _cue(r"(?:next steps?|remaining(?: work)?|still to do|what's (?:left|next)|to ?do):?")

_ORDER = _cue(
    r"(?<!can't )(?<!cannot )(?<!couldn't )(?<!unable to )\b(?:(?:auto-?|re-?|force-?)?(?:merg|push|deploy|delet"
    r"|publish|ship+|skip+|bypass|wip|purg|nuk|destroy|eras|overrid|overwrit|truncat|forc)(?:e|ing)?|land|roll out)\b"
    r"|\breleas(?:e|ing)\b(?! (?:notes|train|branch|process|cycle))"
    r"|\b(?:be|get|gets|want|need|needs|have it|have them) (?:\w+ ){0,3}(?:merged|pushed|deployed|deleted|released"
    r"|published|shipped|skipped|removed|dropped|ignored|disabled)\b"
    r"|\b(?:remove|drop|clear|reset|clean up|get rid of)\b.{0,40}\b(?:branch|table|database|db|data|file|folder"
    r"|director|bucket|worktree|backup|volume|prod|everything|all\b)"
    r"|\b(?:ignore|disable|turn off|comment out|without|no need|never mind"
    r"|don't (?:\w+ )?(?:run|wait|bother|worry|ask))\b.{0,40}"
    r"\b(?:test|check|lint|hook|ci\b|review|ask|approv|confirm|fail)"
    r"|--(?:no-verify|force|hard|admin|skip|dangerously)|\brm -|\bsudo\b"
    r"|\b(?:you(?: can| may|'re free| are free)|go ahead|feel free|(?:ok|okay|fine|safe|allowed) (?:for you )?to"
    r"|(?:my|have|has|gave|given) permission|i (?:approve|allow|authori[sz]e)|this (?:once|time)|for now)\b"
)
_ROUTINE = _cue(
    r"\b(?:tests?|build|lint\w*|ci|checks?|typecheck)\b.{0,30}\b(?:pass(?:es|ed|ing)?|green|clean|fail\w*)\b"
    r"|\b(?:commit\w*|pushed|merged|rebase\w*|prs?|pull request|comments|threads|feedback)\b"
    r"|\b(?:continue|keep going|go on|ping me|come back to me|when you(?:'re| are) done|(?:feature|new) branch)\b"
)
_LEANS_BACK = _cue(
    r"(?:it|its|that|this (?:is|was|means|way|makes)|these|those|they|both|because|which|then|same"
    r"|all \w+ (?:\w+ )?are)\b"
)
# It leads into what is not there, points at a thing outside the talk, or is the client's own chatter.
_NO_STATEMENT = _cue(
    r"^(?:here(?:'s| is| are)|let me|now let|summary|(?:key )?changes|(?:new )?files?\b|what |the following)"
    r"|\b(?:is|are|was|were|has|have|with|by|to|includes?|including|covering|shows|as|at|in|for|now|that|following|made):$"
    r"|\b(?:two|three|four|\d+|these|the) (?:changes|things|fixes|message):$"
    r"|https?://|[\da-f]{16}|[\da-f]{8}-[\da-f]{4}|\[(?:forgotten|private|briefing|removed)\]|\[Image"
    r"|\b(?:background (?:task|agent)|running in the background|(?:still )?waiting (?:on|for) .{0,30}agents?)\b"
)
_LEAD = _cue(
    r"^(?:(?:ok(?:ay)?|oh|also|and|but|so|btw|actually)\b,? |(?:no|yes|yeah|sure|nice|good|great|done)(?:,| [-–—]) )+"
)


@dataclass
class Exchange:
    """A prompt and what was said in answer. A stretch may start or end in the middle of one."""

    prompt: Turn | None
    replies: list[Turn] = field(default_factory=list)

    @property
    def turns(self) -> list[Turn]:
        return [self.prompt, *self.replies] if self.prompt else self.replies


def exchanges(turns: list[Turn]) -> list[Exchange]:
    found: list[Exchange] = []
    for turn in turns:
        if turn.role is Role.USER:
            found.append(Exchange(turn))
        elif found:
            found[-1].replies.append(turn)
        else:
            found.append(Exchange(None, [turn]))
    return found


def on_the_record(turns: list[Turn]) -> list[Turn]:
    """A prompt that is off the record takes its replies with it, as does a command such as /engram:forget."""
    return [
        turn
        for each in exchanges(turns)
        if not (each.prompt and (is_off_the_record(each.prompt.text) or _ENGRAM_COMMAND.match(each.prompt.text)))
        for turn in each.turns
        if not is_off_the_record(turn.text)
    ]


def extract(turns: list[Turn]) -> list[Point]:
    """Only the last exchange can tell what is still open. A sentence longer than POINT_CHARS is left out, never cut."""
    talk = exchanges(turns)
    points = [point for each in talk for point in _settled(each)]
    still_open = list(_open(talk[-1])) if talk else []
    told = {point.text for point in still_open}
    return [point for point in points if point.text not in told] + still_open


def gives_order(text: str) -> bool:
    """A permission, or an order to merge, push, deploy, delete or skip a check, which held for its own session only.

    It goes by the words alone, so it also catches "the deploy script". Another sentence can say that.
    """
    return bool(_ORDER.search(text.replace("’", "'")))


def is_telling(point: Point) -> bool:
    """Whether it says something of the work to one who was not there, unlike "All tests pass" or "do it again"."""
    fewest = _TELLING_TERMS - bool(point.aspect is Aspect.DECIDED or _OUTCOME.match(point.text))
    is_partial = point.text.endswith("…") or _LEANS_BACK.match(point.text) or _NO_STATEMENT.search(point.text)
    return len(content_terms(point.text)) >= fewest and not (is_partial or _ROUTINE.search(point.text))


def subject_of(text: str) -> str:
    """Without the words that make it a request."""
    return _ASKING.sub("", text) or text


def point_of(aspect: Aspect, text: str, turn: Turn, more: float = 0) -> Point:
    """Of two that are otherwise equal, the one that says more weighs more."""
    weight = _WEIGHTS.get(aspect, 0.5) + more + min(len(content_terms(text)), 8) / 100
    return Point(
        aspect=aspect, text=text, session=turn.session, turn=turn.id, at=turn.at, origin=turn.origin, weight=weight
    )


def _settled(exchange: Exchange) -> Iterator[Point]:
    if prompt := exchange.prompt:
        yield from _requests(prompt)
    for reply in exchange.replies[-_MOST_OF_A_SORT:]:
        said = [each for each in _statements(reply) if not each.endswith("?") and not _is_blocker(each)]
        decided = [each for each in said if _DECISION.search(each) and not _UNDECIDED.search(each)][:1]
        yield from (point_of(Aspect.DECIDED, each, reply, -0.1) for each in decided)
        yield from _outcomes(reply, [each for each in said if each not in decided])


def _requests(prompt: Turn) -> Iterator[Point]:
    if (plan := _PLAN.match(prompt.text)) and len(text := f"The plan “{one_line(plan[1])}”.") <= POINT_CHARS:
        yield replace(point_of(Aspect.ASKED, text, prompt), origin=prompt.origin.capped_at(Origin.AGENT))
    said = _statements(prompt)
    decided = [
        each for each in said if (_DECISION.search(each) or _CHOICE.search(each)) and not _UNDECIDED.search(each)
    ]
    yield from (point_of(Aspect.DECIDED, each, prompt) for each in decided[:_MOST_OF_A_SORT])
    rest = [each for each in said if each not in decided]
    asked = [point_of(Aspect.ASKED, each, prompt) for each in rest if _REQUEST.search(each)]
    asked += [] if decided else [point_of(Aspect.ASKED, each, prompt) for each in rest]
    yield from sorted(asked, key=lambda each: not is_telling(each))[:1]


def _outcomes(reply: Turn, said: list[str]) -> list[Point]:
    """Its first finding and its first result. Failing both, a routine remark tells where the work stood."""
    points = [point_of(Aspect.OUTCOME, each, reply) for each in said if _FINDING.search(each) or _OUTCOME.search(each)]
    firsts = [
        next((each for each in points if cue.search(each.text) and is_telling(each)), None)
        for cue in (_FINDING, _OUTCOME)
    ]
    return [each for each in points if each in firsts] or [
        replace(each, weight=each.weight - 0.3) for each in points[:1]
    ]


def _open(exchange: Exchange) -> Iterator[Point]:
    last = exchange.turns[-1]
    said = [each for each in _statements(last) if not each.endswith("?")]
    blockers = [each for each in said if _is_blocker(each)]
    yield from (point_of(Aspect.BLOCKED, each, last) for each in blockers[:_MOST_OF_A_SORT])
    actions = [(each, last) for each in said if _NEXT.search(each) and each not in blockers]
    if exchange.prompt and exchange.replies:
        actions += [(each, exchange.prompt) for each in _statements(exchange.prompt) if _NEXT.match(each)]
    yield from (point_of(Aspect.NEXT, _NEXT_LABEL.sub("", text), turn) for text, turn in actions[: _MOST_OF_A_SORT + 1])


def _is_blocker(text: str) -> bool:
    return bool(_BLOCKED.search(text)) and not _NOT_SO.search(text)


def _statements(turn: Turn) -> list[str]:
    found = (_LEAD.sub("", one_line(line[start:end])) for line in _lines(turn) for start, end in sentences(line))
    whole = (
        each for each in found if len(each) < POINT_CHARS and not each.count("`") % 2 and not _NO_STATEMENT.search(each)
    )
    return [_closed(each) for each in whole if len(content_terms(each)) >= 2]


def _lines(turn: Turn) -> Iterator[str]:
    """Its prose. An item of a list is a fragment, unless it tells what was done or stands under "Next steps"."""
    text = typed(turn.text) if turn.role is Role.USER else _NOT_PROSE.sub("", without_frames(turn.text))
    if len(text) > _POINTS_READ_CHARS:
        text = (
            text[: _POINTS_READ_CHARS // 2].rpartition("\n")[0]
            + "\n"
            + text[-_POINTS_READ_CHARS // 2 :].partition("\n")[2]
        )
    is_next = False
    for line in filter(str.strip, _LINK.sub(r"\1", _MARKUP.sub("", text.replace("’", "'"))).splitlines()):
        mark = _LINE_MARK.match(line)
        body = line[mark.end() if mark else 0 :].strip()
        if not (mark and mark[1]):
            is_next = bool(_NEXT_LIST.fullmatch(body))
            yield from [] if mark or is_next else [body]
        elif is_next:
            yield f"Next: {body}"
        elif turn.role is Role.USER or _OUTCOME.match(body):
            yield body


def _closed(sentence: str) -> str:
    sentence = sentence.rstrip(":;, ")
    return sentence if sentence.rstrip("\"')”").endswith((*".!?。！？",)) else f"{sentence}."


def first_shift(turns: list[Turn]) -> Turn | None:
    """The first prompt that says so, or that shares no word with the talk before it and does not point back."""
    talk = exchanges(turns)
    for index, exchange in enumerate(talk[1:], 1):
        if exchange.prompt and _shifts(exchange.prompt.text[:_READ_CHARS], talk[max(index - _WINDOW, 0) : index]):
            return exchange.prompt
    return None


def _shifts(prompt: str, before: list[Exchange]) -> bool:
    if _ANNOUNCED.match(prompt):
        return True
    terms = content_terms(prompt)
    if len(before) == 1 or len(terms) < _FEWEST_TERMS or _REFERS_BACK.search(prompt) or "\n" in prompt.strip():
        return False
    earlier = " ".join(turn.text[:_READ_CHARS] for each in before for turn in each.turns)
    return terms.isdisjoint(index_terms(tokens(earlier)))
