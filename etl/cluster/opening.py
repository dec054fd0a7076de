"""Opens indices from the connection options, given as keywords. Nothing here sends a request."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TypedDict, Unpack, cast

from etl.cluster import auth, target
from etl.cluster.client import Access, Cluster, Index
from etl.cluster.http import Tls
from etl.errors import UsageError
from etl.timetext import parse_duration

FileName = str | PathLike[str]

_LONGEST_TIMEOUT = 86400
_LARGEST_SECRET = 65536


class ConnectionKeywords(TypedDict, total=False):
    """How to reach a cluster. Each key is a command-line option: `api_key` is --api-key."""

    address: str | None
    cloud_id: str | None
    user: str | None
    password: str | None
    api_key: str | None
    token: str | None
    client_id: str | None
    client_secret: str | None
    token_url: str | None
    aws_region: str | None
    password_file: FileName | None
    api_key_file: FileName | None
    token_file: FileName | None
    client_secret_file: FileName | None
    ca_file: FileName | None
    client_cert: FileName | None
    client_key: FileName | None
    retry_for: str
    timeout: str


class OutputKeywords(TypedDict, total=False):
    """How to reach an output that is on another cluster, or takes another login."""

    output_address: str | None
    output_cloud_id: str | None
    output_user: str | None
    output_password: str | None
    output_api_key: str | None
    output_token: str | None
    output_client_id: str | None
    output_client_secret: str | None
    output_token_url: str | None
    output_aws_region: str | None
    output_password_file: FileName | None
    output_api_key_file: FileName | None
    output_token_file: FileName | None
    output_client_secret_file: FileName | None
    output_ca_file: FileName | None
    output_client_cert: FileName | None
    output_client_key: FileName | None


class InputOutputKeywords(ConnectionKeywords, OutputKeywords, total=False):
    """How to reach both an input and an output."""


def open_index(
    index: str, option: str = "--index", *, for_writing: bool = False, **given: Unpack[ConnectionKeywords]
) -> Index:
    """Open `URL/index`, or a bare name at `address`. `option` is what messages call the index."""
    _refuse_unknown(given, ConnectionKeywords.__optional_keys__)
    found = target.parse_target(index, _home(given, "--"), option)
    if for_writing:
        target.require_single_index(found, option)
    return Index(_cluster(found.address, given, "--"), found.index)


def open_cluster(**given: Unpack[ConnectionKeywords]) -> Cluster:
    """Open the cluster at `address` or `cloud_id`."""
    _refuse_unknown(given, ConnectionKeywords.__optional_keys__)
    return _cluster(_home(given, "--"), given, "--")


def open_input_and_output(
    input_index: str, output_index: str, **given: Unpack[InputOutputKeywords]
) -> tuple[Index, Index]:
    """Open an index to read and one to write. A bare output name lives on the input's cluster."""
    _refuse_unknown(given, InputOutputKeywords.__optional_keys__)
    source = open_index(input_index, "-i", **_for_input(given))
    return source, open_output(output_index, source, **given)


def open_output(index: str, source: Index, **given: Unpack[InputOutputKeywords]) -> Index:
    """Open the output for `source`. The input's credentials serve it only on the same cluster."""
    _refuse_unknown(given, InputOutputKeywords.__optional_keys__)
    own, shared = _for_output(given), _for_input(given)
    has_home = own.get("address") or own.get("cloud_id")
    home = _home(own, "--output-") if has_home else replace(source.cluster.address, login=None)
    found = target.parse_target(index, home, "-o")
    target.require_single_index(found, "-o")
    inherited = ["retry_for", "timeout", "ca_file"]
    if found.address == source.cluster.address:
        if not found.address.login and own.keys() <= {"address", "cloud_id"}:
            return Index(source.cluster, found.index)
        if "client_cert" not in own:
            inherited += ["client_cert", "client_key"]
    merged = {name: value for name, value in shared.items() if name in inherited} | dict(own)
    is_ca_lent = found.address != source.cluster.address and "ca_file" not in own
    cluster = _cluster(found.address, cast(ConnectionKeywords, merged), "--output-", is_ca_lent=is_ca_lent)
    return Index(cluster, found.index)


def _refuse_unknown(given: Mapping[str, object], known: frozenset[str]) -> None:
    """Python does not check `**given` against its type, and a misspelt login must not pass as none."""
    if unknown := sorted(given.keys() - known):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")


def _for_input(given: InputOutputKeywords) -> ConnectionKeywords:
    own = {name: value for name, value in given.items() if not name.startswith("output_")}
    return cast(ConnectionKeywords, own)


def _for_output(given: InputOutputKeywords) -> ConnectionKeywords:
    twins = {name: value for name, value in given.items() if name.startswith("output_") and value}
    return cast(ConnectionKeywords, {name.removeprefix("output_"): value for name, value in twins.items()})


def _home(given: ConnectionKeywords, prefix: str) -> target.Address:
    """Where a bare index name lives. `prefix` begins the options' names in messages."""
    address, cloud_id = given.get("address"), given.get("cloud_id")
    if cloud_id and address:
        raise UsageError(f"give {prefix}address or {prefix}cloud-id, not both.")
    if cloud_id:
        return target.parse_cloud_id(cloud_id, f"{prefix}cloud-id")
    return target.parse_address(address or target.DEFAULT_ADDRESS, f"{prefix}address")


def _cluster(
    address: target.Address, given: ConnectionKeywords, prefix: str, *, is_ca_lent: bool = False
) -> Cluster:
    if given.get("client_key") and not given.get("client_cert"):
        raise UsageError(f"{prefix}client-key needs {prefix}client-cert.")
    timeout = parse_duration(given.get("timeout", target.DEFAULT_TIMEOUT), "--timeout")
    if not 0 < timeout <= _LONGEST_TIMEOUT:
        raise UsageError("--timeout must be more than 0s, and at most 1d.")
    tls = Tls(_path(given.get("ca_file")), _path(given.get("client_cert")), _path(given.get("client_key")))
    access = Access(
        login=_login(address, given, tls, prefix),
        tls=tls.lent() if is_ca_lent else tls,
        retry_for=parse_duration(given.get("retry_for", target.DEFAULT_RETRY_FOR), "--retry-for"),
        timeout=timeout,
        login_fix=Access.login_fix.replace("--", prefix),
    )
    return Cluster(address, access)


def _path(name: FileName | None) -> Path | None:
    return Path(name) if name else None


def _login(address: target.Address, given: ConnectionKeywords, tls: Tls, prefix: str) -> auth.Login:
    password = _secret(f"{prefix}password", given.get("password"), given.get("password_file"))
    key = _secret(f"{prefix}api-key", given.get("api_key"), given.get("api_key_file")).strip()
    token = _secret(f"{prefix}token", given.get("token"), given.get("token_file")).strip()
    client_secret = _secret(
        f"{prefix}client-secret", given.get("client_secret"), given.get("client_secret_file")
    ).strip()
    client_id, token_url, region = given.get("client_id"), given.get("token_url"), given.get("aws_region")
    user, url_password = address.login or (given.get("user"), "")
    password = url_password or password

    ways = {
        "user": user or password,
        "api-key": key,
        "token": token,
        "client-id": client_id,
        "aws-region": region,
    }
    if len(chosen := [prefix + name for name, value in ways.items() if value]) > 1:
        raise UsageError(
            f"{' and '.join(chosen)} are different ways to log in.",
            "Give one, and check the OCCUPANCY_* variables.",
        )
    if user and password:
        return auth.basic(user, password)
    if user or password:
        raise UsageError(f"{prefix}user and {prefix}password go together.")
    if client_id and client_secret and token_url:
        return auth.ClientCredentials(token_url, client_id, client_secret, tls.lent())
    if client_id or client_secret:
        raise UsageError(f"{prefix}client-id, {prefix}client-secret and {prefix}token-url go together.")
    if region:
        from etl.cluster.aws import SignedLogin

        return SignedLogin(region, f"{prefix}aws-region")
    return auth.api_key(key) if key else auth.bearer(token) if token else auth.Login()


def _secret(option: str, value: str | None, file: FileName | None) -> str:
    """The secret that was given outright or in a file, or "" if neither."""
    if value and file:
        raise UsageError(f"give {option} or {option}-file, not both.")
    return _read_secret(option, Path(file)) if file else value or ""


def _read_secret(option: str, path: Path) -> str:
    """No message shows a path that could not be opened: it may be the secret itself, given by mistake."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_SECRET + 1)
    except UnicodeError:
        raise UsageError(f"cannot read {option}-file {path}: it is not UTF-8.") from None
    except OSError as error:
        raise UsageError(
            f"cannot read {option}-file: {error.strerror}.",
            f"It takes the path of a file that holds the secret. The secret itself goes in {option}.",
        ) from None
    if len(text) > _LARGEST_SECRET:
        raise UsageError(
            f"{option}-file {path} holds over {_LARGEST_SECRET:,} characters, so it is no secret."
        )
    if not (secret := text.strip("\r\n")):
        raise UsageError(f"{option}-file {path} is empty.")
    return secret
