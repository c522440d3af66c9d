import signal

import pytest


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_raises():
    """A process that a shell starts in the background ignores SIGINT, and Python then sets no handler."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)
