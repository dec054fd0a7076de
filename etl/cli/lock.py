"""A lock keeps a cron line from overlapping itself on this host."""

import contextlib
import fcntl
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from etl.errors import ExitCode, OccupancyError


class AlreadyRunningError(OccupancyError):
    exit_code = ExitCode.ALREADY_RUNNING


@contextlib.contextmanager
def job_lock(output: str, after: str, before: str) -> Iterator[None]:
    """`after` and `before` are the literal arguments, so a backfill never blocks cron."""
    name = hashlib.sha256(repr((output, after, before)).encode()).hexdigest()[:24]
    # Not TMPDIR, which differs between cron and a shell.
    path = Path(os.environ.get("OCCUPANCY_LOCK_DIR") or "/tmp") / f"occupancy-{os.geteuid()}-{name}.lock"
    descriptor = _acquire(path, output)
    try:
        yield
    finally:
        # Removed while it is held, so that backfills leave no files behind.
        path.unlink(missing_ok=True)
        os.close(descriptor)


def _acquire(path: Path, output: str) -> int:
    """The kernel frees an flock when its process dies, however that happens."""
    while True:
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        except OSError as error:
            raise OccupancyError(
                f"cannot open the lock {path}: {error.strerror}.",
                "Set OCCUPANCY_LOCK_DIR to a writable folder.",
            ) from None
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = os.read(descriptor, 20).decode(errors="replace") or "unknown"
            os.close(descriptor)
            raise AlreadyRunningError(
                f"the same job is already running (process {holder}), writing to {output}.",
                "Wait for it. If it hangs, end it, and give later runs a --deadline.",
            ) from None
        # Otherwise its last holder removed the file between our open and our lock.
        if os.fstat(descriptor).st_nlink:
            os.ftruncate(descriptor, 0)
            os.write(descriptor, str(os.getpid()).encode())
            return descriptor
        os.close(descriptor)
