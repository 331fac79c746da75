"""Which agent made a call, and which turn it continues."""

from tapd.record.threads.placing import Place, Threads

__all__ = ["Place", "Threads"]
