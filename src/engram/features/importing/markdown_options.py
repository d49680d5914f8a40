"""What a document says of an option that was only weighed, or that held once. However it is worded, it is no rule."""

import re
from typing import Any

from engram.core.kinds import Kind
from engram.features.importing.markdown_blocks import MAX_HEADING_CHARACTERS
from engram.features.importing.markdown_wording import FRAGMENT_WORDS, is_fragment, negates, plain, word_count

_CHOICE = r"(?:option|alternative|approach|idea|proposal|design|solution|plan|candidate|attempt)s?"
_DROPPED = (
    r"(?:rejected|discarded|abandoned|declined|dismissed|dropped|ruled out|withdrawn|not (?:chosen|taken|adopted))"
)
_OUTDATED = r"(?:deprecated|superseded|obsolete|outdated|no longer \w+)"
# As a label or a verdict. "Rejected payments" is a subject like any other.
_VERDICT = r"(?:^[\W\d]*+|[(\[:,–—-] ?){0}(?: by [^()]*+| in favou?r of [^()]*+)?(?:\W*+$| ?[:)\]–—]| - )"
_WEIGHED = re.compile(
    rf"(?i){_VERDICT.format(_DROPPED)}|\b(?:{_DROPPED}|considered|failed) {_CHOICE}\b"
    r"|\bother (?:approaches|alternatives)\b"
    rf"|\b{_CHOICE} (?:(?:that )?(?:we|were) )?(?:{_DROPPED}|considered|tried|evaluated)\b"
    r"|^[\W\d]*+(?:alternatives\W*+$|why not\b|why we (?:rejected|dropped|did(?: not|n['’]t))"
    r"|(?:what|things) (?:we (?:tried|rejected)|(?:that )?did(?: not|n['’]t) work))"
)
_SIDE = r"(?:pros?|cons?|(?:dis)?advantages|drawbacks|[du]\w{1,3}sides|strengths|weaknesses|arguments (?:for|against))"
_PROS_AND_CONS = re.compile(rf"(?i)[\W\d]*+{_SIDE}(?: ?(?:and|&|/) ?{_SIDE})?(?: of .*+)?\W*+")
_SET_APART = re.compile(
    rf"(?i){_VERDICT.format(_OUTDATED)}"
    r"|^[\W\d]*+(?:(?:option|alternative|approach) #?(?:\d++|[a-z])\b|(?:option|alternative):"
    rf"|(?:{_OUTDATED}|old|previous|former) (?:{_CHOICE}|rules?|way|process|workflow)\b)"
)
_CHOSEN = re.compile(r"(?i)(?<!not )\b(?:chosen|accepted|selected|adopted|recommended|preferred)\b")
_STATUS = re.compile(r"(?im)^(?:#++ |[-*] )?[*_]*+status[*_:]*+\s++[*_]*+(\w++)")
_ENDED = ("rejected", "superseded", "deprecated", "withdrawn", "abandoned", "obsolete")
_STATUS_WITHIN = 600
_UNCHANGED_KINDS = (Kind.TASK, Kind.BLOCKER, Kind.EVENT)


def as_said_of_option(text: str, kind: Kind | None, above: list[str]) -> tuple[str, Kind | None]:
    """A claim's text and kind under these headings. The text names the option, since headings are not always shown."""
    own = plain(text.partition("\n")[0].partition(":")[0][:MAX_HEADING_CHARACTERS])
    labels = [*above, own] if names_option(own) else above
    first = next((at for at, label in enumerate(labels) if _is_option(label)), None)
    if first is None:
        return text, kind
    chosen = [at for at, label in enumerate(labels) if at > first and _CHOSEN.search(label)]
    is_weighed = any(map(_is_weighed, labels[chosen[-1] if chosen else 0 :]))
    # A warning under "Deprecated" still holds, and so do the commands under "Option 1: Docker".
    if kind not in _UNCHANGED_KINDS and (is_weighed or not (chosen or kind or negates(text))):
        kind = Kind.FACT
    start, opening = max(first - is_pros_or_cons(labels[first]), 0), plain(text[:MAX_HEADING_CHARACTERS])
    lead = " > ".join(label for label in above[start:] if not opening.startswith(label))
    return f"{lead}{' > ' if len(labels) > len(above) else ': '}{text}" if lead else text, kind


def ending_of(entries: dict[str, Any], body: str) -> str:
    """How a record of a decision ended, if its frontmatter or the lines under its title say that it has."""
    opening = f"status: {entries['status']}" if "status" in entries else body.lstrip()[:_STATUS_WITHIN]
    stated = _STATUS.search(opening)
    if stated and stated[1].lower() in _ENDED and "\n#" not in opening[: stated.start()]:
        return stated[1].capitalize()
    return ""


def names_option(line: str) -> bool:
    """Whether a paragraph or an item opens as "Rejected option: cron" does."""
    label = re.split(r"[:：]| [-–—] ", plain(line[:MAX_HEADING_CHARACTERS]), maxsplit=1)[0]
    return word_count(label) <= FRAGMENT_WORDS and is_fragment(label) and _is_option(label)


def is_pros_or_cons(heading: str) -> bool:
    return bool(_PROS_AND_CONS.fullmatch(heading))


def _is_weighed(heading: str) -> bool:
    return bool(_WEIGHED.search(heading)) or is_pros_or_cons(heading)


def _is_option(heading: str) -> bool:
    """Weighed, or set apart: what stands under it then holds for one option only, or held once."""
    return _is_weighed(heading) or bool(_SET_APART.search(heading) and not _CHOSEN.search(heading))
