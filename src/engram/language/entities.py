"""Finds the people, repositories, packages, services and files that a text names, in one pass over its words.

It would rather miss a name than invent one: a capital letter alone is never enough.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from engram.core.kinds import Category
from engram.language import paths
from engram.language.words import MONTHS, STOP_WORDS, WEAK_WORDS, WEEKDAYS, fold, word_set

# Names that are also ordinary words or products are left out.
GIVEN_NAMES = word_set("""
    aaron abdul abigail aditya adrian ahmad ahmed aisha akira alan albert alejandro alex alexander alexandra alexei
    ali alice alicia amanda amara amelia amir amit amy ana ananya anders andre andrea andreas andrew andy angela anil
    anita anja ann anna anne anthony antonio arjun arthur ashley astrid ayumi barbara beatriz ben benjamin beth bob
    boris brenda brian bruno camille carl carla carlos carmen carol caroline catherine charles charlotte chloe
    chris christian christina christine christopher claire clara claudia colin craig dan dana daniel daniela danny
    dave david deborah deepak dennis derek diana diego dmitri dmitry donna doug edward elena eli elias elizabeth ella
    ellen emeka emily emma eric erik erin ethan eva fatima felipe felix fernando fiona francesca francisco fred freya
    gabriel gabriela gary george giovanni giulia greg gustavo hana hannah hans harry hassan heather helen henrik henry
    hiroshi ian ibrahim igor imran ines ingrid irina isaac isabel isabella ivan jack jacob jake james jamie jane
    janet jason javier jean jeff jennifer jenny jens jeremy jesse jessica jill jim joan joanna joao joe joel johan
    john jon jonas jonathan jorge jose joseph josh joshua juan judith julian julie justin karen karim karl kate
    katherine kathy katie keith kelly ken kenji kevin kim kofi kwame kyle larry lars laura lauren layla leah leila
    lena leo liam linda lisa luca lucas lucia lucy luis lukas luke manuel marc marco marcus margaret maria marie mario
    marta martin mary mateo matt matteo matthew maya megan mei melanie melissa mia michael michelle miguel mike
    mohamed mohammed monica muhammad nadia nancy naomi natalia natalie natasha nathan neha neil nicholas nick nicolas
    nicole nikhil nina noah noor nora olga oliver olivia omar oscar pablo pamela paolo patricia patrick paul paula
    pedro peter petra philip pierre piotr pooja priya rachel rafael rahul raj rajesh ravi rebecca ricardo richard rita
    robert roberto roger rohan rosa ruth ryan sam samantha samir samuel sandra sanjay sara sarah scott sean sebastian
    sergei sergio sharon simon sofia sophia sophie stefan stephanie stephen steve steven sunil susan sven takeshi
    tanya tariq teresa theo thomas tim timothy tina tobias todd tom tomas tony tyler valentina vanessa victor vikram
    vincent vladimir walter wei wendy william xavier yasmin yuki yusuf zach zainab zara zoe
""")
TITLES = word_set("dr mr mrs ms prof")
# The word before a name, as in "my sister Noor".
_ROLES = word_set("""
    aunt boss boyfriend brother colleague cousin coworker dad daughter dentist doctor father friend girlfriend husband
    mentor mom mother mum neighbor neighbour nephew niece sister son teammate uncle wife
""")
# The word after one. Programs "want", "say" and "think" too often for those to count.
_HUMAN_VERBS = word_set(
    "dislikes emailed enjoys hates likes loves married phoned prefers promised said told asked disagreed mentioned"
)
_HUMAN_PHRASES = frozenset({"is allergic", "is married", "is vegetarian", "is vegan", "works at", "was born"})
NOT_NAMES = (
    STOP_WORDS
    | WEAK_WORDS
    | TITLES
    | _ROLES
    | {*MONTHS, *WEEKDAYS}
    | word_set("""
    admin agent agents ai also always api app assistant author bot call chatgpt ci claude client code codex compiler
    contact copilot cursor customer customers developer docs email error everybody finance gemini human last lead
    legal linter maintainer manager marketing meet met model never next nobody note operator ops owner people person
    ping product project repo reviewer sales security server somebody support team test tests today tomorrow tool user
    users yesterday python rust java ruby linux windows git
    inc ltd corp labs group solutions systems consulting capital street budget plan report meeting review
    """)
)

_SERVICES = {
    spelling.lower(): spellings[0]
    for spellings in (
        each.split("|")
        for each in """
        PostgreSQL|Postgres MySQL MariaDB SQLite Redis MongoDB|Mongo DynamoDB Elasticsearch OpenSearch Meilisearch
        ClickHouse BigQuery Kafka RabbitMQ Memcached Neo4j Qdrant Pinecone Supabase Firebase Kubernetes|k8s Docker
        nginx AWS GCP Azure S3 Cloudflare Vercel Netlify Heroku GitHub GitLab Bitbucket Jenkins CircleCI Jira
        Confluence Figma Slack Discord Telegram Stripe Twilio SendGrid Auth0 Okta Keycloak Sentry Datadog Grafana
        Prometheus PagerDuty PostHog OpenAI Anthropic Ollama Tailscale Salesforce Shopify Zendesk
        """.split()
    )
    for spelling in spellings
}
_ALSO_WORDS = word_set("slack discord stripe sentry telegram confluence azure")
"""Services only with a capital."""
_PACKAGES = word_set("""
    aiohttp alembic axios boto3 django esbuild eslint fastapi httpx langchain matplotlib mypy next.js node.js npm numpy
    pandas playwright pnpm prisma pydantic pyright pytest pytorch ruff scipy serde sqlalchemy tailwind tensorflow
    terraform tokio uv uvicorn vite vitest vue.js webpack zod
""")
_EXTENSIONS = paths.EXTENSIONS | {"db", "pdf"}
_BARE_FILES = paths.BARE_FILES | {"go.mod", ".env", ".gitignore", ".bashrc", ".zshrc"}
# Words that stand before "service", "repo" or "package" without naming one.
_QUALIFIERS = (
    STOP_WORDS
    | WEAK_WORDS
    | word_set("""
    background backend bare central cloud core correct current customer default empty entire existing external first
    frontend full git hosted internal latest local managed new official old original parent private public python real
    remote right root running second separate shared single source standard systemd target test third-party top-level
    upstream user web whole wrong node rust go js standalone published installed built-in
    """)
)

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
    return _SERVICES.get(key, key).lower()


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
        elif raw[-1] in ".:" and word.lower() not in TITLES:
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
    if lower in _SERVICES and not (word == lower and lower in _ALSO_WORDS):
        return Mention(_SERVICES[lower], Category.SERVICE)
    if lower in _PACKAGES:
        return Mention(lower, Category.PACKAGE)
    if word in _BARE_FILES:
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
    is_file = base in _BARE_FILES or (stem and extension in _EXTENSIONS)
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
    is_name = not is_variable and word.lower() not in _QUALIFIERS and _SLUG.fullmatch(word)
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
    is_taken = lower in NOT_NAMES or lower in _SERVICES or lower in _PACKAGES
    return not is_taken and all(part.isalpha() and not part.islower() for part in re.split("['’-]", word))


def _is_person(words: list[str], at: int, length: int, about_person: bool) -> bool:
    before, after = words[at - 1].lower(), words[at + length : at + length + 2]
    if fold(words[at]) in GIVEN_NAMES or before in TITLES or before in _ROLES:
        return True
    if length > 1 and before == "." and fold(words[at + 1]) in GIVEN_NAMES:
        return False  # the first word has its capital from opening the sentence
    # "Works from home" opens with a capital too, but is not followed by a verb.
    if about_person and at == 2 and (length > 1 or after[0] in ("is", "was", ",", "(") or after[0].endswith("s")):
        return not words[at].endswith(("s", "ed", "ing")) or length > 1 or after[0] in ("is", "'s")
    return after[0] in _HUMAN_VERBS or " ".join(after) in _HUMAN_PHRASES or after == ["'s", "birthday"]
