"""Finds secrets that have no shape of their own, by the name they are given in an assignment, a flag or a sentence."""

import re
from collections.abc import Iterator

from engram.text.secrets_formats import Find
from engram.text.secrets_values import is_code, is_name, is_stand_in, looks_made_up, looks_random

_HINTS = ("pass", "pw", "secret", "token", "key", "credential", "auth", "pin", "_pat", "密码", "密碼")

# A name is secret by its last words, so `max_tokens`, `token_url` and `password_file` are not. First match wins.
_NAMES = (
    (r"(?:^| )(?:page|next|continuation|cancel\w*|eos|bos|pad|unk|sep|cls|mask|stop|design|max|per) token$", ""),
    (r"(?:^| )(?:public|publishable|primary|foreign|cache|sort|partition|idempotency) key$", ""),
    (
        r"(?:password|passwd|passphrase|passcode)$|(?:db|user|admin|root|smtp|mysql|redis|mail) (?:pass|pwd?)$",
        "password",
    ),
    (r"secret$|secret key base$|(?:^| )credentials?$", "secret"),
    (r"token$|(?:github|gh|gitlab) pat$", "token"),
    (r"(?:api|access|secret|private|signing|encryption|master|licen[sc]e|account|auth|app) ?key$", "key"),
    (r"(?:^| )authorization$", "Authorization header"),
    (r". (?:key|auth)$|^auth$", "possible key"),
    (r"(?:^| )(?:pass|pwd?)$", "possible password"),
)
_ASSIGNMENT = (
    r"(?<![\w.-])(?P<name>[\w.-]{2,100}+)"
    r"""(?P<sign>(?:\\?["']\]?|\*\*|`)?(?:: ?(?:str|string|String) ?(?==))?[ \t]{0,40}+(?::=|=>|=(?!=)|:(?!:))"""
    r"(?:\*\*(?= ))?[ \t]{0,40}+| (?!-))"
)
_VALUE = (
    r"""(?P<quote>\\?["'`]|[“‘])(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n”’])){0,4096}+)(?:(?P=quote)|[”’])"""
    r"""|["']?(?P<bare>(?:(?!\\[n"]|[&;,][\w-]{1,40}=)[^\s"'`，。]){1,200}+)"""
)
_REST_OF_VALUE = r"""[^\s"'`]*+"""
_SENTENCE = (
    r"(?i)(?<![a-z])(?P<owner>(?:my|our|wi-?fi|root|admin) (?:[\w-]{1,20} )?)?"
    r"(?P<name>password|passphrase|passcode|pin(?: code| number)?|token|secret"
    r"|(?:api|access|secret|licen[sc]e|encryption)[ _-]key)"
    r"(?P<link>(?: (?:for|of|to|on)(?: [\w.@'-]{1,40}){1,4}?)?"
    r"(?: (?:is|was)(?: now| still| set to| changed to)?:?| to|:))? {1,4}"
    r"|(?P<chinese>密[码碼]) ?(?:是|为|為|[:：]) ?"
)
# What "my password is ..." ends with when it describes the password instead of giving it.
_DESCRIPTION = (
    r"(?i).*(?:ed|ing|ble|ly|ive|ous|ure|ent|less|ect|lid|where|en|own)|wrong|weak|strong|long|short|safe|same"
    r"|blank|private|public|fine|good|bad|okay|here|there|gone|lost|reset|unique|random|simple|complex|stale|below|above"
    r"|flag|option|argument|field|prompt"
)


def find_named(text: str, lowered: str) -> Iterator[Find]:
    """Yield the values that the text itself calls a password, a token, a key or a secret."""
    if any(hint in lowered for hint in _HINTS):
        yield from _find_assigned(text)
        yield from _find_told(text)


def label_for_field(name: str, value: str) -> str:
    """Say what a JSON field's value is if it is a secret, and return "" if it is not."""
    sort = _sort_of(name)
    return _label(sort) if sort and _is_secret_literal(sort, value) else ""


def _sort_of(name: str) -> str:
    lowered = name.lower()
    if not any(hint in lowered for hint in _HINTS):
        return ""
    words = " ".join(re.findall(r"[A-Z]++(?![a-z])|[A-Z]?[a-z]++", name[-100:])).lower()
    return next((sort for pattern, sort in _NAMES if re.search(pattern, words)), "")


def _label(sort: str) -> str:
    return sort.removeprefix("possible ")


class _Value:
    """The quoted string or the bare word that starts at some place in a text."""

    def __init__(self, match: re.Match[str]) -> None:
        self._source = match.string
        self.quoted = match["bare"] is None
        self.start, self._end = match.span("quoted" if self.quoted else "bare")
        self.text = match["quoted"] if self.quoted else match["bare"].rstrip(".,;:)]}?") or match["bare"]
        self.raw = match["quoted"] if self.quoted else match["bare"]

    def is_followed_by(self, pattern: str) -> bool:
        return bool(re.compile(pattern).match(self._source, self.start + len(self.text)))

    def is_reference(self) -> bool:
        return is_stand_in(self.raw) or is_stand_in(self.text) or (not self.quoted and is_code(self.raw))

    def span(self) -> tuple[int, int]:
        """Only a value's start is read to judge it, which keeps the search linear. All of it is removed."""
        if (
            not self.quoted
            and len(self.raw) == 200
            and (rest := re.compile(_REST_OF_VALUE).match(self._source, self._end))
        ):
            return self.start, rest.end()
        return self.start, self.start + len(self.text)


def _value_after(lead: re.Match[str]) -> _Value | None:
    match = re.compile(_VALUE).match(lead.string, lead.end())
    value = _Value(match) if match else None
    return None if value is None or value.is_reference() else value


def _find_assigned(text: str) -> Iterator[Find]:
    resume = 0
    for lead in re.finditer(_ASSIGNMENT, text, re.ASCII):
        name, sign = lead["name"], lead["sign"]
        if lead.start() < resume or (sign == " " and not name.startswith("--")):
            continue
        sort = _sort_of(name)
        if sort and (value := _value_after(lead)) and _is_assigned_secret(sort, name, sign, value):
            start, resume = value.span()
            yield start, resume, _label(sort)


def _is_assigned_secret(sort: str, name: str, sign: str, value: _Value) -> bool:
    if value.quoted or (sign == "=" and (name.isupper() or name.startswith("--"))):
        is_variable = name.isupper() and sign == "=" and not sort.startswith("possible") and not value.text.isdigit()
        return _is_secret_literal(sort, value.text) or (is_variable and not _names_a_secret(value.text))
    if name == "PASS":  # A test runner's verdict.
        return False
    # A bare word may be code or prose, so it has to look the part.
    if sort != "password":
        return looks_made_up(value.text) and _is_secret_literal(sort, value.text)
    if looks_made_up(value.text) or re.fullmatch(r"\d{4,}", value.text):
        return True
    stands_alone = " =" not in sign and value.is_followed_by(r"(?m);?(?<![ \t\r])[ \t\r]*+$|[;&]\w| -")
    return stands_alone and _is_plain_password(value.text)


def _is_secret_literal(sort: str, value: str) -> bool:
    if is_stand_in(value) or _names_a_secret(value):
        return False
    if sort == "password":
        return not (" " in value and re.search(r"(?i)pass(?:word|phrase)|required|must|invalid", value))
    if sort == "possible key":
        return looks_random(value)
    if sort == "possible password":
        return " " not in value and looks_made_up(value)
    if sort == "Authorization header":
        return looks_made_up(credential := value.rpartition(" ")[2]) and not is_stand_in(credential)
    if sort == "token":  # Parsers and tokenizers have tokens too, and theirs are words.
        return " " not in value and (looks_made_up(value) or len(value) >= 12)
    return len(value) >= 4 and " " not in value


def _names_a_secret(value: str) -> bool:
    """`OPENAI_API_KEY` and `settings.db_password` say where the secret is."""
    is_compound = "_" in value or "." in value or not (value.islower() or value.isupper())
    return is_compound and is_name(value) and "-" not in value and bool(_sort_of(value))


def _is_plain_password(word: str) -> bool:
    return (
        len(word) >= 4
        and word.isascii()
        and word.isalpha()
        and not (_sort_of(word) or re.fullmatch(_DESCRIPTION, word))
    )


def _find_told(text: str) -> Iterator[Find]:
    resume = 0
    for lead in re.finditer(_SENTENCE, text):
        name = (lead["name"] or "password").lower()
        label = "PIN" if name.startswith("pin") else "password" if name.startswith("pass") else _sort_of(name)
        if lead.start() >= resume and (value := _value_after(lead)) and _is_told_secret(label, lead, value):
            start, resume = value.span()
            yield start, resume, label


def _is_told_secret(label: str, lead: re.Match[str], value: _Value) -> bool:
    link = lead["link"] or lead["chinese"] or ""
    is_stated = link != "" and not link.endswith(" to")
    if label == "PIN":
        return is_stated and bool(re.fullmatch(r"\d{4,8}", value.text))
    if " " in value.text and not (is_stated and label == "password"):
        return False
    if label != "password":
        return looks_random(value.text) or (is_stated and len(value.text) >= 10 and looks_made_up(value.text))
    if looks_made_up(value.text):
        return True
    if not is_stated:
        return False
    if value.quoted or re.fullmatch(r"\d{4,}", value.text):
        return _is_secret_literal(label, value.text)
    return bool(lead["owner"]) and value.is_followed_by(r"(?m)[.,;]?$|[.,;] ") and _is_plain_password(value.text)
