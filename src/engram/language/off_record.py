"""How a user puts something off the record, and how far that reaches."""

import re
from enum import StrEnum


class Reach(StrEnum):
    NONE = ""
    THIS = "this"
    """This prompt, and all that answers it."""
    LAST = "last"
    """The exchange before it too."""
    NEXT = "next"
    """The exchange after it too."""
    ONWARD = "onward"
    """All until the user is back on the record."""
    BACK = "back"


_HINT = (
    r"(?i)record|remember|memori[sz]e|memory|between (?:us|you|our)|\botr\b|(?:save|store|log|keep) (?:this"
    r"|that|any|what)|protokoll"
)
_NOT_SAID = r"(?s)```.*?(?:```|\Z)|`[^`\n]*+`|(?i:[\"“']off.the.record[\"”'])"
_START = r"(?:^|[.!?,;:(\[*—–-] ?|\b(?:please|pls|and|but|so|just|btw|ok|okay|also) )"
_THIS = (
    r"(?:any of |all of )?(?:this(?: (?:one|part|bit|message|conversation|session|chat))?|that|it"
    r"|the following|what (?:i|follows)[\w' ]{0,30}?)"
)
_ENDS = r"(?= ?(?:$|[.,:;!)—–-]|(?:but|please|ok|okay|though|anywhere|for later)\b))"
_CUE = (
    # A value can be read off the record too, so the words before it count.
    rf"(?:{_START}|\b(?:is|was|are|be|am|go|going|stays?|remains?|speaking|say|you|\w+ly|now|something|this|that|it"
    r"|all|bit|part) |'(?:s|re|m) )"
    r"off[ -]the[ -]record\b(?! (?:mode|feature|flag|turns?|prompts?|messages|handling|detection|id|type|object|set))"
    rf"|{_START}(?:don'?t|do not|never) (?:remember|memori[sz]e) {_THIS}{_ENDS}"
    rf"|{_START}(?:don'?t|do not) (?:save|store|log|record|keep) {_THIS}(?= ?:| anywhere:|,? but (?:i|my|we|our)\b)"
    rf"|{_START}(?:don'?t|do not|never) (?:save|store|log|put|add|keep|write|commit) {_THIS} (?:(?:in|to"
    r"|into) your|to) memory"
    rf"|\b(?:don'?t want you to|rather you didn'?t) (?:remember|memori[sz]e) {_THIS}{_ENDS}"
    rf"|\b(?:keep|leave) {_THIS} out of (?:your memory|memory{_ENDS}|the record{_ENDS})"
    rf"|(?:{_START}|\b(?:is|stays?|this) )(?:between (?:us|you and me|ourselves)|not for (?:the record"
    rf"|your memory)|otr){_ENDS}"
    r"|\b(?:nicht fürs|außerhalb des) protokolls?\b"
)
_BACK = (
    rf"\bback on(?: the)? record\b|\bon the record again\b|(?:{_START}|'re |\bare )on the record{_ENDS}"
    r"|\bcan remember again\b"
)
_ONWARD = (
    r"\b(?:go|going|we're|we are|stay) off.the|\b(?:from (?:now|here)|until|for (?:now|a (?:while|bit|moment"
    r"|minute))|rest of|everything|(?:this|whole|entire) (?:session|conversation|chat)|next (?:few|couple))\b"
)
_NAMES_THE_LAST = r"\bwhat i (?:just )?(?:said|told|wrote)|\b(?:last|previous) (?:message|prompt)"
_FILLERS = (
    "a about actually all also and ask be btw but by can completely could following hey i i'm is it keep let me"
    " message my next no oh ok okay one oops please pls question say share so something sorry stays strictly tell"
    " thanks that that's the thing this though to totally wait want was way what you"
)
_NOT_TO_LEARN = re.compile(
    r"^\[off the record]|(?:^|[.!?] |please |you )forget (?:that|what) (?:i|my|we|our)\b", re.IGNORECASE
)


def reach_of(prompt: str) -> Reach:
    if not re.search(_HINT, prompt):
        return Reach.NONE
    said = "\n".join(
        " ".join(line.split()) for line in re.sub(_NOT_SAID, "_", prompt.replace("’", "'")).lower().splitlines()
    )
    if not (cue := re.search(_CUE, said, re.MULTILINE)):
        return Reach.BACK if re.search(_BACK, said, re.MULTILINE) else Reach.NONE
    # The cue's own sentence says how far it reaches. What follows a colon is the secret itself.
    start = max(said.rfind(mark, 0, cue.start() + 1) for mark in ".!?\n") + 1
    sentence = said[start : cue.end()] + re.split(r"[.!?:\n]|, (?=i\b|my\b)", said[cue.end() :], maxsplit=1)[0]
    if re.search(_ONWARD, sentence):
        return Reach.ONWARD
    # A prompt that is nothing but the cue is about another one. "That" in a longer one is about its own words.
    is_bare = {*re.findall(r"[\w']++", said[: cue.start()] + " " + said[cue.end() :])} <= {*_FILLERS.split()}
    if re.search(_NAMES_THE_LAST, sentence) or (is_bare and re.search(r"\b(?:that|it|was)\b", sentence)):
        return Reach.LAST
    return Reach.NEXT if is_bare else Reach.THIS


def is_off_the_record(text: str) -> bool:
    """A request to forget is logged, since it is the user's word for erasing, but nothing is made of it."""
    return bool(_NOT_TO_LEARN.search(text)) or reach_of(text) not in (Reach.NONE, Reach.BACK)
