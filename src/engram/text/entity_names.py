"""The words by which `entities` knows a name. Names that are also ordinary words or products are left out."""

from engram.text.lexicon import STOP_WORDS, WEAK_WORDS


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


GIVEN_NAMES = _words("""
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
TITLES = _words("dr mr mrs ms prof")
# The word before a name, as in "my sister Noor".
ROLES = _words("""
    aunt boss boyfriend brother colleague cousin coworker dad daughter dentist doctor father friend girlfriend husband
    mentor mom mother mum neighbor neighbour nephew niece sister son teammate uncle wife
""")
# The word after one. Programs "want", "say" and "think" too often for those to count.
HUMAN_VERBS = _words(
    "dislikes emailed enjoys hates likes loves married phoned prefers promised said told asked disagreed mentioned"
)
HUMAN_PHRASES = frozenset({"is allergic", "is married", "is vegetarian", "is vegan", "works at", "was born"})
NOT_NAMES = (
    STOP_WORDS
    | WEAK_WORDS
    | TITLES
    | ROLES
    | _words("""
    admin agent agents ai also always api app assistant author bot call chatgpt ci claude client code codex compiler
    contact copilot cursor customer customers developer docs email error everybody finance gemini human last lead
    legal linter maintainer manager marketing meet met model never next nobody note operator ops owner people person
    ping product project repo reviewer sales security server somebody support team test tests today tomorrow tool user
    users yesterday monday tuesday wednesday thursday friday saturday sunday january february march april may june
    july august september october november december python rust java ruby linux windows git
    inc ltd corp labs group solutions systems consulting capital street budget plan report meeting review
    """)
)

SERVICES = {
    spelling.lower(): spellings[0]
    for spellings in (
        each.split("|")
        for each in """
        PostgreSQL|Postgres MySQL MariaDB SQLite Redis MongoDB|Mongo DynamoDB Elasticsearch OpenSearch Meilisearch
        ClickHouse BigQuery Kafka RabbitMQ Memcached Neo4j Qdrant Pinecone Supabase Firebase Kubernetes|k8s Docker
        nginx AWS GCP Azure S3 Cloudflare Vercel Netlify Heroku GitHub GitLab Bitbucket Jenkins CircleCI Jira
        Confluence Figma Slack Discord Telegram Stripe Twilio SendGrid Auth0 Okta Keycloak Sentry Datadog Grafana
        Prometheus PagerDuty PostHog OpenAI Anthropic Ollama Tailscale Salesforce Shopify Zendesk
        """.split()  # noqa: SIM905
    )
    for spelling in spellings
}
ALSO_WORDS = _words("slack discord stripe sentry telegram confluence azure")
"""Services only with a capital."""
PACKAGES = _words("""
    aiohttp alembic axios boto3 django esbuild eslint fastapi httpx langchain matplotlib mypy next.js node.js npm numpy
    pandas playwright pnpm prisma pydantic pyright pytest pytorch ruff scipy serde sqlalchemy tailwind tensorflow
    terraform tokio uv uvicorn vite vitest vue.js webpack zod
""")
EXTENSIONS = _words("""
    bash c cfg conf cpp cs css csv db env erb ex exs go gradle graphql h hpp html ini ipynb java js json jsonc jsonl jsx
    kt lock lua md mdx mjs nix pdf php proto ps1 py pyi rb rs rst scss sh sql svelte swift tf toml ts tsx txt vue xml
    yaml yml zsh
""")
BARE_FILES = _words("Dockerfile Makefile Gemfile Justfile Procfile Jenkinsfile go.mod .env .gitignore .bashrc .zshrc")
# Words that stand before "service", "repo" or "package" without naming one.
QUALIFIERS = (
    STOP_WORDS
    | WEAK_WORDS
    | _words("""
    background backend bare central cloud core correct current customer default empty entire existing external first
    frontend full git hosted internal latest local managed new official old original parent private public python real
    remote right root running second separate shared single source standard systemd target test third-party top-level
    upstream user web whole wrong node rust go js standalone published installed built-in
    """)
)
