"""A site turns the tables of its file into the options of the commands."""

import glob
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from etl.cluster.connection import Connection, Route
from etl.errors import UsageError
from etl.options import build, values_of
from etl.profile import is_built_in, load_profile
from etl.profile.files import built_in_names
from etl.report.asking.options import Question
from etl.rollup.options import Manner, Places, Subject, SummarizeOptions
from etl.site.file import Place, SiteFile, read_file
from etl.site.tables import Table, Values, beside, keys_of, overlaid
from etl.sources.delivery import Collecting
from etl.sources.htcondor import options as htcondor
from etl.sources.records.options import RecordsOptions
from etl.sources.slurm import options as slurm
from etl.statement.options import StatementOptions
from etl.supervision import Supervision
from etl.text import closest, did_you_mean
from etl.tiers.options import CoarsenOptions
from etl.timetext import parse_duration
from etl.zones import parse_zone


class Kind(NamedTuple):
    options: type
    define: Callable[[Any, Connection], Collecting]


def _define_records(options: RecordsOptions, connection: Connection) -> Collecting:
    from etl.sources.records.collect import define

    return define(options, connection)


KINDS = {
    "slurm": Kind(slurm.SlurmOptions, slurm.define),
    "htcondor": Kind(htcondor.HTCondorOptions, htcondor.define),
    "records": Kind(RecordsOptions, _define_records),
}


@dataclass(frozen=True)
class Retention:
    prune_before: Annotated[str | None, typer.Option()] = None


# An override that stood in the file would lift its protection on every run.
_BY_HAND = set(keys_of(Manner, but=["catch_up"]))
_TOP_KEYS = keys_of(Places, Supervision) | {"timezone": keys_of(Question)["timezone"]}
_SUMMARIES_KEYS = keys_of(SummarizeOptions, but=_BY_HAND)
_TIER_KEYS = keys_of(CoarsenOptions, Retention, but={"input_index", *keys_of(Manner, Places)})
_REPORT_KEYS = keys_of(StatementOptions, Question, Connection)
_ADVICE = {
    **dict.fromkeys(_REPORT_KEYS, "It goes under [report]."),
    **dict.fromkeys(_TIER_KEYS, "It goes in one of the `tiers` of a [summaries.NAME]."),
    **dict.fromkeys(_SUMMARIES_KEYS, "It goes under [summaries.NAME]."),
    **dict.fromkeys(_TOP_KEYS, "It goes above the first [table]."),
    **dict.fromkeys(_BY_HAND, "It is for one command, by hand. In the file it would hold for every run."),
}


@dataclass(frozen=True)
class Collector:
    kind: str
    table: Table


@dataclass(frozen=True)
class Summaries:
    name: str
    table: Table
    tiers: list[Table]
    """Each is coarsened from the one before it."""


@dataclass(frozen=True)
class Site:
    top: Table
    collectors: list[Collector]
    summaries: list[Summaries]
    report: Table | None
    variables: Mapping[str, Any]
    """These options count only where the file is silent."""
    flags: Mapping[str, Any]
    """These options win over the file."""

    def values(self, *tables: Mapping[str, Any]) -> Values:
        return overlaid(self.variables, self.top.values, *tables, self.flags)

    def collecting(self, collector: Collector) -> Collecting:
        # The site's zone is that of its reports, and its output is where the summaries go.
        shared = {name: value for name, value in self.values().items() if name in keys_of(Connection)}
        flags = {name: value for name, value in self.flags.items() if not name.startswith("output_")}
        kind, values = KINDS[collector.kind], overlaid(shared, collector.table.values, flags)
        if paths := values.get("file"):
            values["file"] = [type(path)(found) for path in paths for found in _matching(str(path))]
        return kind.define(build(kind.options, values), build(Connection, values))

    def summarizing(self, summaries: Summaries) -> SummarizeOptions:
        return build(SummarizeOptions, self.for_checking(summaries.name))

    def chosen(self, name: str | None) -> Summaries:
        by_name = {summaries.name: summaries for summaries in self.summaries}
        path = self.top.file.path
        if not by_name:
            raise UsageError(f"{path} has no [summaries.NAME].", "`occupancy init` prints a file with one.")
        if name is None:
            return self.summaries[0]
        if found := name if name in by_name else closest(name, by_name, likeness=1):
            return by_name[found]
        raise UsageError(
            f'{path} has no summaries "{name[:60]}".{did_you_mean(name, by_name)}',
            f"It has: {', '.join(by_name)}.",
        )

    def for_checking(self, name: str | None) -> Values:
        """Return the options of `summarize`, `doctor` and `verify`. No variable changes the subject."""
        subject = {name: default for name, _, default in values_of(Subject())}
        return self.values(subject, {"catch_up": True}, self.chosen(name).table.values)

    def for_reading(self, name: str | None, *, with_tiers: bool = True) -> Values:
        """Return the options of the commands that read the summaries and their tiers."""
        summaries = self.chosen(name)
        # A flag for the records, or for how to read them, does not move the summaries.
        routed = {name: value for name, value in self.flags.items() if name in keys_of(Connection)}
        with summaries.table.blamed(self.top, typed=self.flags):
            options = replace(self, flags=routed).summarizing(summaries)
            index, connection, is_beside = where_stored(options)
        subject, tiers = options.subject, [tier.values["output_index"] for tier in summaries.tiers]
        stored = {
            **{name: value for name, value, default in values_of(connection) if value != default},
            "index": ",".join([index, *tiers]) if with_tiers else index,
            **{name: getattr(subject, name) for name in ("profile", "input_index", "filter")},
            "records_connection": None if is_beside else options.places.connection,
        }
        unrouted = {name: value for name, value in self.variables.items() if name not in keys_of(Route)}
        zone = {name: value for name, value in self.top.values.items() if name == "timezone"}
        merged = overlaid(unrouted, zone, stored, self.report.values if self.report else {}, self.flags)
        # A flag that names no file, such as --rates "", takes the site's away.
        return {name: value for name, value in merged.items() if value not in (Path(), [Path()])}


def without_unmade_tiers(options: Values) -> Values:
    """Leave out of the options for reading each tier that no run has made yet. This asks the cluster."""
    from etl.records.families import is_there

    location, slash, names = options["index"].rpartition("/")
    fine, *tiers = names.split(",")
    connection = build(Connection, options)
    made = [tier for tier in tiers if is_there(connection.open(location + slash + tier))]
    return options | {"index": location + slash + ",".join([fine, *made])}


def where_stored(options: SummarizeOptions) -> tuple[str, Connection, bool]:
    """Return the output of `summarize`, the connection that reads it, and whether it is beside the input."""
    subject, connection, own = options.subject, options.places.connection, options.places.output
    records, output = subject.input_index, subject.output_index
    if records is None or output is None:
        profile = load_profile(subject.profile)
        records, output = records or profile.input, output or profile.output
    has_own_address = bool(own.address or own.cloud_id)
    if "/" in records and "/" not in output and not has_own_address:
        output = f"{records.rstrip('/').rpartition('/')[0]}/{output}"
    if not has_own_address:
        own = replace(own, address=connection.address, cloud_id=connection.cloud_id)
    theirs, ours = (
        Connection(route.address, route.cloud_id).open(index).cluster.address.nodes
        for route, index in ((connection, records), (own, output))
    )
    is_beside = ours <= theirs
    if is_beside and own == Route(own.address, own.cloud_id):
        return output, replace(connection, address=own.address, cloud_id=own.cloud_id), is_beside
    # As in `Connection.open_output`, the input lends its certificates, and never its login.
    if is_beside and not own.client_cert:
        own = replace(own, client_cert=connection.client_cert, client_key=connection.client_key)
    if not (own.ca_file or own.ca_fingerprint):
        fingerprint = connection.ca_fingerprint if is_beside else None
        own = replace(own, ca_file=connection.ca_file, ca_fingerprint=fingerprint)
    return output, replace(connection, **vars(own)), is_beside


def load_site(
    path: Path, variables: Mapping[str, Any] | None = None, flags: Mapping[str, Any] | None = None
) -> Site:
    file = read_file(path)
    top = Table.read(file, (), _TOP_KEYS, ("collect", "summaries", "report"), _ADVICE)
    report = (
        Table.read(file, ("report",), _REPORT_KEYS, advice=_ADVICE) if "report" in file.settings else None
    )
    with top.blamed():
        parse_zone(top.values.get("timezone", "UTC"))
    if report:
        _check_report(report)
    collectors = [_collector(top, place, own) for place, own in _listed(file.settings, (), "collect")]
    named = file.settings.get("summaries", {})
    if not isinstance(named, dict) or not all(isinstance(one, dict) for one in named.values()):
        raise file.error(("summaries",), "each index of summaries needs a name.", "Write [summaries.usage].")
    summaries = [_summaries(file, name, written) for name, written in named.items()]
    return Site(top, collectors, summaries, report, variables or {}, flags or {})


def _check_report(report: Table) -> None:
    from etl.report.asking.conditions import split_conditions
    from etl.report.asking.question import read_times

    with report.blamed():
        read_times(build(Question, report.values), int(time.time()))
        split_conditions(report.values.get("where", ()))
        parse_duration(build(StatementOptions, report.values).longest_job, "--longest-job")


def _listed(table: Values, place: Place, key: str) -> list[tuple[Place, Any]]:
    """One table may stand for a list of one."""
    written = table.get(key, [])
    if isinstance(written, list):
        return [((*place, key, position), one) for position, one in enumerate(written)]
    return [((*place, key), written)]


def _collector(top: Table, place: Place, written: Any) -> Collector:
    file = top.file
    typed = written.get("kind") if isinstance(written, dict) else None
    if not (kind := closest(str(typed).strip(), KINDS, likeness=1)):
        raise file.error(
            place if typed is None else (*place, "kind"),
            f"a collector needs a kind: {', '.join(KINDS)}.{did_you_mean(str(typed), KINDS)}",
            'Write [[collect]], and under it kind = "slurm".',
        )
    keys = keys_of(KINDS[kind].options, Connection, but=_BY_HAND)
    table = _with_paths(Table.read(file, place, keys, ["kind"], _ADVICE))
    is_unzoned = kind == "slurm" and "file" in table.values and "timezone" not in table.values
    if is_unzoned and parse_zone(top.values.get("timezone", "UTC")) is not UTC:
        raise file.error(
            (*place, "file"),
            "sacct's times name no zone, and the site's timezone is only that of its reports.",
            f'Add the zone of the files to this table: timezone = "{top.values["timezone"]}", or "UTC".',
        )
    return Collector(kind, table)


def _summaries(file: SiteFile, name: str, written: Values) -> Summaries:
    place = ("summaries", name)
    table = _with_paths(Table.read(file, place, _SUMMARIES_KEYS, ["tiers"], _ADVICE))
    tiers = [Table.read(file, own, _TIER_KEYS, advice=_ADVICE) for own, _ in _listed(written, place, "tiers")]
    for tier in tiers:
        if "/" in tier.values["output_index"]:
            raise file.error(tier.place, "a tier lives beside its summaries, so its output_index is no URL.")
    return Summaries(name, table, tiers)


def _with_paths(table: Table) -> Table:
    """Resolve the options that are declared as text, because they need not be paths."""
    values, folder = dict(table.values), table.file.folder
    if "profile" in values and not is_built_in(name := values["profile"]):
        path = beside(folder, name)
        is_misspelt = closest(name, built_in_names()) and "." not in name and not os.path.exists(path)
        values["profile"] = name if is_misspelt else str(path)
    if "file" in values:
        values["file"] = [type(path)(beside(folder, str(path))) for path in values["file"]]
    return replace(table, values=values)


def _matching(pattern: str) -> list[str]:
    """Expand wildcards, since no shell does. A pattern that matches nothing is left for the collector."""
    return [pattern] if glob.glob(glob.escape(pattern)) else sorted(glob.glob(pattern)) or [pattern]
