"""Runs Draupnir beside its peers and against variations of its own workloads."""
