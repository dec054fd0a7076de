"""This logs in to Amazon OpenSearch Service under IAM, by signing each request with SigV4."""

import hashlib
import re
import threading
from typing import Any
from urllib.parse import urlsplit

from etl.cluster.auth import Login
from etl.cluster.errors import DeniedError
from etl.errors import MissingExtraError, UsageError
from etl.log import hide

try:
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.exceptions import BotoCoreError, ClientError
    from botocore.session import Session
except ImportError:
    raise MissingExtraError("Signing requests for AWS", "aws") from None

_SERVERLESS = "aoss"
_SERVICES = ("es", _SERVERLESS)
_REGION = re.compile(r"[a-z]+(-[a-z]+)+-\d+")
_CREDENTIALS_FIX = (
    "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or run under an IAM role."
)


class SignedLogin(Login):
    """This signs with the credentials that the `aws` command would use. botocore renews those that expire."""

    def __init__(self, region: str, service: str | None, prefix: str) -> None:
        """With no `service`, the host's name tells it. `prefix` begins the options' names in messages."""
        self._service = service and service.strip().lower()
        if self._service and self._service not in _SERVICES:
            raise UsageError(f"{prefix}aws-service is neither es (a domain) nor aoss (Serverless).")
        self._region = region.strip().lower()
        if not _REGION.fullmatch(self._region):
            raise UsageError(f"{prefix}aws-region is not the name of an AWS region, such as eu-west-1.")
        self._session = Session()
        self._lock = threading.Lock()

    def headers(self, method: str, url: str, body: bytes | None) -> dict[str, str]:
        signed = AWSRequest(method, url, data=body)
        is_serverless = f".{_SERVERLESS}." in (urlsplit(url).hostname or "")
        service = self._service or (_SERVERLESS if is_serverless else "es")
        if service == _SERVERLESS:
            # Serverless demands the digest that the signature covers as a header too.
            signed.headers["X-Amz-Content-SHA256"] = hashlib.sha256(body or b"").hexdigest()
        signer = SigV4Auth(self._credentials(), service, self._region)
        signer.add_auth(signed)
        # The signature covers the host as botocore spells it, so that is how it must be sent.
        return {**signed.headers, "host": signer.headers_to_sign(signed)["host"]}

    def _credentials(self) -> Any:
        try:
            with self._lock:
                found = self._session.get_credentials()
            current = found and found.get_frozen_credentials()
        except (BotoCoreError, ClientError) as error:
            raise DeniedError(f"cannot get AWS credentials: {error}", _CREDENTIALS_FIX) from None
        if not current:
            raise DeniedError("no AWS credentials were found.", _CREDENTIALS_FIX)
        # Amazon's answer to a bad signature quotes the session token.
        hide(current.token or "")
        hide(current.secret_key)
        if not all(part.isascii() and part.isprintable() for part in current[:3] if part):
            raise DeniedError(
                "the AWS credentials hold a line break or a non-ASCII character.", _CREDENTIALS_FIX
            )
        return current
