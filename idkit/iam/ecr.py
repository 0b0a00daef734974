"""The repository that an ECR image comes from."""

import re

from idkit.iam.arn import partition_of_region

# The hosts with a hyphen and `on` serve both IPv4 and IPv6.
HOST = r"(\d{12})\.dkr[.-]ecr(?:-fips)?\.([\w-]+)\.(?:amazonaws\.com(?:\.cn)?|on\.aws|on\.amazonwebservices\.com\.cn)"
_IMAGE = re.compile(rf"{HOST}/([^:@]+)")


def repository_arn(image: str) -> str:
    """Nothing for an image of any other registry."""
    found = _IMAGE.match(image)
    return f"arn:{partition_of_region(found[2])}:ecr:{found[2]}:{found[1]}:repository/{found[3]}" if found else ""
