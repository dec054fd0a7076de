"""How fast `occupancy collect htcondor` turns ads into spans: python -m benchmarks.htcondor [--ads N]

The ads are the captured epochs of the tests, whole, with new ids and times. No pool or engine is needed.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.stage import beside_the_release

EPOCHS = Path(__file__).parents[1] / "tests/sources/htcondor/captures/history-epochs.json"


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
        beside_the_release(f"{count:,} HTCondor ads", "collect", "htcondor", "-y", "--file", str(path))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ads", type=int, default=50_000)
    from_file(parser.parse_args().ads)
