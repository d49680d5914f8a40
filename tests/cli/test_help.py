"""The help, the page made from it, completion, and what starting the command loads."""

import shlex

import pytest
from click.testing import CliRunner

from engram import __version__
from engram.cli.app import COMMANDS, app
from scripts import write_reference

pytestmark = pytest.mark.one_database

EVERY_COMMAND = {ctx.command_path: ctx for ctx in write_reference.contexts()}


@pytest.mark.parametrize("page", write_reference.PAGES)
def test_the_reference_is_current(page):
    written = (write_reference.DOCS / page).read_text("utf-8")
    assert written == write_reference.PAGES[page](), "Run: python -m scripts.write_reference"


@pytest.mark.parametrize("path", EVERY_COMMAND)
def test_every_help_has_examples(path):
    result = CliRunner().invoke(app, [*path.split()[1:], "-h"])
    assert result.exit_code == 0
    assert path in result.stdout.partition("Examples:")[2]


@pytest.mark.parametrize("path", [path for path in EVERY_COMMAND if path.count(" ") == 1])
def test_examples_use_options_that_exist(path):
    ctx = EVERY_COMMAND[path]
    for example in ctx.command.examples:
        words = shlex.split(example[example.index(path) + len(path) :].partition(" >")[0])
        assert ctx.command.make_context(ctx.info_name, words, ctx.parent).command is ctx.command


def test_without_a_command_it_lists_them():
    result = CliRunner().invoke(app, [])
    assert result.exit_code == 0
    assert all(f"\n  {name} " in result.stdout for name in COMMANDS)


def test_version(engram):
    assert engram("--version").stdout == f"engram {__version__}\n"


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_completion_script_follows_the_shell(shell):
    result = CliRunner().invoke(app, ["completion"], env={"SHELL": f"/usr/bin/{shell}"})
    assert f"_ENGRAM_COMPLETE={shell}_complete" in result.stdout


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("rec", ["recall"]),
        ("recall x --kind f", ["feedback", "fact"]),
        ("list --js", ["--json"]),
        ("project mer", ["merge"]),
    ],
)
def test_completion(typed, offered):
    asked = {
        "_ENGRAM_COMPLETE": "bash_complete",
        "COMP_WORDS": f"engram {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    assert CliRunner().invoke(app, env=asked).stdout.split() == [f"plain,{word}" for word in offered]


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import engram.__main__", {"click", "engram.cli"}),
        ("from engram.cli.app import app; app(['--help'])", {"engram.api", "numpy", "rich"}),
        (
            "from engram.cli.app import app; app(['recall', 'port'])",
            {"rich", "engram.cli.demo", "markdown_it", "engram.memories", "engram.features.review"},
        ),
    ],
)
def test_only_what_is_needed_is_imported(python, code, unwanted):
    result = python("-c", f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {code}")
    assert result.returncode == 0, result.stderr
    assert not unwanted & set(result.stdout.splitlines()[-1].split())


@pytest.mark.parametrize(("typed", "meant"), [("search", "recall"), ("help", "--help"), ("remeber", "remember")])
def test_another_word_for_a_command_leads_to_it(typed, meant):
    result = CliRunner().invoke(app, [typed])
    assert (result.exit_code, f"Did you mean {meant}?" in result.stderr) == (2, True)
