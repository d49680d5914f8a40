"""Finds secrets that have no shape of their own, by the name they are given in a setting, a sentence or a table.

A name has a *sort*, such as "password" or "token". Where the sort is only "possible", the value has to look the part.
"""

import re
from collections.abc import Iterator

from engram.language.secrets.formats import Find
from engram.language.secrets.values import (
    is_code,
    is_name,
    is_stand_in,
    looks_chosen,
    looks_made_up,
    looks_random,
)

PASSWORD = (
    "password|passwd|passphrase|passcode|passwort|kennwort|wachtwoord|contraseña|contrasena|senha|mot de passe|mdp"
    "|hasło|haslo|heslo|lösenord|salasana|adgangskode|passord|jelszó|şifre|parola|пароль"
    "|密码|密碼|口令|mật khẩu|パスワード|비밀번호"
)
_HINT = re.compile(
    f"pass|pw|secret|token|key|cred|auth|pin|pat|psk|salt|pepper|sess|clave|code|cookie|cv|hmac|api|{PASSWORD}"
)

# The words may stand anywhere in a name. The first pattern that matches gives the sort.
_NAMES = (
    (r"(?:page|next|continuation|cancel\w*|eos|bos|pad|unk|sep|cls|mask|stop|design|max|per|csrf) token", ""),
    (r"(?:pub|public|publishable|primary|foreign|cache|sort|partition|idempotency|row|object|routing) ?key", ""),
    (
        rf"\w*(?:{PASSWORD})|(?:db|user|admin|root|smtp|mysql|redis|mail|ftp|ssh|pg|store|key|require|default|auth"
        r"|bind|proxy|wifi|sudo|become) ?(?:pass|pwd?)|masterauth|psk|pre ?shared key",
        "password",
    ),
    (r"secret id$|api hash", "possible token"),
    (r"\w*secret|credentials?|creds", "secret"),
    (r"\w*token|(?:github|gh|gitlab|devops|azure) pat", "token"),
    (r"\w*(?:api|access|secret|private|signing|encryption|master|licen[sc]e|account|auth|app) ?key", "key"),
    (r"authorization", "Authorization header"),
    (r"pass|pwd?|clave", "possible password"),
    (r"\w*keys?|auth|secrets|tokens|pat|salt|pepper|hmac|cookie|\w+sess(?:ion)?id", "possible key"),
)
# What follows the telling word may say that this is about a secret, as in `password_file`, or which one it is.
_ABOUT = (
    r"\b(?:file|path|dir|ur[il]|endpoint|host|port|id|name|ref|arn|type|kind|len|length|size|count|limit|min|max|ttl"
    r"|expir\w+|timeout|age|at|days|seconds|ms|header|field|label|prefix|suffix|pattern|regex|policy|mode|method|env"
    r"|var|enabled?|required|error|message|hint|prompt|placeholder|input|reset|manager|provider|store|version|format"
    r"|algorithm|stdin|command|cmd|usage|budget|address|fingerprint|authentication|encryption|strength|rules?)s?\b"
)
_WHICH = (
    r"(?:prod\w*+|stag\w++|dev\w*+|test|qa|live|local|old|new|current|value|string|data"
    r"|base|b|plain|raw|confirm\w*+|v| )*+"
)

_QUOTE = r"""\\{0,3}["']"""
# What may stand between a name and its value. The first that fits counts.
_SIGNS = (
    # name: DB_PASSWORD, value: …, as in Kubernetes, ECS and Terraform
    rf"(?:{_QUOTE})?[\s,{{]{{1,60}}+(?:(?:type|sensitive|description) *+=[^\n]{{1,120}}+\s++){{0,3}}"
    rf"(?:{_QUOTE})?(?:Parameter)?(?:[Vv]alue|default)(?:{_QUOTE})? *+[:=] *+",
    rf"{_QUOTE}, ?(?={_QUOTE}[^\s\"']{{1,200}}+{_QUOTE} ?\))",  # set("password", "…")
    rf"\((?={_QUOTE})",  # password("…")
    r"\"?>(?=[^<>\s]{1,200}+</)",  # <password>…</password>
    r"</key>\s{0,40}+<string>",  # a property list
    rf"{_QUOTE}\)\.(?:fill|type|send_keys)\((?={_QUOTE})",  # find("#password").fill("…")
    # An operator, after any quote, emphasis or type, and before any start of a YAML block or prefix of a string
    rf"(?:{_QUOTE}\]?|\*\*|`)?(?:: ?&?(?:str|string|String) ?(?==))?[ \t]{{0,40}}+"
    r"(?:(?:\|\||\?\?)(?= ?[\"'])|:=|=>|->|\?=|=(?!=)|:-(?=\w)|:(?!:)|：|\|(?!\|))"
    r"(?:\*\*(?= ))?[ \t]{0,40}+(?:[|>][-+]?\r?\n[ \t]++|[bfr](?=[\"']))?",
    r"[ \t]{1,40}+(?!-)",  # --password …
)
_ASSIGNMENT = rf"(?<![\w.-])(?P<name>[\w.-]{{2,100}}+)(?P<sign>{'|'.join(_SIGNS)})"
_VALUE = (
    r"""(?P<quote>\\{0,3}["'`]|[“‘„«「]|\*\*(?=\w))(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n”’“»」])){0,4096}+)"""
    r"""(?:(?P=quote)|[”’“»」])|["']?(?P<bare>(?:(?!\\[n"]|[&;,][\w -]{1,40}="""
    r"""|</)[^\s"'`，。、\u3040-\u9fff\uac00-\ud7af]){1,200}+)"""
)
_END_OF_SETTING = r"(?m);?(?<![ \t\r])[ \t\r]*+$|[;&]\w| -| {1,80}+#| \w++="
_END_OF_CLAUSE = r"(?m)[.,;!)]?$|[.,;] | (?:and|but|if|so|btw|for now|und|[-–—(])(?!\w)"
_REST_OF_VALUE = r"""[^\s"'`]*+"""
# "my wifi" + "password" + " for the office is "
_SENTENCE = (
    r"(?i)(?<![a-z])(?P<owner>(?:my|our|his|her|their|wi-?fi|root|admin|sudo|mein|unser|mon|mi|minha|mijn"
    r"|мой) (?:[\w-]{1,20} ){0,2}?)?"
    rf"(?P<name>{PASSWORD}|pwd?|pin(?: code| number)?|(?:door|alarm|gate|access|safe|unlock|security) code"
    r"|cvv|cvc|token|secret|(?:api|access|secret|licen[sc]e"
    r"|encryption)[ _-]key)"
    r"(?P<link>(?: (?:for|of|to|on|für|zum|pour|du|de|del|da|do|para|voor|van|от|для)(?: [\w.@'-]{1,40}){1,4}?)?"
    r"(?:(?:(?:, it)?(?: is|['’]s)| was| ist| lautet| est| es| é| è| är)"
    r"(?: now| still| just| set to| changed to)?:?| to|:| [-–—=])"
    r"|(?P<unspaced> ?[是为為は:：=는]) ?)?(?(unspaced)|(?: {1,4}|(?<=:)\s{1,8}))"
)
# What "the password is ..." ends with when it describes the password instead of giving it.
_DESCRIPTION = (
    r"(?i).*(?:ed|[ai]ble|ly|ive|ous|less|lid|where)|(?:miss|work|fail|expir|chang|pend|match|leak|show|noth"
    r"|someth|anyth)ing"
    r"|(?:in|un)?(?:secure|correct|known|set|safe|changed)|(?:hid|forgot|writ|bro|sto|ta|gi|cho)[a-z]en|shown|different"
    r"|present|absent|wrong|weak|strong|long|short|same|blank|private|public|fine|good|bad|okay|here|there|gone|lost"
    r"|reset|unique|random|simple|complex|stale|below|above|flag|option|argument|field|prompt|plaintext|mandatory"
    r"|necessary|enough|right|sent|kept|that|this|what|ready|temporary|important|falsch|abgelaufen|incorrecta?e?"
)
_SAMPLE = r"(?:^|[_-])(?:test|fake|mock|dummy|sample|mykey)(?![a-z])"
# "use … as the password"
_NAMED_AFTER = (
    r"""(?i)(?:(?<!\w)["'`]|\buse )([^\s"'`]{4,64}+)["'`]?"""
    r" (?:as|is|for) (?:the|my|our|your) (?:\w++ )?pass(?:word|phrase)"
)
_AFTER_A_USER = r"(?i)(?:\b(?:user(?:name)?|login):? \S{1,40}+ (?:and |/ )?|\w, )$"
# The argument after a host and a user, or after a token's payload.
_IN_A_CALL = (
    r"""(?i)(?:(?:mysqli|connect|connection|ftp|pdo)\((?:(?:["'][^"'\n]{1,200}+["']|\$?\w{1,40}+), ?){2}"""
    r"""|jwt\.(?:sign|verify|encode|decode)\((?:\{[^{}]{0,200}+\}|\w{1,40}+), ?)["']([^\s"']{4,64}+)["']"""
)
REACH = 70  # how many characters around a value may speak of it


def find_named(text: str, lowered: str) -> Iterator[Find]:
    """Yield the values that the text itself calls a password, a token, a key or a secret."""
    if _HINT.search(lowered):
        yield from _find_assigned(text)
        yield from _find_told(text)
        if "|" in text:
            yield from _find_in_tables(text)
    for pattern in (_NAMED_AFTER, _IN_A_CALL):
        yield from ((*it.span(1), "password") for it in re.finditer(pattern, text) if _is_password(it[1]))


def label_for_field(name: str, value: str) -> str:
    """Say what a JSON field's value is if it is a secret, and return "" if it is not."""
    sort = _sort_of(name)
    return _label(sort) if sort and _is_secret_literal(sort, value) else ""


def _sort_of(name: str) -> str:
    if not _HINT.search(name.lower()):
        return ""
    words = " ".join(re.findall(r"[A-Z]++(?![a-z])|[A-Z]?[^\W\dA-Z_]++", name[-100:])).lower()
    for pattern, sort in _NAMES:
        if found := re.search(rf"\b(?:{pattern})\b", words):
            rest = words[found.end() :]
            if not sort or re.search(_ABOUT, rest):
                return ""
            is_sure = re.fullmatch(_WHICH, rest) or rest in (" key", " key base", " access key") or name.isupper()
            return sort if is_sure or sort.startswith("possible") else f"possible {sort}"
    return ""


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
    """As in `DB_PASSWORD=…`."""
    resume = 0
    for lead in re.finditer(_ASSIGNMENT, text, re.ASCII):
        if lead.start() >= resume and (sort := _sort_of(lead["name"])):
            value = _value_after(lead)
            if value and _is_assigned_secret(sort, lead["name"], lead["sign"], value):
                start, resume = value.span()
                yield start, resume, _label(sort)


def _is_assigned_secret(sort: str, name: str, sign: str, value: _Value) -> bool:
    if name == "PASS" and "=" not in sign:  # A test runner's verdict.
        return False
    is_directive = name.lower() in ("requirepass", "masterauth")
    if sign.strip() in ("", "(", "|", "->") and not (name.startswith("-") or is_directive):
        # Prose and code look like this too, so the value has to show what it is.
        is_made_up = value.quoted and "password" in sort and " " not in value.text and looks_made_up(value.text)
        return looks_random(value.text) or is_made_up or (sort == "password" and looks_chosen(value.text))
    if name.endswith("_AUTH") and re.fullmatch(r"\w++[/:][^/]++", value.text):  # A user and their password.
        return _is_password(re.split("[/:]", value.text, maxsplit=1)[1])
    is_field = bool(re.search('(?i)value|default|^"?>|<string>', sign)) or is_directive
    if value.quoted or is_field or (sign == "=" and (name.isupper() or name.startswith("--"))):
        is_variable = name.isupper() and sign == "=" and not sort.startswith("possible") and not value.text.isdigit()
        is_other = _names_a_secret(value.text) or re.search(_SAMPLE, value.text)
        return _is_secret_literal(sort, value.text) or (is_variable and not is_other)
    return _is_bare_secret(sort, name, sign, value)


def _is_bare_secret(sort: str, name: str, sign: str, value: _Value) -> bool:
    """A bare word may be code or prose, so it has to look the part."""
    stands_alone = value.is_followed_by(_END_OF_SETTING)
    is_phrase = stands_alone and bool(re.fullmatch(r"[a-z]++(?:-[a-z]++){2,}+", value.text))
    if name.lower() in ("pass", "pw") and stands_alone and _is_plain_password(value.text, 8):
        return True
    if sort != "password":
        return (looks_made_up(value.text) or is_phrase) and _is_secret_literal(sort, value.text)
    if looks_made_up(value.text) or re.fullmatch(r"\d{4,}", value.text):
        return True
    return (stands_alone or name.startswith("--")) and _is_plain_password(value.text, 4 if " =" not in sign else 8)


def _is_secret_literal(sort: str, value: str) -> bool:
    if is_stand_in(value) or _names_a_secret(value):
        return False
    if sort != "password" and re.search(_SAMPLE, value) and not looks_random(value):
        return False
    if sort == "password":
        return not (" " in value and re.search(r"(?i)pass(?:word|phrase)|required|must|invalid", value))
    if sort == "possible password":
        return " " not in value and value[0] != "*" and (looks_made_up(value) or _is_plain_password(value, 8))
    if sort.startswith("possible"):
        return " " not in value and (looks_random(value) or (sort != "possible key" and looks_chosen(value)))
    if sort == "Authorization header":
        return looks_made_up(credential := value.rpartition(" ")[2]) and not is_stand_in(credential)
    if sort == "token":  # Parsers and tokenizers have tokens too, and theirs are words.
        return " " not in value and (looks_made_up(value) or len(value) >= 12)
    return len(value) >= 4 and " " not in value


def _is_password(word: str) -> bool:
    return _is_secret_literal("password", word) and (looks_made_up(word) or _is_plain_password(word, 8))


def _names_a_secret(value: str) -> bool:
    """`OPENAI_API_KEY` and `settings.db_password` say where the secret is."""
    is_compound = "_" in value or "." in value or not (value.islower() or value.isupper())
    return is_compound and is_name(value) and "-" not in value and bool(_sort_of(value))


def _is_plain_password(word: str, shortest: int = 4) -> bool:
    if len(word) < shortest or not re.fullmatch(r"[^\W\d_]++(?:-[^\W\d_]++)*+", word):
        return False
    return word.count("-") > 1 or not (_sort_of(word) or re.fullmatch(_DESCRIPTION, word))


def _find_told(text: str) -> Iterator[Find]:
    """As in "my password is …"."""
    resume = 0
    for lead in re.finditer(_SENTENCE, text):
        name = lead["name"].lower()
        label = "PIN" if re.search("^pin|^cv| code", name) else _label(_sort_of(name)) or "password"
        if lead.start() >= resume and (value := _value_after(lead)) and _is_told_secret(label, lead, value):
            start, resume = value.span()
            yield start, resume, label


def _is_told_secret(label: str, lead: re.Match[str], value: _Value) -> bool:
    link = lead["link"] or ""
    is_stated = link != "" and not link.endswith(" to")
    if label == "PIN":
        return link != "" and bool(re.fullmatch(r"\d{3,8}", value.text))
    if " " in value.text and not (is_stated and label == "password"):
        return False
    if label != "password":
        return looks_random(value.text) or (is_stated and len(value.text) >= 10 and looks_made_up(value.text))
    if looks_made_up(value.text):
        return True
    if not link and re.search(_AFTER_A_USER, lead.string[max(lead.start() - REACH, 0) : lead.start()]):
        return value.is_followed_by(r"(?m)[.,;]?$") and _is_password(value.text)
    if lead["name"].lower() == "pwd" or not (is_stated or (link and lead["owner"])):
        return False
    if value.quoted or re.fullmatch(r"\d{4,}", value.text):
        return _is_secret_literal(label, value.text)
    if link.endswith((":", "=")) and " " not in link.strip() and not lead["owner"]:  # As likely a field in code.
        return value.is_followed_by(r"(?m)\.?$") and _is_plain_password(value.text)
    ends = value.is_followed_by(_END_OF_CLAUSE)
    if not ends:  # After "my password is", a long word that describes nothing is one, whatever follows.
        return (
            bool(lead["owner"]) and is_stated and not value.text.endswith("ing") and _is_plain_password(value.text, 9)
        )
    return _is_plain_password(value.text.removesuffix("!"), 4 if lead["owner"] else 7)


def _find_in_tables(text: str) -> Iterator[Find]:
    """The cells under a heading such as "Password"."""
    sorts: list[str] = []
    for row in re.finditer(r"(?m)^.*+$", text):
        cells = list(re.finditer(r"[^|]++", row[0])) if "|" in row[0] else []
        if not (cells and sorts):
            sorts = [_sort_of(cell[0]) if len(cell[0].split()) <= 2 else "" for cell in cells]
            continue
        for sort, cell in zip(sorts, cells, strict=False):
            value = cell[0].strip(" `*")
            if sort and " " not in value and looks_made_up(value) and _is_secret_literal(sort, value):
                start = row.start() + cell.start() + cell[0].index(value)
                yield start, start + len(value), _label(sort)
