"""A server's certificate can be rotated while it is in use."""

import ssl
import threading
from pathlib import Path

from etl.errors import UsageError
from etl.log import log
from etl.node.faults import Faults

_LARGEST_FILE = 2**20


class Certificate:
    def __init__(self, cert_file: Path, key_file: Path, faults: Faults) -> None:
        self._files = {"--cert-file": cert_file, "--key-file": key_file}
        self._faults = faults
        self._lock = threading.Lock()
        self._loaded = self._read()
        self._context = self._build()

    def context(self) -> ssl.SSLContext:
        """Return a context for the pair on disk now or, while that is unusable, the last that worked."""
        # One connection does the looking; the others need not wait for it.
        if self._lock.acquire(blocking=False):
            try:
                self._reload()
                self._faults.note("certificate", None)
            except UsageError as error:
                self._faults.note("certificate", f"{error.cause} The previous pair stays in use.")
            finally:
                self._lock.release()
        return self._context

    def _reload(self) -> None:
        # Contents, not times: a swapped symlink or a copy can keep those.
        if (contents := self._read()) != self._loaded:
            self._context, self._loaded = self._build(), contents
            log.info("loaded the new certificate in %s.", self._files["--cert-file"])

    def _read(self) -> list[bytes]:
        contents = []
        for option, path in self._files.items():
            try:
                with path.open("rb") as file:
                    contents.append(file.read(_LARGEST_FILE))
            except OSError as error:
                raise UsageError(f"cannot read {option} {path}: {error.strerror}.") from None
        return contents

    def _build(self) -> ssl.SSLContext:
        # Always a new context: a mismatched pair would leave a live one with no usable key.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        cert_file, key_file = self._files.values()
        try:
            # An empty password makes an encrypted key fail, where OpenSSL would prompt.
            context.load_cert_chain(cert_file, key_file, password="")
        except OSError as error:
            is_mismatch = getattr(error, "reason", None) in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED")
            why = "they do not belong together" if is_mismatch else "one is damaged, encrypted or not PEM"
            raise UsageError(
                f"cannot use the certificate {cert_file} with the key {key_file}: {why}.",
                "Give a certificate and its own key, both as PEM, with no passphrase.",
            ) from None
        return context
