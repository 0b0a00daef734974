# The words around every answer: its gaps, what a shared copy lacks, a fleet's headline. model/wording.py fills them in.

several-subjects:
  verdict=broken: "`{first}` and {others} have an error."
  else: "`{first}` and {others} can't be judged."

no-error:
  - {warnings: {answer.if_warned: "{answer.if_warned}", else: "{answer.if_ok}"}, else: "{answer.if_ok}"}
  - {warnings=1: There is 1 warning., warnings: "There are {warnings:,} warnings."}
  - accepted=1: That leaves aside 1 accepted finding.
    accepted: "That leaves aside {accepted:,} accepted findings."

after-a-change:
  origin.plan_only: "After the simulated plan: {found.headline}"
  found.verdict=ok: "With the tried fix: {found.headline}"
  else: "On the changed copy: {found.headline}"  # what is still wrong may have nothing to do with the fix

logs-unread: The logs of {names:listed:3} weren't read, so an error there wouldn't show.

# A kind of read, in a word or two.
layer:
  layer=guardrails: SCPs and RCPs
  layer=resource: resource policies
  layer=simulation: IAM's simulator
  layer=trail: CloudTrail
  layer=configmap: ConfigMaps
  layer=cluster: the EKS cluster
  else: "{layer}"

credential-source:
  source=irsa: IRSA
  source=pod-identity: Pod Identity
  source=static-keys: static keys
  source=node-role: the node (IMDS)
  else: "{source}"

policy-layer:
  layer=identity: its policies
  layer=boundary: its boundary
  layer=session: the session policy
  layer=scp: SCPs
  layer=endpoint: the VPC endpoint's policy
  layer=rcp: RCPs
  else: "{resource}"

# What is wrong with an entry of `--accept`, after "Entry 1 of FILE".
accepted-fault:
  unknown_rule: names the rule {entry.rule}, which doesn't exist.
  names_both_or_none: must name either a `workload` or `role`, or a `read`.
  is_not_one_read: can't accept the read '{entry.read}'. Give the rule evidence-missing, and one read as its finding
    names it, such as `events`, without wildcards.
  hides_lost_access: would hide lost read access. To accept {entry.rule}, name one workload without wildcards, or give
    as `role` the whole ARN of the one role that can't be read.
  lacks_reason: gives no reason.

# Shared copies

# The collections whose size a narrowed copy keeps, and what it calls them.
counted:
  pods: pods
  workloads: workload objects
  service_accounts: service accounts
  nodes: nodes
  custom: controllers' objects
  associations: associations
  access_entries: access entries
  bindings: role bindings
  principals: IAM principals
  policies: managed policies
  resources: resource policies

withheld: "`WITHHELD-…` stands for an external id, a session's name or free text that this copy withholds. Don't put it
  in a policy: the author gets the real text from their own notebook, or by asking the same of the original source."
ask-for-more: Ask its author for a copy made with `idkit share --whole-namespace` or `idkit share --everything`.
authors-verdict: Can't replay what the author found. Its verdict, {verdict}, rests on evidence that the notebook doesn't
  hold.
only-what-was-shared:
  narrowed: " That is of the shared evidence only, which leaves most workloads and roles out."
what-was-cut:
  extent: This shared copy holds only {extent}. The rest is unknown.
  else: This shared copy holds only a part of the evidence. The rest is unknown.

# Fleets

fleet-scope:
  is_audit: what the workloads can reach in {clusters}
  is_review: what this change does to the workloads' identity in {clusters}
  else: the workloads' identity in {clusters}

# Live proof

no-proof:
  no_hop: Live proof needs a `kube:` source and at least one role to assume.
  is_another: You are `{own}`, so assuming roles from here would prove nothing about `{start.name}`.
  sends_more: Live proof sends no session tags or source identity, so it can't stand for these hops.
proof-is-yours:
  source=irsa: This source isn't live, so the proof is yours to run.
  else: Only a pod in the cluster can get these credentials, so the proof is yours to run.
proof-adds: STS allowed the hop into `{role:name}`, which idkit couldn't predict.
proof-unanswered: The proof didn't get as far as STS for `{role:name}`. {seen.message}
proof-refused: ["STS refused the hop into `{role:name}`.", "{seen.message}", "{doubt}"]
proof-disagrees:
  - seen.ok: STS allowed
    else: STS refused
  - the hop into `{role:name}`, against the prediction.
  - "{doubt}"
proof-doubt:
  key: A policy tests `{key}`, and this machine's network isn't the pod's.
  unread: An SCP or RCP that wasn't read could explain that.
proof-advice: "Read again: IAM takes some seconds to spread a change. If it stays so, trust STS over idkit."

# A resource that was typed

not-one-arn:
  - "'{typed:line}' is not one ARN, nor *."
  - path: For S3, type arn:{partition}:s3:::{path} instead.
    else: An S3 object is arn:{partition}:s3:::BUCKET/KEY.
  - Give several as whole ARNs, with commas between them.
