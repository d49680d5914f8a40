"""Finds the people, repositories, packages, services and files that a text names, in one pass over its words.

It would rather miss a name than invent one: a capital letter alone is never enough.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from engram.domain.kinds import Category
from engram.text import entity_names as known
from engram.text.words import fold

_READ_CHARS = 20_000
_MOST = 40
_LONGEST = 120
_NAME_WORDS = 3
# Marks are words of their own, so that no rule reads across them. Backticks and stars are passed over.
_WORD = re.compile(r"[\w@~./$<{][\w@~./:=#+$<>{}*'’-]*+|[^\s`*]")
_HOSTED = re.compile(r"(?:github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)[/:]([\w-]++/[\w.-]++)")
_ISSUE = re.compile(r"([A-Za-z][\w-]*+/[\w.-]++)#\d+")
_PATH = re.compile(r"[\w@~./-]*\w")
_SCOPED = re.compile(r"(@[a-z][a-z\d-]*+/[a-z][a-z\d-]*+)(?:@[\w.]+)?")
_PINNED = re.compile(r"([A-Za-z][\w-]++)(?:==|>=|~=|@)\d+\.[\d.]+")
_SLUG = re.compile(r"[A-Za-z][\w-]*+(?:/[\w.-]++)?")
_SERVICE_ENDINGS = ("-service", "-svc", "-api", "-worker", "-gateway")
_NOT_SERVICES = ("self-", "per-", "multi-", "cross-", "non-", "single-", "in-", "micro-", "inter-")
_INSTALLERS = frozenset({"pip", "pip3", "pipx", "uv", "npm", "pnpm", "yarn", "bun", "cargo", "gem", "poetry", "brew"})
_NOUNS = {
    **dict.fromkeys(("repo", "repository", "monorepo"), Category.REPOSITORY),
    **dict.fromkeys(("package", "library", "crate", "gem"), Category.PACKAGE),
    **dict.fromkeys(("service", "microservice"), Category.SERVICE),
}
_NOT_THE_NOUN = frozenset({"manager", "root", "name", "account", "worker", "layer", "level"})


class Mention(NamedTuple):
    name: str
    category: Category

    @property
    def key(self) -> str:
        return key_of(self.name)

    @property
    def short(self) -> str | None:
        """The key of what it may be called for short: a first name, or the last part of a path."""
        key = self.key
        if self.category is Category.PERSON:
            return key.partition(" ")[0] if " " in key else None
        return key.rpartition("/")[2] if "/" in key and self.category is not Category.PACKAGE else None


def key_of(name: str) -> str:
    """Equal for the spellings of one name."""
    key = " ".join(fold(name).split()).removeprefix("./")
    return known.SERVICES.get(key, key).lower()


def mentions(text: str, *, about_person: bool = False) -> list[Mention]:
    """In order, each once. In a text that is known to be about a person, a name that opens it is theirs."""
    words = _words(text[:_READ_CHARS])
    found: dict[str, Mention] = {}
    for mention in _scan(words, about_person):
        if len(mention.name) <= _LONGEST:
            found.setdefault(mention.key, mention)
    shorts = {mention.short for mention in found.values()}
    return [mention for key, mention in found.items() if key not in shorts][:_MOST]


def _words(text: str) -> list[str]:
    words = []
    for raw in _WORD.findall(text):
        word = raw.rstrip(".:*'’") or raw
        if word.endswith(("'s", "’s")):
            words += [word[:-2], "'s"]
        elif raw[-1] in ".:" and word.lower() not in known.TITLES:
            words += [word, "."]
        elif len(word) <= 2 * _LONGEST:
            words.append(word)
    # The padding spares every rule a check of its index.
    return [".", ".", *words, ".", ".", "."]


def _scan(words: list[str], about_person: bool) -> Iterator[Mention]:
    at = 2
    while at < len(words) - 3:
        if mention := _by_shape(words[at]) or _by_neighbours(words, at):
            yield mention
        elif (length := _name_length(words, at)) and _is_person(words, at, length, about_person):
            yield Mention(" ".join(words[at : at + length]), Category.PERSON)
            at += length - 1
        at += 1


def _by_shape(word: str) -> Mention | None:
    lower = word.lower()
    if lower in known.SERVICES and not (word == lower and lower in known.ALSO_WORDS):
        return Mention(known.SERVICES[lower], Category.SERVICE)
    if lower in known.PACKAGES:
        return Mention(lower, Category.PACKAGE)
    if word in known.BARE_FILES:
        return Mention(word, Category.FILE)
    if word.isalpha() or len(word) > _LONGEST * 2:
        return None
    if match := _HOSTED.search(word) or _ISSUE.fullmatch(word):
        return Mention(match[1].removesuffix(".git"), Category.REPOSITORY)
    if match := _SCOPED.fullmatch(word) or _PINNED.fullmatch(word):
        return Mention(match[1], Category.PACKAGE)
    if word.endswith(_SERVICE_ENDINGS) and not lower.startswith(_NOT_SERVICES) and _SLUG.fullmatch(word):
        return None if "/" in word else Mention(word, Category.SERVICE)
    return _file(word.partition(":")[0].removeprefix("@").removeprefix("./"))


def _file(path: str) -> Mention | None:
    base = path.rpartition("/")[2]
    stem, _, extension = base.rpartition(".")
    is_file = base in known.BARE_FILES or (stem and extension in known.EXTENSIONS)
    # Without a folder, "process.env" and "self.db" are code, and "Three.js" is a product.
    is_doubtful = base == path and (extension in ("env", "db") or (extension == "js" and base[0].isupper()))
    return Mention(path, Category.FILE) if is_file and not is_doubtful and _PATH.fullmatch(path) else None


def _by_neighbours(words: list[str], at: int) -> Mention | None:
    """As in "pip install NAME" and "the NAME service"."""
    word = words[at]
    if words[at - 1] in ("install", "add") and words[at - 2] in _INSTALLERS:
        category = Category.PACKAGE
    elif words[at + 1] in _NOUNS and words[at - 1].lower() in ("the", "our") and words[at + 2] not in _NOT_THE_NOUN:
        category = _NOUNS[words[at + 1]]
    else:
        return None
    is_variable = word.isupper() and "_" in word
    is_name = not is_variable and word.lower() not in known.QUALIFIERS and _SLUG.fullmatch(word)
    return Mention(word, category) if is_name else None


def _name_length(words: list[str], at: int) -> int:
    length = 0
    while length < _NAME_WORDS and _could_be_name(words[at + length]):
        length += 1
    return length


def _could_be_name(word: str) -> bool:
    if not (word[0].isupper() and word[-1].islower()):
        return False
    lower = word.lower()
    is_taken = lower in known.NOT_NAMES or lower in known.SERVICES or lower in known.PACKAGES
    return not is_taken and all(part.isalpha() and not part.islower() for part in re.split("['’-]", word))


def _is_person(words: list[str], at: int, length: int, about_person: bool) -> bool:
    before, after = words[at - 1].lower(), words[at + length : at + length + 2]
    if fold(words[at]) in known.GIVEN_NAMES or before in known.TITLES or before in known.ROLES:
        return True
    if length > 1 and before == "." and fold(words[at + 1]) in known.GIVEN_NAMES:
        return False  # the first word has its capital from opening the sentence
    # "Works from home" opens with a capital too, but is not followed by a verb.
    if about_person and at == 2 and (length > 1 or after[0] in ("is", "was", ",", "(") or after[0].endswith("s")):
        return not words[at].endswith(("s", "ed", "ing")) or length > 1 or after[0] in ("is", "'s")
    return after[0] in known.HUMAN_VERBS or " ".join(after) in known.HUMAN_PHRASES or after == ["'s", "birthday"]
