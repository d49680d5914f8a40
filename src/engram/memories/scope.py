"""The one rule for what leaves its project unasked: a statement that is plainly about the user or a named person.

The classifier's kind is no evidence of that, since "Acme uses MySQL" has the shape of "Anna uses Vim". A statement
must have a human subject, and say of it what is said of people.
"""

import re
from functools import cache
from pathlib import Path

from engram.core.kinds import Category, Kind
from engram.core.records import Memory
from engram.language import entities
from engram.language.entities import mentions
from engram.language.grammar import features, is_technical, opening
from engram.language.words import fold
from engram.memories.classifier import classify

GLOBAL_KINDS = (Kind.IDENTITY, Kind.PERSON, Kind.PREFERENCE)
_READ_CHARS = 2000


def _either(listed: str) -> str:
    return f"(?:{'|'.join(listed.split()).replace('_', ' ')})"


def _any_of(listed: str) -> re.Pattern[str]:
    return re.compile(rf"\b{_either(listed)}\b", re.IGNORECASE)


_KIN = _either(
    """wife husband spouse sister brother mother father mum mom dad sons? daughters? kids cousin aunt uncle niece nephew
    grand(?:ma|pa|mother|father) friend neighbou?r roommate flatmate girlfriend boyfriend fianc[eé]e? in-law"""
)
_PROFESSIONS = """boss colleague coworker teammate engineer developer programmer (?:co-?)?founder c[etfop]o vp intern
    scientist researcher accountant lawyer doctor dentist nurse teacher professor student recruiter landlord therapist
    freelancer dba sre grad (?:product|project|engineering|account|line)_manager (?:tech|team)_lead head_of"""
_SOMEONE = _any_of(f"{_KIN} {_PROFESSIONS}")
# Only a person is these, whatever the name.
_HUMAN = re.compile(
    rf"\b(?:(?:my|our|his|her|\w++'s) (?:[\w-]++ ){{0,2}}{_KIN}|allerg(?:ic|y|ies)|vegan|vegetarian|married|birthday"
    r"|pronouns|years old|left-handed|colou?r-?blind|dyslexic|on (?:\w++ )?leave|(?:is|'s|am|'m|works as|was)"
    rf" (?:an?|the|our|my) (?:[\w-]++ ){{0,3}}{_either(_PROFESSIONS)}(?! (?:tool|portal|platform|console|doc|api)))\b",
    re.IGNORECASE,
)
# Firms and programs are said to do these too, so the subject must be known for a person.
_HUMANLIKE = _any_of(
    f"""prefers? preference likes? loves? hates? dislikes? enjoys? detests? loathes? adores? favou?rite favou?rs? fan_of
    fond_of keen_on rather can't_(?:stand|bear) taste_for appreciates? {_PROFESSIONS} manager leads? manages mentors?
    coach designer contractor consultant director contact analyst architect partner teaches studies speaks? reports?_to
    works?_(?:at|for|from|in|as|remotely|part-time|nights?) lives?_in based_in moved_to born time_?zone name_is"""
)
_THINGLIKE = _any_of(
    """customers? clients? vendor supplier provider company tenant tool product builds? deploys? handles manages owns
    pays bills charges hosts powers"""
)
_USER = re.compile(
    r"(?:(?:personally|also|honestly|btw|fyi),? )?(?:(?:i|my|he|she|his|her)\b(?![-/])"
    r"|(?:the )?user(?:'s|:| would| can| never| always| \w+ly| \w+s)\b)",
    re.IGNORECASE,
)
_USER_IS = re.compile(r"(?:i am|i'm|(?:the )?user is) (?:an?|from|new to)\b|i have an? (?:dog|cat)\b", re.IGNORECASE)
_UNSPOKEN_USER = re.compile(
    r"(?:prefers|likes|loves|hates|dislikes|enjoys|(?:not a |big |huge )*fan of|favou?rite|call me|your name is)\b",
    re.IGNORECASE,
)
_ANOTHER_LIKES = re.compile(r"(?:[\w.-]++ ){1,3}(?:prefers|likes|loves|hates|dislikes|wants)\b")
_OF_A_THING = re.compile(r"(?:my|(?:the )?user's) (?!name|time ?zone|favou?rite|prefer|manager|partner)", re.IGNORECASE)
# A request, or an answer to what was just offered: "I'd like you to", "I like option B".
_OF_THE_MOMENT = re.compile(
    r"(?:'d|would|feels?|looks?|seems?|something) like\b|\b(?:want|think|need)\b.{0,40}\blike\b|\?"
    r"|\b(?:option|above|latter|former|idea|(?:first|second|third|last|other) one)\b"
    r"|\b(?:like|love|hate) (?:the\b|your\b|['\"\d])|\b(?:like|love|hate|prefer) (?:it|them|both|[bd])\b(?![+#])",
    re.IGNORECASE,
)
_HERE = re.compile(
    r"\b(?:(?:this|that|these|those)\b(?! (?:is|are|was|week|month|year|morning))|here\b|for now\b"
    r"|(?:in|for|on) (?:the|our) (?:[\w-]++ )?(?:repo|repository|project|codebase|service|app|module|package)\b)"
    r"|(?<![\w/.-])[\w.-]++/[\w./-]{0,200}\.\w",
    re.IGNORECASE,
)
_THIS_PROJECT = re.compile(r"\bthis (?:repo|repository|project|codebase|service|app|package)\b", re.IGNORECASE)
_EVERYWHERE = re.compile(
    r"\b(?:in|for|across|on|to) (?:any|every|all)(?: of)?(?: my| our)? (?:repo|repositor(?:y|ie)|project|codebase)s?\b"
    r"(?! (?:file|page|setting|member|folder|in|of|under)s?\b)|\b(?:remember|applies|holds)(?: this| that)? globally",
    re.IGNORECASE,
)


def kind_of(text: str) -> Kind:
    """The classifier's kind, but a firm or a program is no `person`. In doubt it stays one, and so stays personal."""
    kind = classify(text)
    return Kind.FACT if kind is Kind.PERSON and _is_of_a_thing(opening(text)) else kind


def holds_everywhere(text: str, stated_kind: str | None = None) -> bool:
    """Whether a statement that was made in a project, with no scope, is global."""
    if stated_kind is not None:
        return Kind.parse(stated_kind) in GLOBAL_KINDS and not _THIS_PROJECT.search(text[:_READ_CHARS])
    said = opening(text)
    is_plain = (_is_of_the_user(said) or _is_of_a_named_person(said)) and not _HERE.search(text[:_READ_CHARS])
    return is_plain and classify(text) in GLOBAL_KINDS


def is_wrongly_global(memory: Memory) -> bool:
    """Whether a global memory has the marks of a guess: its kind is the classifier's, and it is about a thing."""
    if memory.kind not in GLOBAL_KINDS or classify(memory.text) is not memory.kind or holds_everywhere(memory.text):
        return False
    said = opening(memory.text)
    is_of_another = memory.kind is Kind.PREFERENCE and _ANOTHER_LIKES.match(said) and not _has_a_given_name(said)
    return bool(kind_of(memory.text) is Kind.FACT or is_of_another or _THIS_PROJECT.search(said))


def says_everywhere(text: str) -> bool:
    return bool(_EVERYWHERE.search(text[:_READ_CHARS])) and not _THIS_PROJECT.search(text[:_READ_CHARS])


def is_of_the_user_alone(text: str) -> bool:
    """For what is only overheard: amid work, a remark on code or on a colleague is about that work."""
    return _is_of_the_user(opening(text)) and holds_everywhere(text) and not is_technical(features(text))


def _is_of_the_user(said: str) -> bool:
    if _UNSPOKEN_USER.match(said) or _USER_IS.match(said):
        return True
    if _OF_A_THING.match(said):  # "my sister", and not "my billing service"
        return bool(_HUMAN.search(" ".join(said.split()[:4])))
    if not _USER.match(said) or _OF_THE_MOMENT.search(said):
        return False
    return bool(_HUMAN.search(said) or _HUMANLIKE.search(" ".join(said.split()[:6])))


def _is_of_a_named_person(said: str) -> bool:
    name, _, rest = said.partition(" ")
    if _has_a_given_name(said):
        return bool(_HUMAN.search(said) or _HUMANLIKE.search(" ".join(rest.split()[:7])))
    is_name = name.istitle() and fold(name.strip(",:")) not in entities.NOT_NAMES
    return is_name and bool(_HUMAN.search(" ".join(said.split()[:8])))


def _is_of_a_thing(said: str) -> bool:
    is_named = _has_a_given_name(said) or any(fold(word) in entities.GIVEN_NAMES for word in said.split())
    is_the_user = _is_of_the_user(said) or (_USER.match(said) and not _OF_A_THING.match(said))
    if is_named or is_the_user or _HUMAN.search(said) or _SOMEONE.search(" ".join(said.split()[:3])):
        return False
    present = features(said)
    is_software = is_technical(present) or any(each.category is not Category.PERSON for each in mentions(said))
    return is_software or "c:DOES" in present or bool(_THINGLIKE.search(said))


def _has_a_given_name(said: str) -> bool:
    first = fold(re.split(r"[\s,:'=.]", said, maxsplit=1)[0])
    return first in entities.TITLES or first in entities.GIVEN_NAMES or first in _more_given_names()


@cache
def _more_given_names() -> frozenset[str]:
    lines = Path(__file__).with_name("given_names.txt").read_text("utf-8").splitlines()
    return frozenset(name for line in lines if not line.startswith("#") for name in line.split())
