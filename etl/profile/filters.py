"""Which fields a filter names. The cluster parses the query string; this only looks for `name:`."""

import re

# Phrases, ranges and regular expressions may hold colons, so they are matched too, and passed over.
_PARTS = re.compile(
    r"""  "(?:\\.|[^"\\])*" | [\[{][^\]}]*[\]}] | /(?:\\.|[^/\\])*/
        | (?P<name>(?:\\.|[^\s\\:"()\[\]{}/+\-!])(?:\\.|[^\s\\:"()\[\]{}/!])*)
          (?P<colon>\s*:\s*)?""",
    re.VERBOSE,
)


def fields_in_filter(query: str) -> list[str]:
    """Without patterns such as `user.*`, and the engine's own fields such as `_index`."""
    names, follows_exists = [], False
    for part in _PARTS.finditer(query):
        if part["name"] and (part["colon"] or follows_exists):
            names.append(re.sub(r"\\(.)", r"\1", part["name"]))
        follows_exists = part["name"] == "_exists_"
    return [name for name in dict.fromkeys(names) if not name.startswith("_") and not set(name) & set("*?,")]
