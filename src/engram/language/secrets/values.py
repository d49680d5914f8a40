"""Tells a secret's value from what people write in its place: a variable, a placeholder, a type, a path, code."""

import re

_STAND_IN = r"""(?x)
    \\?\$[{(] | \\\$ | \$[A-Z_][A-Z0-9_]*+(?![a-z!@#%^&*]) | \$[a-z_][A-Za-z_]*+(?:$|[:./]) | \$\d$   # shell variables
  | %\w++% | %[sd(] | \{\{ | \#\{ | \{[\w.\[\]'"()]*+\} | <[^<>]*+> | <[A-Za-z_-]++$   # templates
  | \[[A-Za-z _-]++\] | \\[nrt]
  | (?:~|\.\.?)/ | /[a-z_.-]{2,}+(?:/|$) | /[A-Z][a-z]++/ | [A-Za-z]:\\ | [a-z][a-z0-9+]*+://   # paths and addresses
  | [\w./-]{1,200}\.(?:pem|key|json|txt|env|ya?ml|toml|md|py|ts|js|go|rs)(?::\d++)?$
  | !*+(?:process\.env|import\.meta|os\.environ|os\.getenv|secrets|env|var|vault|arn)[.:\[(]
  | (?i:(?:your|insert|replace|enter|example|placeholder|dummy|fake)(?:[ _-]|$))
"""
_MASK = r"(?i)\.\.\.|…|\*\*\*|•••|xxxx|^x++$|[_-]here$|your[_-]"
_CODE = r"[&*!]?[A-Za-z_][\w.:?]*[(\[<](?:$|[\w\"'&*.{$()\[\]])"
_NAME = r"[&*@:]?(?:[A-Za-z_]++(?:(?:[.-]|\?\.|::|->)[A-Za-z_]++)*+|[A-Z][A-Z0-9]*+(?:_[A-Z0-9]++)++)[?!]?"
_TECHNICAL_TERM = (
    r"(?ix)(?:(?:base|sha|aes|rsa|utf|md|argon|pbkdf|oauth|hs|rs|es|ed|u?int|float|v)-?\d{1,5}(?:id)?"
    r"|\d{1,4}\+?-?(?:bits?|bytes?|chars?|characters?|digits?|hours?|days?|min|[smhdk])|1password"
    r"|u?int\d++array)(?:-[a-z]++)*+"
)
_NOT_CHOSEN = (
    r"\.[*+?]|\w\.[A-Za-z]{3}|^[A-Za-z]++(?:#[\d-]++|\$\d)$|^Test|(?:[-_][A-Za-z]{3,}+.*){2}|^\d++[-*]|-v\d++$|"
    r"[ /=|]|\.[A-Za-z]{1,5}$|\d\.\d|^[-@#$.+*^]|a-z|0-9|@[\w-]++\.|^[A-Z]++-\d++$|^\d{4}-\d\d|"
    r"(?:[A-Z][a-z]{2,}+\d*+){4}|^[a-z]++[A-Z][a-z]{2}\w*+$"
)
_NOT_GENERATED = (
    r"\.[a-z]{1,5}$|/[a-z_.-]{3,}+/|^[a-z_.-]{3,}+/|^sha\d++-|^(?:toolu|msg|req|call|pk|cus|price|pi|sub"
    r"|evt)_|(?:[A-Z][a-z]{2,}+[\d_]*+){4}|(?:[A-Z][a-z]{3,}+[\d_]*+){2}[A-Z][a-z]{3}"
)
_NON_VALUES = (
    r"(?i)true|false|yes|no|on|off|none|null|nil|undefined|empty|unset|required|optional|default|include|omit|inherit"
    r"|same-origin|str|string|secretstr|text|bytes|int|number|bool|boolean|any|unknown|object|read|write|value|todo"
    r"|tbd|n/a|redacted|hidden|bearer|basic|password|pass|secret|token|key|changeme"
)


def is_stand_in(value: str) -> bool:
    """Whether the value points to a secret, or says that there is none, instead of being one."""
    return (
        not any(character.isalnum() for character in value)
        or bool(re.match(_STAND_IN, value))
        or bool(re.search(_MASK, value))
        or bool(re.fullmatch(_NON_VALUES, value))
    )


def is_code(value: str) -> bool:
    """Whether an unquoted value is a call, a subscript or a generic type."""
    if re.fullmatch(r"[A-Za-z]++\d\w*+[(\[<][^)\]>,=.]++", value):
        return False  # A bracket that nothing closes, in a word with a digit: a password's symbol.
    if re.fullmatch(r"[^\s.,]*+", value) and re.search(r"\d", value) and re.search(r"[!@#%^].", value[1:]):
        return False  # A generator's symbols.
    return value[0] in "([{" or bool(re.match(_CODE, value))


def is_name(value: str) -> bool:
    """Whether the value reads as a word or an identifier, such as `expired` or `self.api_key`."""
    return bool(re.fullmatch(_NAME, value)) and not _has_erratic_case(value)


def looks_made_up(value: str) -> bool:
    """Whether the value looks like no word, name or number that prose or code would have in its place."""
    if len(value) < 6 or is_name(value) or re.fullmatch(_TECHNICAL_TERM, value):
        return False
    return _has_erratic_case(value) or bool(re.search("[A-Za-z]", value) and re.search(r"[0-9!@#$%^&+]", value))


def looks_chosen(value: str) -> bool:
    """Whether the value looks like a password that someone thought of, even where nothing calls it one."""
    if not 7 <= len(value) <= 64 or re.search(_NOT_CHOSEN, value) or not looks_made_up(value):
        return False
    has_digit, has_symbol = bool(re.search(r"\d", value)), bool(re.search(r"[!@#$%^&*+].|\d!", value))
    is_mixed = not (value.islower() or value.isupper())
    return has_symbol or (
        has_digit and len(value) > 7 and (is_mixed or bool(re.fullmatch(r"[a-z-]{5,}+\d++[a-z]*+", value)))
    )


def looks_random(value: str, *, strictly: bool = False) -> bool:
    """Whether the value could have come from a key generator. `strictly` passes over paths and names with a hash."""
    if strictly and (len(value) < 20 or re.search(_NOT_GENERATED, value)):
        return False
    runs = re.findall(r"[A-Za-z0-9+/]{16,}+", value)
    if re.search("[a-z]", value) and re.search("[A-Z]", value) and not re.search("[a-z]{7}", value):
        runs += re.findall(r"[\w-]{20,}+", value)
    return any(len(re.findall(r"\d++", run)) >= 3 or _has_erratic_case(run) or is_wordless(run) for run in runs)


def is_unmistakable(value: str) -> bool:
    """Whether it needs no telling word. Hashes are in one case, and content addresses start with Qm or 12D3."""
    if not all(re.search(sort, value) for sort in ("[a-z]", "[A-Z]", r"\d")) or value.startswith(("Qm", "12D3")):
        return False
    if re.fullmatch(r"[\w+/-]++=*+", value):
        return 24 <= len(value) <= 128 and looks_random(value, strictly=True) and is_wordless(value)
    return (
        looks_chosen(value)
        and bool(re.search(r"[!#$%^&*@]", value))
        and not re.search(r"%[\dA-F]{2}|#L?\d++$|\*\*", value)
    )


def is_wordless(value: str) -> bool:
    """Mixed case, and little of it in pieces that could be words."""
    words = (
        each
        for each in re.findall(r"[A-Z]?[a-z]{3,}+|(?<![A-Z])[A-Z]{4,}+(?![a-z])", value)
        if re.search("(?i)[aeiou]", each)
    )
    return len(re.findall(r"[a-z\d][A-Z]", value)) >= 3 and sum(map(len, words)) < 0.62 * len(value)


def _has_erratic_case(value: str) -> bool:
    """Words in camel case are longer than the runs of one case in a random string."""
    is_dense = len(value) >= 12 and len(re.findall("[a-z][A-Z]", value)) * 5 > len(value)
    return is_dense and not re.fullmatch(r"[a-z]{2,}+(?:(?=[A-Z]?[a-z]{0,2}[AEIOUaeiouy])[A-Z][a-z]++)++", value)
