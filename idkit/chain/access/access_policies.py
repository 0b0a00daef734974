"""What EKS's access policies grant."""

from idkit.snapshot.kube import RbacRule

_READ = ("get", "list", "watch")
_WRITE = (*_READ, "create", "update", "patch", "delete", "deletecollection")
_WORKLOADS = {
    "": "pods configmaps endpoints events persistentvolumeclaims replicationcontrollers replicationcontrollers/scale "
    "serviceaccounts services",
    "apps": "daemonsets deployments deployments/scale replicasets replicasets/scale statefulsets statefulsets/scale",
    "autoscaling": "horizontalpodautoscalers",
    "batch": "cronjobs jobs",
    "networking.k8s.io": "ingresses networkpolicies",
    "policy": "poddisruptionbudgets",
}
_STATUS = {
    "": "bindings limitranges namespaces namespaces/status persistentvolumeclaims/status pods/log pods/status "
    "replicationcontrollers/status resourcequotas resourcequotas/status services/status",
    "apps": "controllerrevisions daemonsets/status deployments/status replicasets/status statefulsets/status",
    "autoscaling": "horizontalpodautoscalers/status",
    "batch": "cronjobs/status jobs/status",
    "discovery.k8s.io": "endpointslices",
    "networking.k8s.io": "ingresses/status",
    "policy": "poddisruptionbudgets/status",
}
_INSIDE = {
    "": "secrets pods/attach pods/exec pods/portforward pods/proxy services/proxy",
    "apps": "deployments/rollback",
}


def _rules(verbs: tuple[str, ...], *tables: dict[str, str]) -> tuple[RbacRule, ...]:
    return tuple(RbacRule(verbs, (group,), tuple(names.split())) for table in tables for group, names in table.items())


_VIEW = _rules(_READ, _WORKLOADS, _STATUS)
_EDIT = _VIEW + _rules(_WRITE, _WORKLOADS, _INSIDE) + _rules(("impersonate",), {"": "serviceaccounts"})

GRANTS = {
    "AmazonEKSClusterAdminPolicy": (RbacRule(("*",), ("*",), ("*",)), RbacRule(("*",), urls=("*",))),
    "AmazonEKSAdminViewPolicy": (RbacRule(_READ, ("*",), ("*",)),),
    "AmazonEKSViewPolicy": _VIEW,
    "AmazonEKSEditPolicy": _EDIT,
    "AmazonEKSAdminPolicy": _EDIT + _rules(_WRITE, {"rbac.authorization.k8s.io": "roles rolebindings"}),
}
