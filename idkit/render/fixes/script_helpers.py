"""The Python that printed scripts run. A script embeds just the functions that it calls, and runs one as `py NAME`.

The text goes between single quotes and to any python3 from 3.8 on. So below the imports it holds no single quote, no
comment, and nothing but functions, which take their arguments as text. A function stops the script with sys.exit.
"""

from __future__ import annotations

import datetime
import fnmatch
import json
import re
import subprocess
import sys
from typing import Any


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def stale(what: str) -> str:
    return f"Stopped: {what} has changed since it was read. Read again for a new script."


def pick(*path: str) -> None:
    """Print the value at this path of the JSON on standard input."""
    value = json.loads(sys.stdin.read() or "null")
    for key in path:
        value = (value or {}).get(key)
    print(json.dumps(value))


def by_subject(statement: Any) -> list[Any]:
    statement = {key: value for key, value in statement.items() if key != "Sid"}
    condition = statement.get("Condition", {})
    for operator, tests in condition.items():
        for key, values in tests.items():
            if key.endswith(":sub") and operator in ("StringEquals", "StringLike") and isinstance(values, list):
                return [{**statement, "Condition": {**condition, operator: {**tests, key: one}}} for one in values]
    return [statement]


def normalised(value: Any, key: str = "") -> Any:
    """Return the value in one form, whatever order and spelling IAM gave it."""
    if key == "Statement":
        value, key = [one for statement in as_list(value) for one in by_subject(statement)], ""
    if key == "policy" and isinstance(value, str):
        value = json.loads(value)
    if isinstance(value, dict):
        return {name: normalised(value[name], name) for name in sorted(value)}
    if isinstance(value, list):
        items = [json.loads(text) for text in sorted({json.dumps(normalised(item, key)) for item in value})]
        return items[0] if len(items) == 1 else items
    if key == "AWS":
        return re.sub(r"^arn:[^:]+:iam::(\d+):root$", r"\1", str(value))
    return value if value is None or isinstance(value, str) else json.dumps(value)


def canonical(*texts: str) -> None:
    for text in texts:
        print(json.dumps(normalised(json.loads(text))))


def still(what: str, live: str, wanted: str) -> None:
    """Stop unless what is to take over is there, as it was read."""
    if live == "null":
        sys.exit(f"Stopped: {what} is gone, so the old setup stays.")
    if normalised(json.loads(live)) != normalised(json.loads(wanted)):
        sys.exit(f"Stopped: {what} has changed since it was read, so the old setup stays.")


def restored(what: str, *texts: str) -> None:
    """Print the live trust policy with the statement in it, or nothing if it has it."""
    live, statement, whole = map(json.loads, texts)
    if live is None:
        sys.exit(f"Stopped: {what} is gone, so there is nothing to go back to.")
    statement.pop("Sid", None)
    both = {**live, "Statement": [*as_list(live["Statement"]), statement]}
    if normalised(both) != normalised(live):
        print(json.dumps(whole if normalised(both) == normalised(whole) else both))


def allows(policy: Any, kind: str) -> Any:
    """Yield the principals of this kind in each Allow, with the keys and values that it requires."""
    for statement in as_list((policy or {}).get("Statement")):
        if statement["Effect"] == "Allow" and isinstance(statement.get("Principal"), dict):
            blocks = (tests for op, tests in statement.get("Condition", {}).items() if "Not" not in op and op != "Null")
            required = [(key, as_list(values)) for tests in blocks for key, values in tests.items()]
            yield as_list(statement["Principal"].get(kind)), required


def trusts(role: str, source: str, subject: str, policy: str) -> None:
    """Stop unless the policy has an Allow for this service account."""
    namespace, name = subject.split(":")[2:4]
    own = {":sub": subject, "/kubernetes-namespace": namespace, "/kubernetes-service-account": name}
    for callers, required in allows(json.loads(policy), "Federated" if source == "IRSA" else "Service"):
        tests = ((mine, patterns) for key, patterns in required for end, mine in own.items() if key.endswith(end))
        fits = all(any(fnmatch.fnmatchcase(mine, pattern) for pattern in patterns) for mine, patterns in tests)
        if fits and (callers if source == "IRSA" else "pods.eks.amazonaws.com" in callers):
            return
    sys.exit(f"Stopped: role {role} does not trust {subject} by {source}, so nothing more is removed.")


def other_subjects(provider: str, *known: str) -> None:
    """Print whom else the trust policies on standard input let in through the provider."""
    found = set()
    for policy in json.load(sys.stdin):
        for callers, required in allows(policy, "Federated"):
            if provider in callers:
                named = [value for key, values in required if key.endswith(":sub") for value in values]
                found |= {str(name).replace("system:serviceaccount:", "").replace(":", "/") for name in named or ["*"]}
    print(*map(ascii, sorted(found - set(known))), end="")


def is_ready(pod: Any) -> bool:
    return any(each["type"] == "Ready" and each["status"] == "True" for each in pod["status"].get("conditions", []))


def has_ended(pod: Any) -> bool:
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def containers_of(pod: Any) -> Any:
    return pod["spec"].get("initContainers", []) + pod["spec"]["containers"]


def source_of(env: dict[str, Any]) -> str:
    if env.get("AWS_WEB_IDENTITY_TOKEN_FILE") and env.get("AWS_ROLE_ARN"):
        return "IRSA"
    agent = env.get("AWS_CONTAINER_CREDENTIALS_FULL_URI") and env.get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")
    return "Pod Identity" if agent else ""


def may_be(arn: str, role: str) -> bool:
    """Say whether a variable may name this role. An empty role stands for any."""
    names = {(each.split(":")[4] if each.count(":") > 3 else "", each.split("/")[-1].lower()) for each in (arn, role)}
    return arn == "unknown" or not role or len(names) == 1


def moved(subject: str, old: str, old_role: str, new: str, running: str, *spared: str) -> None:
    """Stop at the first pod on standard input that uses the old source, or is not ready on the new."""
    seen = False
    for pod in json.load(sys.stdin)["items"]:
        namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        own = ":".join(["system:serviceaccount", namespace, pod["spec"].get("serviceAccountName", "default")])
        mine = fnmatch.fnmatchcase(own, subject) and not any(fnmatch.fnmatchcase(own, each) for each in spared)
        if not mine or "deletionTimestamp" in pod["metadata"] or has_ended(pod):
            continue
        seen, it, so = True, f"Stopped: pod {namespace}/{name}", "so nothing more is removed."
        envs = [{e["name"]: e.get("value") or "unknown" for e in each.get("env", [])} for each in containers_of(pod)]
        if any(source_of(env) == old and (old != "IRSA" or may_be(env["AWS_ROLE_ARN"], old_role)) for env in envs):
            sys.exit(f"{it} still uses {old}, {so} Recreate it, and run this again.")
        if new and not any(source_of(env) == new for env in envs):
            sys.exit(f"{it} is not set up for {new}, {so}")
        if new and not is_ready(pod):
            sys.exit(f"{it} is not ready, {so}")
    if running and not seen:
        sys.exit(
            f"Stopped: no pod of {subject} is running, so nothing shows that it works, and nothing more is removed."
        )


def owned_pods(kind: str, name: str) -> list[Any]:
    """Return the pods on standard input that a workload owns, but for those being deleted."""
    between = {"CronJob": "Job", "StatefulSet": "", "DaemonSet": "", "Job": ""}.get(kind, "ReplicaSet")

    def owns(owner: Any) -> Any:
        if owner["kind"] == kind:
            return owner["name"] == name
        return owner["kind"] == between and owner["name"].rpartition("-")[0] == name

    def is_own(meta: Any) -> bool:
        return any(map(owns, [{**meta, "kind": "Pod"}, *meta.get("ownerReferences", [])]))

    pods = json.load(sys.stdin)["items"]
    return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"] and is_own(pod["metadata"])]


def running_pods(kind: str, name: str) -> None:
    print(*(pod["metadata"]["name"] for pod in owned_pods(kind, name) if not has_ended(pod)))


def count_ready(kind: str, name: str) -> None:
    print(sum(is_ready(pod) or pod["status"]["phase"] == "Succeeded" for pod in owned_pods(kind, name)))


def verify(kind: str, name: str, what: str, source: str, role: str, *containers: str) -> None:
    """Stop at the first pod of the workload that is not ready, or not set up for this source."""
    pods = [pod for pod in owned_pods(kind, name) if not has_ended(pod)]
    for pod in pods:
        it = "Stopped: pod " + pod["metadata"]["name"]
        variables = {each["name"]: each.get("env", []) for each in containers_of(pod)}
        for container in containers:
            env = {
                each["name"]: each.get("value")
                or any(not r.get("optional") for r in each.get("valueFrom", {}).values())
                for each in variables.get(container, [])
            }
            other_role = source == "IRSA" and env.get("AWS_ROLE_ARN") != role
            if env.get("AWS_ACCESS_KEY_ID") or source_of(env) != source or other_role:
                advice = "If it started too early, delete it and run this again."
                sys.exit(f"{it}, container {container}, is not set up for {source}. {advice}")
        if pod["status"]["phase"] == "Running" and not is_ready(pod):
            sys.exit(f"{it} is not ready.")
    verified = f"{what}: {len(pods)} pod(s) set up for {source}. No AWS call was tried."
    print(verified if pods else f"{what} has no pods, so nothing was verified.")


def entry_work(stale_until: str, *texts: str) -> None:
    """Print which of delete, create and grant are still to do for an access entry.

    One that was made by `stale_until` holds the id of the old role. One that lacks only policies is half made.
    `apart` are the policies that other steps of the script set, and guard.
    """
    live, held, apart, before, after = map(json.loads, texts)

    def grants(found: Any) -> set[Any]:
        return {(each["policyArn"], *sorted(each["accessScope"].get("namespaces") or [])) for each in found or []}

    def fits(state: Any) -> bool:
        settings = set(state) - {"policies", "principalArn"}
        same = (sorted(as_list(live.get(key))) == sorted(as_list(state[key])) for key in settings)
        return all(arn in apart for arn, *_ in grants(held) - grants(state["policies"])) and all(same)

    def seconds(time: Any) -> int:
        is_text = isinstance(time, str)
        return int(datetime.datetime.fromisoformat(time.replace("Z", "+00:00")).timestamp() if is_text else time)

    if not live:
        print("create grant" if after else "")
    elif after and fits(after) and not (stale_until and seconds(live["createdAt"]) <= seconds(stale_until)):
        print("grant" if grants(after["policies"]) - grants(held) else "")
    elif before and fits(before):
        print("delete create grant")
    else:
        sys.exit(stale("the access entry"))


def parse_rows(context: str, key: str, text: str) -> list[Any]:
    """Return the rows of a key of aws-auth. kubectl parses the YAML."""
    wrapped = "apiVersion: v1\nkind: Rows\nmetadata: {name: rows}\nrows:\n" + re.sub(r"(?m)^(---.*)?", " ", text)
    command = ["kubectl", "--context", context, "label", "--local", "-f-", "-ojson", "a=b"]
    done = subprocess.run(command, input=wrapped.encode(), stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(f"Stopped: {key} of aws-auth is not YAML that this script can edit.")
    return [{name: value for name, value in row.items() if value} for row in json.loads(done.stdout)["rows"] or []]


def splice_row(text: str, at: int, arn: str, before: Any, after: Any) -> str:
    """Return the YAML with one row replaced, and all other lines and comments as they were."""
    indent = (re.findall(r"(?m)^( *)-\s", text) or [""])[0]
    text += "\n" if text and not text.endswith("\n") else ""
    rows = re.finditer(rf"(?m)^{indent}-(?=\s).*\n(?:(?: *(?:#.*)?\n)*{indent} +[^#\s].*\n)*", text)
    start, end = [*(row.span() for row in rows), (len(text), len(text))][at]
    if before and after and after == {**before, arn: after[arn]}:
        return text[:start] + text[start:end].replace(before[arn], after[arn]) + text[end:]
    lines = (f"{name}: {json.dumps(value)}\n" for name, value in (after or {}).items())
    return text[:start] + (f"{indent}- " + f"{indent}  ".join(lines) if after else "") + text[end:]


def row_edit(context: str, key: str, *texts: str) -> None:
    """Print the aws-auth on standard input with one row changed, or nothing if it already is."""
    before, after = map(json.loads, texts)
    empty: Any = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "aws-auth"}}
    config = json.loads(sys.stdin.read().strip() or "null") or empty
    text, arn = config.setdefault("data", {}).get(key, ""), "userarn" if key == "mapUsers" else "rolearn"
    rows = parse_rows(context, key, text)
    if before not in rows:
        arns = [row.get(arn) for row in rows]
        if after in rows if after else before[arn] not in arns:
            return
        if before or after[arn] in arns:
            sys.exit(stale("the row of aws-auth"))
    at = len(rows) - 1 - rows[::-1].index(before) if before else len(rows)
    rows[at : at + 1] = as_list(after)
    text = json.dumps(rows) if re.match(r"(\s*#.*\n)*\s*\[", text) else splice_row(text, at, arn, before, after)
    if parse_rows(context, key, text) != rows:
        sys.exit("Stopped: the row of aws-auth has to be edited by hand.")
    config["data"][key] = text
    if not text:
        del config["data"][key]
    print(json.dumps(config))


def template_patch(template: str, parts: str) -> None:
    """Print the JSON patch that the workload on standard input still needs, if any."""
    workload, root, operations = json.load(sys.stdin), template.split("/"), []

    def at(path: list[Any]) -> Any:
        value = workload
        for key in root + path:
            value = value[key] if isinstance(key, int) else (value or {}).get(key)
        return value

    def edit(op: str, path: list[Any], value: Any = None) -> None:
        if at(path[:-1]) is None:
            edit("add", path[:-1], [] if isinstance(path[-1], int) else {})
        pointer = "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in root + path)
        operations.append(json.dumps({"op": op, "path": pointer, "value": value}))
        if op == "remove":
            del at(path[:-1])[path[-1]]
        elif isinstance(path[-1], int):
            at(path[:-1]).insert(path[-1], value)
        else:
            at(path[:-1])[path[-1]] = value

    def is_due(part: Any, live: Any) -> bool:
        done = [part["after"], *part.get("later", [])]
        if live not in [part["before"], *done]:
            sys.exit(stale("the pod template"))
        return live not in done

    for part in json.loads(parts):
        path, before, after = part["in"], part["before"], part["after"]
        if "name" not in part:
            if is_due(part, at(path) or part.get("default", at(path))):
                edit("remove" if after is None else "add", path, after)
            continue
        containers, name = [each["name"] for each in at(path[:2]) or []], part["name"]
        if path[2] not in containers:
            sys.exit("Stopped: the pod template has no container " + ascii(path[2]))
        path[2] = containers.index(path[2])
        items = at(path) or []
        found = [
            n for n, item in enumerate(items) if (item["name"] if path[3] == "env" else item.split("=")[0]) == name
        ]
        held = items[found[-1] :][: len(before or after)] if found else []
        live = json.loads(json.dumps(held), object_hook=lambda fields: {k: v for k, v in fields.items() if v})
        if is_due(part, [name] if live == [f"{name}=true"] else live):
            users = [n for n, item in enumerate(items) if f"$({name})" in str(item)]
            place = (found[-1:] or users or [min(part.get("index", len(items)), len(items))])[0]
            for _ in before:
                edit("remove", [*path, place])
            for offset, item in enumerate(after):
                edit("add", [*path, place + offset], item)
    if operations:
        unchanged = {"op": "test", "path": "/metadata/generation", "value": workload["metadata"]["generation"]}
        print("[" + ",".join([json.dumps(unchanged), *operations]) + "]")
