"""Kubernetes label selectors."""

from collections.abc import Mapping

from idkit.snapshot.kube import Requirement, Selector


def selects(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(_meets(term, labels) for term in selector)


def _meets(term: Requirement, labels: Mapping[str, str]) -> bool:
    if term.operator in ("Exists", "DoesNotExist"):
        return (term.key in labels) == (term.operator == "Exists")
    return (labels.get(term.key) in term.values) == (term.operator == "In")
