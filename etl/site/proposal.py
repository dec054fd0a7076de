"""A proposal is the commented file that `occupancy init` prints."""

import re
from collections.abc import Iterator
from pathlib import Path

import tomli_w

from etl.cluster.connection import SECRETS, Connection
from etl.options import values_of, variable_of
from etl.site.survey import SPANS, Survey
from etl.spans.schema import DEFAULT_INDEX
from etl.text import printable

_SUMMARIES_OF = {
    SPANS: "What the collectors and node agents store, by account, user, QOS and the like.",
    "jobcomp-accounting": "What Slurm's jobcomp plugin writes.",
    "adstash-accounting": "What condor_adstash writes.",
    "glidein": "What HTCondor's glideins offered, and what jobs claimed.",
}
_COLLECTED_WINDOW = (
    'Each run asks for this much time. A few hours are lighter on a busy scheduler.\nafter = "2d"'
)
_REPORT = """\
# What `report` and `statement` price with. docs/month-end.md describes these sheets.
[report]
# rates = "rates.csv"
# lookup = ["owners.csv"]
# allocations = "grants.csv"
# currency = "USD"
"""


def propose(found: Survey, connection: Connection, prefix: str) -> str:
    spans = f"{prefix}spans" if prefix else DEFAULT_INDEX
    inputs = {profile: list(indices) for profile, indices in found.indices.items()}
    if found.schedulers:
        inputs[SPANS] = list(dict.fromkeys([spans, *inputs[SPANS]]))
    sections = [
        _comment("One site, for `occupancy run --config FILE`. docs/site.md describes every key.")
        + _comment("The keys are the commands' options. Paths are relative to this file."),
        "".join(_top(found, connection)),
        *_collectors(found, spans),
        *_summaries(inputs, spans, prefix or "occupancy_"),
        _REPORT,
    ]
    return "\n".join(sections)


def _top(found: Survey, connection: Connection) -> Iterator[str]:
    address = connection.cluster().address
    if not connection.cloud_id:
        yield _setting("address", str(address))
    if address.login:
        yield _comment("Its login is left out. Give `user` and `password_file`.")
    for name, value, default in values_of(connection):
        if value == default or name == "address":
            continue
        if name in SECRETS:
            yield _comment(f"The secret is left out. Set {variable_of(name)}, or name a file that holds it:")
            yield _comment(_setting(f"{name}_file", f"{name}.secret"))
        else:
            yield _setting(name, str(value.absolute()) if isinstance(value, Path) else value)
    yield _comment("Reports and statements begin their days and months in this zone.")
    yield _setting("timezone", found.zone or "UTC")
    yield _comment("Each run tells Prometheus how it went, through node_exporter.")
    metrics = _setting("metrics_file", f"{found.metrics_folder or '/var/lib/node_exporter'}/occupancy.prom")
    yield metrics if found.metrics_folder else _comment(metrics)


def _collectors(found: Survey, spans: str) -> Iterator[str]:
    for kind, title in (("slurm", "Slurm"), ("htcondor", "HTCondor")):
        table = "[[collect]]\n" + _setting("kind", kind)
        if spans != DEFAULT_INDEX:
            table += _setting("output_index", spans)
        if kind in found.schedulers:
            yield _comment(found.schedulers[kind]) + table + _comment(_COLLECTED_WINDOW)
        else:
            yield _comment(found.troubles.get(kind, f"This host does not have {title}.")) + _comment(table)


def _summaries(inputs: dict[str, list[str]], spans: str, prefix: str) -> Iterator[str]:
    names: list[str] = []
    for profile, indices in inputs.items():
        for index in indices:
            stem = re.sub(r"[^a-z0-9]+", "_", index.removeprefix(prefix)).strip("_")
            stem = f"{stem}_usage" if names else "usage"
            names.append(name := f"{stem}_{len(names)}" if stem in names else stem)
            yield _summaries_table(name, profile, index, prefix + name)
    if not names:
        yield _comment(_summaries_table("usage", SPANS, spans, f"{prefix}usage").partition("\n")[2])


def _summaries_table(name: str, profile: str, index: str, output: str) -> str:
    settings = {"profile": profile, "input_index": index, "output_index": output}
    window = "Each run looks this far back for changes."
    if profile != SPANS:
        window += " Keep it within the time for which the records are kept."
    return "".join(
        [
            _comment(_SUMMARIES_OF[profile]),
            f"[summaries.{name}]\n",
            tomli_w.dumps(settings),
            _comment(window),
            _setting("after", "30d"),
            _comment("To keep old time by the day only, which takes less room:"),
            _comment(
                f'tiers = [{{ output_index = "{output}_daily", interval = "1d", prune_before = "400d" }}]'
            ),
        ]
    )


def _setting(name: str, value: object) -> str:
    return tomli_w.dumps({name: value})


def _comment(text: str) -> str:
    return "".join(f"# {printable(line).removeprefix('# ')}\n" for line in text.splitlines())
