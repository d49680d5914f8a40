"""The points of a stretch of talk, in the speakers' own words: what was asked, decided, done and left open."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from engram.curate.prose import Sentence, spoken
from engram.domain.kinds import Role
from engram.domain.records import Turn
from engram.domain.summaries import Aspect, Point
from engram.text.shape import clip
from engram.text.words import content_terms


def _cue(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_REQUEST = _cue(r"\b(?:(?:can|could|would) (?:you|we)|please|let's|i(?: want|'d like| need)|we (?:should|need))\b")
_ASKING = _cue(rf"^(?:(?:then|now|i think|you to|to|{_REQUEST.pattern}) )+")
_DECISION = _cue(
    r"\b(?:decided|decision:|agreed|settled on|(?:we|i) chose|(?:'ll|will|let's) go with|going with)(?!\w)"
)
_CHOICE = _cue(
    r"\b(?:(?:let's|we'll|we will|we should) (?:\w+ly )?(?:use|keep|stick|stay|switch|drop|remove|move|not)"
    r"|we (?:\w+ly )?(?:don't |do not )?want|instead of|i'd rather|make sure|from now on|it (?:needs|has) to be)\b"
)
_DID = (
    "added|built|changed|created|deleted|deployed|fixed|implemented|merged|migrated|moved|pushed|refactored|released"
    "|removed|renamed|replaced|resolved|reverted|rewrote|shipped|split|strengthened|switched|updated|upgraded|wrote"
    "|committed|raised|set up"
)
_OUTCOME = _cue(
    rf"^(?:{_DID})\b|\b(?:i|we|i've|we've|i have|been|is|are|was|were) (?:now |\w+ly )?(?:{_DID})\b"
    r"|\b(?:is|are) now\b|^now (?:using|uses)|\bnow (?:uses|has|works|runs|returns)\b|\bthe fix\b"
)
_FINDING = _cue(
    r"\b(?:root cause|the (?:main |real )?(?:issue|problem|cause|bug|gap) (?:is|was)"
    r"|failed because|turns out|caused by)\b"
)
_CHECKED = _cue(r"\b(?:tests|build|lint|ci|checks|test(?= passe))\b.{0,20}\b(?:pass(?:es|ed|ing)?|green)\b")
_BLOCKED = _cue(
    r"\b(?:blocked|blocker|stuck|waiting (?:on|for)|still (?:fail\w*|broken|red)|(?:i|we) (?:can't|cannot|couldn't)"
    r"|(?:i|we) (?:was|were|am|are) unable|(?:no|don't have|do not have) access)\b"
)
_UNBLOCKED = _cue(r"\b(?:no longer|not|nothing is|no|was|were) (?:blocked|blocker|stuck|waiting)")
_NEXT = _cue(
    r"^(?:next|todo|to do|remaining|tomorrow|still to do)\b|\b(?:next steps?|still needs?|left to do|remains? to"
    r"|if (?:this|that|it) (?:still )?fails|what's (?:left|next)|(?:you|we)'ll need to|haven't yet|not yet)\b"
)
_NEXT_LABEL = _cue(r"^next(?: steps?)?: ")
_OFFER = _cue(r"^(?:want me|(?:do|would) you (?:want|like)|shall i|should (?:i|we))\b")
_HEADING = re.compile(r"^#{1,6} ++(.*)", re.MULTILINE)
_PICTURES = re.compile("[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff] ?")
_SUB_ITEM = re.compile(r"^ {2,}[-*•] .*\n?", re.MULTILINE)
_GAP = re.compile(r"(?<=\w)  +(?=\w)")
_PASTED_RUN = re.compile(r"\s*[❯$] +(\S.*)")
_POINTS_BACK = _cue(r"\b(?:this|that|it)(?: from \w+| \w+ing)?\W*$")
_CONDITIONAL = _cue(r"(?:if|unless|in case|should it)\b")
_FRAGMENT = _cue(r"(?:because|which|https?://)")
_FULL_TERMS = 4
_ITEM_HEAD = re.compile(r" [-–—] |: ")
_MOST_OF_A_SORT = 2
_WEIGHTS = {Aspect.ASKED: 0.4, Aspect.DECIDED: 0.8, Aspect.OUTCOME: 0.7}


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


def extract(turns: list[Turn], chars: int) -> list[Point]:
    """Only the last exchange can tell what is still open."""
    talk = exchanges(turns)
    points = [point for each in talk for point in _settled(each)]
    if talk and not any(each.turn == talk[-1].turns[-1].id for each in points):
        points += _standing(talk[-1])
    still_open = list(_open(talk[-1])) if talk else []
    told = {point.text for point in still_open}
    points = [point for point in points if point.text not in told] + still_open
    return [replace(point, text=clip(point.text, chars)) for point in points]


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
    if (prompt := exchange.prompt) and (run := _PASTED_RUN.match(prompt.text)):
        yield point_of(Aspect.ASKED, f"About the output of `{run[1].strip()}`", prompt)
    elif prompt:
        said = [each for each in _statements(prompt, 2) if not _FRAGMENT.match(each)]
        decided = [each for each in said if _decides(each) or (_CHOICE.search(each) and not each.endswith("?"))]
        yield from (point_of(Aspect.DECIDED, each, prompt) for each in decided[:_MOST_OF_A_SORT])
        rest = [each for each in said if each not in decided]
        if requests := [each for each in rest if _REQUEST.search(each)] or ([] if decided else rest):
            lead = [said[0]] if _POINTS_BACK.search(requests[0]) else []
            yield point_of(Aspect.ASKED, _joined([*lead, requests[0]]), prompt)
    for reply in exchange.replies[-_MOST_OF_A_SORT:]:
        said = [each for each in _statements(reply, 2) if not each.endswith("?")]
        decided = [each for each in said if _decides(each)][:1]
        yield from (point_of(Aspect.DECIDED, each, reply, -0.1) for each in decided)
        yield from _outcomes(reply, [each for each in said if each not in decided])


def _decides(text: str) -> bool:
    is_open = text.endswith("?") or re.search(r"(?:n't|not|n't yet|not yet|be) (?:decided|agreed)", text)
    return bool(_DECISION.search(text)) and not is_open


def _outcomes(reply: Turn, said: list[str]) -> Iterator[Point]:
    """A reply states its result first. A finding and a passing check go with it."""
    found = [next(filter(cue.search, said), None) for cue in (_FINDING, _OUTCOME, _CHECKED)]
    chosen = [each for each in said if each in found and not _is_blocker(each)]
    if chosen and not any(found[:2]):
        yield point_of(Aspect.OUTCOME, _joined([*said[:2], *chosen]), reply, -0.2)
    elif chosen:
        yield point_of(Aspect.OUTCOME, _joined(chosen), reply)


def _joined(said: list[str]) -> str:
    *first, last = dict.fromkeys(said)
    return " ".join([*(each if each[-1] in ".!?…" else f"{each}." for each in first), last])


def _standing(exchange: Exchange) -> list[Point]:
    """Where the talk ends with no result, the gist of the last reply tells where it stood."""
    said = _statements(exchange.replies[-1], _FULL_TERMS + 1) if exchange.replies else []
    told = [each for each in said if not each.endswith("?")]
    return [point_of(Aspect.OUTCOME, told[0], exchange.replies[-1], -0.3)] if told else []


def _open(exchange: Exchange) -> Iterator[Point]:
    last = exchange.turns[-1]
    prompt = _statements(exchange.prompt, 2) if exchange.prompt else []
    said = _statements(last, 2)
    is_solved = any(_OUTCOME.search(each) for each in said) and last.role is Role.ASSISTANT
    blockers = [(each, last) for each in said if _is_blocker(each)]
    actions = [(each, last) for each in said if _NEXT.search(each) and not _is_blocker(each)]
    if exchange.prompt and exchange.replies:
        blockers += [(each, exchange.prompt) for each in prompt if _is_blocker(each) and not is_solved]
        actions += [(each, exchange.prompt) for each in prompt if _NEXT.search(each) and not each.endswith("?")]
    if exchange.replies:
        actions += [(f"Answer “{each}”", last) for each in said[-2:] if _OFFER.search(each)][-1:]
    yield from (point_of(Aspect.BLOCKED, *each) for each in blockers[:_MOST_OF_A_SORT])
    yield from (point_of(Aspect.NEXT, _NEXT_LABEL.sub("", text), turn) for text, turn in actions[: _MOST_OF_A_SORT + 1])


def _is_blocker(text: str) -> bool:
    is_so = not (_UNBLOCKED.search(text) or _CONDITIONAL.match(text) or text.endswith("?"))
    return is_so and bool(_BLOCKED.search(text))


def _statements(turn: Turn, fewest_terms: int) -> list[str]:
    """Its sentences. One that leads into a list takes the heads of the items, which then do not stand alone."""
    text = _PICTURES.sub("", turn.text)
    is_typed = turn.role is Role.USER
    said = spoken(_GAP.sub(". ", text) if is_typed else _HEADING.sub(_as_lead_in, _SUB_ITEM.sub("", text)))
    found, index = [], 0
    while index < len(said):
        sentence, index = said[index], index + 1
        items = _items(said[index:]) if sentence.text.endswith(":") and not sentence.is_listed else []
        if items:
            heads = {each.line: _head(each.text) for each in reversed(items)}
            found.append(f"{sentence.text} {'; '.join(filter(None, reversed(heads.values())))}")
            index += len(items)
        elif is_typed or _stands_alone(sentence):
            found.append(sentence.text.rstrip(":"))
    return [each for each in found if len(content_terms(each)) >= fewest_terms]


def _as_lead_in(heading: re.Match[str]) -> str:
    return heading[1].rstrip(" \t").removesuffix(":") + ":"


def _stands_alone(sentence: Sentence) -> bool:
    is_partial = sentence.is_listed or sentence.text.endswith(":")
    return not is_partial or len(content_terms(sentence.text)) >= _FULL_TERMS


def _items(following: list[Sentence]) -> list[Sentence]:
    return following[: next((index for index, each in enumerate(following) if not each.is_listed), len(following))]


def _head(item: str) -> str:
    return _ITEM_HEAD.split(item, 1)[0].rstrip(".:")
