"""Which token goes to which server. Hooks import this, so it loads next to nothing."""

import json
import os

from engram.core import plain_files


def is_server(store: str) -> bool:
    return store.lower().startswith(("http://", "https://"))


def token_for(store: str) -> str | None:
    """ENGRAM_TOKEN, else the one that was saved for this server. None for any other store."""
    if not is_server(store):
        return None
    return os.environ.get("ENGRAM_TOKEN", "").strip() or _saved().get(store.rstrip("/"))


def save(store: str, token: str) -> str:
    """Returns the file, which only its owner can read."""
    plain_files.write_private(_file(), json.dumps({**_saved(), store.rstrip("/"): token}, indent=2).encode())
    return _file()


def agent_in(token: str | None) -> str | None:
    """A token spells out its agent, so that a client knows it while the server is away. The server never reads it."""
    try:
        prefix, agent, secret = (token or "").split("_")
        return bytes.fromhex(agent).decode() if prefix == "engram" and (agent + secret).encode().isalnum() else None
    except (ValueError, AttributeError):
        return None


def usual_agent(token: str | None) -> str:
    return os.environ.get("ENGRAM_AGENT") or agent_in(token) or "default"


def _file() -> str:
    return os.path.join(plain_files.data_folder(), "tokens.json")  # noqa: PTH118


def _saved() -> dict[str, str]:
    try:
        return dict(json.loads(plain_files.read(_file())))
    except (ValueError, TypeError):
        return {}
