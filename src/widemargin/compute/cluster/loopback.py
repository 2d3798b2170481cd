"""A cluster on this machine, which no other can reach."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from distributed import Client, LocalCluster

_HOST = "127.0.0.1"


@contextmanager
def loopback_client(**options: Any) -> Iterator[Client]:
    """The options are `LocalCluster`'s. Its workers are processes."""
    # Even with no dashboard, a scheduler serves HTTP, by default on a fixed port.
    scheduler = {"dashboard": False, "dashboard_address": f"{_HOST}:0"}
    private = {"host": _HOST, "dashboard_address": None, "scheduler_kwargs": scheduler}
    with LocalCluster(**private, **options) as cluster, Client(cluster) as client:
        yield client
