"""A sample is one reading of a machine. None means unknown. Its fields are those of `--format json`."""

from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Cpu:
    count: int
    percent: float | None
    """This is the mean of the cores."""
    core_percent: tuple[float | None, ...]


@dataclass(frozen=True, slots=True)
class Space:
    """A space is memory, swap or a file system. What is reserved is neither used nor available."""

    total_bytes: int
    used_bytes: int
    available_bytes: int


@dataclass(frozen=True, slots=True)
class Disk(Space):
    role: str
    """It is `os` or `user`."""
    path: str

    @property
    def percent(self) -> float | None:
        """As in `df`, this is the used share of the space that users may fill."""
        return percent(self.used_bytes, self.used_bytes + self.available_bytes)


@dataclass(frozen=True, slots=True)
class Throughput:
    read_bytes_per_second: float
    write_bytes_per_second: float


@dataclass(frozen=True, slots=True)
class Cgroup:
    """These are the tightest limits on the agent's own control group. Here None means no limit."""

    cpu_limit: float | None
    memory_limit_bytes: int | None
    memory_used_bytes: int | None


@dataclass(frozen=True, slots=True)
class Host:
    cpu: Cpu | None = None
    memory: Space | None = None
    swap: Space | None = None
    disks: tuple[Disk, ...] = ()
    disk_io: Throughput | None = None
    network_io: Throughput | None = None
    processes: int | None = None
    cgroup: Cgroup | None = None

    def disk(self, role: str) -> Disk | None:
        return next((disk for disk in self.disks if disk.role == role), None)


@dataclass(frozen=True, slots=True)
class Gpu:
    index: int
    name: str | None = None
    uuid: str | None = None
    percent: float | None = None
    memory: Space | None = None
    mig_instances: tuple["Gpu", ...] = ()


@dataclass(slots=True)
class NeuronRuntime:
    """This stands for every runtime that has one tag. Cores and devices are keyed by their index."""

    tag: str
    pids: list[int] = field(default_factory=list)
    core_percent: dict[str, float] = field(default_factory=dict)
    core_memory_bytes: dict[str, dict[str, float]] = field(default_factory=dict)
    memory_bytes: dict[str, float] = field(default_factory=dict)
    vcpu_percent: dict[str, float] = field(default_factory=dict)
    latency_seconds: dict[str, float] = field(default_factory=dict)
    executions: dict[str, float] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Neuron:
    """`executions`, `errors`, `ecc_events` and the report counts are totals since the agent started."""

    is_fresh: bool = False
    reports: int = 0
    bad_reports: int = 0
    instance: dict[str, str] = field(default_factory=dict)
    hardware: dict[str, str] = field(default_factory=dict)
    runtimes: tuple[NeuronRuntime, ...] = ()
    memory: dict[str, float] = field(default_factory=dict)
    vcpu_count: int | None = None
    vcpu_percent: dict[str, float] = field(default_factory=dict)
    ecc_events: dict[str, dict[str, float]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Backlog:
    queued: int
    sent: int
    dropped: int


@dataclass(frozen=True, slots=True)
class Sample:
    time: datetime
    seconds: float
    """Rates and CPU use are means over this long before `time`."""
    pool: str
    node: str
    host: Host
    gpus: tuple[Gpu, ...] | None = None
    neuron: Neuron | None = None
    outputs: dict[str, Backlog] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    """This says what is wrong right now, by part."""


def percent(part: float, whole: float) -> float | None:
    return 100 * part / whole if whole else None
