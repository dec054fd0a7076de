import base64

import pytest

from etl.cluster.target import Address, Node, parse_address, parse_cloud_id, parse_target
from etl.errors import UsageError

HOME = Address.of(Node("http", "home", 9200))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("jobs", "http://home:9200/jobs"),
        ("a-*, b", "http://home:9200/a-*,b"),
        ("remote:jobs", "http://home:9200/remote:jobs"),
        ("es:9201/jobs", "http://es:9201/jobs"),
        ("HTTP://ES/jobs/", "http://es:9200/jobs"),
        ("https://es/proxy/es/jobs", "https://es:443/proxy/es/jobs"),
        ("http://[::1]:9200/jobs", "http://[::1]:9200/jobs"),
        ("https://me:p%40ss@es:9243/jobs%2A", "https://es:9243/jobs*"),
    ],
)
def test_targets(text, expected):
    assert str(parse_target(text, HOME, "-i")) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "http://es:9200",
        "http://es:9200/",
        "es:9200",
        "ftp://es/jobs",
        "http://es:port/jobs",
        "http://es/jobs?pretty",
        "a,,b",
        "..",
        "http://es..example/jobs",
        "jobs\udcff",
        "jobs\N{ZERO WIDTH SPACE}",
        "http://me:hunter2/x@es/jobs",
        "http://me:hunter2#@es/jobs",
    ],
)
def test_bad_targets_are_refused_without_repeating_them(text):
    with pytest.raises(UsageError, match="-i") as refusal:
        parse_target(text, HOME, "-i")
    assert "hunter2" not in str(refusal.value)


def test_cloud_id():
    cloud_id = "lab:" + base64.b64encode(b"cloud.example:9243$abc$def").decode()
    assert str(parse_cloud_id(cloud_id, "--cloud-id")) == "https://abc.cloud.example:9243"
    with pytest.raises(UsageError, match="not a Cloud ID"):
        parse_cloud_id("lab", "--cloud-id")


@pytest.mark.parametrize(
    ("typed", "nodes"),
    [
        ("b:1, a,", "http://a:9200,http://b:1"),
        ("https://ops:x,y@a:1,b", "https://a:1,https://b:443"),
        ("https://ops:x@a/es,https://ops:x@b/es", "https://a:443/es,https://b:443/es"),
        ("https://a/one,path", "https://a:443/one%2Cpath"),
        ("[::1]:1,[::2]:2,[::1]:1", "http://[::1]:1,http://[::2]:2"),
    ],
)
def test_an_address_may_list_nodes(typed, nodes):
    assert str(parse_address(typed, "-a")) == nodes


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("https://a,http://b", "mixes"),
        ("http://u:1@a,http://u:2@b", "several logins"),
        ("a," * 101, "over 100"),
        (",", "not the address"),
    ],
)
def test_a_list_of_nodes_that_contradicts_itself_is_refused(typed, message):
    with pytest.raises(UsageError, match=message):
        parse_address(typed, "-a")
