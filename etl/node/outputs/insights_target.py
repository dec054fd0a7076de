"""A target is the Application Insights resource that the environment names. No message repeats any of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from etl.errors import UsageError
from etl.log import hide

VARIABLES = ("APPLICATIONINSIGHTS_CONNECTION_STRING", "APP_INSIGHTS_INSTRUMENTATION_KEY", "APP_INSIGHTS_KEY")

_PUBLIC_ENDPOINT = "https://dc.services.visualstudio.com"
_AZURE_HOSTS = re.compile(
    r".+\.(services\.visualstudio\.com|(applicationinsights|monitor)\.azure\.(com|us|cn))"
)
_KEY = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_QUOTES = " \t\r\n\"'"
_FIX = "Copy the connection string whole, as InstrumentationKey=...;IngestionEndpoint=..., and quote it."


@dataclass(frozen=True)
class Target:
    url: str
    key: str = field(repr=False)


def find(environment: Mapping[str, str]) -> Target | None:
    """Each variable may hold a connection string or a bare key; the first that is set decides."""
    for variable in VARIABLES:
        if text := environment.get(variable, "").strip(_QUOTES):
            return _parse(text if "=" in text else f"InstrumentationKey={text}", variable)
    return None


def may_follow(url: str, redirect: str) -> bool:
    """Azure redirects to a regional host. The key goes to no other, and never from TLS to plain HTTP."""
    old, new = urlsplit(url), urlsplit(redirect)
    if (old.scheme, old.hostname) == (new.scheme, new.hostname):
        return True
    return new.scheme == "https" and bool(_AZURE_HOSTS.fullmatch(new.hostname or ""))


def _parse(text: str, variable: str) -> Target:
    pairs = [part.partition("=") for part in text.split(";") if part.strip()]
    settings = {name.strip().lower(): value.strip(_QUOTES) for name, _, value in pairs}
    key = settings.get("instrumentationkey", "")
    for spelling in (key, key.lower(), key.upper()):
        hide(spelling)
    # A setting that went unread could send the data to the public endpoint instead of the intended one.
    if not all(equals for _, equals, _ in pairs):
        raise UsageError(f'{variable} has a part with no "=".', _FIX)
    if not _KEY.fullmatch(key):
        raise UsageError(f"{variable} has no instrumentation key in the form of a UUID.", _FIX)
    endpoint = _endpoint(settings)
    if not _is_web_address(endpoint):
        raise UsageError(f"the IngestionEndpoint in {variable} is not an http:// or https:// URL.", _FIX)
    return Target(re.sub(r"(/v2(\.1)?/track)?/*$", "", endpoint, count=1) + "/v2.1/track", key)


def _endpoint(settings: Mapping[str, str]) -> str:
    if "ingestionendpoint" in settings:
        return settings["ingestionendpoint"]
    if suffix := settings.get("endpointsuffix"):
        return "https://" + ".".join(filter(None, [settings.get("location"), "dc", suffix.strip("./")]))
    return _PUBLIC_ENDPOINT


def _is_web_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        has_host = bool(url.hostname) and url.port != 0
    except ValueError:
        return False
    return has_host and url.scheme in ("http", "https") and not re.search(r"[^!-~]|[@?#]", text)
