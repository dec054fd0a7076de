"""Options that say how to reach a cluster, and the indices that they open."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from etl.cli.options import setting
from etl.cluster import target

if TYPE_CHECKING:
    from etl.cluster.client import Cluster, Index
    from etl.cluster.opening import ConnectionKeywords, InputOutputKeywords

SECRETS = ("password", "api-key", "token", "client-secret")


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
    aws_region: Annotated[
        str | None, setting("aws-region", "REGION", "Sign requests for Amazon OpenSearch Service (IAM).")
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
    retry_for: Annotated[str, setting("retry-for", "DURATION", "How long to retry a transient fault.")] = (
        target.DEFAULT_RETRY_FOR
    )
    timeout: Annotated[str, setting("timeout", "DURATION", "How long to wait for one answer.")] = (
        target.DEFAULT_TIMEOUT
    )

    def keywords(self) -> "ConnectionKeywords":
        return cast("ConnectionKeywords", asdict(self))

    def open(self, index: str, option: str, *, for_writing: bool = False) -> "Index":
        """`index` is `URL/index` or a bare name; `option` names its flag in messages. Sends nothing yet."""
        from etl.cluster.opening import open_index

        return open_index(index, option, for_writing=for_writing, **self.keywords())

    def cluster(self) -> "Cluster":
        """The cluster at --address or --cloud-id."""
        from etl.cluster.opening import open_cluster

        return open_cluster(**self.keywords())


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
    output_aws_region: Annotated[str | None, _twin("aws-region")] = None
    output_password_file: Annotated[Path | None, _twin("password-file")] = None
    output_api_key_file: Annotated[Path | None, _twin("api-key-file")] = None
    output_token_file: Annotated[Path | None, _twin("token-file")] = None
    output_client_secret_file: Annotated[Path | None, _twin("client-secret-file")] = None
    output_ca_file: Annotated[Path | None, _twin("ca-file")] = None
    output_client_cert: Annotated[Path | None, _twin("client-cert")] = None
    output_client_key: Annotated[Path | None, _twin("client-key")] = None

    def keywords(self, shared: ConnectionOptions) -> "InputOutputKeywords":
        """These options together with the input's."""
        return cast("InputOutputKeywords", asdict(shared) | asdict(self))

    def open(self, index: str, source: "Index", shared: ConnectionOptions) -> "Index":
        from etl.cluster.opening import open_output

        return open_output(index, source, **self.keywords(shared))
