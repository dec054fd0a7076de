"""A site's settings, from one TOML file."""

import math
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from etl.errors import UsageError
from etl.toml import read_toml

DEFAULT_PATH = Path("/etc/occupancy/jobinfo.toml")
_HIGHEST = {"timeout_seconds": 86400, "cpu_percent": 100, "memory_percent": 100, "headroom_percent": 1000}


@dataclass(frozen=True)
class SlurmSettings:
    timeout_seconds: float = 30


@dataclass(frozen=True)
class HintSettings:
    min_seconds: float = 180
    ignored_partitions: tuple[str, ...] = ("gpu", "gpushort", "lab")
    cpu_percent: float = 75
    memory_percent: float = 75
    unused_gib_per_core: float = 1.5
    more_help: str = ""


@dataclass(frozen=True)
class SuggestionSettings:
    headroom_percent: float = 25


@dataclass(frozen=True)
class GpuSettings:
    url: str = ""
    query: str = '100 * occupancy_node_gpu_utilization_ratio{instance=~"$node([.:].*)?"}'
    timeout_seconds: float = 5


@dataclass(frozen=True)
class Settings:
    slurm: SlurmSettings = SlurmSettings()
    hints: HintSettings = HintSettings()
    suggestions: SuggestionSettings = SuggestionSettings()
    gpu: GpuSettings = GpuSettings()


def load(given: Path | None) -> Settings:
    """The default file may be absent; one that was named may not."""
    path = given or DEFAULT_PATH
    try:
        _, table = read_toml(path, f"the settings file {path}", "examples/jobinfo.toml has every setting.")
        return _build(Settings(), table, "")  # type: ignore[no-any-return]
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not given:
            return Settings()
        raise UsageError(f"cannot read the settings file {path}: {error.strerror}.") from None
    except ValueError as error:
        raise UsageError(f"cannot use the settings file {path}: {error}.") from None


def _build(defaults: Any, table: dict[str, Any], prefix: str) -> Any:
    known = [field.name for field in fields(defaults)]
    chosen = {}
    for written, value in table.items():
        key = written.lower().replace("-", "_")
        if key not in known:
            raise ValueError(
                f'"{prefix}{written}" is not a setting; the choices there are {", ".join(known)}'
            )
        chosen[key] = _check(getattr(defaults, key), value, key, prefix + key)
    return type(defaults)(**chosen)


def _check(default: Any, value: Any, key: str, name: str) -> Any:
    if isinstance(default, str):
        if not isinstance(value, str):
            raise ValueError(f"{name} must be text in quotes")
        if key == "url" and value and not value.startswith(("http://", "https://")):
            raise ValueError(f"{name} must start with http:// or https://")
        return value
    if isinstance(default, tuple):
        if not (isinstance(value, list) and all(isinstance(item, str) for item in value)):
            raise ValueError(f'{name} must be a list of names, such as ["gpu"]')
        return tuple(value)
    if isinstance(default, int | float):
        highest = _HIGHEST.get(key, math.inf)
        if (
            type(value) not in (int, float)
            or not 0 <= value <= highest
            or (key == "timeout_seconds" and not value)
        ):
            raise ValueError(
                f"{name} must be a positive number" + (f", at most {highest}" if key in _HIGHEST else "")
            )
        if key.endswith("_percent") and 0 < value < 1:
            raise ValueError(f"{name} is a percentage: write {value * 100:g}, not {value}")
        return value
    if not isinstance(value, dict):
        raise ValueError(f"{name} must be a table, as in [{name}]")
    return _build(default, value, f"{name}.")
