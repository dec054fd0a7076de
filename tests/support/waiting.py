import time


def eventually(look, seconds=60, pause=0.02):
    """The first true answer of `look`."""
    deadline = time.monotonic() + seconds
    while not (answer := look()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
    return answer
