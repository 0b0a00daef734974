"""The aws-auth ConfigMap, read the way that aws-iam-authenticator reads it."""

from collections.abc import Mapping
from typing import Any

from idkit.snapshot import kube
from idkit.snapshot.intake.values import Malformed, as_text, text, texts


def aws_auth(data: Mapping[str, Any], manager: str) -> kube.AwsAuth:
    rows: dict[str, tuple[Any, ...]] = {}
    errors = {}
    for key, arn_field in (("mapRoles", "rolearn"), ("mapUsers", "userarn"), ("mapAccounts", "")):
        try:
            items = _items(data.get(key))
            rows[key] = _rows(items, arn_field) if arn_field else tuple(as_text(i, "each account") for i in items)
        except Malformed as error:
            rows[key], errors[key] = (), str(error)
    return kube.AwsAuth(rows["mapRoles"], rows["mapUsers"], rows["mapAccounts"], errors, manager)


def _items(source: object) -> list[Any]:
    if isinstance(source, str):
        from idkit.snapshot.intake.yaml_text import yaml_documents

        source = next(yaml_documents(source), None)
    if source is not None and not isinstance(source, list):
        raise Malformed("it is not a YAML list")
    return [item for item in source or () if item is not None]


def _rows(items: list[Any], arn_field: str) -> tuple[kube.Mapping, ...]:
    rows = []
    for position, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise Malformed(f"row {position} is not a mapping")
        row = {str(key).lower(): value for key, value in item.items()}  # Go matches field names in any case
        try:
            rows.append(kube.Mapping(text(row, arn_field), text(row, "username"), texts(row, "groups")))
        except Malformed as error:
            raise Malformed(f"in row {position}, {error}") from None
    return tuple(row for row in rows if row.arn)
