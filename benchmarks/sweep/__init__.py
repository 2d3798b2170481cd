"""Every feature beside its best peer, at three sizes, on inputs of many shapes."""
