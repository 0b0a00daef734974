"""Filling notebooks without a browser, and making filled ones safe to hand on."""

from idkit.share.cleaner import mask_snapshot
from idkit.share.export import Receipt, share

__all__ = ["Receipt", "mask_snapshot", "share"]
