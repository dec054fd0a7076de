"""The ways in which a site stores its records, and lets them expire."""

import json
from collections import defaultdict

from tests.support.cron import DAY, MIDNIGHT
from tests.support.oracle import stamp

BY_START, BY_END, ROLLOVER, DATA_STREAM, ONE_INDEX = LAYOUTS = (
    *("daily by start", "daily by end", "rollover", "data stream", "one index"),
)
FOR_UPDATES = (BY_START, ONE_INDEX)
"""Only these keep a document in one place while it is updated."""


class Storage:
    def __init__(self, server, layout, retention, mapping):
        self.layout, self.retention = layout, retention
        self._server, self._name = server, server.name("records")
        self.pattern = self._name if layout == DATA_STREAM else f"{self._name}*"
        self.homes = {}
        """The index of each document that is there, with the time from which its age is counted."""
        self._week = None
        template = {"settings": {"number_of_replicas": 0}, "mappings": {"properties": mapping or {}}}
        stream = {"data_stream": {}} if layout == DATA_STREAM else {}
        body = {"index_patterns": [f"{self._name}*"], "template": template, **stream}
        server.call("PUT", f"/_index_template/{self._name}", body)
        server.call("PUT", f"/_data_stream/{self._name}" if stream else f"/{self._name}")

    def put(self, documents, now):
        """Each document comes with its id, start and end."""
        week, lines, ages = now // (7 * DAY), [], []
        if self.layout == DATA_STREAM and week != self._week:
            self._server.call("POST", f"/{self._name}/_rollover")
        self._week = week
        for id, document, start, end in documents:
            label = {BY_START: start // DAY, BY_END: end // DAY, ROLLOVER: week}.get(self.layout)
            index = self._name if label is None else f"{self._name}-{label}"
            if self.layout == DATA_STREAM:
                lines += [
                    {"create": {"_index": index, "_id": id}},
                    document | {"@timestamp": stamp(MIDNIGHT + now)},
                ]
            else:
                lines += [{"index": {"_index": index, "_id": id}}, document]
            days = {BY_START: start // DAY + 1, BY_END: end // DAY + 1, ONE_INDEX: end / DAY}
            ages.append(days.get(self.layout, 7 * (week + 1)) * DAY)
        for item, age in zip(self._send(lines), ages, strict=True):
            self.homes[item["_id"]] = item["_index"], age

    def remove(self, ids):
        self._send([{"delete": {"_index": self.homes.pop(id)[0], "_id": id}} for id in ids])

    def expire(self, now):
        by_index = defaultdict(list)
        for id, (index, age) in self.homes.items():
            if age <= now - self.retention:
                by_index[index].append(id)
        for index, ids in by_index.items():
            if self.layout == ONE_INDEX:
                self.remove(ids)
            else:
                self._server.call("DELETE", f"/{index}")
                self.homes = {id: home for id, home in self.homes.items() if home[0] != index}

    def clean_up(self):
        path = f"/_data_stream/{self._name}" if self.layout == DATA_STREAM else f"/{self._name}*"
        self._server.call("DELETE", path)
        self._server.call("DELETE", f"/_index_template/{self._name}")

    def _send(self, lines):
        if not lines:
            return []
        answer = self._server.call(
            "POST", "/_bulk?refresh=true", "".join(f"{json.dumps(line)}\n" for line in lines)
        )
        assert not answer["errors"], answer
        return [result for item in answer["items"] for result in item.values()]
