"""These functions turn the ClassAds of HTCondor's own library into plain values."""

from collections.abc import Callable
from typing import Any

import classad2
import orjson

from etl.sources.htcondor.ads import Ad, lowered


def plain(ad: Any, keep: Callable[[dict[str, Any]], Ad] = lowered) -> Ad:
    """Return a ClassAd's values, with expressions evaluated. None stands for one that has no value.

    `keep` may be a Projection, which spares evaluating the others.
    """
    try:
        # Several times faster than asking for each attribute.
        values = keep(orjson.loads(ad.printJson()))
    except ValueError:
        return {name: _evaluate(ad, name) for name in keep(dict.fromkeys(ad))}
    for name, value in values.items():
        if type(value) is str and value.startswith("/Expr("):
            values[name] = _evaluate(ad, name)
    return values


def _evaluate(ad: Any, name: str) -> Any:
    try:
        value = ad.eval(name)
        if isinstance(value, classad2.ClassAd):
            # Not evaluated further: one that refers to itself would crash the library.
            return lowered(orjson.loads(value.printJson()))
    except (ValueError, RuntimeError, classad2.ClassAdException):
        # As for a string that is not UTF-8.
        return None
    return None if isinstance(value, classad2.Value) else value
