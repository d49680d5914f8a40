"""What the fitted models see of a sentence: its words, their classes and its grammatical shape.

The classes carry what a model learned over to words that it never saw. Weights are fitted to these features, so run
scripts/train_classifier.py and scripts/train_learning.py after any change here.
"""

import re
from itertools import islice, pairwise

from engram.language.words import MONTHS, WEEKDAYS

# A word in several classes takes the first as its main one.
_MEMBERS = {
    "I": "i me myself",
    "MY": "my",
    "WE": "we us",
    "YOU": "you your yourself",
    "THEY": "he she they his her him their who user",
    "THE": "the this these our its",
    "A": "a an",
    "EVERY": "all every each any anything everything daily weekly nightly monthly per",
    "BE": "is are 's 're",
    "AM": "am 'm",
    "WAS": "was were had did didn't wasn't been",
    "WILL": "will 'll going",
    "WOULD": "would 'd",
    "MODAL": "must should shall shouldn't mustn't ought",
    "RULE": "always never don't avoid stop please only ensure prefer rule quit",
    "NOT": "not no doesn't isn't aren't nothing nobody without",
    "CANNOT": "can't cannot unable won't hasn't haven't couldn't impossible",
    "TO": "to",
    "IF": "if when whenever unless",
    "AT": "in at on under inside",
    "BY": "by before",
    "BECAUSE": "because since so rationale reason",
    "INSTEAD": "instead rather over than versus vs against",
    "STEP": "then first finally afterwards step steps how procedure process recipe workflow runbook checklist routine",
    "LIKE": """prefers preferred preference preferences like likes love loves hate hates dislike dislikes enjoy enjoys
        favourite favorite favours favors fan fond keen want wants appreciates detests loathes adores happiest""",
    "CHOSE": """decided decide decision chose chosen choice opted settled picked selected agreed rejected adopted voted
        ruled concluded verdict standardised standardized sticking switched switching deferred elected""",
    "STUCK": """blocked blocker blocking blocks stuck waiting awaiting pending stalled halted paused hold held holding
        preventing stopping frozen gated unresolved until""",
    "BROKEN": """broken failing down unreachable unavailable missing expired locked crashing unusable exhausted denied
        offline outage""",
    "STILL": "still yet currently now remains",
    "TODO": """todo to-do task need needs remind reminder due deadline promised owe asap remaining follow-up forget
        outstanding""",
    "SOON": "tomorrow tonight next soon upcoming eod end",
    "AGO": "yesterday ago last earlier recently",
    "DAY": f"""{" ".join(WEEKDAYS)} {" ".join(month for month in MONTHS if month != "may")} today week weekend month
        quarter sprint morning afternoon evening night noon jan feb apr jun jul aug sep sept oct nov dec q1 q2 q3 q4""",
    "AGENT": """assistant agent ai bot persona personality identity character purpose mission role principle principles
        values companion helper copilot""",
    "VIRTUE": """honest honesty truth truthful candid candour candor calm curious warm friendly patient loyal humble
        integrity kindness trustworthy deceive pretend lie human""",
    "KIN": """wife husband partner spouse sister brother mother father mum mom dad son daughter sons daughters kids
        children cousin aunt uncle niece nephew grandma grandpa grandmother grandfather friend neighbour neighbor
        roommate flatmate girlfriend boyfriend married birthday allergic born pronouns twins parents family
        baby fiance fiancee
        in-law brother-in-law sister-in-law toddler vegan vegetarian native fluent""",
    "JOB": """manager boss lead engineer developer designer founder cofounder co-founder ceo cto cfo coo vp director
        head owner colleague coworker teammate intern contractor analyst scientist researcher architect accountant
        lawyer doctor dr dentist nurse teacher professor student coach mentor recruiter landlord contact investor
        consultant editor officer administrator specialist maintainer advisor therapist senior junior freelance
        person expert responsible charge background experience""",
    "ROLE": "leads manages owns works reports speaks teaches mentors maintains knows heads oversees studies approves",
    "KEPT": """lives live located found kept documented tracked listed filed pinned published described see refer where
        available consult""",
    "SOURCE": """docs documentation wiki dashboard folder drive page board channel spreadsheet sheet handbook manual
        guide readme link url site website portal intranet notion confluence jira figma repo repository doc binder
        drawer spec diagram notes vault directory""",
    "TECH": """api app server service database db cache queue endpoint client cluster index schema table config module
        function functions class file files code library package branch token tokens request requests session sessions
        job jobs worker workers pipeline ci pr script tests feature production staging backend frontend version port
        users data error errors logs migration sdk cli tool system platform framework container host network""",
    "DOES": """has have uses runs takes contains supports requires returns allows costs expires holds stores provides
        handles includes sends reads writes accepts depends consists serves listens means defaults lasts covers""",
    "PAST": """went met ran got gave took came sent spent bought sold won lost left broke made wrote built began told
        spoke flew fell paid brought threw saw hit drove taught caught said""",
    "ERRAND": """book buy call email pay order renew schedule submit draft prepare finish cancel pick send file contact
        arrange organise organize collect chase invite sign investigate""",
    "VERB": """acknowledge add address adjust answer assume catch clarify consider declare double-check
        escalate extend group list maintain map match minimise minimize note notify offer omit post present print
        propose quote reuse separate state store suggest track translate
        apply archive ask assign attach be boil build bump change check choose cite clean clear click
        clone close commit compare configure confirm connect convert copy create cut define delete deploy describe
        disable do document download drain drop edit enable enter execute explain export extract favour favor fetch
        fill find fix flag flush follow format generate get give go handle implement import include insert install
        keep launch leave let limit lint load log look make mark mention merge migrate mix mock move name open pass
        paste pause pin place plug point pour press preserve promote provide publish pull purge push put raise read
        rebase rebuild record refactor regenerate register reload remember remove rename replace reply report reset
        respect respond restart restore retry return revert review rewrite roll rotate run save say scale search select
        set share show skip sort specify split squash ssh start stay stick summarise summarize swap switch sync tag take
        tell test treat trigger try turn unplug update upgrade upload use validate verify wait warn watch wrap write""",
}

# A note says what it is at its start; what follows is detail of every kind.
_OPENING_CHARS = 300
_OPENING_TOKENS = 26
_SHORTEST_OPENING = 40

_MARKUP = re.compile(r"^[\s>#*+•-]+|\*\*")
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_TOKEN = re.compile(
    r"(?P<URL>https?://\S+)|(?P<CODE>`[^`]+`)|(?P<DATE>\d{4}-\d\d-\d\d)|(?P<BOX>\[ \])"
    r"|(?P<NUMBER>\d+(?:[.,:]\d+)*(?:st|nd|rd|th)?)|(?P<PATH>[~.]?/?[\w-]+(?:[./][\w-]+)+/?)"
    r"|\w+(?:-\w+)*(?:'[tT])?|'\w+|[,;:.>]"
)
_CLAUSE_BREAKS = frozenset({",", ";", ":", ".", ">", "and", "then", "NUMBER"})
_VERBS = frozenset({"VERB", "ERRAND"})
_NOUNS = frozenset({"WORD", "S", "TECH", "SOURCE"})
_NOUN_ENDINGS = ("tion", "sion", "ment", "ance", "ence", "ity", "ure", "age", "ers", "ons", "ts", "ds", "ks", "ps")
_SUFFIXES = (("eed", "WORD"), ("ed", "PAST"), ("ing", "ING"), ("ly", "ADVERB"), ("ss", "WORD"), ("s", "S"))


def _classes_by_word() -> dict[str, tuple[str, ...]]:
    classes: dict[str, tuple[str, ...]] = {}
    for name, members in _MEMBERS.items():
        for word in members.split():
            classes[word] = (*classes.get(word, ()), name)
    return classes


CLASSES = _classes_by_word()


def opening(text: str) -> str:
    """The first sentence or so, without list markers and emphasis."""
    head = _MARKUP.sub("", text.lstrip()[:_OPENING_CHARS]).replace("’", "'")
    end = _SENTENCE_END.search(head, _SHORTEST_OPENING)
    return head[: end.start()] if end else head


def features(text: str) -> set[str]:
    """The names of the features that the text has."""
    tokens = [_read(match) for match in islice(_TOKEN.finditer(opening(text)), _OPENING_TOKENS)]
    if not tokens:
        return set()
    tokens = _mark_subject(_mark_passives(tokens))
    words, tags = zip(*tokens, strict=True)
    content = [pair for pair in tokens if pair[0] != "."]
    return {
        *(f"w:{word}" for word, _ in content),
        *(f"c:{name}" for word, _ in content for name in CLASSES.get(word, ())),
        *(f"t:{tag}" for _, tag in content),
        *(f"ww:{left} {right}" for left, right in pairwise(("^", *words))),
        *(f"cc:{left} {right}" for left, right in pairwise(tags)),
        *(f"open:{' '.join(tags[:length])}" for length in (1, 2, 3)),
        *(f"early:{tag}" for tag in tags[:4]),
        *_shape(words, tags),
    }


def is_technical(present: set[str]) -> bool:
    """Whether these are the features of a text with code, a path or the vocabulary of software."""
    return not present.isdisjoint({"t:CODE", "t:PATH", "c:TECH"})


def _read(match: re.Match[str]) -> tuple[str, str]:
    """A token as its word and its main class; links, numbers and the like stand for their class."""
    if match.lastgroup:
        return match.lastgroup, match.lastgroup
    token = match.group()
    word = token.lower()
    if word in CLASSES:
        return word, CLASSES[word][0]
    if not word[0].isalnum():
        return word, word
    by_suffix = next((tag for suffix, tag in _SUFFIXES if len(word) > 3 and word.endswith(suffix)), "WORD")
    # A capital says little at the start of a sentence, so there the ending counts first.
    if token.istitle() and (match.start() or (by_suffix in ("WORD", "S") and not word.endswith(_NOUN_ENDINGS))):
        return word, "NAME"
    return word, by_suffix


def _mark_passives(tokens: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Tells "is signed", which describes a state, from "signed", which reports an event."""
    tags_before = ("", *(tag for _, tag in tokens))
    return [
        (word, "PASSIVE" if tag == "PAST" and before in ("BE", "A", "THE") else tag)
        for (word, tag), before in zip(tokens, tags_before, strict=False)
    ]


def _mark_subject(tokens: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Tells "Test coverage is low" and "Build tool: make" from the commands that start with the same word."""
    (word, tag), *rest = tokens
    if tag not in _VERBS:
        return tokens
    after_nouns = next((tag for _, tag in rest[:3] if tag not in _NOUNS), "")
    return [(word, "WORD"), *rest] if after_nouns in ("BE", "WAS", "MODAL", "DOES", ":") else tokens


def _shape(words: tuple[str, ...], tags: tuple[str, ...]) -> set[str]:
    """Mood, tense and steps, and how the way a sentence opens combines with what it goes on to say."""
    commands = sum(tag in _VERBS and before in _CLAUSE_BREAKS for before, tag in zip((".", *words), tags, strict=False))
    tense = next((tag for tag in tags if tag in ("BE", "PAST", "WAS", "MODAL", "WILL", "DOES")), "none")
    return {
        f"commands:{min(commands, 3)}",
        f"commands:{min(commands, 2)} {tags[0]}",
        f"tense:{tense}",
        f"tense:{tense} {tags[0]}",
        *(f"then:{tags[0]} {tag}" for tag in tags[1:]),
    }
