"""Finds words that look generated or chosen. The less one could be anything else, the less its line has to say."""

import re
from collections.abc import Iterator

from engram.language.secrets.formats import Find
from engram.language.secrets.names import PASSWORD, REACH
from engram.language.secrets.values import is_stand_in, is_unmistakable, is_wordless, looks_chosen, looks_random

_SPEAKS_OF_PASSWORD = (
    rf"(?i)(?<![a-z])(?:{PASSWORD}|pwd?|(?-i:[Pp]ass)(?= ?[:=/])|creds|credentials|log ?in (?:is|as|with)"
    r"|login:|sign in (?:as|with)"
    r"|clave|user(?:name)?/pass|zugangsdaten|identifiants|credenciales)s?(?![a-z])"
)
_SPEAKS_OF_KEY = (
    rf"(?i)(?:{PASSWORD}|secret|token|(?<![a-z])(?:api(?!-)|auth|pat|pwd?|bearer)|key|credential|creds"
    r"|密钥|秘钥|令牌|トークン|토큰|токен|ключ|schlüssel)s?(?![a-z])"
)
_SPEAKS_OF_ID = (
    r"(?i)(?:commit|sha\d*|hash|digest|checksum|name|version|(?:\b|_|uu|(?-i:(?=I)))ids?|cid|event|rev|ref"
    r"|branch|trace|request"
    r"|session|fingerprint"
    r"|(?:pub|public|publishable|cache|idempotency|object|host)[ _-]?key|ssh-\w+|nistp\d+|address"
    r"|integrity|nonce|etag)"
    r"""(?: is| was)?[\s"'`:=*(\\-]*+$"""
)
_SPEAKS_OF_ACCESS = (
    r"(?i)(?<![a-z])(?:user(?:name)?|admin|root|account|log(?:ged|ging)?[ -]?(?:in|on)|sign[ -]?in|auth\w{0,12}|secret"
    r"|pass|identified|encrypted|protected|key(?:store|chain)|vault|unlock|wi-?fi|ssid|vpn|ssh|sudo"
    r"|\w{0,12}connect(?:ion)?)(?![a-z])"
    r"|\w@[\w-]{1,40}\.[a-z]{2}"
)
# It may follow a user's name and a slash.
_WORD = (
    r"""(?:(?<![^\s"'`(\[:=*>,\u2e80-\uffef])|(?<=%3D))(?:\w{2,12}+/(?=[^\s/]{8,24}+(?!\S)))?"""
    r"""((?:(?!%3D|%26)[^\s"'`(),;:=<>\[\]{}\\\u2e80-\uffef]){7,}+(?:={1,2}(?![\w$]|["']\w))?)(?![(\[=]|<[^/]"""
    r"""|:\S|%3D)"""
)
# What stands right before a value can say enough by itself: a variable of the environment, or a usual flag.
_SETS_KEY = r"""\b(?!\w*(?:ID|SHA|HASH|COMMIT|REV|VERSION|TAG|REF|SUM|DIGEST|ADDR|PUB|KEY))[A-Z][A-Z\d_]{3,}+=["']?$"""
_SETS_PASSWORD = r"""(?:\s(?:-p|-P|-pw|-w) |[\s;]/?[pP]:)["']?$"""
_UUID = r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
_NEW_THOUGHT = r"(?<![:\n])\n"
_LONE_WORD = r"[\w:.|/@#+~-]*+=*+"


def find_nearby(text: str, *, is_wary: bool = False) -> Iterator[Find]:
    """With `is_wary`, the looks of a word are enough."""
    if not is_wary and re.fullmatch(_LONE_WORD, text, re.ASCII):  # It is an id, as of a session or an item.
        return
    for word in re.finditer(_WORD, text):
        value, start = word[1].rstrip(".?*"), word.start(1)
        if not (looks := _looks_of(value)):
            continue
        before = text[max(start - REACH, 0) : start]
        if re.search(_SPEAKS_OF_ID, before[-30:]) or before.endswith("… "):
            continue
        after = text[word.end() : word.end() + REACH].partition("\n")[0]
        is_in_link = re.search(r"[?&]\w++=$", before)  # Videos and documents have long ids.
        if (
            _is_spoken_of(value, looks, before, after)
            or (is_wary and _is_suspect(value, looks))
            or (is_unmistakable(value) and not is_in_link)
        ):
            yield start, start + len(value), "password" if looks == "chosen" else "key"


def _looks_of(value: str) -> str:
    """One of "uuid", "random" and "chosen", or nothing."""
    if not re.search(r"[\d!@#$%^&+]|[a-z][A-Z].{9}", value) or is_stand_in(value) or value.startswith("//"):
        return ""
    if re.fullmatch(_UUID, value):
        return "uuid"
    if re.fullmatch(r"[\w+/.~-]++=*+", value) and looks_random(value, strictly=True):
        return "random"
    return "chosen" if looks_chosen(value) else ""


def _is_spoken_of(value: str, looks: str, before: str, after: str) -> bool:
    """By its own line, and by those that lead up to it with a colon or are all that it follows."""
    if looks == "uuid":
        return bool(re.search(rf"{_SPEAKS_OF_KEY}(?: is| was|:)? ++$", before))
    has_own_line = not after.strip() and re.search(r"(?:\n|\n\w++[,;\t/ ]{1,3})$", before)
    is_alone = has_own_line and (looks == "random" or _is_password_like(value))
    line = f"{before if is_alone else re.split(_NEW_THOUGHT, before)[-1]} {after}"
    if looks == "random":
        is_mixed = not (value.islower() or value.isupper())
        is_called_one = re.search(_SPEAKS_OF_KEY, line) or re.search(_SETS_KEY, before)
        return bool(is_called_one or (is_mixed and re.search(_SPEAKS_OF_ACCESS, line)))
    is_hinted = re.search(_SPEAKS_OF_ACCESS, line) or re.search(_SETS_PASSWORD, before)
    return bool(re.search(_SPEAKS_OF_PASSWORD, line) or (is_hinted and _is_password_like(value)))


def _is_suspect(value: str, looks: str) -> bool:
    if looks == "random":
        return len(value) not in (40, 64)  # the lengths of hashes
    return looks == "chosen" and _is_password_like(value)


def _is_password_like(value: str) -> bool:
    """Unlike the names that have a digit, such as `Web3Auth` or `sha256`."""
    shapes = r"[a-z]{5,}+\d{4}|(?:[A-Z][a-z]{2,}+){1,3}\d{2,4}[a-z]?\W?|(?=.*[A-Z])(?:[A-Za-z]*+\d++){2,}+[A-Za-z]*+"
    return bool(re.fullmatch(shapes, value)) or (len(value) >= 12 and is_wordless(value))
