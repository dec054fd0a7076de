"""Options that say how to reach a cluster, and the indices that they open."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from etl.cli.options import setting
from etl.cluster import target
from etl.errors import UsageError
from etl.timetext import parse_duration

if TYPE_CHECKING:
    from etl.cluster.auth import Login
    from etl.cluster.client import Cluster, Index
    from etl.cluster.http import Tls

SECRETS = ("password", "api-key", "token", "client-secret")
_LONGEST_TIMEOUT = 86400


@dataclass(frozen=True, repr=False)
class ConnectionOptions:
    address: Annotated[
        str | None,
        setting(
            "address", "URL", f"Where a bare index name lives.  [default: {target.DEFAULT_ADDRESS}]", "-a"
        ),
    ] = None
    cloud_id: Annotated[str | None, setting("cloud-id", "ID", "An Elastic Cloud ID, for --address.")] = None
    user: Annotated[str | None, setting("user", "NAME", "Basic authentication.")] = None
    password: Annotated[str | None, setting("password", "SECRET", "Or use --password-file.")] = None
    api_key: Annotated[str | None, setting("api-key", "SECRET", "Or use --api-key-file.")] = None
    token: Annotated[str | None, setting("token", "SECRET", "A bearer token. Or use --token-file.")] = None
    client_id: Annotated[
        str | None, setting("client-id", "ID", "OAuth2 client credentials.", "--client_id")
    ] = None
    client_secret: Annotated[
        str | None, setting("client-secret", "SECRET", "Or use --client-secret-file.", "--client_secret")
    ] = None
    token_url: Annotated[
        str | None, setting("token-url", "URL", "The OAuth2 token endpoint or issuer.", "--token_url")
    ] = None
    password_file: Annotated[Path | None, setting("password-file", "FILE", "", hidden=True)] = None
    api_key_file: Annotated[Path | None, setting("api-key-file", "FILE", "", hidden=True)] = None
    token_file: Annotated[Path | None, setting("token-file", "FILE", "", hidden=True)] = None
    client_secret_file: Annotated[Path | None, setting("client-secret-file", "FILE", "", hidden=True)] = None
    ca_file: Annotated[Path | None, setting("ca-file", "FILE", "The cluster's CA, as PEM.")] = None
    client_cert: Annotated[Path | None, setting("client-cert", "FILE", "A client certificate, as PEM.")] = (
        None
    )
    client_key: Annotated[Path | None, setting("client-key", "FILE", "Its private key.")] = None
    retry_for: Annotated[str, setting("retry-for", "DURATION", "How long to retry a transient fault.")] = "5m"
    timeout: Annotated[str, setting("timeout", "DURATION", "How long to wait for one answer.")] = "2m"

    def home(self, prefix: str = "--") -> target.Address:
        if self.cloud_id and self.address:
            raise UsageError(f"give {prefix}address or {prefix}cloud-id, not both.")
        if self.cloud_id:
            return target.parse_cloud_id(self.cloud_id, f"{prefix}cloud-id")
        return target.parse_address(self.address or target.DEFAULT_ADDRESS, f"{prefix}address")

    def open(self, index: str, option: str, *, for_writing: bool = False) -> "Index":
        """`index` is `URL/index` or a bare name; `option` names its flag in messages. Sends nothing yet."""
        from etl.cluster.client import Index

        found = target.parse_target(index, self.home(), option)
        if for_writing:
            target.require_single_index(found, option)
        return Index(self.cluster(found.address), found.index)

    def cluster(self, address: target.Address, prefix: str = "--") -> "Cluster":
        from etl.cluster.client import Cluster, Settings
        from etl.cluster.http import Tls

        if self.client_key and not self.client_cert:
            raise UsageError(f"{prefix}client-key needs {prefix}client-cert.")
        timeout = parse_duration(self.timeout, "--timeout")
        if not 0 < timeout <= _LONGEST_TIMEOUT:
            raise UsageError("--timeout must be more than 0s, and at most 1d.")
        tls = Tls(self.ca_file, self.client_cert, self.client_key)
        settings = Settings(
            self._login(address, tls, prefix),
            tls,
            parse_duration(self.retry_for, "--retry-for"),
            timeout,
            Settings.login_fix.replace("--", prefix),
        )
        return Cluster(address, settings)

    def _login(self, address: target.Address, tls: "Tls", prefix: str) -> "Login":
        from etl.cluster import auth

        password, key, token, client_secret = (self._secret(name, prefix) for name in SECRETS)
        user, url_password = address.login or (self.user, None)
        password = url_password or password
        ways = {"user": user or password, "api-key": key, "token": token, "client-id": self.client_id}
        if len(given := [prefix + name for name, value in ways.items() if value]) > 1:
            raise UsageError(
                f"{' and '.join(given)} are different ways to log in.",
                "Give one, and check the OCCUPANCY_* variables.",
            )
        if user and password:
            return auth.basic(user, password)
        if user or password:
            raise UsageError(f"{prefix}user and {prefix}password go together.")
        if self.client_id and client_secret and self.token_url:
            return auth.ClientCredentials(self.token_url, self.client_id, client_secret, tls)
        if self.client_id or client_secret:
            raise UsageError(f"{prefix}client-id, {prefix}client-secret and {prefix}token-url go together.")
        return auth.api_key(key) if key else auth.bearer(token) if token else auth.Login()

    def _secret(self, name: str, prefix: str) -> str | None:
        attribute = name.replace("-", "_")
        value: str | None = getattr(self, attribute)
        path: Path | None = getattr(self, f"{attribute}_file")
        if value and path:
            raise UsageError(f"give {prefix}{name} or {prefix}{name}-file, not both.")
        if path:
            try:
                value = path.read_text(encoding="utf-8-sig").strip("\r\n")
            except (OSError, UnicodeError) as error:
                why = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
                raise UsageError(f"cannot read {prefix}{name}-file {path}: {why}.") from None
            if not value:
                raise UsageError(f"{prefix}{name}-file {path} is empty.")
        return value.strip() if value and name != "password" else value


def _twin(name: str) -> Any:
    return setting(f"output-{name}", "VALUE", "", hidden=True)


@dataclass(frozen=True, repr=False)
class OutputOptions:
    """The --output-* twin of each connection option."""

    output_address: Annotated[str | None, _twin("address")] = None
    output_cloud_id: Annotated[str | None, _twin("cloud-id")] = None
    output_user: Annotated[str | None, _twin("user")] = None
    output_password: Annotated[str | None, _twin("password")] = None
    output_api_key: Annotated[str | None, _twin("api-key")] = None
    output_token: Annotated[str | None, _twin("token")] = None
    output_client_id: Annotated[str | None, _twin("client-id")] = None
    output_client_secret: Annotated[str | None, _twin("client-secret")] = None
    output_token_url: Annotated[str | None, _twin("token-url")] = None
    output_password_file: Annotated[Path | None, _twin("password-file")] = None
    output_api_key_file: Annotated[Path | None, _twin("api-key-file")] = None
    output_token_file: Annotated[Path | None, _twin("token-file")] = None
    output_client_secret_file: Annotated[Path | None, _twin("client-secret-file")] = None
    output_ca_file: Annotated[Path | None, _twin("ca-file")] = None
    output_client_cert: Annotated[Path | None, _twin("client-cert")] = None
    output_client_key: Annotated[Path | None, _twin("client-key")] = None

    def open(self, index: str, source: "Index", shared: ConnectionOptions) -> "Index":
        """The input's credentials serve the output only on the same cluster: they go to no other host."""
        from etl.cluster.client import Index

        given = {field.name.removeprefix("output_"): getattr(self, field.name) for field in fields(self)}
        own = ConnectionOptions(**given, retry_for=shared.retry_for, timeout=shared.timeout)
        has_home = own.address or own.cloud_id
        home = own.home("--output-") if has_home else replace(source.cluster.address, login=None)
        found = target.parse_target(index, home, "-o")
        target.require_single_index(found, "-o")
        has_access = found.address.login or any(
            value for name, value in given.items() if name not in ("address", "cloud_id")
        )
        if found.address == source.cluster.address:
            if not has_access:
                return Index(source.cluster, found.index)
            if not own.client_cert:
                own = replace(own, client_cert=shared.client_cert, client_key=shared.client_key)
        own = replace(own, ca_file=own.ca_file or shared.ca_file)
        return Index(own.cluster(found.address, "--output-"), found.index)
