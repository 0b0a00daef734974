"""A healthy cluster with twenty common add-ons, and the things that tempt a checker into false alarms."""

import copy

from idkit.sources.demo.manifests import container, from_secret
from idkit.sources.demo.policies import POD_IDENTITY, allow
from idkit.sources.demo.world import World

_SYSTEM = "kube-system"
_WITH_A_ROLE: tuple[
    tuple[str, str, str, list[str], bool], ...
] = (  # namespace, name, image, flags, whether by Pod Identity
    (_SYSTEM, "aws-load-balancer-controller", "public.ecr.aws/eks/aws-load-balancer-controller:v2.13.3", [], False),
    (_SYSTEM, "karpenter", "public.ecr.aws/karpenter/controller:1.6.1", [], True),
    (_SYSTEM, "ebs-csi-controller", "public.ecr.aws/ebs-csi-driver/aws-ebs-csi-driver:v1.46.0", [], True),
    (_SYSTEM, "efs-csi-controller", "public.ecr.aws/efs-csi-driver/amazon/aws-efs-csi-driver:v2.1.9", [], False),
    (
        _SYSTEM,
        "cluster-autoscaler",
        "registry.k8s.io/autoscaling/cluster-autoscaler:v1.33.0",
        ["--cloud-provider=aws"],
        False,
    ),
    ("dns", "external-dns", "registry.k8s.io/external-dns/external-dns:v0.18.0", ["--provider=aws"], False),
    ("cert-manager", "cert-manager", "quay.io/jetstack/cert-manager-controller:v1.18.2", [], False),
    (
        "external-secrets",
        "external-secrets",
        "oci.external-secrets.io/external-secrets/external-secrets:v0.18.2",
        [],
        True,
    ),
    ("keda", "keda-operator", "ghcr.io/kedacore/keda:2.17.2", [], False),
    ("velero", "velero", "velero/velero:v1.16.1", [], False),
)
_WITHOUT = (
    (_SYSTEM, "coredns"),
    (_SYSTEM, "metrics-server"),
    ("argocd", "argocd-server"),
    ("istio-system", "istiod"),
    ("monitoring", "prometheus"),
    ("ingress", "ingress-nginx"),
)


def healthy() -> World:
    world = World(nodes=3, hop_limit=1)
    world.agent()
    world.workload(_SYSTEM, "kube-proxy", "DaemonSet", hostNetwork=True)
    driver = container(
        "ebs-plugin", "public.ecr.aws/ebs-csi-driver/aws-ebs-csi-driver:v1.46.0", {"AWS_REGION": world.region}
    )
    world.workload(_SYSTEM, "ebs-csi-node", "DaemonSet", [driver, container("node-driver-registrar")])
    for namespace, name, image, flags, by_agent in _WITH_A_ROLE:
        _give_role(world, namespace, name, by_agent)
        optional = {
            key: from_secret("aws-secret", key, optional=True) for key in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
        }
        sidecars = [container("csi-provisioner"), container("liveness-probe")] if "csi" in name else []
        world.workload(
            namespace, name, containers=[container(name, image, optional if sidecars else {}, flags), *sidecars]
        )
    for namespace, name in _WITHOUT:
        world.workload(namespace, name, containers=[container(name, env={"AWS_REGION": world.region})])
    _give_role(world, "logging", "fluent-bit", True)
    world.workload("logging", "fluent-bit", "DaemonSet")
    world.add(
        "ClusterSecretStore",
        "",
        "aws",
        spec={"provider": {"aws": {"service": "SecretsManager", "region": world.region}}},
    )
    world.add(
        "ClusterIssuer", "", "acme", spec={"acme": {"solvers": [{"dns01": {"route53": {"region": world.region}}}]}}
    )
    _meshed_rollout(world)
    fresh = world.node(ready=False)
    world.instances.pop()  # it joined after the instances were listed
    world.workload("logging", "shipper", account="fluent-bit", nodes=[fresh])[0]["status"] = {"phase": "Pending"}
    return world


def _give_role(world: World, namespace: str, name: str, by_agent: bool) -> None:
    role = world.aws.role(name, POD_IDENTITY if by_agent else world.irsa(namespace, name), allow("ec2:Describe*"))
    if by_agent:
        world.associate(namespace, name, role)
    else:
        world.service_account(namespace, name, role)


def _meshed_rollout(world: World) -> None:
    """Sidecars that came after the webhook, and a rollout to a new role with two old pods, one on its way out."""
    _give_role(world, "shop", "orders", False)
    old = copy.deepcopy(world.workload("shop", "orders", replicas=2))
    world.service_account(
        "shop", "orders", world.aws.role("orders-v2", world.irsa("shop", "orders"), allow("s3:GetObject"))
    )
    pods = world.workload("shop", "orders", replicas=2)
    for number, pod in enumerate(old):
        kept = {key: pod["metadata"][key] for key in ("labels", "ownerReferences", "creationTimestamp")}
        pods.append(world.add("Pod", "shop", f"orders-old-{number}", kept, spec=pod["spec"], status=pod["status"]))
    pods[-1]["metadata"]["deletionTimestamp"] = world.now()
    for pod in pods:
        pod["spec"] = pod["spec"] | {"containers": [*pod["spec"]["containers"], container("istio-proxy")]}
    world.items["Deployment", "shop", "orders"]["status"] = {"replicas": 3, "updatedReplicas": 2, "readyReplicas": 3}
