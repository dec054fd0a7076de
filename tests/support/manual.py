"""Runs the commands of a page of the manual, on indices of a test's own."""

import re
import shlex
from pathlib import Path

from tests.support.command import occupancy

DOCS = Path(__file__).parents[2] / "docs"


class Page:
    def __init__(self, name, server, folder):
        self.text = (DOCS / name).read_text()
        self.indices = {}
        """The test's name for each index that the page names."""
        self._server, self._folder = server, folder

    def index(self, name):
        return self.indices.setdefault(name, self._server.name(name))

    def section(self, heading):
        (text,) = re.findall(rf"^## {re.escape(heading)}\n(.*?)(?=^## |\Z)", self.text, re.M | re.S)
        return text

    def save_files(self):
        """Each is a block after a line that ends with its name: ... `rates.csv`:"""
        for name, content in re.findall(r"`([\w-]+\.\w+)`:\n\n```\w*\n(.*?)```", self.text, re.S):
            (self._folder / name).write_text(content)

    def run(self, heading):
        """The result of each `occupancy` line in the section's sh blocks. Each must exit 0."""
        blocks = "".join(re.findall(r"```sh\n(.*?)```", self.section(heading), re.S)).replace("\\\n", "")
        lines = [shlex.split(line, comments=True) for line in blocks.splitlines()]
        results = [self._run(words[1:]) for words in lines if words[:1] == ["occupancy"]]
        assert results, f"{heading} has no command"
        return results

    def _run(self, words):
        words = [",".join(map(self._local, word.split(","))) for word in words]
        saved_as = words[-1] if words[-2:-1] == [">"] else None
        env = {"OCCUPANCY_ADDRESS": self._server.url, "COLUMNS": "200"}
        result = occupancy(*(words[:-2] if saved_as else words), env=env)
        if saved_as:
            Path(saved_as).write_text(result.out)
        return result

    def _local(self, word):
        is_file = word.endswith((".toml", ".csv", ".xlsx", ".html"))
        return str(self._folder / word) if is_file else self.indices.get(word, word)


def line_of(result, first_cell):
    """The cells of the first line of a table that begins so, without its bars and sparklines."""
    line = next(line for line in result.out.splitlines() if line.startswith(first_cell))
    return re.sub(r"[━·▁-█]", "", line).split()
