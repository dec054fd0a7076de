"""Each way of logging in adds its own headers to a request."""

import base64
import re
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import urlencode, urlsplit

from etl.cluster.errors import DeniedError, TransientError
from etl.cluster.target import Address, Node
from etl.cluster.tls import Tls
from etl.errors import UsageError
from etl.log import hide, log

_HEADER_SAFE = re.compile(r"[\x21-\x7e]+")
# A token is renewed once this share of its life has passed.
_RENEW_AT = 0.9


class Login:
    """This login gives no credentials."""

    def headers(self, method: str, url: str, body: bytes | None) -> dict[str, str]:
        return {}

    def renew(self, refused_at: float) -> bool:
        """Drop the credentials of a request that was refused, and say whether asking again may help."""
        return False


@dataclass(frozen=True)
class FixedLogin(Login):
    value: str = field(repr=False)

    def headers(self, method: str, url: str, body: bytes | None) -> dict[str, str]:
        return {"authorization": self.value}


def basic(user: str, password: str) -> FixedLogin:
    hide(password)
    return _fixed("Basic", _base64(f"{user}:{password}"))


def api_key(key: str) -> FixedLogin:
    """Log in with an encoded key, or with `id:key`."""
    key = re.sub(r"(?i)^apikey\s+", "", key)
    hide(key)
    return _fixed("ApiKey", _base64(key) if ":" in key else key)


def bearer(token: str) -> FixedLogin:
    return _fixed("Bearer", re.sub(r"(?i)^bearer\s+", "", token))


def _base64(text: str) -> str:
    return base64.b64encode(text.encode(errors="surrogateescape")).decode()


def _fixed(scheme: str, value: str) -> FixedLogin:
    hide(value)
    if not _HEADER_SAFE.fullmatch(value):
        raise UsageError(
            "the API key or token holds a space, a line break or a non-ASCII character.",
            "Give it as one line, as it was issued.",
        )
    return FixedLogin(f"{scheme} {value}")


class ClientCredentials(Login):
    """This is OAuth2's client credentials grant. `token_url` is the token endpoint, or an OpenID issuer."""

    def __init__(self, token_url: str, client_id: str, client_secret: str, tls: Tls, timeout: float) -> None:
        hide(client_secret)
        self._url = token_url
        self._tls = tls
        self._timeout = timeout
        self._form = urlencode(
            {"grant_type": "client_credentials", "client_id": client_id, "client_secret": client_secret}
        ).encode()
        self._header: str | None = None
        self._fetched_at = self._renew_after = 0.0
        self._lock = threading.Lock()

    def headers(self, method: str, url: str, body: bytes | None) -> dict[str, str]:
        with self._lock:
            if self._header is None or time.monotonic() >= self._renew_after:
                self._header, self._fetched_at = self._fetch(), time.monotonic()
            return {"authorization": self._header}

    def renew(self, refused_at: float) -> bool:
        with self._lock:
            # Another thread may have renewed it since.
            if self._fetched_at < refused_at:
                self._header = None
        return True

    def _fetch(self) -> str:
        status, answer = self._ask("POST", self._url, self._form)
        if status in (404, 405):
            # The predecessor's --token_url is an issuer, which publishes its token endpoint.
            listing = f"{self._url.rstrip('/')}/.well-known/openid-configuration"
            endpoint = self._ask("GET", listing, None)[1].get("token_endpoint")
            if isinstance(endpoint, str) and endpoint.startswith(
                ("https:", urlsplit(self._url).scheme + ":")
            ):
                self._url = endpoint
                status, answer = self._ask("POST", endpoint, self._form)
        token = answer.get("access_token")
        if status != 200 or not isinstance(token, str):
            raise DeniedError(
                f"{self._url} gave no token: HTTP {status} {str(answer.get('error', ''))[:100]}".strip()
                + ".",
                "Check --token-url, --client-id and the client secret.",
            )
        life = answer.get("expires_in")
        self._renew_after = time.monotonic() + (life * _RENEW_AT if isinstance(life, int | float) else 1e9)
        log.debug("got a token from %s", self._url)
        return bearer(token).value

    def _ask(self, method: str, url: str, form: bytes | None) -> tuple[int, dict[str, object]]:
        from etl.cluster.transport import FORM, Transport

        try:
            parts = urlsplit(url)
            port = parts.port or {"http": 80, "https": 443}[parts.scheme]
        except (ValueError, KeyError):
            raise UsageError("--token-url must be an http:// or https:// URL.") from None
        transport = Transport(Address.of(Node(parts.scheme, parts.hostname or "", port)), self._tls)
        path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        status, answer = transport.send(method, path, form, FORM, self._timeout)
        if status == 429 or status >= 500:
            raise TransientError(f"{url} gave no token: HTTP {status}.", "Check the identity provider.")
        return status, answer if isinstance(answer, dict) else {}
