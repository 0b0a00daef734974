"""Amazon Resource Names."""

import re
from functools import lru_cache
from typing import NamedTuple

_ROLE = re.compile(r"arn:aws[a-z-]*:iam::\d{12}:role/(?:[!-~]+/)?[\w+=,.@-]{1,64}", re.ASCII)
# The hosts with a hyphen and `on` serve both IPv4 and IPv6.
_DOMAINS = r"amazonaws\.com(?:\.cn)?|on\.aws|on\.amazonwebservices\.com\.cn"
ECR_HOST = rf"(\d{{12}})\.dkr[.-]ecr(?:-fips)?\.([\w-]+)\.(?:{_DOMAINS})"
_IMAGE = re.compile(rf"{ECR_HOST}/([^:@]+)")


class Arn(NamedTuple):
    partition: str
    service: str
    region: str
    account: str
    resource: str

    def __str__(self) -> str:
        return "arn:" + ":".join(self)

    @property
    def kind(self) -> str:
        """For a principal: role, user, group, assumed-role, federated-user, oidc-provider or root."""
        return self.resource.partition("/")[0]

    @property
    def name(self) -> str:
        """A principal's name without its path; for a session, its role's."""
        parts = self.resource.split("/")
        return parts[1] if parts[0] == "assumed-role" and len(parts) > 1 else parts[-1]

    @property
    def session(self) -> str:
        return "/".join(self.resource.split("/")[2:]) if self.kind == "assumed-role" else ""


@lru_cache(maxsize=65536)
def parse_arn(text: str) -> Arn | None:
    parts = text.split(":", 5)
    return Arn(*parts[1:]) if len(parts) == 6 and parts[0] == "arn" else None


def is_role_arn(text: str) -> bool:
    return _ROLE.fullmatch(text) is not None


@lru_cache(maxsize=65536)
def account_of(text: str) -> str:
    arn = parse_arn(text)
    return arn.account if arn else ""


def principal_kind(text: str) -> str:
    arn = parse_arn(text)
    return "user" if arn and arn.kind == "user" else "role"


@lru_cache(maxsize=65536)
def partition_of(text: str) -> str:
    arn = parse_arn(text)
    return arn.partition if arn else "aws"


def name_of(text: str) -> str:
    """A principal's short name, or the text itself where it is no ARN."""
    arn = parse_arn(text)
    return arn.name if arn else text


@lru_cache(maxsize=65536)
def without_path(text: str) -> str:
    """The ARN of a role, user or group without its path; for a session, that of its role."""
    arn = parse_arn(text)
    if arn is None or arn.kind not in ("role", "user", "group", "assumed-role"):
        return text
    kind = "role" if arn.kind == "assumed-role" else arn.kind
    return f"arn:{arn.partition}:iam::{arn.account}:{kind}/{arn.name}"


@lru_cache(maxsize=65536)
def principal_key(text: str) -> str:
    """What all spellings of one principal share: names are unique in an account whatever their path and case."""
    return without_path(text).lower()


def instance_of(text: str) -> str:
    """Return the EC2 instance that a session is named after, even where its id was blanked out."""
    arn = parse_arn(text)
    named = arn and re.fullmatch(r"i-(?:[0-9a-f]{8,17}|[0-9a-f]*[xX*]{3,}[0-9a-f]*|[<{\[].+)", arn.session)
    return named[0] if named else ""


def partition_of_region(region: str) -> str:
    prefixes = {
        "cn-": "aws-cn",
        "us-gov-": "aws-us-gov",
        "us-iso-": "aws-iso",
        "us-isob-": "aws-iso-b",
        "eu-isoe-": "aws-iso-e",
        "us-isof-": "aws-iso-f",
        "eusc-": "aws-eusc",
    }
    return next((partition for prefix, partition in prefixes.items() if region.startswith(prefix)), "aws")


@lru_cache(maxsize=65536)
def holder_of(arn: Arn) -> str:
    """Return what holds the policy: for an object its bucket, and for an index its table."""
    arn = arn._replace(resource=arn.resource.removesuffix("-??????"))  # a secret is found without its last characters
    if arn.service == "s3" and not arn.account:
        return str(arn._replace(resource=arn.resource.partition("/")[0]))
    return str(arn).partition("/index/")[0] if arn.service == "dynamodb" else str(arn)


def repository_arn(image: str) -> str:
    """Return the ECR repository that an image comes from, or nothing for any other registry."""
    found = _IMAGE.match(image)
    return f"arn:{partition_of_region(found[2])}:ecr:{found[2]}:{found[1]}:repository/{found[3]}" if found else ""
