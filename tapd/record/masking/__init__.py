"""Keeps secrets off the disk, and changes nothing else."""

from tapd.record.masking.masker import Masker

__all__ = ["Masker"]
