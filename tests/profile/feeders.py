"""Each feeder tells of the same made-up lifetimes, in the fields and spellings of a real producer.

A feeder's docstring names the definition that it was written from. `asks` is the flag that a draft should ask
for, and `answer` what a user would then give.
"""

import random
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tests.support.glideins import HOUR, T0

DATE, LONG, KEYWORD = {"type": "date"}, {"type": "long"}, {"type": "keyword"}
CHICAGO = "America/Chicago"


class Life(NamedTuple):
    n: int
    start: int
    seconds: int

    @property
    def end(self):
        return self.start + self.seconds


_rng = random.Random(23)
LIVES = [Life(n, T0 + _rng.randrange(2 * HOUR), 60 * _rng.randrange(1, 50)) for n in range(40)]


class Feeder(NamedTuple):
    tell: Callable
    mapping: dict | None = None
    file: str | None = None
    asks: str | None = None
    answer: tuple = ()
    bytes_in: str | None = None
    """Each lifetime has 300 of this total."""

    @property
    def documents(self):
        return [document for life in LIVES for document in self.tell(life)]


FEEDERS = {}


def feeder(**facts):
    return lambda tell: FEEDERS.setdefault(tell.__name__, Feeder(tell, **facts))


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def local(seconds, form="%Y-%m-%d %H:%M:%S"):
    return datetime.fromtimestamp(seconds, ZoneInfo(CHICAGO)).strftime(form)


def shipped(seconds):
    return {"created": iso(seconds + 2 * HOUR), "ingested": iso(seconds + 2 * HOUR + 3)}


# Flows


@feeder(bytes_in="network.bytes")
def packetbeat_flows(life):
    """Beats, packetbeat/flows/worker.go: a flow is reported again and again, with its counts so far."""
    for part in (1, 2, 3):
        now, is_over = life.start + life.seconds * part // 3, part == 3
        event = {"start": iso(life.start), "end": iso(now), "duration": (now - life.start) * 10**9}
        event |= {"dataset": "flow", "action": "network_flow", "type": ["connection", "end"][: 1 + is_over]}
        yield {
            "@timestamp": iso(now + 4),
            "event": event,
            "flow": {"id": f"EQQA{life.n}", "final": is_over},
            "source": {"ip": f"10.0.0.{life.n % 4}", "port": 40000 + life.n},
            "network": {"bytes": 100 * part, "transport": "tcp"},
        }


@feeder(bytes_in="orig_bytes")
def zeek_connections(life):
    """Zeek's conn.log. Dynamic mapping makes `ts` a float, which rounds it by a minute."""
    ends = {"id.orig_h": "10.0.0.1", "id.orig_p": 40000 + life.n, "id.resp_h": "10.0.0.2", "id.resp_p": 443}
    yield {
        "ts": float(life.start),
        "uid": f"C{life.n}",
        **ends,
        "duration": float(life.seconds),
        "orig_bytes": 300,
    }
    yield {"ts": float(life.end), "uid": f"D{life.n}", **ends, "conn_state": "S0"}


@feeder(bytes_in="flow.bytes_toserver")
def suricata_flows(life):
    """Suricata's EVE log, in which an alert has the start of its flow too."""
    common = {"flow_id": 7 * 10**14 + life.n, "proto": "TCP"}
    flow = {"start": iso(life.start), "end": iso(life.end), "age": life.seconds, "bytes_toserver": 300}
    yield {"timestamp": iso(life.end + 60), "event_type": "flow", **common, "flow": flow}
    alerted = {"start": iso(life.start), "bytes_toserver": 60}
    yield {"timestamp": iso(life.start + 1), "event_type": "alert", **common, "flow": alerted}


@feeder(file="flows.csv", bytes_in="bytes")
def vpc_flow_logs(life):
    """The default format of Amazon's VPC flow logs."""
    ends = {"srcaddr": "10.0.0.1", "dstaddr": "10.0.0.2", "srcport": 40000 + life.n, "dstport": 443}
    head = {"version": 2, "account-id": 123456789012, "interface-id": f"eni-{life.n % 3}"}
    yield {
        **head,
        **ends,
        "packets": 3,
        "bytes": 300,
        "start": life.start,
        "end": life.end,
        "action": "ACCEPT",
    }


@feeder(
    asks="--duration-unit",
    answer=("--end=@timestamp", "--duration=last_switched - first_switched", "--duration-unit=ms"),
    bytes_in="in_bytes",
)
def netflow_v9(life):
    """NetFlow 9 counts milliseconds of uptime. After 19 days, those look like seconds since 1970."""
    booted = T0 - 19 * 86400
    uptimes = {"first_switched": (life.start - booted) * 1000, "last_switched": (life.end - booted) * 1000}
    yield {"@timestamp": iso(life.end), **uptimes, "in_bytes": 300, "l4_src_port": 40000 + life.n}


# Firewalls and VPNs


@feeder(bytes_in="sentbyte")
def fortigate_vpn(life):
    """FortiOS's VPN events: a tunnel goes up, gives statistics, and goes down."""
    common = {
        "subtype": "vpn",
        "tunnelid": 900 + life.n,
        "user": f"user{life.n % 5}",
        "tunneltype": "ssl-tunnel",
    }
    for time, action, logid in [
        (life.start, "up", 39947),
        (life.start + 30, "stats", 39949),
        (life.end, "down", 39948),
    ]:
        counts = (
            {"duration": time - life.start, "sentbyte": 300 if action == "down" else 9}
            if action != "up"
            else {}
        )
        yield {
            "eventtime": time * 10**9,
            "logid": f"01010{logid}",
            "action": f"tunnel-{action}",
            **common,
            **counts,
        }


@feeder(file="detail.jsonl", bytes_in="Acct-Input-Octets")
def radius_accounting(life):
    """RADIUS accounting, with interim updates."""
    common = {
        "Acct-Session-Id": f"4D2B{life.n:04X}",
        "User-Name": f"user{life.n % 5}",
        "NAS-Port": life.n % 2,
    }
    yield {"Event-Timestamp": iso(life.start), "Acct-Status-Type": "Start", **common}
    for time, kind, octets in [(life.start + 30, "Interim-Update", 9), (life.end, "Stop", 300)]:
        counts = {"Acct-Session-Time": time - life.start, "Acct-Input-Octets": octets}
        yield {"Event-Timestamp": iso(time), "Acct-Status-Type": kind, **common, **counts}


@feeder()
def ecs_logins(life):
    """The Elastic Common Schema's authentication events. A user first mistypes the password."""
    user = {"name": f"user{life.n}"}
    for time, action, outcome in [
        (life.start - 9, "login", "failure"),
        (life.start, "login", "success"),
        (life.end, "logout", "success"),
    ]:
        event = {"action": action, "outcome": outcome, "id": f"{life.n}-{time}", **shipped(time)}
        yield {"@timestamp": iso(time), "event": event, "user": user, "host": {"name": f"vpn{life.n % 2}"}}


@feeder(asks="--end", answer=("--end=@timestamp", "--duration=event.duration"))
def ecs_firewall(life):
    """A firewall in the Elastic Common Schema, which stamps a session when it is over."""
    event = {"category": ["network"], "duration": life.seconds * 10**9, **shipped(life.end)}
    yield {"@timestamp": iso(life.end), "event": event, "observer": {"type": "firewall"}}


# Traces


@feeder(mapping={"startTime": LONG, "startTimeMillis": DATE | {"format": "epoch_millis"}, "duration": LONG})
def jaeger_spans(life):
    """Jaeger's span for Elasticsearch, in its dbmodel package."""
    times = {
        "startTime": life.start * 10**6,
        "startTimeMillis": life.start * 1000,
        "duration": life.seconds * 10**6,
    }
    yield {"traceID": f"t{life.n // 4}", "spanID": f"s{life.n}", "operationName": "GET", **times}


@feeder()
def data_prepper_spans(life):
    """OpenTelemetry's spans from Data Prepper, each of which also has the times of its whole trace."""
    times = {"startTime": iso(life.start), "endTime": iso(life.end), "durationInNanos": life.seconds * 10**9}
    group = {"endTime": iso(T0 + 4 * HOUR), "durationInNanos": 4 * HOUR * 10**9, "statusCode": 0}
    yield {"traceId": "t", "spanId": f"s{life.n}", "serviceName": "cart", **times, "traceGroupFields": group}


@feeder()
def otel_exporter_spans(life):
    """The OpenTelemetry Collector's Elasticsearch exporter, otelserializer/traces.go."""
    ids = {"trace_id": f"t{life.n // 4}", "span_id": f"s{life.n}"}
    yield {"@timestamp": iso(life.start), **ids, "kind": "Server", "duration": life.seconds * 10**9}


@feeder()
def elastic_apm(life):
    """Elastic APM's exported fields. A transaction has spans inside it."""
    transaction = {"id": f"x{life.n}", "duration": {"us": life.seconds * 10**6}}
    yield {"@timestamp": iso(life.start), "timestamp": {"us": life.start * 10**6}, "transaction": transaction}
    yield {
        "@timestamp": iso(life.start + 1),
        "transaction": {"id": f"x{life.n}"},
        "span": {"duration": {"us": 900}},
    }


# Calls


@feeder(file="Master.csv", asks="--timezone", answer=(f"--timezone={CHICAGO}",))
def asterisk_cdr(life):
    """The columns of Asterisk's cdr_pgsql and cdr_mysql."""
    parties = {"src": 100 + life.n % 7, "dst": 5550100 + life.n, "channel": f"SIP/a-{life.n:08x}"}
    lengths = {"duration": life.seconds, "billsec": (life.seconds - 12) * (life.n % 4 > 0)}
    yield {"calldate": local(life.start), **parties, **lengths, "uniqueid": f"{life.start}.{life.n}"}


# CI and batch jobs


@feeder()
def gitlab_jobs(life):
    """GitLab's jobs API. A job that was cancelled in the queue has an end, and no start."""
    common = {"created_at": iso(life.start - 300), "pipeline": {"id": life.n // 4}, "stage": "test"}
    times = {
        "started_at": iso(life.start),
        "finished_at": iso(life.end),
        "artifacts_expire_at": iso(life.end + 9**6),
    }
    yield {"id": life.n, **common, **times, "duration": life.seconds + 0.0, "queued_duration": 300.0}
    if life.n % 5 == 0:
        yield {
            "id": 100 + life.n,
            **common,
            "started_at": None,
            "finished_at": iso(life.start),
            "duration": None,
        }


@feeder()
def jenkins_builds(life):
    """Jenkins's JSON API for a build."""
    times = {"timestamp": life.start * 1000, "duration": life.seconds * 1000, "estimatedDuration": 600_000}
    yield {"number": life.n, "building": False, "result": "SUCCESS", **times}


@feeder(asks="--start", answer=("--start=run_started_at", "--end=updated_at"))
def github_runs(life):
    """GitHub's workflow runs have no end, but the time of their last change."""
    times = {
        "created_at": iso(life.start - 300),
        "run_started_at": iso(life.start),
        "updated_at": iso(life.end),
    }
    yield {"id": life.n, "run_attempt": 1, "status": "completed", **times}


@feeder(asks="--duration-unit", answer=("--duration-unit=s",))
def standard_workload(life):
    """The Standard Workload Format, with the submit time counted from 1970."""
    wait = 2 * HOUR + life.n
    yield {
        "job_number": life.n,
        "submit_time": life.start - wait,
        "wait_time": wait,
        "run_time": life.seconds,
    }


# Tickets, bookings and trips


@feeder()
def zammad_tickets(life):
    """Zammad's table of tickets."""
    times = {"created_at": life.start, "first_response_at": life.start + 30, "close_at": life.end}
    times |= {
        "last_close_at": life.end,
        "updated_at": life.end + 900,
        "close_escalation_at": life.start + 9**5,
    }
    minutes = {"first_response_in_min": 1, "close_in_min": life.seconds // 60}
    yield {
        "id": life.n,
        "group_id": life.n % 3,
        **minutes,
        **{name: iso(time) for name, time in times.items()},
    }


@feeder(file="entries.csv")
def mrbs_bookings(life):
    """The Meeting Room Booking System's table mrbs_entry, whose `timestamp` is the last change."""
    times = {"start_time": life.start, "end_time": life.end, "timestamp": local(T0 - 9**5 + life.n)}
    yield {"id": life.n, **times, "entry_type": 0, "room_id": life.n % 4, "create_by": f"user{life.n % 5}"}


@feeder(file="tripdata.csv", asks="--timezone", answer=(f"--timezone={CHICAGO}",))
def divvy_trips(life):
    """The trip files of Divvy and Citi Bike."""
    places = {"start_station_id": 31000 + life.n % 4, "end_station_id": 31000 + life.n % 3, "start_lat": 41.9}
    times = {"started_at": local(life.start), "ended_at": local(life.end)}
    yield {"ride_id": f"E07{life.n}F", "rideable_type": "classic_bike", **times, **places}


@feeder(file="yellow.csv", asks="--date-order", answer=(f"--timezone={CHICAGO}", "--date-order=mdy"))
def taxi_trips(life):
    """The columns of New York's yellow taxi trips, with American dates."""
    pickup, dropoff = (local(time, "%m/%d/%Y %I:%M:%S %p") for time in (life.start, life.end))
    times = {"tpep_pickup_datetime": pickup, "tpep_dropoff_datetime": dropoff}
    yield {
        "VendorID": 1 + life.n % 2,
        **times,
        "passenger_count": 2,
        "trip_distance": 1.5,
        "fare_amount": 9.5,
    }


@feeder(file="toggl.csv", asks="--timezone", answer=(f"--timezone={CHICAGO}",))
def toggl_entries(life):
    """Toggl Track's detailed report, which has each date and time of day in a column of its own."""
    start = {"Start date": local(life.start, "%Y-%m-%d"), "Start time": local(life.start, "%H:%M:%S")}
    end = {"End date": local(life.end, "%Y-%m-%d"), "End time": local(life.end, "%H:%M:%S")}
    yield {"User": f"user{life.n % 5}", **start, **end, "Duration": f"00:{life.seconds // 60:02}:00"}


@feeder(asks="--timezone", answer=(f"--timezone={CHICAGO}",))
def toggl_entries_in_an_index(life):
    """Dynamic mapping makes dates of its dates, and text of its times."""
    return toggl_entries.tell(life)


# Containers


@feeder()
def metricbeat_containers(life):
    """Metricbeat's kubernetes/container metricset, once a minute."""
    container = {
        "name": f"c{life.n}",
        "start_time": iso(life.start),
        "cpu": {"usage": {"nanocores": 5 * 10**8}},
    }
    for time in range(life.start, life.end, 60):
        yield {
            "@timestamp": iso(time),
            "metricset": {"name": "container", "period": 60_000},
            "event": {"duration": 8_000_000},
            "kubernetes": {"namespace": f"ns{life.n % 2}", "container": container},
        }
