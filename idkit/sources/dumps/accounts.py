"""The AWS half of a dump: whose account and cluster each response is about, and which reads they amount to."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import permutations
from posixpath import dirname
from typing import Any, NamedTuple

from idkit.iam.arn import account_of, parse_arn, principal_key, without_path
from idkit.model.aws import Principal
from idkit.model.reads import AWS_READS
from idkit.model.record import dig, each
from idkit.model.snapshot import EVERYWHERE, Read, ReadKey, Snapshot
from idkit.sources.dumps.cluster_objects import ELSEWHERE, Notes, depth, is_inside, several_clusters
from idkit.sources.parse import Malformed, Parser
from idkit.sources.parse.records import Copy
from idkit.sources.parse.responses import SHAPES, Home, Shape, own_arns, shapes_of, take
from idkit.sources.parse.values import Fields

_PROVIDERS = "OpenIDConnectProviderList"
_DETAILS = {"RoleDetailList", "UserDetailList", "Policies"}
_PRINCIPALS = {key for key, shape in SHAPES.items() if "iam-roles" in shape.bears_on}


class DescribedCluster(NamedTuple):
    name: str
    account: str
    region: str


class Response:
    """A document as an output of the AWS CLI, with the accounts and clusters that its own ARNs name."""

    def __init__(self, file: str, body: Fields) -> None:
        self.file, self.folder, self.body, self.shapes = file, dirname(file), body, shapes_of(body)
        self.is_cut = any(map(body.get, ("nextToken", "NextToken", "Marker"))) or body.get("IsTruncated") is True
        self.arns = {key: own_arns(body, key, shape) for key, shape in self.shapes.items() if shape.arn}
        self.homes = {Home(arn.account, arn.partition) for arns in self.arns.values() for arn in arns}
        of_eks = (a for key, arns in self.arns.items() if SHAPES[key].of_cluster for a in arns if "/" in a.resource)
        self.clusters = {DescribedCluster(arn.resource.split("/")[1], arn.account, arn.region) for arn in of_eks}


def reads_of(key: str) -> list[str]:
    """Return the kinds of read that an output with this key bears on."""
    shape = SHAPES.get(key, Shape())
    alike = [what for what, kind in AWS_READS.items() if shape.collection and kind.collection == shape.collection]
    return [*shape.bears_on, *alike]


def _only(homes: set[Home]) -> Home:
    return next(iter(homes)) if len(homes) == 1 else Home("", "aws")


class DumpedAccounts:
    """Takes all responses at once, since one without an ARN depends on the files beside it."""

    def __init__(self, responses: list[Response], foreign: Collection[str]) -> None:
        self._responses, self._foreign = responses, foreign  # folders that are known to be another cluster's
        self._homes: dict[str, set[Home]] = defaultdict(set)  # by folder, as are the next
        self._clusters: dict[str, set[DescribedCluster]] = defaultdict(set)
        self._listers: dict[tuple[str, str], set[Home]] = defaultdict(set)  # and by an OIDC provider's issuer
        for response in responses:
            self._homes[response.folder] |= response.homes
            self._clusters[response.folder] |= response.clusters
            for arn in response.arns.get(_PROVIDERS, ()):
                self._listers[response.folder, arn.resource.partition("/")[2]].add(Home(arn.account, arn.partition))
        self.cluster = self._choose_cluster()

    def account_of(self, folder: str) -> str:
        return _only(self._homes[folder]).account

    def _choose_cluster(self) -> DescribedCluster | None:
        """Return the one nearest to the top, a described one before one that is only named."""
        ranked: dict[tuple[int, bool], set[DescribedCluster]] = defaultdict(set)
        for response in self._responses:
            if response.clusters and not is_inside(response.folder, self._foreign):
                ranked[depth(response.folder), "cluster" not in response.shapes] |= response.clusters
        best = ranked[min(ranked)] if ranked else set()
        if len(best) > 1:
            raise several_clusters(f"{c.name} in {c.account} {c.region}" for c in sorted(best))
        return next(iter(best), None)

    def foreign_folders(self) -> set[str]:
        """Return the folders that hold the outputs of another cluster or account, and none of this cluster."""
        ours = [folder for folder, named in self._clusters.items() if self.cluster in named]
        others = filter(self._is_of_another, self._clusters)
        return {folder for folder in others if not any(is_inside(own, [folder]) for own in ours)}

    def _is_of_another(self, folder: str) -> bool:
        """Tell whether the folder's own outputs are of other clusters, or if they name none, of another account."""
        if named := self._clusters[folder]:
            return self.cluster not in named
        return self.cluster is not None and self.account_of(folder) not in ("", self.cluster.account)

    def take(self, parser: Parser, notes: Notes) -> None:
        taken: dict[Response, Home] = {}
        for response in self._responses:
            file, home, read = response.file, self._home_of(response), Read()
            if self._is_foreign(response):
                notes[file].append(ELSEWHERE)
                continue
            try:
                if response.is_cut and "associatedAccessPolicies" in response.shapes:
                    raise Malformed("it holds only one page of the entry's policies")
                if _PROVIDERS in response.shapes:
                    home.known()
                parser.aws(response.body, *home)
                taken[response] = home
                if response.is_cut:
                    notes[file].append("it holds only one page; run the command without --max-items or --no-paginate")
                    read = Read("failed", f"{file} holds only one page of the listing")
            except Malformed as error:
                notes[file].append(str(error))
                read = Read("failed", f"a part of {file} can't be read")
            for need in (need for key in response.shapes for need in _listings(response, key, home)):
                # The last page of a listing looks complete, so one page that isn't settles it.
                if parser.get("reads", need.key) in (None, Read()):
                    parser.mark(need, read)
        for response in (response for response in taken if not response.is_cut):
            for key, shape in response.shapes.items():
                if shape.names and all(_is_described(parser, shape.collection, item) for item in response.body[key]):
                    parser.mark(ReadKey(shape.names))
        _note_copies(parser, taken)

    def _home_of(self, response: Response) -> Home:
        """Return the account that answered. A described provider's is the one that lists it, whatever else is there."""
        issuer = str(response.body.get("Url")).removeprefix("https://")
        return _only(response.homes or self._listers[response.folder, issuer] or self._homes[response.folder])

    def _is_foreign(self, response: Response) -> bool:
        if not any(shape.of_cluster for shape in response.shapes.values()):
            return False
        if is_inside(response.folder, self._foreign):
            return True
        if response.clusters:
            return response.clusters != {self.cluster}
        names_another = self.cluster is not None and response.body.get("clusterName") not in (None, self.cluster.name)
        return names_another or self._is_of_another(response.folder)


def _is_described(parser: Parser, collection: str, item: Any) -> bool:
    record = parser.get(collection, str(item.get("capabilityName") if isinstance(item, dict) else item))
    return record is not None and record.role is not None


def _note_copies(parser: Parser, taken: dict[Response, Home]) -> None:
    """Note what each response says when taken alone, and what a whole listing lacks that another has."""
    of_iam = Counter(home for response, home in taken.items() if not _PRINCIPALS.isdisjoint(response.body))
    members: dict[tuple[ReadKey, str], list[tuple[str, set[str]]]] = defaultdict(list)
    for response, home in taken.items():
        file, body = response.file, response.body
        if body.keys() <= _PRINCIPALS and of_iam[home] == 1:  # the largest response by far, and it has no rival
            continue
        for name, shape in response.shapes.items():
            take(alone := Parser(), body, home, {name: shape})
            for collection, key, record in alone.added():
                # Each output adds one policy to an account's guardrails.
                form = f"aws {name} {dig(body, name, 'PolicySummary').get('Id')}"
                own_age = getattr(record, "updated", getattr(record, "created", ""))
                age = alone.newest if shape.of_cluster and shape.inner else own_age
                parser.copies[collection, key].append(Copy(record, file, form, age))
            for need in (need for need in _listings(response, name, home) if parser.get("reads", need.key) == Read()):
                collection = AWS_READS[need.what].collection
                members[need, collection].append((file, set(getattr(alone.view(), collection))))
    for (_, collection), copies in members.items():
        for (file, keys), (_, others) in permutations(copies, 2):
            if not keys or keys & others:  # listings with nothing in common were filtered, as by --namespace
                for key in others - keys:
                    parser.copies[collection, key].append(Copy(None, file, "listing"))


def _listings(response: Response, key: str, home: Home) -> list[ReadKey]:
    """Return the reads that the list under this key amounts to."""
    body, what = response.body, SHAPES[key].read
    if not what:
        return []
    if AWS_READS[what].covers != "account":  # it may have been filtered by VPC, so it counts for those that it names
        vpcs = {str(item.get("VpcId") or EVERYWHERE) for item in each(body, key)}
        return [ReadKey(what, scope) for scope in sorted(vpcs) or [EVERYWHERE]]
    # --filter leaves the other lists in place but empty, so an empty one proves nothing; --query takes them away.
    is_filtered = key in _DETAILS and (len(body.keys() & _DETAILS) < 2 or not (body[key] or response.is_cut))
    return [ReadKey(what, home.account)] if home.account and not is_filtered else []


def described(snapshot: Snapshot) -> Iterator[ReadKey]:
    """Yield the reads of single objects that the records amount to."""
    if snapshot.cluster:
        yield ReadKey("cluster")
    for what, kind in AWS_READS.items():
        if kind.covers == "record":
            for key, record in getattr(snapshot, kind.collection).items():
                if all(getattr(record, field) not in (None, "") for field in kind.fills):
                    yield ReadKey(what, key)
    for principal in snapshot.principals.values():
        arn = parse_arn(principal.arn)
        if arn is None or arn.kind == "group":
            continue
        listed = snapshot.has_read(ReadKey(f"iam-{arn.kind}s", arn.account))
        if not listed or principal.max_session is not None:
            yield ReadKey("principal", without_path(principal.arn))
        if not listed and _has_all_policies(snapshot, principal):
            yield ReadKey("permissions", without_path(principal.arn))


def _has_all_policies(snapshot: Snapshot, principal: Principal) -> bool:
    if principal.attached is None:
        return False
    prefix = f"{principal.arn.partition('::')[0]}::{account_of(principal.arn)}:group/"
    groups = [snapshot.principals.get(principal_key(prefix + name)) for name in principal.groups]
    managed = [*principal.attached, *filter(None, [principal.boundary])]
    managed += [arn for group in groups if group for arn in group.attached or ()]
    return all(groups) and all(arn in snapshot.policies for arn in managed)
