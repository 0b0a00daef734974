"""A small filled notebook, built without a kernel, and a way to see all that a file holds."""

import base64
import contextlib
import gzip
import json
import re

import nbformat
from nbformat.v4 import new_code_cell, new_notebook, new_output

from idkit.model import aws, kube, store
from idkit.model.snapshot import Origin, Snapshot
from idkit.model.store import NotebookRecord
from idkit.render import blocks as b
from idkit.render.draw import bundle

ACCOUNT = "731904628155"
ISSUER_ID = "7C1E94B20AD35F68E1B7A9C4D2F05836"
ISSUER = f"oidc.eks.eu-west-1.amazonaws.com/id/{ISSUER_ID}"
ROLE = f"arn:aws:iam::{ACCOUNT}:role/orders-irsa"
EXTERNAL_ID = "partner-7f3a91c2"
PERSON = "jordan.doe@initech.com"
CALLER = f"arn:aws:sts::{ACCOUNT}:assumed-role/Operators/{PERSON}"
NODE = "ip-10-20-30-41.eu-west-1.compute.internal"


def policy(**statement):
    return {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole", **statement}]}


def evidence(cluster="prod", **fields):
    spec = kube.PodSpec((kube.Container("app", "images.initech.com/orders:1"),), "orders")
    trust = policy(Principal={"AWS": ACCOUNT}, Condition={"StringEquals": {"sts:ExternalId": EXTERNAL_ID}})
    return Snapshot(
        Origin("live", f"kube:{cluster}", context=cluster, account=ACCOUNT, cluster_name=cluster, aws_caller=CALLER),
        cluster=aws.EksCluster(
            cluster, f"arn:aws:eks:eu-west-1:{ACCOUNT}:cluster/{cluster}", issuer=f"https://{ISSUER}"
        ),
        pods={"shop/orders-1": kube.Pod("shop", "orders-1", spec, node=NODE)},
        nodes={NODE: kube.Node(NODE)},
        principals={ROLE: aws.Principal(ROLE, "AROA2XQ7TLM4ZC5NHB3KD", trust)},
    ).replace(**fields)


RESULT = (
    b.Verdict("broken", "`shop/orders` can't assume `orders-irsa`.", f"Read from kube:prod as {CALLER}."),
    b.Facts((("workload", "shop/orders"),)),
    b.Picture((b.Box("container", "shop/orders", NODE), b.Box("role", "orders-irsa", ACCOUNT, "", "broken", "target"))),
    b.Card(
        "broken",
        f"The trust policy doesn't name {ISSUER}",
        (
            b.Compare((("sts:ExternalId", EXTERNAL_ID, "(not sent)"),)),
            b.Code("kubectl rollout restart deployment/orders -n shop", "bash", runnable=True),
            b.Code(f"aws sts assume-role --role-arn {ROLE} \\\n  --external-id {EXTERNAL_ID}", "bash", runnable=True),
            b.Details("Why", (b.Text("A long explanation."),)),
        ),
        "trust-principal-mismatch",
    ),
    b.Overview((b.Table(("workload",), (("payroll/salaries",),)),)),
)


def result_cell(blocks, record=None):
    data, metadata = bundle(blocks, record)
    return new_code_cell('guide.show("findings")', outputs=[new_output("display_data", data, metadata=metadata)])


def write_filled(path, *cells, snapshot=None, questions=(), blocks=RESULT, verdict="broken", **metadata):
    record = NotebookRecord(
        snapshot=store.pack(snapshot or evidence()),
        questions=json.dumps(questions),
        verdict=verdict,
        headline=f"Broken in {ACCOUNT}.",
        report=store.pack_text('{"only": "in-the-report"}'),
        guide="triage",
        stamp="saved",
    )
    notebook = new_notebook(cells=[result_cell(blocks), *cells, result_cell([b.Text("Evidence")], record)])
    notebook.metadata.update(metadata)
    nbformat.write(notebook, path)
    return path


def exposed(text, depth=4):
    """The text with all that JSON, markup, colours, base64 and gzip hide in it."""
    pieces = [text, re.sub(r"<[^>]*>|(\x1b|\\u001b)\[[\d;]*m", "", text)]
    joined = re.sub(r'(\\n|\n)(",\s*")?', "", text)
    for run in set(re.findall(r"[A-Za-z0-9+/]{24,}", f"{text} {joined}")) if depth else ():
        with contextlib.suppress(ValueError, OSError, EOFError):
            data = base64.b64decode(run + "==")
            data = gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data
            pieces.append(exposed(data.decode(errors="replace"), depth - 1))
    return "\n".join(pieces)


def write_dumps(folder, objects):
    """`objects` are as `World.objects` gives them."""
    folder.mkdir(parents=True)
    for number, each in enumerate(objects[""]):
        (folder / f"{number}.json").write_text(json.dumps(each))
    return folder
