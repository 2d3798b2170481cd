import signal

# A shell starts background jobs with SIGINT ignored, and the tests of Ctrl-C need it to raise.
signal.signal(signal.SIGINT, signal.default_int_handler)
