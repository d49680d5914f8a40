"""Which of a client's profiles this process runs under. Hooks import this, so it loads next to nothing."""

import os


def profile_folder(client: str) -> str:
    """Where "claude", "codex" or "gemini" keeps its settings, going by this process's environment."""
    if client == "gemini":
        folder = os.path.join(os.environ.get("GEMINI_CLI_HOME") or "~", ".gemini")
    elif client == "codex":
        folder = os.environ.get("CODEX_HOME") or "~/.codex"
    else:
        folder = os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
    try:
        return os.path.abspath(os.path.expanduser(folder))
    except OSError:  # relative to a current folder that was deleted
        return folder
