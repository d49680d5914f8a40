"""One driver for each real client: its settings for a run without a network, and how its model calls tools."""

import json
import os
import select
import subprocess
from dataclasses import replace

from scripts import test_tools
from tests.support.hook_client import eventually
from tests.support.real_clients.mock_model import SUMMARY, Step

KEY = "not-a-real-key"


class Client:
    """Making one writes the settings that a user would have had before Engram."""

    name: str

    def __init__(self, sandbox, model):
        self.sandbox, self.model = sandbox, model
        self.program = test_tools.find(self.name)
        self.folder = sandbox.home / f".{self.name}"
        self.folder.mkdir()
        self.configure()

    def session(self, prompt, *steps, reply="Done.", options=()):
        """Runs a session in which the model takes `steps`, then replies. Returns the request before each of those."""
        script = [*steps, Step(reply)]
        self.model.requests.clear()
        self.model.script.extend(script)
        output = self.run(prompt, options)
        assert not self.model.script, f"{self.name} stopped before the end of the script:\n{output}"
        return [request for request in self.model.requests if request.step]

    def run(self, prompt, options):
        return self.sandbox.run(self.program, *self.arguments(prompt), *options, env=self.environment())

    def approve(self):
        """Does what `engram setup --yes` leaves to the user. A headless client cannot ask whether a tool may run."""
        self.sandbox.engram("setup", self.name, "--yes", "--allow-tools")


class Claude(Client):
    name = "claude"

    def configure(self):
        (self.folder / "settings.json").write_text(json.dumps({"permissions": {"allow": ["Bash"]}}))

    def environment(self):
        off = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")
        # On a busy machine it would start without the server.
        patience = dict.fromkeys(("MCP_CONNECT_TIMEOUT_MS", "CLAUDE_CODE_MCP_STARTUP_WAIT_MS", "MCP_TIMEOUT"), "60000")
        return {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_API_KEY": KEY, **dict.fromkeys(off, "1"), **patience}

    def arguments(self, prompt):
        return ["-p", prompt]

    def shell(self, command):
        return Step(tool="Bash", arguments={"command": command})

    def mcp(self, tool, **arguments):
        return Step(tool=f"mcp__engram__{tool}", arguments=arguments)

    def compacted_session(self, prompt):
        """The first request of a session, and the first after its compaction."""
        first = self.session(prompt)[0]
        self.sandbox.run(self.program, "-p", "--continue", "/compact", env=self.environment())
        return first, self.session("Go on.", options=["--continue"])[0]


class Codex(Client):
    name = "codex"
    SETTINGS = """\
model = "mock-model"  # an unknown model is given plain function tools
model_provider = "mock"
model_auto_compact_token_limit = 50000
sandbox_mode = "danger-full-access"  # it is in ours already
mcp_optional_startup_grace_ms = 0  # no limit: on a busy machine it would start without the server
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false

[features]
plugins = false
apps = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
"""

    def configure(self):
        (self.folder / "config.toml").write_text(self.SETTINGS.format(url=self.model.url))

    def environment(self):
        return {"MOCK_KEY": KEY}

    def arguments(self, prompt):
        return ["exec", prompt]

    def shell(self, command):
        return Step(tool="exec_command", arguments={"cmd": command, "login": False})

    def mcp(self, tool, **arguments):
        return Step(tool=tool, namespace="mcp__engram", arguments=arguments)

    def resumed_session(self, prompt):
        return self.session("resume", options=["--last", prompt])

    def compacted_session(self, prompt):
        return self.session(prompt, replace(self.shell("echo working"), tokens=90_000))

    def approve(self):
        """Records the approval that a user gives with /hooks. The tools need none, thanks to their annotations."""
        with (self.folder / "config.toml").open("a") as settings:
            for hook in self.hooks():
                settings.write(f'\n[hooks.state.{json.dumps(hook["key"])}]\ntrusted_hash = "{hook["currentHash"]}"\n')

    def hooks(self):
        """The hooks as Codex sees them, each with its `trustStatus`."""
        messages = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
            {"method": "initialized"},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.sandbox.folder)]}},
        ]
        command, pipe = self.sandbox.command(self.program, "app-server"), subprocess.PIPE
        with subprocess.Popen(command, env=self.sandbox.environment, stdin=pipe, stdout=pipe, text=True) as server:
            print(*map(json.dumps, messages), sep="\n", file=server.stdin, flush=True)
            answer = next(answer for answer in map(json.loads, server.stdout) if answer.get("id") == 2)
            server.communicate()
        return answer["result"]["data"][0]["hooks"]


class Gemini(Client):
    name = "gemini"

    def configure(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "model": {"name": "gemini-2.5-flash", "compressionThreshold": 0.05},
            "tools": {"allowed": ["run_shell_command"]},
        }
        (self.folder / "settings.json").write_text(json.dumps(settings))
        (self.folder / "trustedFolders.json").write_text(json.dumps({str(self.sandbox.folder): "TRUST_FOLDER"}))

    def environment(self):
        return {"GOOGLE_GEMINI_BASE_URL": self.model.url, "GEMINI_API_KEY": KEY, "GEMINI_CLI_NO_RELAUNCH": "true"}

    def arguments(self, prompt):
        return ["-p", prompt]

    def shell(self, command):
        return Step(tool="run_shell_command", arguments={"command": command})

    def mcp(self, tool, **arguments):
        return Step(tool=f"mcp_engram_{tool}", arguments=arguments)

    def resumed_session(self, prompt, *steps):
        return self.session(prompt, *steps, options=["--resume", "latest"])

    def compacted_session(self, prompt, *steps):
        # Gemini discards a summary that saves nothing, so there must be something long to drop.
        first = self.session(prompt, reply=" ".join(map(str, range(60_000))))[0]
        return first, *self.resumed_session("Go on.", *steps)


class Copilot(Client):
    name = "copilot"

    def configure(self):
        (self.folder / "settings.json").write_text(json.dumps({"banner": "never"}))

    def environment(self):
        provider = {"BASE_URL": self.model.url, "TYPE": "anthropic", "API_KEY": KEY, "MAX_PROMPT_TOKENS": "60000"}
        return {f"COPILOT_PROVIDER_{name}": value for name, value in provider.items()} | {
            "COPILOT_MODEL": "claude-sonnet-4.5",
            "COPILOT_OFFLINE": "true",  # also no telemetry
            "COPILOT_AUTO_UPDATE": "false",
            # It would unpack itself anew into every home.
            "COPILOT_PKG_CACHE_HOME": str(test_tools.folder_of(self.name) / "unpacked"),
        }

    def arguments(self, prompt):
        return ["-p", prompt, "--allow-tool=shell", "--allow-tool=engram"]

    def shell(self, command):
        return Step(tool="bash", arguments={"command": command, "description": "Run it"})

    def mcp(self, tool, **arguments):
        return Step(tool=f"engram-{tool}", arguments=arguments)

    def run(self, prompt, options):
        """Only a terminal takes a slash command."""
        if not prompt.startswith("/engram-"):
            return super().run(prompt, options)
        ours, theirs = os.openpty()
        variables = self.sandbox.environment | self.environment() | {"COPILOT_ALLOW_ALL": "true", "TERM": "xterm"}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)

        def has_replied():
            while select.select([ours], [], [], 0)[0]:
                os.read(ours, 65536)
            return not self.model.script

        with subprocess.Popen(self.sandbox.command(self.program, "-i", prompt), env=variables, **streams) as process:
            try:
                eventually(has_replied)
            finally:
                process.kill()
                os.close(ours)
                os.close(theirs)
        return ""

    def compacted_session(self, prompt):
        first = self.session(prompt)[0]
        self.model.script.append(Step(SUMMARY))
        self.sandbox.run(self.program, "-p", "/compact", "--continue", env=self.environment())
        return first, self.session("Go on.", options=["--continue"])[0]


CLIENTS = {client.name: client for client in (Claude, Codex, Gemini, Copilot)}
FIRST = ("claude", "codex", "gemini")
"""Those whose shared tests are in the default run."""
