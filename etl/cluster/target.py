"""An address names the nodes of a cluster, and a target names an index there."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from etl.errors import UsageError
from etl.log import hide

DEFAULT_ADDRESS = "http://localhost:9200"
MOST_NODES = 100
_ENGINE_PORT = 9200
# A password or a path may hold commas too. After a path, only a scheme begins another node.
_NODE = re.compile(
    r"(?=[^,])\s*(?P<scheme>\w+://)?(?P<login>[^/]*@)?(?P<place>[^,/]*(?:/(?:(?!,\s*\w+://).)*)?)"
)
_FORM = "Write it as http://HOST:9200. In a password, percent-encode the characters / ? # [ and ]."


class Node(NamedTuple):
    scheme: str
    host: str
    port: int
    prefix: str = ""

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}{self.prefix}"


@dataclass(frozen=True)
class Address:
    nodes: frozenset[Node]
    login: tuple[str, str] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def of(cls, node: Node) -> "Address":
        return cls(frozenset([node]))

    def __str__(self) -> str:
        return ",".join(map(str, sorted(self.nodes)))


@dataclass(frozen=True)
class Target:
    address: Address
    index: str

    def __str__(self) -> str:
        return f"{self.address}/{self.index}"


def index_path(index: str, endpoint: str = "") -> str:
    return f"/{quote(index, safe=',*:')}{'/' if endpoint else ''}{endpoint}"


def parse_address(text: str, option: str) -> Address:
    """Read a comma list of `[scheme://][user:password@]host[:port][/prefix]`.

    A node with no scheme has the first one's. No message repeats the text, which may hold a secret.
    """
    written = list(_NODE.finditer(_printable(text, option).rstrip(", ")))
    if len(written) > MOST_NODES:
        raise UsageError(f"{option} names over {MOST_NODES} nodes.")
    scheme = (written and written[0]["scheme"]) or "http://"
    urls = [(node["scheme"] or scheme) + (node["login"] or "") + node["place"] for node in written]
    nodes, logins = zip(*(_parse_node(url, option) for url in urls or [scheme]), strict=True)
    if len({node.scheme for node in nodes}) > 1:
        raise UsageError(f"{option} mixes http:// and https://.", "Give every node the same scheme.")
    if len(set(logins) - {None}) > 1:
        raise UsageError(f"{option} holds several logins.", "Give one, with --user and --password.")
    return Address(frozenset(nodes), next(filter(None, logins), None))


def without_logins(text: str) -> str:
    """Return an address or a target as it was typed, but for any user and password."""
    return _NODE.sub(lambda node: node[0].replace(node["login"] or "", "", 1), text)


def _parse_node(text: str, option: str) -> tuple[Node, tuple[str, str] | None]:
    try:
        url = urlsplit(text.strip())
        port = url.port
        (url.hostname or "").encode("idna")
    except ValueError:
        raise UsageError(f"{option} has a bad host or port.", _FORM) from None
    if url.scheme not in ("http", "https"):
        raise UsageError(f"{option} must start with http:// or https://.", _FORM)
    if not url.hostname or " " in url.hostname or url.query or url.fragment or "@" in url.path:
        raise UsageError(f"{option} is not the address of a cluster.", _FORM)
    login = None
    if url.username is not None:
        login = (unquote(url.username), unquote(url.password or ""))
        hide(login[1])
    # As in the predecessor's client: plain HTTP with no port means the engine's own.
    default_port = 443 if url.scheme == "https" else _ENGINE_PORT
    prefix = quote(url.path.rstrip("/"), safe="/%")
    return Node(url.scheme, url.hostname, port or default_port, prefix), login


def parse_cloud_id(cloud_id: str, option: str) -> Address:
    from elastic_transport import client_utils

    try:
        found = client_utils.parse_cloud_id(cloud_id.strip()).es_address
    except ValueError:
        found = None
    if not found:
        raise UsageError(f"{option} is not a Cloud ID.", "Copy it whole, from the deployment's page.")
    return Address.of(Node("https", *found))


def parse_target(text: str, home: Address, option: str) -> Target:
    """Read `URL/index`, or a bare index name, which lives at `home`."""
    text = _printable(text, option).rstrip("/")
    location, slash, index = text.rpartition("/")
    if location.endswith(":/") or (not slash and text.rpartition(":")[2].isdigit() and ":" in text):
        raise UsageError(f"{option} names a cluster but no index.", "Write it as http://HOST:9200/INDEX.")
    address = parse_address(location, option) if slash else home
    names = [name.strip() for name in (unquote(index) if slash else index).split(",")]
    if not all(names) or any(name in (".", "..") or set(name) & set(' "\\/?#|<>@') for name in names):
        raise UsageError(
            f"{option} does not end in an index name.",
            'Names are not empty, and hold no space and none of " \\ / ? # | < > @.',
        )
    return Target(address, ",".join(names))


def require_single_index(target: Target, option: str) -> None:
    """Refuse a name that cannot be written to."""
    name = target.index
    if set(name) & set("*,:") or name[0] in "_-+":
        raise UsageError(f'{option} "{name}" must name one index, not a pattern or a list.')
    if name != name.lower():
        raise UsageError(f'{option} "{name}": index names are lower case.', f'Use "{name.lower()}".')


def _printable(text: str, option: str) -> str:
    if not text.strip().isprintable():
        raise UsageError(f"{option} holds an invisible character, or bytes that are not UTF-8.")
    return text.strip()
