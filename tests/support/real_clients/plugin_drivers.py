"""The drivers of the clients that load a plugin. They are large and slow, so only the full run has them."""

import json
import os
import uuid
from dataclasses import replace

from scripts import test_tools
from tests.support.real_clients.drivers import KEY, Client
from tests.support.real_clients.mock_model import SUMMARY, Step


class WithPlugin(Client):
    """`name` is that of its tool, and `known_as` the one that Engram has for it."""

    known_as: str
    place: str

    def __init__(self, sandbox, model):
        self.sandbox, self.model, self.program = sandbox, model, test_tools.find(self.name)
        self.folder = sandbox.home / self.place
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / f"{self.known_as}.json").write_text(json.dumps(self.settings()))

    def approve(self):
        """It asks for nothing."""


class OpenCode(WithPlugin):
    name = known_as = "opencode"
    place = ".config/opencode"

    def settings(self):
        mock = {"npm": "@ai-sdk/anthropic", "options": {"baseURL": f"{self.model.url}/v1", "apiKey": KEY}}
        mock["models"] = {"mock": {"limit": {"context": 60_000, "output": 4000}}}
        quiet = {"$schema": "https://opencode.ai/config.json", "autoupdate": False, "share": "disabled"}
        return quiet | {"model": "mock/mock", "provider": {"mock": mock}}

    def environment(self):
        off = (f"OPENCODE_DISABLE_{each}" for each in ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS"))
        return {**dict.fromkeys(off, "1"), "npm_config_offline": "true", "OPENCODE_DB": f"{self.name}.db"}

    def arguments(self, prompt):
        return ["run", *prompt.split(" ")]  # it puts quotation marks around an argument with a space

    def shell(self, command):
        return Step(tool="bash", arguments={"command": command, "description": "Run it"})

    def mcp(self, tool, **arguments):
        return Step(tool=f"engram_{tool}", arguments=arguments)

    def subagent(self, prompt):
        return Step(tool="task", arguments={"description": "Help", "prompt": prompt, "subagent_type": "general"})

    def command(self, name, words, *steps):
        return self.session(words, *steps, options=["--command", f"engram:{name}"])

    def compacted_session(self, prompt):
        return self.session(prompt, replace(self.shell("echo working"), tokens=59_000))


class OpenCode2(OpenCode):
    name = "opencode2"

    def arguments(self, prompt):
        return [*super().arguments(prompt), "--standalone"]

    def shell(self, command):
        return replace(super().shell(command), tool="shell")

    def subagent(self, prompt):
        return Step(tool="subagent", arguments={"description": "Help", "prompt": prompt, "agent": "general"})

    def command(self, name, words, *steps):
        return self.session(f"/engram:{name} {words}", *steps)

    def compacted_session(self, prompt):
        long = replace(self.shell("echo working"), tokens=59_000)
        first, _, compacted = self.session(prompt, long, Step(f"## Objective\n{SUMMARY}"))
        return first, compacted


class OpenClaw(WithPlugin):
    name = known_as = "openclaw"
    place = ".openclaw"

    def settings(self):
        mock = {"baseUrl": self.model.url, "apiKey": KEY, "api": "anthropic-messages"}
        mock["models"] = [{"id": "mock", "name": "mock", "contextWindow": 200_000, "maxTokens": 4000}]
        return {
            "agents": {"defaults": {"model": {"primary": "mock/mock"}, "cwd": str(self.sandbox.folder)}},
            "models": {"providers": {"mock": mock}, "catalogRefresh": {"enabled": False}},
            "update": {"checkOnStart": False},
            "plugins": {"allow": ["engram", "telegram"], "slots": {"memory": "none"}},  # the others take long to load
        }

    def environment(self):
        path = os.pathsep.join([str(test_tools.folder_of("node24") / "bin"), self.sandbox.environment["PATH"]])
        compiled = test_tools.folder_of(self.name) / "compiled"
        return {"PATH": path, "DO_NOT_TRACK": "1", "OPENCLAW_NO_RESPAWN": "1", "NODE_COMPILE_CACHE": str(compiled)}

    def arguments(self, prompt):
        return ["agent", "--local", "--session-id", str(uuid.uuid4()), "--message", prompt]

    def shell(self, command):
        return Step(tool="exec", arguments={"command": command})

    def mcp(self, tool, **arguments):
        return Step(tool="tool_call", arguments={"id": f"engram__{tool}", "args": arguments})

    def command(self, name, words, *steps):
        return self.session(f"$engram-{name} {words}", *steps)


PLUGIN_CLIENTS = {client.name: client for client in (OpenCode, OpenCode2, OpenClaw)}
