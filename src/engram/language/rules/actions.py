"""What agents do, as a rule words it and as a command does it. The patterns are compiled only when they are used."""

import re
from typing import NamedTuple

from engram.language.rules.shell import Words

NEVER = "(?!)"


class Action(NamedTuple):
    verb: str
    """The words for doing it."""
    runs: str
    """The start of a command that does it."""
    topic: str = NEVER
    """Words that make a rule about it, wherever they stand."""
    changes: str = NEVER
    """Files that it changes."""

    def is_done_by(self, words: Words) -> bool:
        return re.match(rf"(?:{self.runs})(?: |$)", " ".join(words[:12])[:300]) is not None


class Chore(NamedTuple):
    """What a rule wants done before an action. It is due at a commit, unless the rule names another action."""

    said: str
    runs: str = NEVER
    changes: str = NEVER


_SOME = r"(?:[\w/-]+ ){0,3}?"
_ANY = r"(?:(?:an?|the|any|new|more|extra|external|third-party|runtime|dev|npm|python|database|db) ){0,3}"
_PR = r"(?:prs?|pull requests?|mrs?|merge requests?)"
_PACKAGE = r"(?:dependenc(?:y|ies)|deps?|packages?|librar(?:y|ies)|crates?|gems?)"
_RUNNER = (
    r"(?:npm|pnpm|yarn|bun|deno|make|just|task|mise|rake|turbo|nx|cargo|go|dotnet|mix|mvnw?|gradlew?)(?: \S+){0,3}?"
)
_TESTS = rf"pytest|tox|nox|jest|vitest|rspec|phpunit|unittest|playwright test|{_RUNNER} (?:\S+:)?(?:test|verify)\S*"
_LINTS = (
    r"ruff|flake8|pylint|black|mypy|pyright|eslint|biome|prettier|tsc|rubocop|golangci-lint|gofmt|pre-commit"
    rf"|{_RUNNER} (?:\S+:)?(?:lint|fmt|format|clippy|vet|check|type-?check|tsc|verify)\S*"
)
_ADDS = r"(?:uv|poetry|pdm|cargo|bundle|yarn|pnpm|bun|deno) add|go get|composer require|dotnet add"
_INSTALLS = r"(?:npm|pnpm|bun) (?:install|i)|(?:uv )?pip install|(?:conda|gem) install"
_RUN = r"(?:re-?)?run(?:ning)?"

COMMIT = Action(
    r"commit(?:ting|s)?(?! (?:hash|sha|id|history|messages?)\w*)",
    "git commit",
    r"commit (?:messages?|subjects?|titles?|body)|(?:conventional|atomic|small|separate|signed)\W+(?:\w+ )?commits?"
    r"|(?:in|to|into) (?:the |your )?(?:same commit|commits)|co-authored-by",
)
PUSH = Action(r"push(?:ing|es)?(?! back| notif)", "git push")
ACTIONS = (
    COMMIT,
    PUSH,
    Action(
        rf"(?:open|creat|mak|rais|submit|send)(?:e|ing|ting)? (?:an? |the |any )?(?:new |draft )?{_PR}",
        "gh pr create|glab mr create",
        rf"{_PR} (?:titles?|descriptions?|body|bodies|templates?)|(?:same|draft|small|every|each) {_PR}",
    ),
    Action(
        rf"merg(?:e|es|ing)(?: (?:an? |the |any )?{_PR})?(?! conflict| request)",
        r"gh pr merge|glab mr merge|git merge(?!.* (?:(?:\w+/)?(?:main|master)|--abort|--continue)(?: |$))",
        r"squash[- ](?:and[- ])?merg\w+|merge commits?",
    ),
    Action(
        r"(?:cut(?:ting)? |mak(?:e|ing) )(?:an? |the )?(?:new )?release|releas(?:e|es|ing)|publish(?:ing)?"
        r"|tag(?:ging)?(?: (?:an? |the )?(?:release|version))?",
        r"(?:npm|pnpm|yarn|bun|uv|poetry|hatch|cargo|changeset) publish|twine upload|gem push|gh release create"
        rf"|goreleaser|git tag(?: -[asf]\w*)* (?:-m|[^-\s]\S*)|{_RUNNER} (?:run )?release",
        r"^\W*(?:an? |the )?releases?(?= (?:means|needs?|gets?|requires?|must|should|with|are|is)\b)|release notes",
    ),
    Action(
        r"deploy(?:ing|s|ments?)?",
        rf"(?:{_RUNNER}|fly|flyctl|wrangler|netlify|firebase|cdk|serverless|vercel|kamal) deploy\S*|deploy(?:\.sh)?"
        r"|vercel --prod|(?:kubectl|terraform|tofu) apply|helm (?:install|upgrade)|pulumi up",
    ),
    Action(
        rf"(?:add|install|introduc|pull in|bring in)(?:e|ing)? (?:or \w+ )?{_ANY}{_PACKAGE}|new {_PACKAGE}",
        rf"{_ADDS}|(?:{_INSTALLS})(?!.* (?:-[re]|--requirement|--editable|--filter) )(?: -\S+)* [@\w]\S*",
        r"(?:add|adding|pin) (?:[\w-]+ ){1,2}dependenc\w+|pin (?:dependenc\w+|versions)",
    ),
    Action(r"stash(?:ing)?", r"git stash(?! (?:list|show|pop|apply|drop))"),
    Action(r"rebas(?:e|ing)", r"git rebase(?! --(?:abort|continue|skip))|git pull.* --rebase"),
    Action(r"amend(?:ing)?(?: (?:an? |the )?commits?)?", r"git commit.* --amend"),
    Action(
        r"branching|(?:creat|start|mak)(?:e|ing) (?:an? )?(?:new )?branch(?:es)?",
        r"git (?:checkout -[bB]|switch -[cC]|worktree add)",
        r"branch nam\w+|name branches",
    ),
    Action(r"(?:delet|remov)(?:e|ing) (?:any |an? )?(?:files?|folders?|director(?:y|ies)|anything)", "rm|git rm"),
    Action(
        rf"(?:{_RUN}|apply(?:ing)?) {_ANY}migrations?",
        rf"alembic (?:up|down)grade|(?:{_RUNNER}|manage\.py|prisma|rails|knex|drizzle-kit|sqlx|flyway)"
        r" (?:\S+:)?(?:migrate\S*|migration:run)",
    ),
    Action(
        rf"(?:edit|chang|modify|updat|writ|add|creat)(?:e|ing)? {_ANY}migrations?",
        r"alembic revision|manage\.py makemigrations|prisma migrate dev|rails g\w* migration"
        rf"|{_RUNNER} migration:[cg]\w+",
        r"(?<!running )(?<!run )migrations|(?:a|the|own|new|table) (?:\w+ )?migration(?! guide)",
        r"(?:^|/)(?:migrations?|migrate|alembic)/",
    ),
    Action(
        rf"{_RUN} {_ANY}(?:e2e|end-to-end)(?: tests?| suite)?",
        rf"playwright test|cypress run|(?!\S+ (?:build|vet) )(?:{_RUNNER}|pytest)(?: \S+)*? \S*e2e\S*",
    ),
    Action(rf"{_RUN} (?:the |any )?(?:tests|test suite)", _TESTS),
)

UPDATE = r"(?:update|bump(?:ing)?|regenerate|refresh)"
CHORES = (
    Chore(
        rf"(?:{UPDATE}|add|write|include)\b[^.;]{{0,50}}?\bchange ?log|change ?log(?:\.md)? (?:entry|update)",
        changes=r"change(?:log|s\b|set)",
    ),
    Chore(
        rf"(?:bump(?:ing)?|increment|update) {_SOME}version",
        r"(?:npm|pnpm|yarn|uv|poetry|hatch) version|bump\S*version|cargo set-version",
        r"(?:^|/)(?:package\.json|pyproject\.toml|cargo\.toml|setup\.(?:py|cfg)|pom\.xml|\w*version\w*(?:\.\w+)?)$",
    ),
    Chore(rf"{_RUN} {_SOME}(?:tests|test suite)|tests (?:must |should )?pass", _TESTS),
    Chore(rf"(?:add|write|include) {_SOME}tests?", changes=r"(?:\b|_)(?:test|spec)s?(?:\b|_)"),
    Chore(rf"{_RUN} {_SOME}(?:lint(?:ers?|ing)?|formatter|type[- ]?check\w*)|lint(?= and| before| first)", _LINTS),
    Chore(rf"update {_SOME}(?:docs|documentation|readme)", changes=r"(?:^|/)docs?/|(?<!changelog)\.(?:mdx?|rst)$"),
)
BRANCH_FIRST = (
    r"branch first|(?:on|in|use|create|make|start|open) (?:an? )?(?:feature|new|fresh|separate|topic) branch(?:es)?"
    r"|create a branch|work (?:directly )?on (?:main|master)"
)
