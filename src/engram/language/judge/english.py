"""The English that the judge knows: function words, wording that signals a change, synonyms and opposites.

The networks are fitted to what these lists yield, so run scripts/train_judge.py after a change, and then
benchmarks.reconciling.
"""

import re

from engram.language.words import stem, word_set


def _any_of(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w/.-])(?:{pattern})(?![\w/-])")


def stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, text.split()))


def _groups(text: str) -> list[list[str]]:
    return [[stem(word) for word in group.split()] for group in text.replace("\n", ";").split(";") if group.strip()]


def _by_first(text: str) -> dict[str, str]:
    """Each word with the first of its group."""
    return {word: group[0] for group in _groups(text) for word in group}


# Function words.
ARTICLES = word_set("a an the this that these those my our your his her their its each every all any")
PREPOSITIONS = word_set(
    "of in on at by for with about to from into onto through via as than per during between against"
)
QUALIFYING = word_set("for in on during at")
COPULAS = word_set("is are am was were be been being")
AUXILIARIES = COPULAS | word_set("has have had do does did will would shall should must can may get gets got")
NEGATIONS = word_set("not no never without nobody none neither nor nothing non")
PRONOUNS = {
    word: person
    for person in ("i me my mine we us our ours", "he him his", "she her hers", "they them their")
    for word in person.split()
}
FILLERS = word_set("""
    it you there here and but so then also too just really very quite please still always currently actually
    which who whom own fyi btw reminder ok okay well basically definitely now again itself both
""")
SILENT = ARTICLES | PREPOSITIONS | (AUXILIARIES - {"can", "may"}) | FILLERS | frozenset(PRONOUNS)
# Common in other languages and not in English, whose negations and cues the judge would miss.
FOREIGN = word_set("""
    der das und ist nicht kein keine wird wir ein eine auf le les pas une nous sur dans el los las es una que
    está não uma il è di che het een niet geen är inte och ikke nie
""")

IRREGULAR = dict(
    pair.split(":")
    for pair in """
    wrote:write written:write built:build kept:keep ran:run led:lead made:make took:take taken:take gave:give
    given:give went:go goes:go sent:send paid:pay held:hold bought:buy sold:sell chose:choose chosen:choose met:meet
    spoke:speak spoken:speak taught:teach drove:drive driven:drive ate:eat drank:drink began:begin won:win lost:lose
    told:tell said:say saw:see seen:see knew:know known:know grew:grow flew:fly came:come lent:lend left:leave
    spent:spend brought:bring shown:show children:child people:person
    """.split()
)
# What holds for one object commonly holds for others too.
MANY_VALUED = word_set("""
    like love enjoy hate dislike speak know play support accept allow include contain need require depend import call
    cover handle offer provide sell ship visit attend read watch collect learn study teach mentor own maintain manage
    review integrate expose validate check show display emit post send write create add avoid want take eat drink
    allergic interested friend available translate compatible fluent member can follow monitor test publish
    export serve wear grow volunteer contribute subscribe block ignore skip help good skilled afraid fan buy
    affect benefit mention involve feature recommend admire trust sponsor donate practise practice
""")
VERBS = (
    MANY_VALUED - word_set("allergic interested friend available compatible fluent member good skilled fan")
) | word_set("""
    use run live work prefer keep store host go make set start end open close expire cost listen report lead return
    build deploy hold sit stay happen begin leave arrive drive pay retry target default point belong meet sleep weigh
    move switch change become remain charge last trigger generate format install update ask put give say think look
    commute fail pass launch rotate refresh sync connect apply define mean come reply answer respond commit push
""")

# Wording that reports a change, and wording that only hints at one.
CHANGE = _any_of(
    r"no longer|any ?more|instead|from now on|going forward|after all|correction|changed my mind"
    r"|change of plans?|scratch that|in place of|in favou?r of|henceforth|from (?:here|today|then) on|no more(?! than)"
    r"|moving forward|on second thoughts?|never ?mind|turns out|i was wrong|^(?:update|edit)(?=:)|for good|^forget"
    r"|(?:rolled|scaled|paid|brought|dialled|dialed|set) back|(?:phased|rolled|thrown|threw|backed|pulled) out"
    r"|(?:shut|wound|torn|tore|taken|took|stood) down|(?:laid|paid|written|wrote) off|brought forward|let go"
    r"|(?:upp|ax|trimm|slash|boost|tighten|loosen|relax|lift|widen|narrow|expand|lengthen|tripl|demot|fir|sack|end"
    r"|discontinu|sunsett?|terminat|dissolv|disband|suspend|paus|resum|reopen|reinstat|restor|rescind|overturn|scratch"
    r"|consolidat|outsourc|rehom|uninstall|unsubscrib|flipp|amend|adjust|correct|shelv|binn|junk|graduat|divorc)ed"
    r"|withdr(?:ew|awn)|shr[au]nk|grew to|rose to|fell (?:to|through)|(?:switching|moving|changing) (?:over )?to"
    r"|(?:is|are|we're) (?:replacing|dropping|leaving|retiring|ditching|swapping)"
    r"|(?:switch|mov|migrat|chang|renam|replac|upgrad|downgrad|bump|rais|lower|reduc|increas|decreas|extend|shorten"
    r"|reschedul|postpon|relocat|transferr|promot|revis|revers|revert|swapp|dropp|ditch|stopp|cancell?|remov|retir"
    r"|deprecat|abandon|revok|delay|slipp|shift|doubl|halv|scal|trad|resign|appoint|supersed|renew|port|convert"
    r"|churn|dump|ripp|scrapp|kill|updat|delet|decommission|rotat|hand|push)ed|re(?:wrote|written|[a-z]{4,}sed|painted|booked|assigned|branded)"
    r"|(?:finished|done) (?:moving|migrating|switching)|(?:went|gone) back to|called off|rewrite|upgrade done"
    r"|quit|sold|left|cut|split|(?:is|are|we're) (?:out|off|dead)(?=[,;]| \w+,)"
    r"|(?:gave|given) up|(?:took|taken|taking) over|stepped down|broke up|got rid|became"
    r"|(?:went|gone|is|are) (?:up|down) to|down to|is gone|(?:sick|tired) of|turned \d+|stop|former|formerly"
)
RECENCY = _any_of(
    r"now|nowadays|these days|as of|since|again|^new|(?:our|the|my|his|her|a) new|actually|lately|recently|today"
    r"|from (?:this|next)|after the|landed|shipped|known as|is history|this (?:sprint|term|quarter)|currently"
    r"|yesterday|finally|started|joined"
    r"|(?:this|last) (?:morning|night|week|weekend|month|year)|just \w+ed|got|back|fixed|finished|done|went"
)
# A state that is expected to end, and the words that end one.
PASSING = _any_of(
    r"broken|down|failing|fails|flaky|red|blocked|stuck|pending|waiting|awaiting|unresolved|open|outstanding|overdue"
    r"|draft|beta|alpha|preview|experimental|planned|planning|proposed|roadmap|in progress|under \w+|on hold|frozen"
    r"|paused|out of \w+|on leave|away|sick|ill|injured|pregnant|engaged|single|unemployed|vacant|missing|lost|leaks?"
    r"|owes?|due|needs? \w+ing|needs? to|yet|still|temporar\w+|for now|trial|(?:is|are|am|i'm|we're) \w{3,}ing"
)
OUTCOME = _any_of(
    r"(?:fix|resolv|solv|repair|patch|mend|sort|clear|unblock|approv|sign|accept|reject|grant|pass|complet|finish"
    r"|clos|merg|land|shipp|launch|releas|publish|deliver|arriv|return|recover|heal|settl|hir|adopt|marri|qualifi)ed"
    r"|done|over|ready|live|green|back|paid|repaid|found|bought|born|won|works|working|came (?:in|through|back)"
)
ADDITION = _any_of(r"also|too|as well|another|additionally|in addition|second|besides|plus")
# A wish or a guess; a request; an order that is meant to last; the distant past.
UNASSERTED = _any_of(
    r"what if|maybe|perhaps|might|could|would(?! rather| like| prefer)|wish|suppose|thinking (?:about|of)"
    r"|considering|wondering|floated|toying with|tempted|imagine|hypothetically|in theory|^idea(?=:)"
    r"|^(?:had|should) (?:we|i)|suggest(?:ed|s)|propos(?:ed|es)|hop(?:e|es|ing) to|some ?day|if we|if i"
)
REQUEST = _any_of(
    r"please|pls|plz|let'?s|let (?:me|us)|(?:can|could|will|would) (?:you|we|u)|(?:i|we)(?:'d like| want| need)"
    r"|you (?:should|can|need|have to)|we should|go ahead|for now|this time"
    r"|^(?:what|why|how|where|which|who|is|are|does|did|can|shall|do (?:you|we|i))"
)
STANDING = _any_of(r"always|never|from now on|going forward|no longer|any ?more")
BYGONE = _any_of(
    r"(?<!is )(?<!are )(?<!be )used to|years ago|back in (?:\d{4}|the day|college|school)"
    r"|originally|grew up|last year's|at the time"
)
CONDITIONS = word_set(
    "if unless when whenever except only until while sometimes almost partly rarely some most half or can"
)
# The words after these name what was given up.
GIVING_UP = word_set("""
    from ditched dropped sold quit left replaced replaces traded renamed stopped stop removed instead swapped abandoned
    scrapped dumped retired cancelled canceled deleted uninstalled axed discontinued decommissioned
""")
# "Rack 12" names a thing; "port 12" gives a value.
MEASURES = word_set("port version size limit timeout count code level age price budget rate length number pin")
NUMBERED = word_set("""
    note item fact memory entry step row rule case task ticket issue pr bug record line message event chapter phase
    topic example claim turn lesson part section question option sample number
""")

# A note that says it revises another.
REFERENCE = _any_of(
    r"supersed(?:es|ing)|successor (?:to|of)|correction (?:to|of)|amendment (?:to|for|of)|amends|overrides the"
    r"|(?:replaces|reverses|corrects|updates|update to|obsoletes|retracts|vs\.?) (?:the |my |our )?"
    r"(?:earlier|previous|prior|old|original|last|memory|note|decision)|this replaces"
    r"|now (?:stale|obsolete|superseded|outdated|resolved)"
)

# Words of each group mean the same.
SYNONYMS = _by_first("""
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
""")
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
SORTS = _by_first("""
    red green blue yellow orange purple black white grey gray pink brown; dark light; tabs spaces
    morning afternoon evening night; spring summer autumn winter; north south east west; manual automatic
    npm pnpm yarn bun; pip poetry uv pipenv conda; postgresql mysql sqlite mongodb mariadb dynamodb redis
    jest vitest mocha; pytest unittest; webpack vite rollup esbuild parcel; react vue svelte angular
    aws gcp azure heroku netlify vercel; jenkins circleci travis buildkite; json xml yaml toml; rest graphql grpc
    python ruby java rust golang typescript javascript kotlin; vim neovim emacs vscode helix zed intellij pycharm
    master main trunk
    squash rebase; synchronous asynchronous sync async; short long verbose detailed; big small; fast slow
    junior senior intern principal; single married engaged divorced; remote hybrid onsite; formal casual
    alpha beta ga stable experimental deprecated draft approve progress complete done released pending shipped
    broken fixed repaired flaky down up pass; before after; over under; minimum maximum; debug warn; free pay
    wet dry; hot cold; high low; full empty; early late; internal external; local global; upstairs downstairs
    train bus car bike cycle walk; vegan vegetarian pescatarian meat; first second third fourth fifth last
    chrome firefox safari brave; ubuntu debian fedora alpine centos nixos; bash zsh powershell; nginx apache caddy
    jira trello asana linear; slack discord zulip mattermost; github gitlab bitbucket gitea
    notion confluence obsidian
    kafka rabbitmq sqs nats pulsar; terraform pulumi cloudformation; django flask fastapi rails laravel
    maven gradle bazel cmake; ruff flake8 pylint; eslint biome; datadog grafana prometheus graphite splunk
    png jpeg jpg gif webp avif svg; gzip zstd brotli; csv parquet avro protobuf; mit gpl bsd agpl mpl
    stripe paypal adyen braintree; docker podman; iphone android; english french german spanish italian dutch
    shared dedicated separate; sequential parallel; permanent temporary; inline background
    prisma sequelize typeorm drizzle knex sqlalchemy peewee hibernate; mypy pyright pyre; redux zustand mobx jotai
    cypress playwright selenium puppeteer; cloudfront cloudflare fastly akamai; openvpn wireguard tailscale
    sentry rollbar bugsnag honeybadger; sendgrid mailgun postmark ses mailchimp; celery dramatiq rq sidekiq huey
    sphinx mkdocs docusaurus hugo jekyll; auth0 okta keycloak cognito; elasticsearch opensearch solr algolia
    nx turborepo lerna; tailwind bootstrap sass; axios httpx aiohttp; alembic flyway liquibase; figma penpot
""")
# Different words for one side of life, by which an update is found that shares little with what it changes.
TOPICS = _by_first("""
    live move relocate home rent apartment house based settle address
    work job join employ hire resign retire promote offer role career graduate student
    married engaged divorced single broke wife husband partner girlfriend boyfriend separated
    eat vegan vegetarian meat fish chicken diet; drive car sell; pregnant baby birth; salary raise earn
    block wait arrive resolve done fixed broken fail repaired pass; old turn age; call name rename
    owe debt loan repay pay refund; cost price charge rate fee budget; smoke cigarette vape; drink alcohol sober
    study degree major course university school; commute cycle bike train bus tram walk; ill sick hospital recover
    customer client contract churn supplier vendor; pet dog cat puppy kitten adopt; remote office onsite hybrid
""")
# Verbs and nouns that only carry a statement: "lives in", "is stored in" and "is in" say the same.
LIGHT = stems("""
    use keep store live locate base find sit hold run happen take go come make set put done serve host reside
    call name place date day time number value url address path located home old once know note remember sure
    one thing way occur schedule every total exist stay remain carry through up out long last
    provider service svc job period where system platform
""")
# Words that a rewording may add or drop: "starts at 9" and "is at 9", "the size limit" and "the limit".
CARRIERS = stems("""
    start write send generate cost listen size limit version target manage handle amount count level value
    command tool service system server file project team app default held give list setting option page choose
""")
# Attributes that have one value at a time.
SINGLE_VALUED = stems("""
    live locate base store host run name call own lead report prefer favorite default main primary current cost due
    deadline expire schedule version port address email manager license provider write build work drive listen pin
    target set limit size timeout budget keep start end open
""")
# Those of them whose new value ends the old one, with no word of change.
ONE_AT_A_TIME = stems("live employ report favorite default")
# "My sister is Ana" leaves room for another.
ONE_OF_MANY = stems("friend sister brother cousin son daughter child colleague neighbour customer client cat dog hobby")
# A post that one holds at a time.
HELD_BY_ONE = stems("own lead maintain")
# Each is read as its shorter form.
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
    "a quarter of an hour": "15 minutes",
    "a fortnight": "2 weeks",
    "a decade": "10 years",
    "every other": "fortnightly",
    "every 2 weeks": "fortnightly",
}


def names_a_doer(word: str) -> bool:
    """A "scheduler" is a thing of its own, though its stem is that of "schedule". A "provider" is anybody."""
    singular = word.removesuffix("s")
    return singular.endswith(("er", "or")) and singular not in ("number", "provider")


def kindred(keys: frozenset[str]) -> frozenset[str]:
    """The other words of these words' sorts and topics."""
    groups = [(table, table[key]) for table in (SORTS, TOPICS) for key in keys if key in table]
    return frozenset(word for table, head in groups for word in table if table[word] == head) - keys
