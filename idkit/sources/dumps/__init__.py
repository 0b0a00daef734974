"""Saved output of `kubectl get` and the AWS CLI, and what idkit itself saved earlier."""

from idkit.sources.dumps.load import from_objects, load_path

__all__ = ["from_objects", "load_path"]
