"""The TLS settings say which authorities are trusted, and which certificate is shown."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from etl.errors import UsageError

if TYPE_CHECKING:
    import ssl


@dataclass(frozen=True)
class Tls:
    ca_file: Path | None = None
    client_cert: Path | None = None
    client_key: Path | None = None
    ca_fingerprint: str | None = None
    is_only_ca: bool = True
    """`ca_file` replaces the public authorities, and is not added to them."""

    def lent(self) -> "Tls":
        """Return the settings for another host than the cluster, which may have a public certificate."""
        return replace(self, ca_fingerprint=None, is_only_ca=False)

    def context(self) -> "ssl.SSLContext":
        # The node agent declares the connection options, and may run for months without using them.
        import ssl

        import certifi

        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise UsageError(f"cannot read the CA file {self.ca_file}: {error}.", "It must be PEM.") from None
        if self.ca_file:
            # On since Python 3.13, it refuses the CA that Elasticsearch long generated, with no keyUsage.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if not (self.ca_file and self.is_only_ca):
            context.load_default_certs()
            context.load_verify_locations(certifi.where())
        if self.client_cert:
            try:
                # An empty password makes an encrypted key fail, where OpenSSL would prompt under cron.
                context.load_cert_chain(self.client_cert, self.client_key, password="")
            except OSError as error:
                raise UsageError(
                    f"cannot load the client certificate {self.client_cert} and its key: {error}.",
                    "Both must be PEM files that belong together, and the key must have no passphrase.",
                ) from None
        return context
