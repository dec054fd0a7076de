"""The connection options say how to reach a cluster, and open its indices. Nothing here sends a request."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from etl.cluster import auth, target
from etl.cluster.client import Access, Cluster, Index
from etl.cluster.target import DEFAULT_ADDRESS, Address
from etl.cluster.tls import Tls
from etl.errors import UsageError
from etl.options import Twins, setting
from etl.timetext import parse_duration

SECRETS = ("password", "api_key", "token", "client_secret")
_LONGEST_TIMEOUT = 86400
_LARGEST_SECRET = 65536
_ADDRESS_HELP = (
    f"Where a bare index name lives: a node, or several with commas.  [default: {DEFAULT_ADDRESS}]"
)

Text = str | None
File = Path | None


@dataclass(frozen=True, repr=False)
class Route:
    """A route is where a cluster is, and how to log in there."""

    address: Annotated[Text, setting("address", "URL", _ADDRESS_HELP, "-a")] = None
    cloud_id: Annotated[Text, setting("cloud-id", "ID", "An Elastic Cloud ID, for --address.")] = None
    user: Annotated[Text, setting("user", "NAME", "Basic authentication.")] = None
    password: Annotated[Text, setting("password", "SECRET", "Or use --password-file.")] = None
    api_key: Annotated[Text, setting("api-key", "SECRET", "Or use --api-key-file.")] = None
    token: Annotated[Text, setting("token", "SECRET", "A bearer token. Or use --token-file.")] = None
    client_id: Annotated[Text, setting("client-id", "ID", "OAuth2 client credentials.", "--client_id")] = None
    client_secret: Annotated[
        Text, setting("client-secret", "SECRET", "Or use --client-secret-file.", "--client_secret")
    ] = None
    token_url: Annotated[
        Text, setting("token-url", "URL", "The OAuth2 token endpoint or issuer.", "--token_url")
    ] = None
    aws_region: Annotated[
        Text, setting("aws-region", "REGION", "Sign requests for Amazon OpenSearch Service (IAM).")
    ] = None
    aws_service: Annotated[
        Text, setting("aws-service", "es|aoss", "aoss is Serverless.  [default: by the host's name]")
    ] = None
    password_file: Annotated[File, setting("password-file", "FILE", "", hidden=True)] = None
    api_key_file: Annotated[File, setting("api-key-file", "FILE", "", hidden=True)] = None
    token_file: Annotated[File, setting("token-file", "FILE", "", hidden=True)] = None
    client_secret_file: Annotated[File, setting("client-secret-file", "FILE", "", hidden=True)] = None
    ca_file: Annotated[File, setting("ca-file", "FILE", "The cluster's CA, as PEM.")] = None
    ca_fingerprint: Annotated[Text, setting("ca-fingerprint", "SHA256", "Or that CA's fingerprint.")] = None
    client_cert: Annotated[File, setting("client-cert", "FILE", "A client certificate, as PEM.")] = None
    client_key: Annotated[File, setting("client-key", "FILE", "Its private key.")] = None


OutputRoute = Annotated[Route, Twins("output_")]
"""An output that is on another cluster, or takes another login, has a route of its own."""


@dataclass(frozen=True, repr=False)
class Connection(Route):
    retry_for: Annotated[str, setting("retry-for", "DURATION", "How long to retry a transient fault.")] = "5m"
    timeout: Annotated[str, setting("timeout", "DURATION", "How long to wait for one answer.")] = "2m"
    compress: Annotated[bool, setting("compress", None, "Compress what is sent, for a slow network.")] = False

    def cluster(self) -> Cluster:
        """Open the cluster at `address` or `cloud_id`."""
        return self._cluster(_home(self, "--"), self, "--")

    def open(self, index: str, option: str = "--index", *, for_writing: bool = False) -> Index:
        """Open `URL/index`, or a bare name at `address`. `option` is what messages call the index."""
        found = target.parse_target(index, _home(self, "--"), option)
        if for_writing:
            target.require_single_index(found, option)
        return Index(self._cluster(found.address, self, "--"), found.index)

    def open_output(self, index: str, source: Index, own: Route) -> Index:
        """Open the output for `source`. The input's credentials serve it only on the input's nodes."""
        theirs = source.cluster.address
        home = _home(own, "--output-") if own.address or own.cloud_id else replace(theirs, login=None)
        found = target.parse_target(index, home, "-o")
        target.require_single_index(found, "-o")
        is_beside = found.address.nodes <= theirs.nodes
        has_own_login = any(vars(replace(own, address=None, cloud_id=None)).values())
        if is_beside and not (found.address.login or has_own_login):
            return Index(source.cluster, found.index)
        if is_beside and not own.client_cert:
            own = replace(own, client_cert=self.client_cert, client_key=own.client_key or self.client_key)
        has_own_ca = bool(own.ca_file or own.ca_fingerprint)
        if not has_own_ca:
            own = replace(
                own, ca_file=self.ca_file, ca_fingerprint=self.ca_fingerprint if is_beside else None
            )
        return Index(
            self._cluster(found.address, own, "--output-", not (is_beside or has_own_ca)), found.index
        )

    def _cluster(self, address: Address, route: Route, prefix: str, is_ca_lent: bool = False) -> Cluster:
        """`prefix` begins the names of the route's options in messages."""
        timeout = parse_duration(self.timeout, "--timeout")
        if not 0 < timeout <= _LONGEST_TIMEOUT:
            raise UsageError("--timeout must be more than 0s, and at most 1d.")
        if self.compress and route.aws_region:
            raise UsageError(
                f"--compress cannot be used with {prefix}aws-region, which signs the plain body."
            )
        tls = _tls(address, route, prefix)
        access = Access(
            login=_login(address, route, tls, timeout, prefix),
            tls=tls.lent() if is_ca_lent else tls,
            retry_for=parse_duration(self.retry_for, "--retry-for"),
            timeout=timeout,
            compress=self.compress,
            login_fix=Access.login_fix.replace("--", prefix),
        )
        return Cluster(address, access)


def _home(route: Route, prefix: str) -> Address:
    """Return where a bare index name lives."""
    if route.cloud_id and route.address:
        raise UsageError(f"give {prefix}address or {prefix}cloud-id, not both.")
    if route.cloud_id:
        return target.parse_cloud_id(route.cloud_id, f"{prefix}cloud-id")
    return target.parse_address(route.address or DEFAULT_ADDRESS, f"{prefix}address")


def _tls(address: Address, route: Route, prefix: str) -> Tls:
    if route.client_key and not route.client_cert:
        raise UsageError(f"{prefix}client-key needs {prefix}client-cert.")
    # Elasticsearch prints bare digits, and openssl a label and colons.
    fingerprint = re.sub(r"[\s:]", "", (route.ca_fingerprint or "").rpartition("=")[2]).lower()
    if route.ca_fingerprint:
        if not re.fullmatch("[0-9a-f]{64}", fingerprint):
            raise UsageError(f"{prefix}ca-fingerprint must be a SHA-256 fingerprint: 64 hexadecimal digits.")
        if route.ca_file:
            raise UsageError(f"give {prefix}ca-file or {prefix}ca-fingerprint, not both.")
        if any(node.scheme == "http" for node in address.nodes):
            raise UsageError(f"{prefix}ca-fingerprint needs an address that starts with https://.")
    ca, cert, key = (
        Path(name) if name else None for name in (route.ca_file, route.client_cert, route.client_key)
    )
    return Tls(ca, cert, key, fingerprint or None)


def _login(address: Address, route: Route, tls: Tls, timeout: float, prefix: str) -> auth.Login:
    password = _secret(f"{prefix}password", route.password, route.password_file)
    key = _secret(f"{prefix}api-key", route.api_key, route.api_key_file).strip()
    token = _secret(f"{prefix}token", route.token, route.token_file).strip()
    client_secret = _secret(f"{prefix}client-secret", route.client_secret, route.client_secret_file).strip()
    user, url_password = address.login or (route.user, "")
    password = url_password or password

    ways = {
        "user": user or password,
        "api-key": key,
        "token": token,
        "client-id": route.client_id,
        "aws-region": route.aws_region,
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
    if route.client_id and client_secret and route.token_url:
        return auth.ClientCredentials(route.token_url, route.client_id, client_secret, tls.lent(), timeout)
    if route.client_id or client_secret:
        raise UsageError(f"{prefix}client-id, {prefix}client-secret and {prefix}token-url go together.")
    if route.aws_region:
        from etl.cluster.aws import SignedLogin

        return SignedLogin(route.aws_region, route.aws_service, prefix)
    if route.aws_service:
        raise UsageError(f"{prefix}aws-service needs {prefix}aws-region.")
    return auth.api_key(key) if key else auth.bearer(token) if token else auth.Login()


def _secret(option: str, value: str | None, file: Path | None) -> str:
    """Return the secret that was given outright or in a file, or "" if it was not given."""
    if value and file:
        raise UsageError(f"give {option} or {option}-file, not both.")
    return _read_secret(option, Path(file)) if file else value or ""


def _read_secret(option: str, path: Path) -> str:
    """Read a secret. No message shows a path that cannot be opened, which may be the secret itself."""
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
