"""Install the programs that some tests drive under .tools/, each at a pinned version. Those tests skip without them.

python3 scripts/test_tools.py [NAME ...]     with no name, all but those of ENGRAM_TEST_FULL=1, unless that is set
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).resolve().parents[1] / ".tools"


class Tool(NamedTuple):
    installer: str
    package: str
    version: str
    program: str  # a glob, within the tool's own folder
    extras: tuple[str, ...] = ()  # more packages for the same folder, with their versions


TOOLS = {
    "node": Tool("micromamba", "nodejs", "22.22.3", "bin/node"),
    "postgres": Tool("micromamba", "postgresql", "18.6", "bin/postgres", ("pgvector=0.8.1",)),
    "meilisearch": Tool("micromamba", "meilisearch", "1.5.1", "bin/meilisearch"),
    "ollama": Tool("micromamba", "ollama", "0.24.0", "bin/ollama", ("ollama=*=cpu*", "huggingface_hub")),
    "powershell": Tool("micromamba", "powershell", "7.6.6", "powershell/pwsh"),
    "claude": Tool("npm", "@anthropic-ai/claude-code", "2.1.358", "node_modules/@anthropic-ai/claude-code-*/claude"),
    "codex": Tool("npm", "@openai/codex", "0.177.3", "node_modules/.bin/codex"),
    "gemini": Tool("npm", "@google/gemini-cli", "0.72.0", "node_modules/.bin/gemini"),
    "copilot": Tool("npm", "@github/copilot", "1.0.102", "node_modules/@github/copilot-*/copilot"),
    "opencode": Tool("npm", "opencode-ai", "1.19.5", "node_modules/opencode-*/bin/opencode"),
    "opencode2": Tool("npm", "@opencode/cli", "2.2.5", "node_modules/@opencode/cli-*/bin/opencode"),
    "node24": Tool("micromamba", "nodejs", "24.16.0", "bin/node"),
    "openclaw": Tool("npm", "openclaw", "2026.9.6", "node_modules/.bin/openclaw"),
    "conformance": Tool("npm", "@modelcontextprotocol/conformance", "0.1.16", "node_modules/.bin/conformance"),
}
POWERSHELL_VARIABLES = {
    "POWERSHELL_TELEMETRY_OPTOUT": "1",
    "POWERSHELL_UPDATECHECK": "Off",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
}
FOR_FULL_RUNS = {"powershell", "opencode", "opencode2", "node24", "openclaw"}
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
INSTALLERS = {
    "micromamba": "create --yes --quiet --channel conda-forge --prefix {folder} {package}={version}",
    "npm": "install --ignore-scripts --no-package-lock --no-audit --no-fund --prefix {folder} {package}@{version}",
}


def folder_of(name):
    return FOLDER / f"{name}-{TOOLS[name].version}"


def find(name):
    """The absolute path of the tool's program, or None unless the pinned version is completely installed."""
    folder = folder_of(name)
    if os.name == "nt":  # under Wine, the folder holds Linux's programs
        return None
    return min(folder.glob(TOOLS[name].program), default=None) if (folder / ".installed").exists() else None


def install(name):
    tool, folder = TOOLS[name], folder_of(name)
    if not (installer := shutil.which(tool.installer)):
        sys.exit(f"Cannot install {name}: put {tool.installer} on PATH and try again.")
    print(f"Installing {tool.package} {tool.version} into .tools ...", file=sys.stderr, flush=True)
    for old in FOLDER.glob(f"{name}-[0-9]*"):
        shutil.rmtree(old)
    FOLDER.mkdir(exist_ok=True)
    arguments = [word.format(folder=folder, **tool._asdict()) for word in INSTALLERS[tool.installer].split()]
    path = os.pathsep.join([str(folder_of("node") / "bin"), os.environ.get("PATH", "")])
    failed = subprocess.run([installer, *arguments, *tool.extras], env={**os.environ, "PATH": path}).returncode
    if failed or not any(folder.glob(tool.program)):
        sys.exit(f"The installation of {name} failed. Check the network and try again.")
    if name == "ollama":
        fetch_chat_model(folder)
    (folder / ".installed").touch()


def fetch_chat_model(folder):
    """Into Ollama's folder, since the tests run offline."""
    files = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]
    if subprocess.run(
        [folder / "bin" / "hf", "download", CHAT_MODEL, *files, "--local-dir", folder / "weights"]
    ).returncode:
        sys.exit(f"The download of {CHAT_MODEL} failed. Check the network and try again.")


def main(names):
    if not set(names) <= TOOLS.keys():
        sys.exit(f"{__doc__}\nNames: {', '.join(TOOLS)}")
    wanted = set(names or TOOLS.keys() - (set() if os.environ.get("ENGRAM_TEST_FULL") else FOR_FULL_RUNS))
    if "openclaw" in wanted:
        wanted.add("node24")
    if any(TOOLS[name].installer == "npm" for name in wanted):
        wanted.add("node")
    for name in TOOLS:
        if name in wanted and not find(name):
            install(name)


if __name__ == "__main__":
    main(sys.argv[1:])
