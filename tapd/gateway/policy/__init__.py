"""Policies: rules in YAML that add text to a call, set its parameters, route it or refuse it."""

from tapd.gateway.policy.watching import watch_policies

__all__ = ["watch_policies"]
