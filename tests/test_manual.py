"""The manual's examples, run as a reader would: page by page, top to bottom, in a new repository and home.

Python must print what its comments say. In a `console` block, a command must print the lines that are shown below it,
with any ids and dates, and with `...` for the rest. A comment on the line before a block changes how it is run:

    <!-- given: COMMANDS -->    run these first, unseen
    <!-- not run: REASON -->    it needs root, a network or a person. Its `engram` lines are still parsed
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import click
import pytest

from engram.cli.app import COMMANDS, app
from engram.core.settings_file import load_settings
from tests.support import transcript_files
from tests.support.isolation import IS_FULL

pytestmark = pytest.mark.one_database

ROOT = Path(__file__).parents[1]
PAGES = {str(path.relative_to(ROOT)): path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
GENERATED = ("docs/commands.md", "docs/settings.md")
MOST_WORDS = 18_500
FIRST_PAGES = ["README.md", "docs/start.md"]
SERVER, DATABASE = "http://127.0.0.1:7437", "postgresql://engram@db.example.com/engram"
BLOCK = re.compile(r"(?ms)(?:^<!-- (given|not run): ((?:(?!-->).)*)-->\n)?^```(\w*)\n(.*?)^```$")


class Block(NamedTuple):
    note: str
    detail: str
    language: str
    code: str

    @property
    def steps(self):
        """Each command with the output that is shown for it. A `console` block has its commands after `$`."""
        code = self.code.replace("\\\n", "")
        if self.language == "console":
            return [step.partition("\n")[::2] for step in re.split(r"(?m)^\$ ", code)[1:]]
        return [(line, "") for line in code.splitlines()] if self.language == "sh" else []


def text_of(page):
    return PAGES[page].read_text("utf-8")


def blocks_of(page, *languages):
    blocks = [Block(*found) for found in BLOCK.findall(text_of(page))]
    return [each for each in blocks if each.language in languages and each.note != "not run"]


def pages_with(*languages):
    return [page for page in PAGES if blocks_of(page, *languages)]


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_prints_what_its_comments_say(page, model, claude):
    note = {"command": "create", "path": "/memories/kiln.md", "file_text": "The kiln fires on Mondays."}
    claude.script = ["Port 5433.", "You are welcome.", note, "Noted."]
    code = "".join(each.code for each in blocks_of(page, "python"))
    promised = re.findall(r"(?m)^\s*print\(.*\)  # (.*)$", code)
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8", check=False)
    assert promised and done.stdout.splitlines() == promised, done.stderr
    if "Anthropic()" in code:
        assert (claude.script, "port 5433" in claude.requests[0]["system"]) == ([], True)


@pytest.fixture
def repository(home, make_repo):
    """A reader's repository, and a home with notes, a past session and the folders of three clients."""
    session = "\n".join(map(json.dumps, transcript_files.codex()))
    files = {
        ".claude/CLAUDE.md": "- Answer briefly",
        ".codex/sessions/2026/03/rollout.jsonl": session,
        ".gemini/settings.json": "{}",
        "notes/kiln.md": "The kiln fires on Mondays.",
    }
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text(text + "\n", "utf-8")
    return make_repo("shop", files={"CLAUDE.md": "# Rules\n\n- Run the linter before each commit\n"})


def with_real_parts(script, request, monkeypatch):
    """Puts the test's own server and database in place of the manual's addresses, and finds the tools."""
    if SERVER in script:
        served = request.getfixturevalue("served")
        monkeypatch.setenv("ENGRAM_TOKEN", served.token("atlas"))
        script = script.replace(SERVER, served.url)
    if DATABASE in script:
        script = script.replace(DATABASE, shlex.quote(request.getfixturevalue("postgres_url")))
    for tool in set(re.findall(r"(?m)^(curl|jq) ", script)):
        path = shutil.which(tool, path=os.defpath) or pytest.skip(f"{tool} is not installed")
        script = re.sub(f"(?m)^{tool} ", f"{path} --fail " if tool == "curl" else f"{path} ", script)
    return script


def pattern_of(shown):
    pattern = re.escape(shown).replace(re.escape("...\n"), ".*")
    pattern = re.sub(r"\d{4}\\-\d\d\\-\d\d", r"[\\d-]{10}", pattern)
    return re.sub(r"\b(?=[a-z]*\d)[a-z\d]{10}\b", r"\\w{10}", pattern)


@pytest.mark.parametrize("page", pages_with("sh", "console") if IS_FULL else FIRST_PAGES)
@pytest.mark.posix("sh")
def test_commands_succeed_and_print_what_is_shown(page, model, repository, request, monkeypatch):
    steps = [step for block in blocks_of(page, "sh", "console") for step in [(block.detail, ""), *block.steps]]
    script = "\nprintf '\\f'\n".join(command for command, _ in steps)
    done = subprocess.run(
        ["bash", "-euxo", "pipefail", "-c", with_real_parts(script, request, monkeypatch)],
        cwd=repository,
        input=os.environ.get("ENGRAM_TOKEN", ""),
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert done.returncode == 0, done.stderr + done.stdout
    for (command, shown), printed in zip(steps, done.stdout.split("\f"), strict=True):
        assert not shown or re.fullmatch(pattern_of(shown), printed, re.DOTALL), f"{command} printed:\n{printed}"


@pytest.mark.parametrize("page", pages_with("toml"))
def test_settings_load(page, write_settings):
    for block in blocks_of(page, "toml"):
        write_settings(block.code)
        assert hasattr(load_settings(), re.match(r"\[(\w+)]", block.code)[1])


def options_of(words):
    command, ctx = app, click.Context(app, **app.context_settings)
    for word in words:
        if isinstance(command, click.Group):
            command = command.get_command(ctx, word) or command
    return {flag for each in command.get_params(ctx) for flag in each.opts + each.secondary_opts}


def test_every_command_that_is_named_exists_with_its_options():
    for page in PAGES:
        lines = [line for found in BLOCK.findall(text_of(page)) for line, _ in Block(*found).steps]
        for line in lines + re.findall(r"`(engram [^`\n]+)`", BLOCK.sub("", text_of(page))):
            if typed := re.search(r"(?:^|\| |bin/)engram ([a-z].*)", line):
                words = shlex.split(typed[1], comments=True)
                flags = {word.partition("=")[0] for word in words if word.startswith("--")}
                assert words[0] in COMMANDS and flags <= options_of(words), f"{page}: {line}"


def test_every_setting_that_is_named_exists():
    settings = load_settings()
    for page in PAGES:
        for table, name in re.findall(r"`([a-z]+)\.([a-z_]+)`", text_of(page)):
            is_file = name in ("json", "jsonl", "toml", "md", "py", "db", "log", "sql")
            if hasattr(settings, table) and not is_file:
                assert hasattr(getattr(settings, table), name), f"{page}: {table}.{name}"


def anchors_in(path):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", path.read_text("utf-8")))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_link_leads_somewhere_and_the_readme_to_every_page():
    for page, path in PAGES.items():
        prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", text_of(page)))
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            there = path.parent / target if target else path
            assert there.exists() and (not anchor or anchor in anchors_in(there)), f"{page}: {target}#{anchor}"
    assert [page for page in PAGES if f"({page})" not in text_of("README.md")] == ["README.md"]


def test_the_manual_stays_short_enough_to_read():
    words = {page: len(text_of(page).split()) for page in PAGES if page not in GENERATED}
    assert sum(words.values()) < MOST_WORDS, words


def test_every_page_that_the_code_or_the_changelog_names_exists():
    files = [
        ROOT / "CHANGELOG.md",
        *(path for top in ("src", "scripts", "benchmarks") for path in ROOT.glob(f"{top}/**/*.py")),
    ]
    named = {page for path in files for page in re.findall(r"docs/[a-z-]+\.md", path.read_text("utf-8"))}
    assert named <= set(PAGES)
