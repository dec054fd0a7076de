import time


def eventually(look, seconds=60, pause=0.02, accepts=bool):
    """The first answer of `look` that is accepted."""
    deadline = time.monotonic() + seconds
    while not accepts(answer := look()):
        assert time.monotonic() < deadline, f"gave up waiting; the last answer was {answer!r}"
        time.sleep(pause)
    return answer
