"""A stand-in for EKS's pod identity webhook."""

import base64
import json
from contextlib import suppress

from tests.lab.kube import KubeError
from tests.lab.serving import Server

_PREFIX = "eks.amazonaws.com/"
_IRSA = "/var/run/secrets/eks.amazonaws.com/serviceaccount"
_PODS = "/var/run/secrets/pods.eks.amazonaws.com/serviceaccount"


class Webhook:
    def __init__(self, kube, eks, folder):
        self._kube, self._eks = kube, eks
        self.server = Server(self._answer, tls=folder)

    def client_config(self, configuration, name):
        """Where a seeded webhook is sent: EKS's own to this stand-in, any other to a path that changes nothing."""
        injects = configuration == "pod-identity-webhook" or name == "iam-for-pods.amazonaws.com"
        return {"url": f"{self.server.url}/{'inject' if injects else 'pass'}", "caBundle": self._kube.authority}

    def _answer(self, request):
        review = json.loads(request.body)
        admission = review.pop("request")
        response = {"uid": admission["uid"], "allowed": True}
        if request.path.startswith("/inject") and admission["operation"] == "CREATE":
            pod = admission["object"]
            self._inject(pod, admission["namespace"])
            patch = json.dumps([{"op": "replace", "path": "/spec", "value": pod["spec"]}])
            response |= {"patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}
        return 200, {"Content-Type": "application/json"}, json.dumps(review | {"response": response}).encode()

    def _inject(self, pod, namespace):
        spec, annotations = pod["spec"], {}
        account = spec.get("serviceAccountName") or "default"
        with suppress(KubeError):
            found = self._kube.get(f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}")
            annotations = found["metadata"].get("annotations", {})

        if self._eks.home.association(namespace, account):
            volume, folder, audience = "eks-pod-identity-token", _PODS, "pods.eks.amazonaws.com"
            file = volume
            pair = {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": "http://169.254.170.23/v1/credentials",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": f"{folder}/{file}",
            }
        elif role := annotations.get(_PREFIX + "role-arn"):
            volume, folder, file = "aws-iam-token", _IRSA, "token"
            audience = annotations.get(_PREFIX + "audience", "sts.amazonaws.com")
            pair = {"AWS_ROLE_ARN": role, "AWS_WEB_IDENTITY_TOKEN_FILE": f"{folder}/{file}"}
        else:
            return

        regional = annotations.get(_PREFIX + "sts-regional-endpoints") != "false"
        skipped = pod["metadata"].get("annotations", {}).get(_PREFIX + "skip-containers", "").split(",")
        for container in spec.get("initContainers", []) + spec["containers"]:
            if container["name"] not in skipped and self._add_variables(container, pair, regional):
                _add(container, "volumeMounts", {"name": volume, "mountPath": folder, "readOnly": True})
        token = {"audience": audience, "expirationSeconds": 86400, "path": file}
        _add(spec, "volumes", {"name": volume, "projected": {"sources": [{"serviceAccountToken": token}]}})

    def _add_variables(self, container, pair, regional):
        """Add each group of which the container has no member. False if it had a member of all three."""
        names = {variable["name"] for variable in container.get("env", [])}
        endpoint = {"AWS_STS_REGIONAL_ENDPOINTS": "regional"}
        region = dict.fromkeys(("AWS_DEFAULT_REGION", "AWS_REGION"), self._eks.home.region)
        absent = [group for group in (endpoint, region, pair) if not names & group.keys()]
        for group in absent:
            if regional or group is not endpoint:
                container.setdefault("env", []).extend({"name": name, "value": value} for name, value in group.items())
        return bool(absent)


def _add(parent, field, item):
    if all(other["name"] != item["name"] for other in parent.setdefault(field, [])):
        parent[field].append(item)
