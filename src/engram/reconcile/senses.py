"""What common words mean, as far as the judge needs it: synonyms, opposites, and values that exclude each other."""

from engram.text.words import stem


def _groups(text: str) -> list[list[str]]:
    return [[stem(word) for word in group.split()] for group in text.replace("\n", ";").split(";") if group.strip()]


def _by_first(text: str) -> dict[str, str]:
    return {word: group[0] for group in _groups(text) for word in group}


def names_a_doer(word: str) -> bool:
    """A "scheduler" is a thing of its own, though its stem is that of "schedule". A "provider" is anybody."""
    singular = word.removesuffix("s")
    return singular.endswith(("er", "or")) and singular not in ("number", "provider")


def stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, text.split()))


SYNONYMS = _by_first(
    """
    database db; production prod; development dev; environment env; configuration config cfg; repository repo
    documentation docs doc; kubernetes k8s; postgresql postgres pg; javascript js; typescript ts; application app
    authentication auth; infrastructure infra; directory dir folder; maximum max; minimum min; request req
    retrospective retro; information info; certificate cert; message msg; package pkg; library lib; admin administrator
    specification spec; site website; color colour; favorite favourite fave; license licence; mother mum mom
    father dad; child kid; apartment flat; bike bicycle; car vehicle; film movie; holiday vacation; doctor dr
    need require mandatory necessary compulsory; like love enjoy adore fond; prefer rather preference
    start begin; end finish; buy purchase; choose pick decide opt decision; answer reply response respond
    short brief concise terse succinct; big large huge; small tiny little; fast quick quickly; can may allow permit
    afraid scared fear; own owner belong ownership; teach teacher; allergic allergy; keep retain retention
    leave depart departure; direct straight; deadline due; delete remove erase; error exception; cost price
    employ employer; maintain maintainer maintenance; lead leader head; write author; pay payment; expire expiry
    approve approval; colleague coworker; phone cellphone; automatic auto; fluent fluently
    close shut; manage manager management; veterinarian vet; television tv; refrigerator fridge; photo photograph pic
    grandmother grandma granny gran; grandfather grandpa grandad; mathematics maths math; university uni; character char
    argument arg; parameter param; variable var; function func fn; dependency dep; identifier id
    organization organisation org; department dept; appointment appt; meeting mtg; temporary temp tmp
    approximately approx roughly; rubbish trash garbage; lift elevator; couch sofa; lawyer attorney; near nearby
    ignore skip; blank empty; usually normally typically generally; fix repair mend; help assist; show display
    talk communicate; receive obtain; try attempt; verify validate; customer clientele; employee staff; salary wage
    """
)
# The second of each pair is read as the first, negated.
OPPOSITES = {
    word: SYNONYMS.get(group[0], group[0])
    for group in _groups(
        """
        enable disable off; public private; like dislike hate detest loathe; need optional; open close shut closed
        can forbid forbidden ban prohibit disallow; pass fail; available unavailable; block unblock; include exclude
        valid invalid; stable unstable; support unsupported; accept reject; active inactive; online offline
        lock unlock; encrypt unencrypted; true false; visible hidden; sign unsigned; use avoid
        safe unsafe; secure insecure; compatible incompatible; mutable immutable; reversible irreversible
        authenticated unauthenticated; limited unlimited; typed untyped; documented undocumented; tested untested
        compressed uncompressed; pinned unpinned; reliable unreliable; able unable; possible impossible; legal illegal
        """
    )
    for word in group[1:]
}
# Values of one sort: a subject that has one seldom has another.
SORTS = {
    word: group[0]
    for group in _groups(
        """
        red green blue yellow orange purple black white grey gray pink brown; dark light; tabs spaces
        morning afternoon evening night; spring summer autumn winter; north south east west; manual automatic
        npm pnpm yarn bun; pip poetry uv pipenv conda; postgresql mysql sqlite mongodb mariadb dynamodb redis
        jest vitest mocha; pytest unittest; webpack vite rollup esbuild parcel; react vue svelte angular
        aws gcp azure heroku netlify vercel; jenkins circleci travis buildkite; json xml yaml toml; rest graphql grpc
        python ruby java rust golang typescript javascript kotlin; vim neovim emacs vscode; master main trunk
        squash rebase; synchronous asynchronous sync async; short long verbose detailed; big small; fast slow
        junior senior intern principal; single married engaged divorced; remote hybrid onsite; formal casual
        alpha beta ga stable experimental deprecated draft approve progress complete done released pending shipped
        broken fixed repaired flaky down up pass; before after; over under; minimum maximum; debug warn; free pay
        wet dry; hot cold; high low; full empty; early late; internal external; local global; upstairs downstairs
        train bus car bike cycle walk; vegan vegetarian pescatarian meat; first second third fourth fifth last
        chrome firefox safari brave; ubuntu debian fedora alpine centos nixos; bash zsh powershell; nginx apache caddy
        jira trello asana; slack discord zulip mattermost; github gitlab bitbucket gitea; notion confluence obsidian
        kafka rabbitmq sqs nats pulsar; terraform pulumi cloudformation; django flask fastapi rails laravel
        maven gradle bazel cmake; ruff flake8 pylint; eslint biome; datadog grafana prometheus graphite splunk
        png jpeg jpg gif webp avif svg; gzip zstd brotli; csv parquet avro protobuf; mit gpl bsd agpl mpl
        stripe paypal adyen braintree; docker podman; iphone android; english french german spanish italian dutch
        shared dedicated separate; sequential parallel; permanent temporary; inline background
        """
    )
    for word in group
}
# Different words for one side of life, by which an update is found that shares little with what it changes.
TOPICS = {
    word: group[0]
    for group in _groups(
        """
        live move relocate home rent apartment house based settle address
        work job join employ hire resign retire promote offer role career graduate student
        married engaged divorced single broke wife husband partner girlfriend boyfriend separated
        eat vegan vegetarian meat fish chicken diet; drive car sell; pregnant baby birth; salary raise earn
        block wait arrive resolve done fixed broken fail repaired pass; old turn age; call name rename
        owe debt loan repay pay refund; cost price charge rate fee budget; smoke cigarette vape; drink alcohol sober
        study degree major course university school; commute cycle bike train bus tram walk; ill sick hospital recover
        customer client contract churn supplier vendor; pet dog cat puppy kitten adopt; remote office onsite hybrid
        """
    )
    for word in group
}
# Verbs and nouns that only carry a statement: "lives in", "is stored in" and "is in" say the same.
LIGHT = stems(
    """
    use keep store live locate base find sit hold run happen take go come make set put done serve host reside
    call name place date day time number value url address path located home old once know note remember sure
    one thing way occur schedule every total exist stay remain carry through up out long last
    provider service svc job period where system platform
    """
)
# Words that a rewording may add or drop: "starts at 9" and "is at 9", "the size limit" and "the limit".
CARRIERS = stems(
    """
    start write send generate cost listen size limit version target manage handle amount count level value
    command tool service system server file project team app default held give list setting option page choose
    """
)
# Attributes that have one value at a time.
SINGLE_VALUED = stems(
    """
    live locate base store host run name call own lead report prefer favorite default main primary current cost due
    deadline expire schedule version port address email manager license provider write build work drive listen pin
    target set limit size timeout budget keep start end open
    """
)
PHRASES = {
    "pull request": "pr",
    "pull requests": "prs",
    "product manager": "pm",
    "project manager": "pm",
    "continuous integration": "ci",
    "personally identifiable information": "pii",
    "vs code": "vscode",
    "time out": "timeout",
    "times out": "timeout",
    "time zone": "timezone",
    "can not stand": "hate",
    "turned on": "enabled",
    "turned off": "disabled",
    "switched on": "enabled",
    "switched off": "disabled",
    "kicks off": "starts",
    "has to": "needs",
    "have to": "need",
    "in charge of": "leads",
    "responsible for": "owns",
    "works at": "is employed by",
    "works for": "is employed by",
    "work at": "am employed by",
    "work for": "am employed by",
    "by default": "default",
    "take place": "happen",
    "takes place": "happens",
    "by hand": "manually",
    "lasts a": "lasts 1",
    "prior to": "before",
    "at most": "maximum",
    "at least": "minimum",
    "no more than": "maximum",
    "capped at": "maximum",
    "limited to": "limit",
    "no longer": "not",
    "midnight": "00:00",
    "noon": "12:00",
    "twice": "2 times",
    "a dozen": "12",
    "half an hour": "30 minutes",
    "every other": "fortnightly",
    "every 2 weeks": "fortnightly",
}
