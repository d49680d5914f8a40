"""The page's two cookies: the login's, and the one that takes a notice to the next page, whichever process makes it."""

import hmac
import json
from base64 import urlsafe_b64decode, urlsafe_b64encode

from starlette.requests import Request
from starlette.responses import Response

from engram.web.visit import Notice

_NOTICE_BYTES = 2000  # browsers drop a cookie of over 4,096
_NOTICE_SECONDS = 60


def login_in(request: Request) -> str:
    return request.cookies.get(_name(request), "")


def set_login(request: Request, response: Response, cookie: str) -> None:
    _set(request, response, _name(request), cookie, "/ui", None)


def leave_notice(request: Request, response: Response, notice: Notice, path: str) -> None:
    """For the next page under `path`."""
    raw = notice.text.encode(errors="replace")
    text = raw[:_NOTICE_BYTES].decode(errors="ignore") + "…" * (len(raw) > _NOTICE_BYTES)
    packed = urlsafe_b64encode(json.dumps(notice._replace(text=text), ensure_ascii=False).encode()).decode().rstrip("=")
    _set(request, response, f"{_name(request)}-notice", f"{packed}.{_seal(request, packed)}", path, _NOTICE_SECONDS)


def notice_in(request: Request) -> Notice | None:
    """Any program on another port of this host can set a cookie, so it must bear the login's seal."""
    packed, _, seal = request.cookies.get(f"{_name(request)}-notice", "").partition(".")
    is_ours = hmac.compare_digest(seal.encode(), _seal(request, packed).encode())
    return Notice(*json.loads(urlsafe_b64decode(f"{packed}=="))) if is_ours else None


def drop_notice(request: Request, response: Response, path: str) -> None:
    _set(request, response, f"{_name(request)}-notice", "", path, 0)


def _seal(request: Request, packed: str) -> str:
    return hmac.new(login_in(request).encode(), packed.encode(), "sha256").hexdigest()


def _set(request: Request, response: Response, name: str, value: str, path: str, seconds: int | None) -> None:
    is_secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(name, value, seconds, path=path, httponly=True, secure=is_secure, samesite="lax")


def _name(request: Request) -> str:
    """Browsers share cookies between ports, and two pages may be open at once."""
    return f"engram-{request.url.port or 'web'}"
