"""The summaries note which records they were made from and how, so `itemize` need not be told."""

from os import fspath

from etl.cluster.connection import Connection
from etl.errors import UsageError
from etl.profile import Profile, is_built_in, load_profile
from etl.profile.files import built_in_names
from etl.records.source import RecordSource
from etl.statement.options import ItemizeOptions
from etl.summaries.cluster_store import ClusterStore
from etl.summaries.coverage import Derivation


def find_records(
    summaries: ClusterStore,
    options: ItemizeOptions,
    connection: Connection,
    apart: Connection | None,
    now: float,
) -> RecordSource:
    """Open the records. They are beside the summaries, unless they are `apart` or a URL says so."""
    noted = (coverage.derivation for coverage in summaries.coverages.values())
    # A coarser tier notes the finer one as its input.
    finer = set(summaries.finer_indices())
    derivation = next((own for own in noted if own and _name_of(own) not in finer), None)
    name = fspath(options.profile) if options.profile else _built_in_like(derivation)
    if not name:
        raise UsageError(
            f"{summaries.name} does not say which profile made it.",
            "Add the --profile that `occupancy summarize` has, and its -i as --input-index.",
        )
    profile = _with_filters(load_profile(name), options.filter, derivation)
    # The note's address is not followed: a login goes only where the user has sent it.
    usual = _name_of(derivation) if derivation else profile.input
    if options.input_index or apart:
        records = (apart or connection).open(options.input_index or usual, "--input-index")
    else:
        records = summaries.neighbour(usual).index
    return RecordSource(records, profile, now, is_built_in(name))


def _name_of(derivation: Derivation) -> str:
    return derivation.input.rpartition("/")[2]


def _built_in_like(derivation: Derivation | None) -> str | None:
    meanings = derivation.meanings if derivation else None
    return next((name for name in built_in_names() if load_profile(name).shape.meanings == meanings), None)


def _with_filters(profile: Profile, given: str | None, derivation: Derivation | None) -> Profile:
    for text in [given] if given else derivation.filters if derivation else ():
        if text not in profile.filters:
            profile = profile.with_filter(text)
    return profile
