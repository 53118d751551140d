"""Fixes as a daemon's JSON gives them."""

from throttlewatch.daemon.builder import Builder
from throttlewatch.demand.policy import Policy


def documents(snapshot):
    """By the pod's name."""
    return {each.pod: each for each in Builder(snapshot, Policy()).node().pods}


def advised(fixes):
    """The action, request and limit of each that is advised."""
    return [(each.action, each.request_cores, each.limit_cores) for each in fixes if each.advised]
