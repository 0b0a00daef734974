"""Short ways to put a request to the evaluator."""

import json

from idkit.iam.context import Context
from idkit.iam.evaluate import evaluate
from idkit.iam.request import Policies, Policy, Request, Requester
from idkit.iam.simulate import simulate

HOME, OTHER = "123456789012", "210987654321"
ROOT = f"arn:aws:iam::{HOME}:root"
ROLE = f"arn:aws:iam::{HOME}:role/teams/billing"
SESSION = f"arn:aws:sts::{HOME}:assumed-role/billing/nightly"
USER = f"arn:aws:iam::{HOME}:user/deploy"
OBJECT = "arn:aws:s3:::invoices/2026/march.csv"
ALLOWED, EXPLICIT, IMPLICIT = "allowed", "explicit-deny", "implicit-deny"


def statement(effect="Allow", **elements):
    """Covers everything unless told otherwise. An element given as None is left out."""
    usual = {name: "*" for name in ("Action", "Resource") if f"Not{name}" not in elements}
    return {name: value for name, value in ({"Effect": effect} | usual | elements).items() if value is not None}


def document(*statements, version="2012-10-17"):
    return {"Statement": list(statements)} | ({"Version": version} if version else {})


def policy(effect="Allow", **elements):
    return document(statement(effect, **elements))


ALL, NOTHING, DENY = policy(), policy(Action="ec2:*"), policy("Deny")


def line(*identity, **fields):
    usual = {"principal": SESSION, "action": "s3:GetObject", "resource": OBJECT, "context": {"aws:PrincipalArn": ROLE}}
    return json.dumps(usual | {"identity_policies": identity} | fields)


def outcome(*identity, **fields):
    """The verdict on one line of `idkit simulate`, which must not depend on how much is traced."""
    (brief,), (full,) = (simulate(line(*identity, **fields), brief=brief) for brief in (True, False))
    assert brief.outcome == full.outcome
    return full.outcome


def decide(*identity, keys=None, session="nightly", target=OBJECT, **layers):
    """A decision with its trace, where keys, the session, the resource or a policy may be unknown."""
    request = Request(Requester("AWS", ROLE, session), "s3:GetObject", target, HOME, Context(keys or {}))
    held = tuple(each if isinstance(each, Policy) else Policy("own", each) for each in identity)
    return evaluate(request, Policies(held, **layers))
