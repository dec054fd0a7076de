"""The headers that each way of logging in adds to a request."""

import base64
import re
import threading
import time
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

import orjson

from etl.cluster.errors import DeniedError, TransientError
from etl.cluster.http import Connection, Tls
from etl.cluster.target import Address
from etl.errors import UsageError
from etl.log import hide, log

_HEADER_SAFE = re.compile(r"[\x21-\x7e]+")
# A token is renewed once this share of its life has passed.
_RENEW_AT = 0.9


class Outgoing(NamedTuple):
    """A request as it will be sent, for a login that signs it."""

    method: str
    url: str
    body: bytes | None


class Login:
    """No credentials."""

    def headers(self, request: Outgoing, timeout: float) -> dict[str, str]:
        return {}

    def renew(self, rejected: str | None) -> bool:
        """Drop an Authorization header that was refused; True if asking again can give a better one."""
        return False


@dataclass(frozen=True)
class FixedLogin(Login):
    value: str = field(repr=False)

    def headers(self, request: Outgoing, timeout: float) -> dict[str, str]:
        return {"authorization": self.value}


def basic(user: str, password: str) -> FixedLogin:
    hide(password)
    return _fixed("Basic", _base64(f"{user}:{password}"))


def api_key(key: str) -> FixedLogin:
    """Takes the encoded key, or `id:key`."""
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
    """OAuth2's client credentials grant. `token_url` is the token endpoint, or an OpenID issuer."""

    def __init__(self, token_url: str, client_id: str, client_secret: str, tls: Tls) -> None:
        hide(client_secret)
        self._url = token_url
        self._tls = tls
        self._form = urlencode(
            {"grant_type": "client_credentials", "client_id": client_id, "client_secret": client_secret}
        ).encode()
        self._header: str | None = None
        self._renew_after = 0.0
        self._lock = threading.Lock()

    def headers(self, request: Outgoing, timeout: float) -> dict[str, str]:
        with self._lock:
            if self._header is None or time.monotonic() >= self._renew_after:
                self._header = self._fetch(timeout)
            return {"authorization": self._header}

    def renew(self, rejected: str | None) -> bool:
        with self._lock:
            if self._header == rejected:
                self._header = None
        return True

    def _fetch(self, timeout: float) -> str:
        status, answer = self._ask("POST", self._url, self._form, timeout)
        if status in (404, 405):
            # The predecessor's --token_url is an issuer, which publishes its token endpoint.
            listing = f"{self._url.rstrip('/')}/.well-known/openid-configuration"
            endpoint = self._ask("GET", listing, None, timeout)[1].get("token_endpoint")
            if isinstance(endpoint, str) and endpoint.startswith(
                ("https:", urlsplit(self._url).scheme + ":")
            ):
                self._url = endpoint
                status, answer = self._ask("POST", endpoint, self._form, timeout)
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

    def _ask(
        self, method: str, url: str, form: bytes | None, timeout: float
    ) -> tuple[int, dict[str, object]]:
        try:
            parts = urlsplit(url)
            port = parts.port or {"http": 80, "https": 443}[parts.scheme]
        except (ValueError, KeyError):
            raise UsageError("--token-url must be an http:// or https:// URL.") from None
        connection = Connection(Address(parts.scheme, parts.hostname or "", port), self._tls)
        headers = {"accept": "application/json", "content-type": "application/x-www-form-urlencoded"}
        path = parts.path + (f"?{parts.query}" if parts.query else "")
        status, data = connection.send(method, path, form, headers, timeout)
        if status == 429 or status >= 500:
            raise TransientError(f"{url} gave no token: HTTP {status}.", "Check the identity provider.")
        try:
            answer = orjson.loads(data)
        except orjson.JSONDecodeError:
            answer = None
        return status, answer if isinstance(answer, dict) else {}
