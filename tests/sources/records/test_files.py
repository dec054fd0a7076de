"""Files of records, as spreadsheets and programs save them."""

import gzip

import pytest

from etl.errors import UsageError
from etl.sources.records.files import LONGEST_LINE, open_records


def read(tmp_path, content, expected=()):
    path, bad = tmp_path / "records", []
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with open_records(str(path), lambda *fault: bad.append(fault), expected) as file:
        headings = [file.heading_of(name) for name in ("id", "start_time")]
        return [[document.get(name) for name in headings] for _, document in file.documents], bad


@pytest.mark.parametrize("expected", [(), ("id", "start_time")])
@pytest.mark.parametrize(
    "content",
    [
        "id,start_time\na,1\nb,2\n",
        "\ufeffsep=;\r\nID;Start Time (UTC)\r\na;1\r\n;\r\nb;2\r\nTotal;3\r\n",
        "Trips, March\n\nstart-time\tid\tnote\n1\ta\tx\n2\tb\n",
        'Trips,,\nid,start_time,note\na,1,"two\nlines"\n\ufeffid,start_time,note\nb,2,\n',
        '{"id": "a", "start_time": "1"}\n\n{"_source": {"id": "b", "start_time": "2"}}',
        "#separator \\x09\n#fields\tid\tstart_time\n#types\tstring\ttime\na\t1\nb\t2\n#close\t9\n",
        "version id start-time end action\n2 a 1 3 ACCEPT\n2 b 2 3 REJECT\n",
        "Meeting,Topic,Host\n86,Intro,ann\n\nid,start_time,guest\na,1,No\nb,2,No\n",
        # The bytes hold the time, and each worker must collect the same names.
        pytest.param(gzip.compress(b"id|start_time\ra|1\rb|2\r"), id="gzip"),
    ],
)
def test_the_same_documents_however_they_were_saved(tmp_path, content, expected):
    assert read(tmp_path, content, expected) == ([["a", "1"], ["b", "2"]], [])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("id,start_time\na,1\nb,2,3\n", "more cells than the header"),
        ('id,start_time\na,1\nb,"2\nc,3\n', "quote is not closed"),
        ('{"id": "a", "start_time": "1"}\n\n{"id": "b", "sta', "not JSON"),
        ('{"id": "a", "start_time": "1"}\n\n[1]', "not a JSON object"),
    ],
)
def test_a_bad_line_is_named_and_the_rest_is_read(tmp_path, content, reason):
    documents, [(line, said)] = read(tmp_path, content, ["id"])
    assert (documents, line) == ([["a", "1"]], 3)
    assert reason in said


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param("id\n" + "x" * (LONGEST_LINE + 1) + "\n", "line 2: it is longer than", id="long"),
        pytest.param("id,start_time\n" + "x," * 6000, "more than 5,000 columns", id="wide"),
        ("id,start_time\n".encode("utf-16"), "CSV UTF-8"),
        ('[{"id": 1}]', "jq -c"),
        ("a,2026-03-01 10:00\nb,2026-03-01 11:00\n", 'no header: line 1 has the value "2026-03-01 10:00"'),
        ("2 a 1772359200 1772359260 ACCEPT\n", "no header"),
        ("id,Start time,START_TIME\n", 'two columns "start_time"'),
    ],
)
def test_a_file_that_cannot_be_read_is_refused(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, content, ["id"])
