"""Cron runs on a moved clock against the real engine, and every run is compared with what the feeder told."""

import math
import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.soak import faults
from tests.soak.feeders import FEEDERS
from tests.soak.storage import FOR_UPDATES, LAYOUTS, Storage
from tests.soak.world import World
from tests.support.command import start_warm
from tests.support.cron import DAY, HOUR, MIDNIGHT, Cron
from tests.support.oracle import seconds, stamp
from tests.support.proxy import Proxy
from tests.support.server import Server
from tests.support.warm import CLOCK

WRONG, FALSE_ALARM, ENDLESS_ALARM = TARGETS = (
    "figures that were wrong with exit 0",
    "alarms over an ordinary event",
    "alarms that the printed command did not end",
)
# In days: the window, the retention, and the longest job.
SETTINGS = [(30, 31, 40), (7, 45, 10), (7, 8, 12), (30, 10, 5)]
KILLED = -9
_TICK = 1200
_MOST_FINDINGS = 10


class Year:
    """`findings` has a sentence for each miss of a target, and `tally` counts all that happened."""

    def __init__(self, server, proxy, profile, seed, eventfulness=1):
        self.tally, self.findings = Counter(), []
        self._rng = rng = random.Random(f"{profile} {seed}")
        self._feeder = feeder = FEEDERS[profile]
        layouts = FOR_UPDATES if feeder.is_in_place else LAYOUTS
        turn = seed + list(FEEDERS).index(profile)
        layout, (after, retention, longest) = (
            layouts[turn % len(layouts)],
            SETTINGS[turn // 2 % len(SETTINGS)],
        )
        self.name = f"{profile}, {layout}, --after {after}d, kept for {retention}d, jobs up to {longest}d"
        self.storage = Storage(server, layout, retention * DAY, feeder.mapping)
        self._world = World(feeder, self.storage, longest * DAY, rng)
        self._cron = Cron(server, profile, f"{after}d")
        self._cron.source = self.storage.pattern
        self._proxy, self._tier, self._eventfulness = proxy, server.name("daily"), eventfulness
        self._unpruned_days = max(after, longest) + 10
        self._uncompared = set()
        """These owners were erased, or these of their days are already among the findings."""

    def run(self, days, folder):
        rng, world = self._rng, self._world
        world.move_to(9 * DAY if self._cron.profile == "drafted" else 2 * DAY)
        if self._cron.profile == "drafted":
            self._draft(Path(folder, "drafted.toml"))
        self._cron.now = world.now
        self._cron.run("summarize", "--interval=1h", f"--after={stamp(MIDNIGHT)}")
        while world.now < days * DAY and len(self.findings) < _MOST_FINDINGS:
            month = world.now // (30 * DAY)
            # Most ticks of 20 minutes would find nothing new, so most steps are longer.
            world.move_to(world.now + rng.choice([_TICK, 6 * HOUR, DAY, 2 * DAY, 2 * DAY, 3 * DAY]))
            self._tick()
            if world.now > 8 * DAY and rng.random() < 0.03 * self._eventfulness:
                self._mishap()
            if world.now // (30 * DAY) > month:
                self._coarsen_and_prune()
        self._coarsen_and_prune()
        self._compare_the_report()
        self.tally += world.events

    def _draft(self, path):
        self._cron.now = self._world.now
        path.write_text(self._cron.command("profile", "draft", "-i", self._cron.source).out)
        self._cron.profile = path

    def _tick(self):
        rng = self._rng
        if rng.random() < 0.15 * self._eventfulness:
            self._run_with(rng.choice([faults.passing, faults.lasting, faults.hang]))
        code, messages = self._run_with(None)
        if code:
            self._note(FALSE_ALARM, messages)
            self._end(messages, "--keep")
        self._compare(self._stored_hours(), self._world.now - self._unpruned_days * DAY, messages)

    def _mishap(self):
        """Records are deleted, which should be an alarm. A person then keeps their hours, or removes them."""
        world, flag = self._world, self._rng.choice(["--keep", "--force"])
        if self._rng.random() < 0.3:
            self.tally["erasures"] += 1
            self._uncompared.add(world.erase_an_owner())
            job = None
        elif job := world.delete_a_job():
            self.tally["deleted jobs"] += 1
        code, messages = self._run_with(None)
        if code:
            self.tally[f"alarms that {flag} ended"] += self._end(messages, flag)
            if job and flag == "--force":
                del world.told[job]

    def _end(self, messages, flag):
        if not re.search(rf"occupancy summarize .* {flag}\b", messages):
            self._note(ENDLESS_ALARM, messages)
            return False
        self._cron.follow(messages, flag, code=None)
        code, again = self._run_with(None)
        if code:
            self._note(ENDLESS_ALARM, f"{messages}{again}")
        return not code

    def _run_with(self, fault):
        cron, proxy = self._cron, self._proxy
        cron.now = self._world.now
        proxy.rule = rule = fault(self._rng) if fault else lambda request: None
        proxy.stalled.clear()
        proxy.requests.clear()
        subject = [f"--profile={cron.profile}", "-i", cron.source, "-o", cron.output, "--interval=1h"]
        env = {CLOCK: str(MIDNIGHT + cron.now), "OCCUPANCY_ADDRESS": proxy.url}
        process = start_warm("summarize", *subject, f"--after={cron.after}", "--catch-up", env=env)
        with ThreadPoolExecutor() as threads:
            ending = threads.submit(process.communicate, None, 300)
            while not ending.done() and not proxy.stalled.wait(0.01):
                pass
            if proxy.stalled.is_set():
                process.kill()
            messages = ending.result()[1]
        proxy.rule = lambda request: None
        has_fired, code = bool(fault and rule.hits), process.returncode
        allowed = {faults.lasting: [1], faults.hang: [KILLED]}.get(fault if has_fired else None, [0, 3])
        assert code in allowed and "Traceback" not in messages, f"{self.name}: exit {code}\n{messages}"
        self.tally.update({"runs": 1, "kills" if code == KILLED else f"exit {code}": 1, "faults": has_fired})
        return code, messages

    def _coarsen_and_prune(self):
        cron = self._cron
        before = stamp(MIDNIGHT + cron.now - (self._unpruned_days + 2) * DAY)
        for result in (
            cron.coarsen(self._tier, code=None),
            cron.command("prune", "-i", cron.output, "--kept-in", self._tier, "--before", before, code=None),
        ):
            if result.code:
                self._note(FALSE_ALARM, result.err)

    def _stored_hours(self):
        days = {"date_histogram": {"field": "timestamp", "fixed_interval": "1d", "min_doc_count": 1}}
        days["aggs"] = {"hours": {"sum": {"field": self._feeder.metric}}}
        owners = {"terms": {"field": self._field(), "size": 1000}, "aggs": {"days": days}}
        found = self._cron.server.call(
            "POST", f"/{self._cron.output}/_search", {"size": 0, "aggs": {"owners": owners}}
        )
        return {
            (owner["key"], (day["key"] // 1000 - MIDNIGHT) // DAY): day["hours"]["value"]
            for owner in found["aggregations"]["owners"]["buckets"]
            for day in owner["days"]["buckets"]
        }

    def _field(self):
        key = self._feeder.key
        fields = self._cron.server.call("GET", f"/{self._cron.output}/_field_caps?fields={key}*")["fields"]
        return f"{key}.keyword" if f"{key}.keyword" in fields else key

    def _compare_the_report(self):
        key, metric = self._feeder.key, self._feeder.metric
        indices, before = f"{self._cron.output},{self._tier}", (self._cron.now // DAY) * DAY
        lines, warnings = self._cron.report(f"--by={key}", "--period=day", index=indices, before=before)
        reported = {
            (line[key], (seconds(line["period_start"][:19]) - MIDNIGHT) // DAY): line[metric]
            for line in lines
        }
        self._compare(reported, 0, warnings, before)

    def _compare(self, stored, after, messages, before=math.inf):
        after = max(0, after // DAY * DAY)
        expected = self._world.hours(after)
        for place in sorted(stored.keys() | expected.keys()):
            owner, day = place
            if after <= day * DAY < before and not {owner, place} & self._uncompared:
                self.tally["figures compared"] += 1
                if not math.isclose(stored.get(place, 0), expected[place], rel_tol=1e-9, abs_tol=1e-9):
                    self._uncompared.add(place)
                    if "were withheld" in self._cron.report(after=day * DAY, before=(day + 1) * DAY)[1]:
                        self.tally["figures that report flags as short"] += 1
                        continue
                    figures = f"{stored.get(place, 0)} hours for {expected[place]}"
                    self._note(WRONG, f"{owner} has {figures} on day {day}\n{messages}")

    def _note(self, target, details):
        self.tally[target] += 1
        self.findings.append(f"{self.name}, day {self._world.now / DAY:.2f}: {target}: {details}")
        print(self.findings[-1], flush=True)


def live_through(url, profile, seed, days, eventfulness=1):
    server = Server(url)
    with Proxy(url) as proxy, TemporaryDirectory() as folder:
        year = Year(server, proxy, profile, seed, eventfulness)
        try:
            year.run(days, folder)
        finally:
            year.storage.clean_up()
            server.clean_up()
    return year
