"""Kubernetes requests as people type them, and the built-in resources that they may name."""

from typing import NamedTuple

_NAMESPACED = {
    "": "pods:po services:svc configmaps:cm secrets serviceaccounts:sa events:ev endpoints:ep limitranges:limits "
    "persistentvolumeclaims:pvc replicationcontrollers:rc resourcequotas:quota",
    "apps": "deployments:deploy statefulsets:sts daemonsets:ds replicasets:rs controllerrevisions",
    "batch": "jobs cronjobs:cj",
    "autoscaling": "horizontalpodautoscalers:hpa",
    "policy": "poddisruptionbudgets:pdb",
    "networking.k8s.io": "ingresses:ing networkpolicies:netpol",
    "discovery.k8s.io": "endpointslices",
    "coordination.k8s.io": "leases",
    "rbac.authorization.k8s.io": "roles rolebindings",
    "authorization.k8s.io": "localsubjectaccessreviews",
}
_CLUSTER_WIDE = {
    "": "nodes:no namespaces:ns persistentvolumes:pv",
    "rbac.authorization.k8s.io": "clusterroles clusterrolebindings",
    "storage.k8s.io": "storageclasses:sc csidrivers csinodes volumeattachments",
    "apiextensions.k8s.io": "customresourcedefinitions:crd",
    "admissionregistration.k8s.io": "mutatingwebhookconfigurations validatingwebhookconfigurations",
    "certificates.k8s.io": "certificatesigningrequests:csr",
    "scheduling.k8s.io": "priorityclasses:pc",
    "networking.k8s.io": "ingressclasses",
}
_SUBRESOURCES = {
    *("log", "exec", "attach", "portforward", "proxy", "eviction", "binding", "ephemeralcontainers", "resize"),
    *("status", "scale", "token", "finalize", "approval", "rollback", "metrics", "stats"),
}


class Operation(NamedTuple):
    verb: str
    resource: str  # a plural, or a path such as /healthz
    group: str | None = None  # None for a custom resource that was named without its group
    subresource: str = ""
    name: str = ""
    namespace: str = ""  # empty at the cluster scope

    @property
    def path(self) -> str:
        return f"{self.resource}/{self.subresource}" if self.subresource else self.resource

    def __str__(self) -> str:
        where = f"in namespace {self.namespace}" if self.namespace else "at the cluster scope"
        return " ".join(filter(None, (self.verb, self.path, self.name, where)))


def _spellings(entry: str) -> set[str]:
    plural, _, short = entry.partition(":")
    singular = plural[:-3] + "y" if plural.endswith("ies") else plural[:-2] if plural.endswith("sses") else plural[:-1]
    return {plural, singular, short or plural}


_KNOWN = {
    spelling: (entry.partition(":")[0], group, table is _NAMESPACED)
    for table in (_NAMESPACED, _CLUSTER_WIDE)
    for group, entries in table.items()
    for entry in entries.split()
    for spelling in _spellings(entry)
}


def parse_operation(verb: str, resource: str, namespace: str) -> Operation:
    """`resource` is as for `kubectl auth can-i`: deploy, deployments.apps, pods/log or secrets/name."""
    if resource.startswith("/"):
        return Operation(verb.lower(), resource, "")
    kind, _, rest = resource.partition("/")
    plural, dot, given = kind.lower().partition(".")
    group: str | None = given if dot else None
    if plural in _KNOWN and group in (None, _KNOWN[plural][1]):
        plural, group, namespaced = _KNOWN[plural]
        namespace = namespace if namespaced else ""
    subresource, name = (rest, "") if rest in _SUBRESOURCES else ("", rest)
    if plural == "namespaces" and group == "" and name:
        namespace = name  # the API server counts a namespace as lying inside itself
    return Operation(
        verb.lower(), plural, "*" if plural == "*" and group is None else group, subresource, name, namespace
    )
