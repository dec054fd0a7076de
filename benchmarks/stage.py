"""What the rollup's benchmarks share: a cluster with pools in it, the programs to time, and the table."""

import compileall
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks.timing import Timing, in_turns, time_process
from etl.cluster import indices
from etl.cluster.client import Access, Cluster, Index
from etl.cluster.queries import EVERYTHING
from etl.cluster.searching import count
from etl.cluster.target import parse_address
from etl.documents import Json
from etl.records.loading import load
from etl.timetext import format_instant
from tests.support.pools import Record

RELEASE = "d6bf051"
END = 1772323200
DAY = 86400
PREFIX = "occupancy-bench-"
ROOT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Program:
    """A command that takes the predecessor's options, as `occupancy summarize` does."""

    words: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)

    def run(self, source: Index, output: Index, after: int, before: int, *flags: str) -> Timing:
        window = ["--after", format_instant(after), "--before", format_instant(before)]
        return time_process([*self.words, "-i", source, "-o", output, *window, *flags], self.env)

    def into_empty(self, source: Index, output: Index, after: int, before: int, *flags: str) -> Timing:
        indices.drop(output)
        return self.run(source, output, after, before, *flags)


def command_from(checkout: Path, *words: str, **env: str) -> Program:
    # As pip does on installing; a checkout may have no bytecode.
    compileall.compile_dir(checkout / "etl", quiet=1)
    return Program([sys.executable, "-P", "-m", "etl", *words], {"PYTHONPATH": str(checkout), **env})


def summarize_from(checkout: Path, state: Path) -> Program:
    return command_from(checkout, "summarize", OCCUPANCY_STATE_DIR=str(state))


def beside_the_release(case: str, *words: str, runs: int = 9) -> None:
    """Prints a table's lines for one command, in the release and in the working tree."""
    with tempfile.TemporaryDirectory() as folder:
        earlier = command_from(check_out(RELEASE, Path(folder, "earlier")), *words)
        programs = {f"{case}, {RELEASE}": earlier, case: command_from(ROOT, *words)}
        cases = {name: partial(time_process, own.words, own.env) for name, own in programs.items()}
        for name, timing in in_turns(runs, cases, warm_ups=0).items():
            print(f"| {name} | {timing.seconds:.1f} | {timing.megabytes:.0f} |", flush=True)


def check_out(revision: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "-C", ROOT, "archive", revision], stdout=subprocess.PIPE)
    if archive.returncode:
        sys.exit(f"Cannot read {revision}. Use a clone that has it, or name another revision with --against.")
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


class Stage:
    """`ours` is the working tree, and `earlier` the revision that it is compared with."""

    def __init__(self, url: str, folder: Path, revision: str, predecessor: Program | None, runs: int) -> None:
        self.cluster = Cluster(parse_address(url, "--address"), Access(timeout=900))
        self.folder = folder
        self.revision = revision
        self.ours = summarize_from(ROOT, folder / "state")
        self.earlier = summarize_from(check_out(revision, folder / "earlier"), folder / "earlier-state")
        self.predecessor = predecessor
        self.runs = runs
        self._known: dict[str, Timing] = {}
        uncached = {"settings": {"requests.cache.enable": False}}
        template = {"index_patterns": [f"{PREFIX}*"], "template": uncached}
        self.cluster.request("PUT", f"/_index_template/{PREFIX}uncached", template, doing="adding a template")

    def index(self, name: str) -> Index:
        return Index(self.cluster, PREFIX + name)

    def pool(
        self,
        name: str,
        size: int,
        records: Callable[[], Iterable[tuple[str, Record]]],
        mapping: Json | None = None,
    ) -> Index:
        """Loads the records, unless an earlier run left them whole."""
        index = self.index(name)
        if not indices.inspect_output(index) or count(index, EVERYTHING) != size:
            print(f"Loading {size:,} records into {index}.", file=sys.stderr)
            indices.drop(index)
            load(index, records(), mapping=mapping)
        return index

    def row(self, case: str, timing: Timing, *notes: str) -> None:
        self._known[case] = timing
        seconds = f"{timing.seconds:.{2 if timing.seconds < 10 else 1}f}"
        memory = f"{timing.megabytes:.0f}" if timing.megabytes else ""
        print(f"| {case} | {seconds} | {memory} | {'; '.join(filter(None, notes))} |", flush=True)

    def faster(self, timing: Timing, than: str) -> str:
        """Like `times`, it says nothing of a case that was not run."""
        other = self._known.get(than)
        return f"{other.seconds / timing.seconds:.2f}x as fast as: {than}" if other else ""

    def times(self, timing: Timing, base: str) -> str:
        other = self._known.get(base)
        return f"{timing.seconds / other.seconds:.2f}x the time of: {base}" if other else ""


def figure(timing: Timing, name: str) -> str:
    """From the closing line of a run."""
    return f"{int(timing.last_line.partition(f' {name}=')[2].split()[0]):,} {name}"
