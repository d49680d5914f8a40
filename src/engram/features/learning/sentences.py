"""The sentences and requests in what the user typed, and what their wording alone shows."""

import re
from functools import lru_cache
from typing import NamedTuple

from engram.features.learning import phrases
from engram.language.foreign import language_of
from engram.language.grammar import CLASSES
from engram.language.shape import one_line, sentences
from engram.language.typed import typed
from engram.language.words import content_terms
from engram.memories.echoes import BLANK


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


_BULLET = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)])\s+")
_MENTION = re.compile(r'@"([^"]{1,60}?)(?: \((agent)\))?"')
_LEAD = _pattern(
    r"^(?:(?:ok(?:ay)?|oh|ah+|hm+|also|and|but|so|then|now|btw|fyi|by the way|anyway|actually|y|yeah?|yep|ugh|hey)"
    r"\b[,:!]? |yes,? |pl(?:s|ease), |(?:no|sure|thanks|nope|nice|great|good|cool|perfect|sorry|wait|again|well"
    r"|right|heads up|finally|for context|for the record|one more thing|note|keep in mind|just so you know)"
    r"(?:[,:!]| that) )+"
)
_TAIL = _pattern(r"(?:,? (?:btw|by the way|fyi|lol))?[ ,;]{0,8}+(?:\.{2,8}+)?$")
# "Remember that bug we had" only calls something to mind.
_TO_REMEMBER = _pattern(
    r"(?:please,? |(?:can|could) you (?:please )?)?(?:(?:remember(?: this)?|(?:don't|do not) forget)"
    r"(?:[,:]| that(?! \w+ (?:we|i|you|from|with|where|when|that)\b)| (?=(?:i|i'm|my|we|our)\b))"
    r"|for future reference[,:]?) *"
)
_RULE = _pattern(
    r"(?:(?:please|you (?:must|should)),? )*(?:always|never(?: ever)?|(?:don't|do not) ever) (?!mind\b)([a-z-]+) \S"
)
_FROM_NOW_ON = _pattern(
    r"\b(?:from now on|as a (?:general )?rule|for good\W*$)\b"
    r"|^(?:(?:going|moving) forward|(?:every time|whenever) you)\b"
    r"|^(?:please )?(?:don'?t|do not|no need to|you don'?t (?:need|have) to) .{3,200} any ?more\b"
)
_BINDS = _pattern(
    r"\b(?:should|must) (?:never|always)\b|(?:\bnot|n't) .{0,40}\bever\b|^we (?:must not|never|always|only)\b"
    r"|^(?:stop|quit) \w+ing\b|^(?:always|never) (?!\w+(?:ed|en|ing|s)\b|mind\b|again\b)"
    r"|^we(?:'ve| have)? (?:decided|chose|chosen|agreed|picked|went with|settled on) .{3,300}\bbecause\b"
)
_FORBIDS = _pattern(
    r"(?:(?:we|you) )?(?:don'?t(?! we| you)|do not|never|no|not|stop|quit|skip|avoid|\w+n't(?! we| you))\b"
)
_REQUESTS = _pattern(
    r"\b(?:(?:can|could|would|will|did|have|should|shall|do|don'?t) (?:you|we)|pl(?:s|ease)|let'?s|ensure|make sure"
    r"|should|must|needs? to|have to|don'?t|do not|never|always|you (?:missed|forgot|can)|i want|feel free)\b"
)
_CORRECTS = _pattern(
    r"^\W*+(?:no+(?:no|pe)?\b(?! (?:problem|worries))|wait\b|stop\b|wrong\b|not like"
    r"|th(?:at|is)(?:'?s| is) (?:not|wrong))"
    r"|(?:^|[.!?,] )(?:please )?(?:don'?t|do not|never|stop) (?!we\b|you\b)|\binstead\b|\bwhy (?:did|are) you"
    r"|\byou (?:missed|forgot|keep|didn'?t|did not|should(?:n'?t| not)? have)"
    r"|\bi (?:already |just )?(?:said|told you|asked you)"
)
_ORDERS_A_RISK = _pattern(
    r"(?<!\bthe )(?<!\ba )(?<!\beach )(?<!\bevery )(?<![\w/-])(?:(?:force.|auto.|re)?(?:merg|push|deploy|publish|delet)"
    r"(?:e|ed|ing)?|ship|land|release|roll.?out|nuke|wipe|drop|rm|purge|destroy|erase|truncate|--no-verify|--force"
    r"|(?:remove|clean ?up|prune|get rid of)(?= .{0,30}\b(?:branch|worktree|file|folder|director|table|data|db)))\b"
)
_HOLDS_BACK = _pattern(
    r"\b(?:not|never|dont|before|prior to|without|i will|i'll|(?:after|once|until) i)\b|n't(?! forget)"
)
_FOR_NOW = _pattern(r"\b(?:for now|right now|this time|this once|today|tonight|for this (?:one|pr|task|session))\b")
_ASKS = _pattern(
    r"who |(?:what|why|how|where|which|when)(?:'?s| is| are| do| does| did| would| should| about)\b"
    r"|(?:is|are|does|did|do|should|can|could|would|will) (?:it|that|this|there|we|i|you)\b"
)
_LEANS_BACK = _pattern(
    r"(?:it|its|that|this (?:is|was|means|way|makes|one)|these are|those|they|their|he|she|his|her|otherwise|because"
    r"|which|with it|without it|same)\b"
)
_FRAGMENT = _pattern(r"[(\"]|(?:each|both|with|without|or|like|such as|e\.g|for example|since|we can|we could)\b")
_POINTS = _pattern(
    r"\b(?:(?:do|like|use|try|touch|change|doing) (?:that|this|it|those|these)(?=\W*$| again| any ?more| ever| from )"
    r"|th(?:is|at) (?:one|way)|option \w\b|(?:above|below)\W*$)"
)
_CLAUSE_BREAK = _pattern(
    r"(?:[,;]| [-–—+&]|(?= (?:and|then|also|but) ))(?: (?:and|then|also|but)){0,4}+ (?=(?:pl(?:s|ease) )?([a-z']+))"
)
_VERBS_OF_WORK = {"ensure", "verify", "consult", "research", "rebase", "seek", "involve", "plan", "test", "build"}
_VERBS_OF_WORK |= {"think", "work", "start", "say", "reply", "respond", "prefer", "sync", "retry", "stop", "try"}
_OPENS_A_REQUEST = frozenset({"can", "could", "did", "let's", "lets", "don't", "dont", "ensure", "never", "always"})
_POLITENESS = _pattern(
    r"^(?:(?:can|could|would|will|should|shall) (?:you|we)|pl(?:s|z|ease)|let'?s|i(?: want| need|'d like| would like)"
    r" (?:you|us) to|i think|(?:we|you) (?:should|need to|have to|must)|feel free to|(?:don'?t forget|make sure"
    r"|remember) to|go ahead and|also|just|maybe|now|then|first),? |,? (?:pl(?:s|z|ease)|as well|too|for me|thanks)\W*$"
)
_REASON = _pattern(r"\b(?:because|since(?! (?:\d|I was|last))|so that)\s+(?!of\b)(.{8,})")
_LONGEST = 500
_MOST_SENTENCES = 40


class Sentence(NamedTuple):
    text: str
    line: int = 0
    is_to_remember: bool = False

    @property
    def is_question(self) -> bool:
        return not self.is_to_remember and (self.text.endswith(("?", "？")) or bool(_ASKS.match(self.text)))

    @property
    def is_declared_lasting(self) -> bool:
        """In so many words. "Never seen that" and "always fails" are no rules."""
        rule = _RULE.match(self.text)
        return self.is_to_remember or bool((rule and is_verb(rule[1])) or _FROM_NOW_ON.search(self.text))

    @property
    def sounds_binding(self) -> bool:
        """It is worded as a rule or a reasoned decision, as the description of a feature often is too."""
        return bool(_BINDS.search(self.text))

    @property
    def is_ban(self) -> bool:
        return self.text.lower().startswith(("don't ", "do not "))

    @property
    def leans_back(self) -> bool:
        return bool(_LEANS_BACK.match(self.text))

    @property
    def is_order(self) -> bool:
        """In whole or in part, as in "the cache is never cleared, please fix it"."""
        openers = (word for each in requests_in(self.text) for word in gist(each).split()[:1])
        return any(map(is_verb, openers)) and not self.sounds_binding

    @property
    def is_fragment(self) -> bool:
        """It goes on from something else, as an item of a list does, or only airs a possibility."""
        return bool(_FRAGMENT.match(self.text))

    @property
    def could_stand(self) -> bool:
        """Whether it states something, for longer than today, that can be read without the talk around it."""
        fewest = 1 if self.text.lower().startswith(("i'm ", "i am ")) else 2
        if self.is_question or self.text.endswith(":") or len(content_terms(self.text)) < fewest:
            return False
        return not points_elsewhere(self.text) and (self.is_to_remember or not is_for_now(self.text))


def sentences_in(prompt: str) -> list[Sentence]:
    """Those that the user typed, without the words that only tie them to the conversation."""
    found, heads_a_list, is_announced = list[Sentence](), False, False
    for number, raw in enumerate(typed(prompt).splitlines()):
        line = (
            _MENTION.sub(r"\1 \2", _BULLET.sub("", raw))
            .replace("**", "")
            .replace("agent agent", "agent")
            .removesuffix(" (Recommended)")
        )
        for start, end in sentences(line):
            if end - start > _LONGEST:
                continue
            text = _TAIL.sub("", _LEAD.sub("", one_line(line[start:end])), count=1)
            request = _TO_REMEMBER.match(text)
            if request and (text.lower().startswith(("can", "could")) or not text.endswith("?")):
                found.append(Sentence(text[request.end() :].rstrip("?"), number, is_to_remember=True))
                heads_a_list = not found[-1].text
            elif (told := phrases.to_remember(text)) is None:
                is_listed = heads_a_list and bool(_BULLET.match(raw))
                found.append(
                    Sentence(text, number, is_to_remember=is_listed or (is_announced and text[-1:] not in "?？"))
                )
                is_announced &= not text
            elif told:
                found.append(Sentence(told, number, is_to_remember=True))
            elif found and not text.endswith((":", "：")):  # a bare "remember that" is about what came before
                found[-1] = found[-1]._replace(is_to_remember=not found[-1].is_question)
            else:
                heads_a_list = is_announced = True
    # The log cuts the middle out of a long prompt.
    found = [each for each in found if BLANK not in each.text and " … " not in each.text]
    found = [each for each in found if any(map(str.isalpha, each.text))]
    return found if len(found) <= _MOST_SENTENCES else found[: _MOST_SENTENCES // 2] + found[-_MOST_SENTENCES // 2 :]


def requests_in(sentence: str) -> list[str]:
    """ "Bump the version, then update the docs" is two. A condition stays with what it governs."""
    requests, start = [], 0
    for cut in _CLAUSE_BREAK.finditer(sentence):
        before, opener = sentence[start : cut.start()], cut[1].lower()
        is_governed = re.match(r"(?:if|when|whenever|before|after|once|never|don'?t|do not)\b", before, re.IGNORECASE)
        if (
            (is_verb(opener) or opener in _OPENS_A_REQUEST)
            and not is_governed
            and not _POLITENESS.fullmatch(f"{before} ")
        ):
            requests.append(before)
            start = cut.end()
    return [text for each in (*requests, sentence[start:]) if (text := _LEAD.sub("", each).strip(" ,;"))]


def gist(request: str) -> str:
    """Without the politeness, which makes any two requests look alike."""
    while (shorter := _POLITENESS.sub("", request)) != request and shorter:
        request = shorter
    if language_of(request):
        request = phrases.without_politeness(request)
    return request.strip(" .!?").replace("@", "")


@lru_cache(4096)
def is_request(text: str) -> bool:
    """In another language, only the fitted model can tell."""
    if language_of(text):
        return True
    return any(map(is_verb, gist(text).split()[:1])) or bool(_REQUESTS.search(text))


@lru_cache(4096)
def forbids(request: str) -> bool:
    return phrases.forbids(gist(request)) if language_of(request) else bool(_FORBIDS.match(gist(request)))


def corrects(prompt: str) -> bool:
    return bool(_CORRECTS.search(typed(prompt[:_LONGEST])))


def points_elsewhere(text: str) -> bool:
    return bool(_POINTS.search(text))


def permits(text: str) -> bool:
    """Whether it asks for a merge, a push, a deploy or a deletion. "Run the tests before you push" does not."""
    if language_of(text) and phrases.permits(text):
        return True
    clauses = re.split(r"[,;.]\s|\b(?:and|then|but)\b", text)
    risks = ((clause, _ORDERS_A_RISK.search(clause)) for clause in clauses)
    return any(risk and not _HOLDS_BACK.search(clause, 0, risk.start()) for clause, risk in risks)


def is_for_now(text: str) -> bool:
    return bool(_FOR_NOW.search(text) or (language_of(text) and phrases.is_for_now(text)))


def is_verb(word: str) -> bool:
    """In its plain form."""
    word = word.lower().rpartition("-")[2]
    return word in _VERBS_OF_WORK or ("VERB" in CLASSES.get(word, ()) and not word.endswith(("s", "ed")))


def as_statement(text: str) -> str:
    """With a full stop, and a capital unless the first word may be a name in code."""
    is_plain = not {(first := text.split()[0]), first.partition("'")[0]}.isdisjoint(CLASSES)
    stop = "。" if language_of(text) in ("zh", "ja") else "."
    return (text[0].upper() + text[1:] if is_plain else text) + (stop if text[-1].isalnum() or text[-1] == "`" else "")


def reason_in(text: str) -> str | None:
    reason = _REASON.search(text)
    return reason[1].rstrip(".") if reason else None
