"""A stand-in for the workload controllers, the scheduler and the kubelet: wanted pods exist, placed and ready."""

import copy
import hashlib
import json
import secrets
import threading
from contextlib import contextmanager, suppress

from tests.lab.kube import KubeError, path_of, plural

AGENT = "eks-pod-identity-agent"
_AGENT_PATH = f"/apis/apps/v1/namespaces/kube-system/daemonsets/{AGENT}"
_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet")


class Controllers:
    def __init__(self, kube):
        self._kube = kube
        self._lock = threading.Lock()
        self._templates = {}  # a workload's uid → the template that its pods were made from

    def adopt(self):
        """Take the pods that exist as up to date, so that a seeded stale pod stays until someone restarts it."""
        self._templates = {w["metadata"]["uid"]: _digest(w) for kind in _WORKLOADS for w in self._list(kind)}

    @contextmanager
    def running(self):
        stop, errors = threading.Event(), []

        def loop():
            try:
                while not stop.wait(0.2):
                    self.reconcile()
            except Exception as error:
                errors.append(error)

        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            if errors:
                raise errors[0]

    def reconcile(self):
        with self._lock:
            nodes, sets, pods = self._list("Node"), self._list("ReplicaSet"), []
            for pod in self._list("Pod"):
                if pod["metadata"].get("deletionTimestamp"):
                    self._remove(pod)
                else:
                    pods.append(pod)
            for kind in _WORKLOADS:
                for workload in self._list(kind):
                    own_sets = _owned(sets, [workload])
                    self._reconcile(workload, own_sets, _owned(pods, [workload, *own_sets]), nodes)

    def install_agent(self):
        """What creating the agent's add-on does to the cluster."""
        labels = {"app.kubernetes.io/name": AGENT}
        image = f"602401143452.dkr.ecr.eu-west-1.amazonaws.com/eks/{AGENT}:v0.1.37"
        pod = {
            "hostNetwork": True,
            "tolerations": [{"operator": "Exists"}],
            "containers": [{"name": AGENT, "image": image}],
        }
        daemon_set = {
            "apiVersion": "apps/v1",
            "kind": "DaemonSet",
            "metadata": {"namespace": "kube-system", "name": AGENT, "labels": {"app": AGENT}},
            "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
        }
        with self._lock:
            if not self._kube.exists(_AGENT_PATH):
                self._reconcile(self._kube.create(daemon_set), [], [], self._list("Node"))

    def remove_agent(self):
        with self._lock:
            if self._kube.exists(_AGENT_PATH):
                daemon_set = self._kube.get(_AGENT_PATH)
                for obj in [daemon_set, *_owned(self._list("Pod"), [daemon_set])]:
                    self._remove(obj)

    def _list(self, kind):
        root, version = ("/api", "v1") if kind in ("Pod", "Node") else ("/apis", "apps/v1")
        items = self._kube.get(f"{root}/{version}/{plural(kind)}")["items"]
        return [item | {"apiVersion": version, "kind": kind} for item in items]

    def _remove(self, obj):
        with suppress(KubeError):  # already gone
            self._kube.delete(path_of(obj))

    def _reconcile(self, workload, sets, pods, nodes):
        kind, spec, metadata = workload["kind"], workload["spec"], workload["metadata"]
        on_delete = spec.get("updateStrategy", {}).get("type") == "OnDelete"
        if self._templates.get(metadata["uid"]) != _digest(workload) and not on_delete:
            for old in pods + sets:
                self._remove(old)
            pods, sets = [], []
        self._templates[metadata["uid"]] = _digest(workload)

        places = _places(spec["template"]["spec"], nodes, daemon=kind == "DaemonSet")
        wanted = len(places) if kind == "DaemonSet" else spec.get("replicas", 1)
        for surplus in pods[wanted:]:
            self._remove(surplus)
        owner = workload
        if kind == "Deployment" and len(pods) < wanted:
            owner = max(sets, key=lambda s: s["metadata"]["creationTimestamp"]) if sets else self._replica_set(workload)
        while len(pods) < wanted:
            used = [pod["spec"].get("nodeName") for pod in pods]
            name = f"{owner['metadata']['name']}-{secrets.token_hex(3)[:5]}"
            if kind == "StatefulSet":
                taken = {pod["metadata"]["name"] for pod in pods}
                name = next(n for i in range(wanted) if (n := f"{metadata['name']}-{i}") not in taken)
            pods.append(self._start(name, spec["template"], owner, min(places, key=used.count, default="")))
        self._report(workload, wanted)

    def _replica_set(self, deployment):
        spec = {field: deployment["spec"][field] for field in ("replicas", "selector", "template")}
        metadata = _child(f"{deployment['metadata']['name']}-{_digest(deployment)}", deployment)
        return self._kube.create({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec})

    def _start(self, name, template, owner, node):
        pod = {"apiVersion": "v1", "kind": "Pod", **copy.deepcopy(template)}
        pod["metadata"] |= _child(name, owner)
        pod["spec"]["nodeName"] = node
        default = {"namespace": pod["metadata"]["namespace"], "name": "default"}
        if pod["spec"].get("serviceAccountName", "default") == "default":
            with suppress(KubeError):  # exists already
                self._kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": default})
        self._kube.create(pod)
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        return self._kube.patch(path_of(pod) + "/status", {"status": status})

    def _report(self, workload, count):
        counters = {
            "Deployment": "replicas updatedReplicas readyReplicas availableReplicas",
            "StatefulSet": "replicas updatedReplicas readyReplicas availableReplicas currentReplicas",
            "DaemonSet": "desiredNumberScheduled currentNumberScheduled updatedNumberScheduled numberReady "
            "numberAvailable",
        }[workload["kind"]]
        status = dict.fromkeys(counters.split(), count) | {"observedGeneration": workload["metadata"]["generation"]}
        if workload["kind"] == "StatefulSet":
            status |= dict.fromkeys(("currentRevision", "updateRevision"), _digest(workload))
        if any(workload["status"].get(field, 0) != value for field, value in status.items()):
            self._kube.patch(path_of(workload) + "/status", {"status": status})


def _digest(workload):
    return hashlib.sha256(json.dumps(workload["spec"]["template"], sort_keys=True).encode()).hexdigest()[:10]


def _owned(objects, owners):
    keys = {(o["metadata"]["namespace"], o["kind"], o["metadata"]["name"]) for o in owners}
    return [
        obj
        for obj in objects
        for reference in obj["metadata"].get("ownerReferences", [])
        if (obj["metadata"]["namespace"], reference["kind"], reference["name"]) in keys
    ]


def _child(name, owner):
    metadata = owner["metadata"]
    reference = {"apiVersion": "apps/v1", "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"]}
    return {"namespace": metadata["namespace"], "name": name, "ownerReferences": [reference | {"controller": True}]}


def _places(spec, nodes, daemon):
    """The nodes that fit the pod. Fargate and Windows nodes take no daemons, and other pods only as a last resort."""
    ordinary, special = [], []
    for node in nodes:
        labels = node["metadata"].get("labels", {})
        if spec.get("nodeSelector", {}).items() <= labels.items():
            odd = {"fargate", "windows"} & {
                labels.get("eks.amazonaws.com/compute-type"),
                labels.get("kubernetes.io/os"),
            }
            (special if odd else ordinary).append(node["metadata"]["name"])
    return ordinary if daemon else ordinary or special
