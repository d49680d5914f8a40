"""An HTTP client that goes through the environment's proxy, except to this machine."""

import ssl
from typing import Any

import httpx2

from engram.core.errors import EngramError

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def client_for(url: httpx2.URL, fault: type[EngramError], **options: Any) -> httpx2.Client:
    """`fault` is raised if the environment's proxy or certificates cannot be used."""
    # Plain HTTP needs no certificates, which take longer to load than many calls. This context trusts nobody.
    verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if url.scheme == "http" else True
    try:
        return httpx2.Client(trust_env=url.host not in _LOOPBACK, verify=verify, **options)
    except (ImportError, ValueError, OSError, httpx2.InvalidURL):  # their messages can hold the proxy's password
        raise fault(
            f"Cannot connect to {url.host} with this environment. Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE. "
            "A socks5:// proxy needs the package socksio."
        ) from None
