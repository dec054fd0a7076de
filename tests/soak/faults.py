"""The faults that a run meets. Each is a rule for the proxy, which counts its hits."""

from tests.support.proxy import RESET, STALL, Reply, engine_error, first


def _from_request(number, matches, times, fault):
    seen = []
    return first(times, lambda request: matches(request) and (seen.append(1) or len(seen) > number), fault)


def _lose_the_answer(request):
    request.forward()
    return RESET


def _fail_a_shard(request):
    reply = request.forward()
    reply.body["_shards"]["failed"] = 1
    return reply


def _some(rng, request):
    count = len(request.bulk_actions())
    return set(rng.sample(range(count), rng.randint(1, count)))


def passing(rng):
    """The run must get over it."""
    if rng.random() < 0.5:
        busy = engine_error(429, "es_rejected_execution_exception")
        fault = rng.choice([busy, Reply(503, b"down", None), RESET, _lose_the_answer])
        return _from_request(rng.randrange(25), lambda request: True, rng.randint(1, 3), fault)
    if rng.random() < 0.5:
        fault = rng.choice([_fail_a_shard, engine_error(429, "circuit_breaking_exception")])
        return first(rng.randint(1, 2), lambda request: request.is_rollup, fault)

    def refuse_some(request):
        return request.forward_except(_some(rng, request), 429, "es_rejected_execution_exception")

    return _from_request(rng.randrange(3), lambda request: request.is_bulk, 1, refuse_some)


def lasting(rng):
    """The run must exit 1."""

    def reject_some(request):
        return request.forward_except(_some(rng, request), 400, "mapper_parsing_exception")

    fault = rng.choice([reject_some, engine_error(403, "security_exception")])
    return _from_request(rng.randrange(3), lambda request: request.is_bulk, 1, fault)


def hang(rng):
    """A part of a bulk request lands, and the run is then killed."""

    def apply_some(request):
        actions = request.bulk_actions()
        request.forward(b"".join(actions[place] for place in _some(rng, request)))
        return STALL

    return _from_request(rng.randrange(4), lambda request: request.is_bulk, 1, apply_some)
