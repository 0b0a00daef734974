"""A snapshot as one question sees it, with a record of the reads that the question lacked."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import msgspec

from idkit.iam.arn import account_of, parse_arn, partition_of, partition_of_region, principal_key, without_path
from idkit.iam.logic import Tri
from idkit.model.aws import Association, Principal
from idkit.model.knowledge import lazy_data
from idkit.model.kube import ServiceAccount
from idkit.model.reads import is_in_cluster
from idkit.model.snapshot import EVERYWHERE, ReadKey, Snapshot
from idkit.model.wording import Phrase, fill

P = ParamSpec("P")
K = TypeVar("K")
T = TypeVar("T")
_UNKNOWN: Any = object()


class _GapTexts(msgspec.Struct, forbid_unknown_fields=True):
    what: Phrase
    why: Phrase
    unjudged: bool = False


_gap_texts = lazy_data("gaps", dict[str, _GapTexts])


class Evidence:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.asked: dict[ReadKey, bool] = {}  # each read that was looked for → whether it is there
        self.missed: set[ReadKey] = set()  # each that was so much as looked at, and isn't there
        self.caveats: dict[str, str] = {}  # what was assumed → why it couldn't be known
        self.unjudged: dict[str, str] = {}  # what was met and not judged → why. Each makes the verdict unknown
        self.asks_simulator = False  # about the calls that errors name; a check of everything would ask too often
        self.memory: dict[Hashable, dict[Any, Any]] = defaultdict(dict)

        origin, cluster = snapshot.origin, snapshot.cluster
        arn = parse_arn(cluster.arn) if cluster else None
        partition = partition_of(origin.aws_caller) if origin.aws_caller else partition_of_region(origin.region)
        self.partition = arn.partition if arn else partition
        self.region = arn.region if arn else origin.region
        self.account = arn.account if arn else origin.account
        self.cluster_name = cluster.name if cluster else origin.cluster_name
        self.cluster_arn = ""
        if self.account and self.region and self.cluster_name:
            self.cluster_arn = f"arn:{self.partition}:eks:{self.region}:{self.account}:cluster/{self.cluster_name}"
        # Without its scheme, as condition keys and provider ARNs spell it.
        self.issuer = ((cluster.issuer if cluster else "") or origin.issuer).removeprefix("https://").rstrip("/")

    def was_read(self, need: ReadKey) -> bool:
        """Tell whether this was read. Nothing is fetched, but a read that was tried and failed is then unknown."""
        if not (there := self.snapshot.has_read(need)):
            self.missed.add(need)
        return there

    def rests_on(self, kinds: Iterable[str], scope: str = EVERYWHERE) -> None:
        """Note that the answer goes through whatever these listings gave, and so is unknown if one failed."""
        for kind in kinds:
            self.was_read(ReadKey(kind, scope))

    def request(self, need: ReadKey) -> None:
        """Note that the answer rests on this read. A live source fetches it, and otherwise its lack is a gap."""
        if need not in self.asked:
            self.asked[need] = self.was_read(need)

    def request_and_check(self, need: ReadKey) -> bool:
        """Request the read and tell whether it is there, for a branch that can't be taken without it."""
        self.request(need)
        return self.asked[need]

    def note_gap(self, name: str, /, **values: object) -> None:
        """Note what was assumed or passed over, in the words of this entry of gaps.yaml."""
        gap = _gap_texts()[name]
        notes = self.unjudged if gap.unjudged else self.caveats
        notes[fill(gap.what, values)] = fill(gap.why, values)

    def without_aws_reads(self, function: Callable[["Evidence"], T]) -> T:
        """Return a cached function's result, which is a reason to read the cluster, and none to read AWS."""
        if self.memory[function]:  # all that it takes was asked for anyway
            return function(self)
        result = function(look := Evidence(self.snapshot))
        for need in filter(is_in_cluster, look.asked):
            self.request(need)
        self.missed.update(filter(is_in_cluster, look.missed))
        self.unjudged |= look.unjudged
        return result

    @property
    def needs(self) -> list[ReadKey]:
        return [need for need, there in self.asked.items() if not there]

    def role_arn(self, name: str) -> str:
        """The ARN of a role of this name in the cluster's account, with its path where the role is known."""
        arn = f"arn:{self.partition}:iam::{self.account}:role/{name}"
        found = self.snapshot.principals.get(principal_key(arn))
        return found.arn if found else arn

    def principal(self, arn: str) -> Principal | None:
        """The role or user of this name, whatever its path or case."""
        self.exists(arn)
        return self.snapshot.principals.get(principal_key(arn))

    def exists(self, arn: str) -> Tri:
        if principal_key(arn) in self.snapshot.principals:
            return True
        listing = ReadKey("iam-users" if ":user/" in arn else "iam-roles", account_of(arn))
        one = ReadKey("principal", without_path(arn))
        if self.was_read(listing):
            self.asked[one] = True
            return False
        return False if self.request_and_check(one) else None

    def service_account(self, namespace: str, name: str) -> ServiceAccount | None:
        self.request(ReadKey("serviceaccounts", namespace))
        return self.snapshot.service_accounts.get(f"{namespace}/{name}")

    def association(self, namespace: str, service_account: str) -> tuple[Association | None, ReadKey | None]:
        """The association, and the read that is lacking to know it in full or to know that there is none."""
        key = f"{namespace}/{service_account}"
        found = self.snapshot.associations.get(key)
        if found and found.role is not None:
            return found, None
        need = ReadKey("association", key) if found else ReadKey("associations", namespace)
        return found, None if self.request_and_check(need) and not found else need

    @cached_property
    def untracked(self) -> "Evidence":
        """The same snapshot, for look-ups that are no reason to read anything and leave no gap."""
        return Evidence(self.snapshot)

    @contextmanager
    def forgetting(self) -> Iterator[None]:
        """Look up as with `untracked`, but starting from what is worked out already. What the block adds is dropped."""
        kept = self.asked, self.missed, self.caveats, self.unjudged, self.memory
        self.asked, self.missed, self.caveats, self.unjudged = dict(self.asked), set(), {}, {}
        self.memory = defaultdict(dict, {key: dict(results) for key, results in self.memory.items()})
        try:
            yield
        finally:
            self.asked, self.missed, self.caveats, self.unjudged, self.memory = kept

    @cached_property
    def namespaces(self) -> list[str]:
        """Those that hold a pod or a workload."""
        return sorted({*self.snapshot.pods_by_namespace, *self.snapshot.workloads_by_namespace})


def cached(function: Callable[Concatenate[Evidence, P], T]) -> Callable[Concatenate[Evidence, P], T]:
    """Work out the result once for each Evidence and positional arguments."""

    @wraps(function)
    def wrapper(evidence: Evidence, /, *args: P.args, **kwargs: P.kwargs) -> T:
        results: dict[Any, T] = evidence.memory[wrapper]
        if (result := results.get(args, _UNKNOWN)) is _UNKNOWN:
            result = results[args] = function(evidence, *args, **kwargs)
        return result

    return wrapper


def index_of(*collections: str) -> Callable[[Callable[[Evidence], T]], Callable[[Evidence], T]]:
    """Work out the result once for a snapshot and its copies. The function sees only these collections."""

    def decorate(function: Callable[[Evidence], T]) -> Callable[[Evidence], T]:
        def build(part: Snapshot) -> T:
            return function(Evidence(part))

        return wraps(function)(lambda evidence: evidence.snapshot.index(build, *collections))

    return decorate


def index_of_roles(
    entries: Callable[[Evidence, Principal], Iterable[tuple[K, T]]],
) -> Callable[[Evidence], dict[K, dict[str, T]]]:
    """Index the roles' ARNs by each key that the function yields for one, with the value that it yields beside it.

    The function may look at the role and at the cluster's issuer and account. It runs once for all copies.
    """

    def index(evidence: Evidence) -> dict[K, dict[str, T]]:
        known = _by_record(evidence)[entries, evidence.issuer, evidence.account]
        found: dict[K, dict[str, T]] = {}
        for role in evidence.snapshot.principals.values():
            if (kept := known.get(id(role))) is None:
                kept = known[id(role)] = [*entries(evidence, role)], role  # or another could get its id
            for key, value in kept[0]:
                found.setdefault(key, {})[role.arn] = value
        return found

    return cached(index)


@index_of()
def _by_record(_: Evidence) -> dict[object, dict[int, tuple[list[Any], Principal]]]:
    return defaultdict(dict)
