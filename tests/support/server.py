"""A plain client for arranging and inspecting a server, which shares no code with the product."""

import json
import uuid

import urllib3

# Engines refuse a request line over 4 KB.
_NAMES_PER_REQUEST = 40


class Server:
    def __init__(self, url):
        self.url = url.rstrip("/")
        self._http = urllib3.PoolManager(retries=False, timeout=120)
        self._prefix = f"test-{uuid.uuid4().hex[:10]}"
        self._names = []

    def call(self, method, path, body=None, ok=(200, 201)):
        headers = {"content-type": "application/json"}
        if auth := urllib3.util.parse_url(self.url).auth:
            headers |= urllib3.make_headers(basic_auth=auth)
        data = body if body is None or isinstance(body, str) else json.dumps(body)
        response = self._http.request(method, self.url + path, body=data and data.encode(), headers=headers)
        assert response.status in ok, response.data[:2000]
        return json.loads(response.data) if response.data else None

    def name(self, label="index"):
        """An index name of this test's own; the index is deleted afterwards."""
        return self.name_as(f"{self._prefix}-{len(self._names)}-{label}")

    def name_as(self, name):
        self._names.append(name)
        return name

    def pattern(self, label):
        """Matches this test's indices that have the label."""
        return f"{self._prefix}-*-{label}"

    def target(self, name):
        return f"{self.url}/{name}"

    def create(self, properties=None, shards=1, label="source", **settings):
        name = self.name(label)
        settings = {"number_of_shards": shards, "number_of_replicas": 0, **settings}
        self.call("PUT", f"/{name}", {"settings": settings, "mappings": {"properties": properties or {}}})
        return name

    def load(self, name, documents):
        """`documents` is a dict by id, or a list, whose positions become the ids."""
        pairs = documents.items() if isinstance(documents, dict) else enumerate(documents)
        lines = "".join(
            f"{json.dumps({'index': {'_id': str(id)}})}\n{json.dumps(doc)}\n" for id, doc in pairs
        )
        answer = self.call("POST", f"/{name}/_bulk?refresh=true", lines)
        assert not answer["errors"], next(item for item in answer["items"] if "error" in item["index"])
        return name

    def remove(self, name, ids):
        lines = "".join(json.dumps({"delete": {"_id": str(id)}}) + "\n" for id in ids)
        assert not self.call("POST", f"/{name}/_bulk?refresh=true", lines)["errors"]

    def exists(self, name):
        return "error" not in self.call("GET", f"/{name}", ok=(200, 404))

    def hits(self, name, notes=False):
        self.call("POST", f"/{name}/_refresh")
        page = self.call("POST", f"/{name}/_search?scroll=1m", {"size": 5000, "version": True})
        found = []
        while page["hits"]["hits"]:
            found += page["hits"]["hits"]
            page = self.call("POST", "/_search/scroll", {"scroll": "1m", "scroll_id": page["_scroll_id"]})
        self.call("DELETE", "/_search/scroll", {"scroll_id": page["_scroll_id"]}, ok=(200, 404))
        return [hit for hit in found if notes or not hit["_id"].startswith("occupancy-note-")]

    def documents(self, name, notes=False):
        """Every document's source, by id. The notes among summaries are left out unless asked for."""
        return {hit["_id"]: hit["_source"] for hit in self.hits(name, notes)}

    def versions(self, name):
        return {hit["_id"]: hit["_version"] for hit in self.hits(name)}

    def clean_up(self):
        # Each request changes the cluster's state, which is slow. An alias is passed over, and goes with its
        # indices.
        for first in range(0, len(self._names), _NAMES_PER_REQUEST):
            names = ",".join(self._names[first : first + _NAMES_PER_REQUEST])
            self.call("DELETE", f"/{names}?ignore_unavailable=true")
