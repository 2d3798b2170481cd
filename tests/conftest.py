import gc
import signal

# A shell starts background jobs with SIGINT ignored, and the tests of Ctrl-C need it to raise.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    # The libraries and the tests stay to the end, so the collector need not search them again.
    gc.freeze()
