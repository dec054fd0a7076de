"""How fast `occupancy collect htcondor` turns ads into spans: python -m benchmarks.htcondor [--ads N]

The ads are the captured epochs of the tests, whole, with new ids and times. No pool or engine is needed.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import classad2

from benchmarks.timing import time_process
from etl.sources.htcondor import runs
from etl.sources.htcondor.classads import plain
from etl.sources.htcondor.ledger import Ledger
from etl.sources.htcondor.stored import Stored

EPOCHS = Path(__file__).parents[1] / "tests/sources/htcondor/captures/history-epochs.json"
SITE = "GLIDEIN_Site"


def ads(count: int) -> Iterator[dict[str, Any]]:
    models = json.loads(EPOCHS.read_text())
    for number in range(count):
        model = models[number % len(models)]
        yield model | {
            "GlobalJobId": f"ap1#{number}.0#{model['QDate']}",
            "RemoteHost": f"slot1_1@glidein_{number % 5000}@node",
            "EpochWriteDate": model["EpochWriteDate"] + number,
        }


def from_file(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "epochs.json")
        with path.open("w") as file:
            for number, ad in enumerate(ads(count)):
                file.write(",\n" if number else "[\n")
                file.write("{\n  " + json.dumps(ad, separators=(",\n  ", ": "))[1:-1] + "\n}\n")
            file.write("]\n")
        timing = time_process([sys.executable, "-m", "etl", "collect", "htcondor", "-y", "--file", path])
        assert f"would store {count:,} spans" in timing.last_line, timing.last_line
        size = f"{count:,} ads ({path.stat().st_size / 1e6:.0f} MB)"
        print(f"--file, whole process: {size} in {timing.seconds:.1f} s, peak {timing.megabytes:.0f} MiB")


def from_bindings(count: int) -> None:
    asked = {name.lower() for name in runs.attributes(SITE)}
    answer = [
        classad2.ClassAd({name: value for name, value in ad.items() if name.lower() in asked})
        for ad in ads(count)
    ]
    started = time.perf_counter()
    ledger = Ledger(Stored(None, "htcondor"), SITE, after=0)
    for ad in answer:
        ledger.note_job(plain(ad))
    spans = len({span.id for span in ledger.job_spans() if span.document()})
    seconds = time.perf_counter() - started
    assert spans == count, spans
    print(f"the bindings' ClassAds, in memory: {count:,} ads in {seconds:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ads", type=int, default=100_000)
    wanted = parser.parse_args().ads
    from_file(wanted)
    from_bindings(wanted)
