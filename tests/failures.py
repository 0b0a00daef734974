"""Objects that record a failure, as Kubernetes and AWS give them."""

import json

from idkit.model.failures import Failure
from idkit.sources.errors import read_errors
from tests.worlds import HOME, OBJECT

SESSION = f"arn:aws:sts::{HOME}:assumed-role/orders/botocore-session-1"
DENIED_READ = "An error occurred (AccessDenied) when calling the GetObject operation: Access Denied"
CUSTOMER = "card 4111-1111-1111-1111"


def denial(action="s3:PutObject", resource=OBJECT, caller=SESSION):
    reason = f"because no identity-based policy allows the {action} action"
    return f"AccessDenied: User: {caller} is not authorized to perform: {action} on resource: {resource} {reason}"


def pods(world, name="orders"):
    return [pod for (kind, _, own), pod in world.items.items() if kind == "Pod" and own.startswith(f"{name}-")]


def unready(pod, phase="Running"):
    pod["status"] |= {"phase": phase, "conditions": [{"type": "Ready", "status": "False"}]}


def crashed(message, name="orders", ready=False):
    def step(world):
        for pod in pods(world, name):
            last = {"terminated": {"exitCode": 1, "message": message, "finishedAt": world.now()}}
            pod["status"]["containerStatuses"] = [{"name": name, "restartCount": 4, "lastState": last}]
            if not ready:
                unready(pod)

    return step


def logging(text, name="orders"):
    """What gives a snapshot this error, in the log of a pod of the workload."""

    def change(snapshot):
        pod = next(pod for key, pod in snapshot.pods.items() if key.startswith(f"shop/{name}-"))
        return snapshot.merged(failures={name: Failure("log", read_errors(text)[0], "Pod", "shop", pod.name, name)})

    return change


def event(message, kind="Ingress", name="front", version="networking.k8s.io/v1", **fields):
    def step(world):
        about = {"apiVersion": version, "kind": kind, "namespace": "shop", "name": name}
        given = {"type": "Warning", "reason": "Failed", "message": message, "involvedObject": about, "count": 3}
        world.add(
            "Event", "shop", f"{name}.{len(world.items)}", apiVersion="v1", lastTimestamp=world.now(), **given | fields
        )

    return step


def waiting(message, name="orders"):
    """A pod that can't start, with the kubelet's Event."""

    def step(world):
        (pod,) = pods(world, name)
        unready(pod, "Pending")
        event(message, "Pod", pod["metadata"]["name"], "v1")(world)

    return step


def queue(message):
    conditions = [{"type": "ACK.Recoverable", "status": "True", "message": message}]
    fields = {"apiVersion": "sqs.services.k8s.aws/v1alpha1", "status": {"conditions": conditions}}
    return lambda world: world.add("Queue", "shop", "jobs", **fields)


def noisy(line):
    stamp = "2026-03-02T12:00:00.5Z"
    return "".join(
        f"{stamp} {each}\n" for each in (f"INFO paid by {CUSTOMER}", f"ERROR {line} for {CUSTOMER}", "INFO bye")
    )


def trail_event(time="2026-03-02T12:00:00Z", **fields):
    named = {"eventName": "GetSecretValue", "eventSource": "secretsmanager.amazonaws.com", "eventTime": time}
    message = denial("secretsmanager:GetSecretValue", f"arn:aws:secretsmanager:eu-west-1:{HOME}:secret:db-Xk3PzA")
    return named | {"userIdentity": {"arn": SESSION}, "errorCode": "AccessDenied", "errorMessage": message} | fields


def dumped(world, folder, **files):
    """The world's dump, with further files by their paths."""
    listed = {f"{number}.json": json.dumps(each) for number, each in enumerate(world.objects()[""])}
    for name, text in (listed | files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text if isinstance(text, str) else json.dumps(text))
    return folder
