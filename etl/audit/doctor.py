"""These checks look for what would make the numbers wrong or a run fail. None of them changes anything."""

from collections.abc import Callable, Iterator
from functools import partial

from etl.audit import input_checks, output_checks
from etl.audit.advice import CommandLine
from etl.audit.diagnosis import Diagnosis, Findings, Verdict
from etl.errors import OccupancyError
from etl.rollup.job import RecordJob

Check = Callable[[RecordJob], Findings]


def examine(job: RecordJob, command_line: CommandLine) -> Iterator[Diagnosis]:
    """A check that depends on one which has found a fault is left out."""
    try:
        index = job.source.mapped.index
    except OccupancyError as error:
        yield Diagnosis(Verdict.FAULT, "input", str(error))
        return
    yield Diagnosis(Verdict.OK, "input", f"{index} answers, and may be read.")

    def run(checks: dict[str, Check]) -> Iterator[Diagnosis]:
        for name, check in checks.items():
            try:
                yield from (Diagnosis(verdict, name, message) for verdict, message in check(job))
            except OccupancyError as error:
                yield Diagnosis(Verdict.FAULT, name, str(error))

    yield from (of_types := list(run({"field types": input_checks.field_types})))
    can_roll_up = _is_sound(of_types)
    if can_roll_up:
        yield from run(
            {
                "fractions": input_checks.fractions,
                "rollup": input_checks.rollup,
                "long keys": input_checks.long_keys,
                "values": input_checks.values,
                "indices": input_checks.closed_indices,
                "duplicates": input_checks.duplicates,
                "freshness": input_checks.freshness,
                "cache": input_checks.cache,
            }
        )
    yield from (of_output := list(run({"output": output_checks.output})))
    if can_roll_up and _is_sound(of_output):
        yield from run({"history": partial(output_checks.history, command_line=command_line)})


def _is_sound(diagnoses: list[Diagnosis]) -> bool:
    return all(diagnosis.verdict is not Verdict.FAULT for diagnosis in diagnoses)
