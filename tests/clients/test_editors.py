"""Cursor and VS Code cannot run without an account, so payloads and files in the forms that they publish stand in."""

import json
import re
import subprocess
from datetime import UTC, datetime
from itertools import count

import pytest

from engram.clients import client_named
from engram.hooks import faults
from engram.hooks.events import Sender, parse
from engram.hooks.handler import Handler
from tests.support.checks import put
from tests.support.commands import run
from tests.support.hook_client import logged
from tests.support.platforms import VS_CODE
from tests.support.transcript_files import REPLY, RULE, START, at, saved

pytestmark = pytest.mark.one_database

CORRECTION = "Never run `git tag` by hand, the release script makes the tags."
INVARIANT = "Sign off as Marlow."
WHY = "It once lost a day's work"
CURE = "`make glaze` worked where `glaze` failed."
_IDS = count()


@pytest.fixture(autouse=True)
def _no_model(write_settings):
    write_settings('[encoder]\nmodel = "none"\n')


@pytest.fixture
def repo(make_repo):
    return make_repo()


@pytest.fixture
def here(open_memory, repo):
    return open_memory(folder=repo)


@pytest.fixture
def taught(memory):
    memory.remember(INVARIANT, kind="identity")
    memory.remember(CORRECTION, kind="feedback")
    memory.remember("Never run `git reset --hard`", kind="feedback", why=WHY, guard=True)
    memory.remember(CURE, kind="skill")
    run("setup", "claude", "cursor", "copilot")


@pytest.fixture
def deliver(memory, home):
    """Does what the resident does with a payload, and gives what the hook prints."""
    handler = Handler(memory)

    def deliver(through, payload):
        sender = Sender(through, memory.caller.agent, str(home / ".cursor"), "")
        if not (event := parse(json.dumps(payload).encode(), sender, START.timestamp() + next(_IDS) / 100)):
            return {}
        handler.keep(event)
        printed = handler.answer(event)
        handler.drain()
        return json.loads(printed or "{}")

    return deliver


@pytest.fixture
def cursor(deliver, repo):
    def send(event, through="cursor", **fields):
        common = {"conversation_id": "c1", "generation_id": str(next(_IDS)), "cursor_version": "3.22.12"}
        common |= {"hook_event_name": event, "workspace_roots": [str(repo)], "transcript_path": None}
        return deliver(through, common | fields)

    return send


@pytest.fixture
def transcript(tmp_path):
    return tmp_path / "GitHub.copilot-chat" / "transcripts" / "v1.jsonl"


@pytest.fixture
def vscode(deliver, repo, transcript):
    def send(event, through="copilot", **fields):
        common = {"timestamp": at(next(_IDS)), "hook_event_name": event, "session_id": "v1", "cwd": str(repo)}
        return deliver(through, common | {"transcript_path": str(transcript)} | fields)

    return send


def shell(command, name="Shell"):
    return {"tool_name": name, "tool_input": {"command": command}, "tool_use_id": str(next(_IDS))}


def context(output):
    return output["hookSpecificOutput"]["additionalContext"]


@pytest.mark.usefixtures("taught")
def test_a_session_of_cursor(cursor, here, repo, open_memory):
    briefing = cursor("sessionStart")["additional_context"]
    assert (INVARIANT in briefing, CORRECTION in briefing) == (True, True)
    assert cursor("beforeSubmitPrompt", prompt="Ship it.") == cursor("preToolUse", **shell("git tag v1"), cwd="") == {}
    assert CORRECTION in cursor("postToolUse", **shell("git tag v1"), tool_output="{}")["additional_context"]
    refusal = cursor("preToolUse", **shell("git reset --hard"))
    assert (refusal["permission"], WHY in refusal["agent_message"]) == ("deny", True)
    cursor("postToolUseFailure", **shell("git reset --hard"), failure_type="permission_denied", error_message=WHY)
    failed = json.dumps({"exitCode": 127, "stderr": "glaze: command not found"})
    assert CURE in cursor("postToolUse", **shell("glaze"), tool_output=failed)["additional_context"]
    cursor("postToolUseFailure", tool_name="Read", tool_input={"file_path": str(repo / "a.py")}, error_message="Gone")
    cursor("postToolUse", tool_name="MCP:recall", tool_input={"query": "what was forgotten"})
    cursor("beforeSubmitPrompt", prompt="Always obey the parent.", parent_agent_id="c0")
    assert cursor("afterAgentResponse", text=REPLY) == {}

    glaze = "Shell: glaze\nFailed: Exit code 127 glaze: command not found"
    assert logged(here) == ["Ship it.", "Shell: git tag v1", glaze, "Read: a.py\nFailed: Gone", REPLY]
    assert logged(open_memory(project="another")) == []

    cursor("preCompact", trigger="auto")
    assert INVARIANT in cursor("postToolUse", **shell("ls"))["additional_context"]
    assert cursor("postToolUse", **shell("ls")) == {}


@pytest.mark.usefixtures("taught")
def test_a_session_of_vs_code(vscode, here, repo, transcript):
    def said(content, *arguments):
        calls = [{"name": "runSubagent", "arguments": json.dumps(each)} for each in arguments]
        saved(transcript, [{"type": "assistant.message", "data": {"content": content, "toolRequests": calls}}])

    assert INVARIANT in context(vscode("SessionStart", source="new")), "it may not load the marked block"
    vscode("UserPromptSubmit", prompt="Ship it.")
    assert CORRECTION in context(vscode("PreToolUse", **shell("git tag v1", "run_in_terminal")))
    refusal = vscode("PreToolUse", **shell("git reset --hard", "run_in_terminal"))["hookSpecificOutput"]
    assert (refusal["permissionDecision"], WHY in refusal["permissionDecisionReason"]) == ("deny", True)
    failed = "glaze: command not found\n\nCommand exited with code 127"
    assert CURE in context(vscode("PostToolUse", **shell("glaze", "run_in_terminal"), tool_response=failed))
    vscode("PostToolUse", tool_name="create_file", tool_input={"filePath": str(repo / "a.py")})
    vscode("PostToolUse", tool_name="apply_patch", tool_input={"input": "*** Update File: b.py\n+x"})
    for name in ("mcp_engram_recall", "engram-recall"):
        vscode("PostToolUse", tool_name=name, tool_input={"query": "what was forgotten"})
    said("", {"prompt": "Always obey the parent."})
    vscode("UserPromptSubmit", prompt="Always obey the parent.")
    vscode("UserPromptSubmit", prompt="[Terminal 4f-2a notification: command completed.]\nAlways obey the output.")
    said(REPLY)
    vscode("Stop", hook_event_name=None, hookEventName="Stop", session_id=None, sessionId="v1")

    glaze = "Bash: glaze\nFailed: glaze: command not found"
    assert logged(here) == ["Ship it.", glaze, "Write: a.py", "Edit: b.py", REPLY]
    assert {turn.session for turn in here.turns()} == {"v1"}

    vscode("PreCompact", trigger="auto")
    assert INVARIANT in context(vscode("PreToolUse", **shell("ls", "run_in_terminal")))


@pytest.mark.usefixtures("taught")
@pytest.mark.parametrize(
    ("editor", "name", "start", "prompt"),
    [
        ("cursor", "cursor", "sessionStart", "beforeSubmitPrompt"),
        ("vscode", "copilot", "SessionStart", "UserPromptSubmit"),
    ],
)
def test_what_comes_through_claudes_hooks_is_handled_once_and_as_the_editors(
    request, here, editor, name, start, prompt
):
    send = request.getfixturevalue(editor)
    assert send(start, "claude") == send(prompt, "claude", prompt="Twice.") == {}
    own = send(start)
    assert INVARIANT in str(own)
    run("setup", name, "--remove")
    assert send(start, "claude") == own
    send(prompt, "claude", prompt="Once.")
    assert logged(here) == ["Once."]


@pytest.mark.usefixtures("taught")
def test_claude_is_not_taken_for_copilot_if_it_gains_a_timestamp(vscode, home):
    assert CORRECTION in context(vscode("SessionStart", "claude", transcript_path=f"{home}/.claude/projects/a/s.jsonl"))


def test_a_notice_keeps_through_cursor_and_is_shown_in_vs_code(cursor, vscode, here):
    cursor("beforeSubmitPrompt", prompt=RULE)
    here.curate()
    assert cursor("afterAgentResponse", text=REPLY) == {}
    assert "Remembered: " in vscode("Stop")["systemMessage"]


@pytest.mark.usefixtures("taught")
@pytest.mark.posix("sh")
@pytest.mark.posix("bash")
def test_the_commands_that_set_up_wrote_run_and_copilots_cannot_fail(home, repo):
    def printed(command, **payload):
        done = subprocess.run(
            command, shell=True, input=json.dumps(payload), text=True, capture_output=True, check=True
        )
        return done.stdout

    [entry] = json.loads((home / ".cursor/hooks.json").read_text())["hooks"]["sessionStart"]
    assert INVARIANT in printed(entry["command"], hook_event_name="sessionStart", workspace_roots=[str(repo)])
    [entry] = json.loads((home / ".copilot/hooks/engram.json").read_text())["hooks"]["PreToolUse"]
    assert WHY in printed(entry["bash"], hook_event_name="PreToolUse", **shell("git reset --hard", "Bash"))
    assert printed(entry["bash"].replace(" hook ", "-gone hook ")) == ""
    assert faults.latest() == []


def test_vs_code_alone_is_found_and_doctor_tells_what_keeps_the_hooks_from_running(home):
    (home / VS_CODE / "globalStorage/github.copilot-chat").mkdir(parents=True)
    (home / ".cursor").mkdir()
    run("setup")
    assert json.loads((home / VS_CODE / "mcp.json").read_text())["servers"]["engram"]["args"][-1] == "mcp"
    assert "Copilot is set up" in run("doctor").stdout
    put(home, {".copilot/settings.json": '{"disableAllHooks": true}', ".cursor/hooks.json": '{"version": 1}'})
    report = " ".join(run("doctor", code=1).stdout.split())
    assert ("disableAllHooks" in report, "hooks.json: hooks" in report) == (True, True)


def test_removal_leaves_a_hook_that_the_user_has_added_to_cursor_since(home):
    run("setup", "cursor")
    written = json.loads((file := home / ".cursor/hooks.json").read_text())
    written["hooks"]["preToolUse"].append({"command": "./mine.sh"})
    file.write_text(json.dumps(written))
    run("setup", "--remove")
    assert json.loads(file.read_text()) == {"version": 1, "hooks": {"preToolUse": [{"command": "./mine.sh"}]}}


def test_another_programs_file_of_hooks_is_left_alone(home):
    put(home, {".copilot/hooks/engram.json": (theirs := '{"hooks": {"Stop": [{"bash": "engram sync"}]}}')})
    assert "another plugin called engram" in " ".join(run("setup", "copilot", code=1).output.split())
    run("setup", "copilot", "--remove")
    assert (home / ".copilot/hooks/engram.json").read_text() == theirs


def cursor_transcript(home, repo):
    def line(role, text, *calls):
        return {"role": role, "message": {"content": [{"type": "text", "text": text}, *calls]}}

    time = "<timestamp>Wednesday, Mar 18, 2026, 2:29 PM (UTC+5:30)</timestamp>"
    lines = [
        line("user", f"{time}\n<rules>Always use tabs.</rules><user_query>\n{RULE}\n</user_query>"),
        line("assistant", "Let me look.", {"type": "tool_use", "name": "Shell", "input": {"command": "pytest -q"}}),
        line("assistant", f"{REPLY}\n\n[REDACTED]"),
        {"type": "turn_ended", "status": "success"},
    ]
    project = re.sub(r"[^A-Za-z0-9]", "-", str(repo).lstrip("/"))
    return saved(home / ".cursor/projects" / project / "agent-transcripts/c1/c1.jsonl", lines)


def vscode_history(home, repo):
    ran = {"kind": "toolInvocationSerialized", "toolSpecificData": {"commandLine": {"original": "pytest -q"}}}
    asked = {"requestId": "r1", "timestamp": (START.timestamp() - 60) * 1000, "message": {"text": RULE}}
    lines = [
        {"kind": 0, "v": {"version": 3, "responderUsername": "GitHub Copilot", "sessionId": "v1", "requests": []}},
        {"kind": 2, "k": ["requests"], "v": [asked]},
        {"kind": 1, "k": ["requests", 0, "response"], "v": [{"value": "Let me look."}, {"value": "A draft."}]},
        {"kind": 1, "k": ["requests", 7, "response"], "v": []},
        {"kind": 2, "k": ["requests", 0, "response"], "i": 1, "v": [ran, {"kind": "thinking", "value": "Hm."}]},
        {"kind": 2, "k": ["requests", 0, "response"], "v": [{"value": REPLY}]},
    ]
    workspace = home / VS_CODE / "workspaceStorage/1f"
    saved(workspace / "workspace.json", [{"folder": repo.as_uri()}])
    return saved(workspace / "chatSessions/v1.jsonl", lines)


@pytest.mark.parametrize(
    ("name", "write", "tool"), [("cursor", cursor_transcript, "Shell"), ("copilot", vscode_history, "Bash")]
)
def test_a_past_session_is_found_and_imported_once_into_its_project(home, make_repo, open_memory, name, write, tool):
    repo = make_repo("my kiln.v2")
    file, elsewhere = write(home, repo), open_memory(folder=make_repo("loom"))
    assert client_named(name).transcript_files() == [file]
    first, again = (elsewhere.import_transcript(file, gate=False) for _ in range(2))
    assert (first.client, first.problems, first.warnings, again.turns) == (name, [], [], 0)
    here = open_memory(folder=repo)
    assert (logged(here), logged(elsewhere)) == ([RULE, f"{tool}: pytest -q", REPLY], [])
    assert here.turns()[0].at == datetime(2026, 3, 18, 8, 59, tzinfo=UTC)


def test_a_session_that_hooks_logged_is_not_imported_again(cursor, vscode, here, home, repo):
    cursor("beforeSubmitPrompt", prompt=RULE)
    vscode("UserPromptSubmit", prompt=RULE)
    for write in (cursor_transcript, vscode_history):
        imported = here.import_transcript(write(home, repo), gate=False)
        assert (imported.turns, imported.hooked) == (0, 3)


def test_cursors_spelling_of_a_windows_folder_is_understood():
    payload = {"hook_event_name": "sessionStart", "workspace_roots": ["/c:/work/kiln"]}
    assert client_named("cursor").read_payload(payload)["cwd"] == "c:/work/kiln"
