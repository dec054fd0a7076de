"""A pool lives on. Its feeder tells of the jobs, and the world remembers what the summaries should hold."""

import itertools
from collections import Counter

from tests.soak.feeders import Job
from tests.support.cron import DAY, HOUR

JOBS_PER_DAY = 6


class World:
    def __init__(self, feeder, storage, longest, rng):
        self.now = 0
        self.events = Counter()
        self.told = {}
        """Each job that the feeder has told of, with the time up to which it did."""
        self._feeder, self._storage, self._longest, self._rng = feeder, storage, longest, rng
        self._jobs, self._due = {}, {}
        self._owners = ["ann", "bob", "cy", "dee"]
        self._numbers = itertools.count(1)

    def move_to(self, now):
        for _ in range(int((now - self.now) / DAY * JOBS_PER_DAY + self._rng.random())):
            start = self._rng.randrange(self.now, now)
            # 2026-01-01 is a Thursday.
            if start // DAY % 7 not in (2, 3):
                self._submit(start)
        self.now = now
        self._storage.expire(now)
        self._storage.put([*self._news(), *self._repeats()], now)

    def hours(self, after=0):
        """Return the hours of each owner and day."""
        found = Counter()
        for id, until in self.told.items():
            job = self._jobs[id]
            first, last = (job.submitted, job.start) if self._feeder.is_queue else (job.start, until)
            for day in range(max(first, after) // DAY, last // DAY + 1):
                seconds = min(last, (day + 1) * DAY) - max(first, day * DAY)
                found[job.owner, day] += job.cpus * seconds / HOUR
        return found

    def delete_a_job(self):
        """Return the id of a short job of last week, if there was one."""
        for job in self._jobs.values():
            is_whole = self.told.get(job.id) == job.end and self._documents_of([job])
            if is_whole and self.now - 6.5 * DAY < job.submitted < job.end < self.now - 4.5 * DAY:
                self._storage.remove(self._documents_of([job]))
                return job.id
        return None

    def erase_an_owner(self):
        owner = self._owners.pop(self._rng.randrange(len(self._owners)))
        self._owners.append(f"user{next(self._numbers)}")
        jobs = [job for job in self._jobs.values() if job.owner == owner]
        self._storage.remove(self._documents_of(jobs))
        for job in jobs:
            self._due.pop(job.id, None)
        return owner

    def _documents_of(self, jobs):
        ids = {str(job.id) for job in jobs}
        return [name for name in self._storage.homes if name.partition("-")[0] in ids]

    def _submit(self, start):
        rng, number = self._rng, next(self._numbers)
        is_long = rng.random() < 0.02
        length = rng.uniform(0.5, 1) * self._longest if is_long else min(rng.lognormvariate(9, 1.3), 3 * DAY)
        owner, cpus = rng.choice(self._owners), rng.choice([1, 1, 8, 100])
        submitted = max(0, start - int(rng.expovariate(1 / HOUR)))
        runs = [Job(number, number, owner, cpus, submitted, start, start + int(length) + 1)]
        if rng.random() < 0.05:
            self.events["requeues"] += 1
            runs[0].is_requeued, again = True, runs[0].end + 600
            runs.append(Job(next(self._numbers), number, owner, cpus, runs[0].end, again, again + HOUR))
        for job in runs:
            is_late = rng.random() < 0.1
            self.events.update(
                {"jobs": 1, "late documents": is_late, "long jobs": is_long and job is runs[0]}
            )
            self._jobs[job.id] = job
            self._due[job.id] = (
                job.start if self._feeder.is_in_place else job.end
            ) + is_late * rng.randrange(2 * DAY)

    def _news(self):
        for id in [id for id, due in self._due.items() if due <= self.now]:
            job = self._jobs[id]
            self.events["updates in place"] += id in self.told
            until = self.told[id] = min(job.end, self.now)
            if until == job.end:
                del self._due[id]
            yield str(id), self._feeder.document(job, until, self._rng.random()), job.start, until

    def _repeats(self):
        if not self._feeder.repeats_itself or self._rng.random() > 0.1:
            return
        for job in [self._jobs[id] for id in list(self.told)[-5:] if str(id) in self._storage.homes]:
            self.events["repeated documents"] += 1
            yield f"{job.id}-{self.now}", self._feeder.document(job, job.end, 0), job.start, job.end
