"""Who uses a role: the one place that is asked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product

from idkit.analysis.controllers import routes_with
from idkit.analysis.controllers.route import setting_routes
from idkit.analysis.evidence import Evidence, cached, index_of, index_of_roles
from idkit.analysis.identity.environment import ROLE_ANNOTATION, Variables
from idkit.analysis.identity.identities import ContainerContext, next_identities, running_identities
from idkit.analysis.identity.nodes import POD_ROLE, metadata_proxy, node_roles
from idkit.analysis.identity.walk import (
    ASSUME,
    POD_SERVICE,
    CredentialPath,
    from_identity,
    pod_identity_hops,
    provider_arn,
)
from idkit.analysis.identity.workloads import Workload, all_workloads, find_workload, users_of
from idkit.iam.arn import account_of, name_of, principal_key
from idkit.iam.document import allows_in, conditions, principals
from idkit.model.aws import Association, Principal
from idkit.model.kube import Pod, Template
from idkit.model.snapshot import ReadKey

Account = tuple[str, str]  # a service account's namespace and name


@cached
def _containers(evidence: Evidence, role: str) -> list[ContainerContext]:
    """Return all that may get the role. Only a node's, or kube2iam's own, goes to pods that don't name it.

    Callers pass untracked evidence, since asking who uses a role is no reason to read anything.
    """
    proxy = metadata_proxy(evidence)
    if _name(role) in map(_name, filter(None, (*node_roles(evidence), proxy and proxy.default_role))):
        workloads = all_workloads(evidence)
    else:
        named = {w for account in _named_by(evidence).get(_name(role), ()) for w in users_of(evidence, *account)}
        workloads = sorted(named, key=lambda workload: (workload.namespace, workload.name, workload.kind))
    return [each for w in workloads for each in (*running_identities(evidence, w), *next_identities(evidence, w))]


def _is_one_of(role: str, *roles: str | None) -> bool:
    return principal_key(role) in map(principal_key, filter(None, roles))


def uses_of(evidence: Evidence, role: str) -> list[CredentialPath]:
    """Return each path by which a container or a controller is set up to get this role, whether or not it works."""
    walks = [route.walk for route in routes_with(evidence.untracked, role) if route.walk]
    for identity in _containers(evidence.untracked, role):
        walks += (from_identity(identity), *(route.walk for route in setting_routes(identity) if route.walk))
    return [part for walk in walks if (part := up_to(walk, role))]


def up_to(walk: CredentialPath, role: str) -> CredentialPath | None:
    """Return the part of the walk that ends in this role."""
    counts = [count for count, key in enumerate(walk.held) if key and key == principal_key(role)]
    return replace(walk, hops=walk.hops[: counts[-1]], calls=(), unreached=()) if counts else None


@cached
def holders_of(evidence: Evidence, role: str) -> list[Workload]:
    """Return the workloads whose credential source gives this role, now or in their next pod."""
    found = _containers(evidence.untracked, role)
    return _seen_by(evidence, (c for c in found if _is_one_of(role, c.credentials.role, c.credentials.first_role)))


def users_of_role(evidence: Evidence, role: str) -> list[Workload]:
    """Return the role's holders, those that are told to assume it, and those that are set up for it in vain."""
    onward = (walk.identity for walk in uses_of(evidence, role) if walk.identity)
    meant = (c for c in _containers(evidence.untracked, role) if not c.running and _is_one_of(role, c.assignment.role))
    return list(dict.fromkeys((*holders_of(evidence, role), *_seen_by(evidence, (*onward, *meant)))))


@cached
def token_senders(evidence: Evidence, role: str) -> set[Account]:
    """Return the service accounts whose tokens are sent for this role: by annotation, by hand, or by a controller."""
    last = (walk.hops[-1] for walk in uses_of(evidence, role) if walk.hops)
    accounts = evidence.snapshot.service_accounts
    named = (accounts.get("/".join(account)) for account in _named_by(evidence).get(_name(role), ()))
    annotated = {(a.namespace, a.name) for a in named if a and a.annotations.get(ROLE_ANNOTATION) == role}
    return annotated | {hop.service_account for hop in last if hop.kind == "web-identity" and hop.role == role}


def _seen_by(evidence: Evidence, containers: Iterable[ContainerContext]) -> list[Workload]:
    """Return the workloads of untracked containers, so that the answer rests on their listings."""
    keys = dict.fromkeys(container.workload.key for container in containers)
    return [workload for key in keys if (workload := find_workload(evidence, *key))]


@lru_cache(maxsize=8192)
def _name(role: str) -> str:
    return (name_of(role) if role.startswith("arn:") else role.rpartition("/")[2]).lower()


@index_of("service_accounts", "associations", "pods", "workloads", "settings")
def _named_by(evidence: Evidence) -> dict[str, set[Account]]:
    """Index the service accounts by each text that may name a role, in themselves or in a pod's settings."""
    snapshot = evidence.snapshot
    found: dict[str, set[Account]] = defaultdict(set)
    for account in snapshot.service_accounts.values():
        found[_name(account.annotations.get(ROLE_ANNOTATION, ""))].add((account.namespace, account.name))
    for link in snapshot.associations.values():
        for role in (link.role or "", link.target_role):
            found[_name(role)].add((link.namespace, link.service_account))
    specified: list[tuple[str, Pod | Template]] = [(pod.namespace, pod) for pod in snapshot.pods.values()]
    specified += ((w.namespace, w.template) for w in snapshot.workloads.values() if w.template)
    # Replicas share one spec object.
    distinct = {(namespace, id(h.spec), h.annotations.get(POD_ROLE)): (namespace, h) for namespace, h in specified}
    for namespace, holder in distinct.values():
        variables = (Variables(evidence, namespace, container) for container in holder.spec.containers)
        values = (each.value for own in variables for _, each in own.settings(lambda name: "role" in name.lower()))
        for text in filter(None, (holder.annotations.get(POD_ROLE), *values)):
            found[_name(text)].add((namespace, holder.spec.service_account))
    return found


_NAMING = ("StringEquals", "StringLike")


def waiting_roles(identity: ContainerContext, only: str = "") -> dict[str, str]:
    """Return each role whose trust names exactly this service account, with its mechanism. `only` limits that."""
    evidence, account = identity.evidence, (identity.namespace, identity.service_account)
    evidence.request(ReadKey("iam-roles", evidence.account))
    roles = {
        role: mode
        for role, mode in trusted_accounts(evidence).get(account, {}).items()
        if only in ("", mode)
        and (mode == "irsa" or admits(evidence, Association(*account, role=role)))
        and role not in borrowed_for(evidence, account)
    }
    held = {running.credentials.first_role for running in running_identities(evidence, identity.workload)}
    return {role: mode for role, mode in roles.items() if role in held} or roles


def former_role(identity: ContainerContext) -> str | None:
    """Return the one role that fits a lost association: by its trust, or else by its name and a trust that admits."""
    evidence, namespace, account = identity.evidence, identity.namespace, identity.service_account
    plain = account, f"{namespace}-{account}"
    names = (*plain, *(f"{evidence.cluster_name}-{name}" for name in plain))
    roles = list(waiting_roles(identity)) or [role for role in map(evidence.role_arn, names) if evidence.exists(role)]
    fitting = [role for role in roles if admits(evidence, Association(namespace, account, role=role))]
    return fitting[0] if len(fitting) == 1 and evidence.was_read(ReadKey("iam-roles", evidence.account)) else None


@index_of_roles
def trusted_accounts(evidence: Evidence, role: Principal) -> Iterator[tuple[tuple[str, ...], str]]:
    """Index the roles, with their mechanism, by the namespace and service account that their trust spells out."""
    for statement in allows_in(role.trust):
        exact = {key.lower(): values for operator, key, values in conditions(statement) if operator in _NAMING}
        trusted = principals(statement)
        if ("Federated", provider_arn(evidence, role.arn)) in trusted:
            for subject in exact.get(f"{evidence.issuer.lower()}:sub", ()):
                yield tuple(subject.removeprefix("system:serviceaccount:").split(":")), "irsa"
        elif ("Service", POD_SERVICE) in trusted and account_of(role.arn) == evidence.account:
            names = (exact.get(f"aws:requesttag/kubernetes-{tag}", ()) for tag in ("namespace", "service-account"))
            yield from ((account, "pod-identity") for account in product(*names))


def admits(evidence: Evidence, association: Association) -> bool:
    """Whether the trust takes this cluster's pods of that service account, whatever else may be wrong."""
    main = pod_identity_hops(evidence, association)[0].decisions.get(ASSUME)
    return bool(main and main.allowed)


def borrowed_for(evidence: Evidence, account: Account) -> set[str]:
    """Return the roles for which a controller itself exchanges this service account's token."""
    walks = (route.walk for route in routes_with(evidence, "/".join(account)) if route.walk)
    return {hop.role for walk in walks for hop in walk.hops if hop.service_account == account}
