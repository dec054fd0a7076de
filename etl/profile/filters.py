"""This module finds the fields that a filter names. It only looks for `name:`; the cluster parses it."""

import re

# Phrases, ranges and regular expressions may hold colons, so they are matched too, and passed over.
_PARTS = re.compile(
    r"""  "(?:\\.|[^"\\])*" | [\[{][^\]}]*[\]}] | /(?:\\.|[^/\\])*/
        | (?P<name>(?:\\.|[^\s\\:"()\[\]{}/+\-!])(?:\\.|[^\s\\:"()\[\]{}/!])*)
          (?P<colon>\s*:\s*)?""",
    re.VERBOSE,
)


def fields_in_filter(query: str) -> list[str]:
    """Return the fields, without patterns such as `user.*` or the engine's own, such as `_index`."""
    names, follows_exists = [], False
    for part in _PARTS.finditer(query):
        if part["name"] and (part["colon"] or follows_exists):
            names.append(re.sub(r"\\(.)", r"\1", part["name"]))
        follows_exists = part["name"] == "_exists_"
    return [name for name in dict.fromkeys(names) if not name.startswith("_") and not set(name) & set("*?,")]
