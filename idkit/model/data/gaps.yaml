# What an answer had to assume, and why. `Evidence.note_gap` fills an entry in, as model/wording.py does.
# With `unjudged`, something was met and passed over, and the verdict is unknown.

# Errors and recorded failures

account-blanked:
  what: the account in {arn}
  why: It is blanked out, and taken to be {account}.
caller-blanked:
  what: the caller {principal}
  why: Its name is blanked out, and taken to be the workload's own.
region-of-secret:
  what: the region of the denied secret
  why: The error names none, so it is taken to be the cluster's.
bucket-of-denial:
  what: the bucket of the denied call
  why: The error names none, so it is taken to be that of {arn}.
refused-by-authenticator:
  what: who got the 401
  why: The text doesn't say. It is taken to be whom the authenticator refused.
refused-reader:
  what: who got the 401
  why: The text doesn't say, so it is taken to be whoever read the evidence.
further-errors:
  what: '{left:,} further errors'
  why: One question explains {most}. Paste them apart.
  unjudged: true
older-failures:
  what: '{left:,} older kinds of failure'
  why: One question weighs the newest {most:,} kinds of failure. Ask about one namespace.
  unjudged: true
log-tails:
  what: earlier lines of the logs, and other replicas' logs
  why: One question reads the last 500 lines of at most {pods} pods of a workload. Give `explain` any other log as a text.
further-logs:
  what: logs of {names}
  why: One question reads the logs of {workloads} workloads, and of {containers} containers of each. Ask about one
    namespace, or explain one container.
  unjudged: true

# Policies

guardrails-partial:
  what: further SCPs and RCPs of account {account}
  why: Only some policies were given.
region-of-call:
  what: the region of the call
  why: Taken to be the cluster's, {region}. Give aws:RequestedRegion as context if it differs.
owner-assumed:
  what: the owner of {holder}
  why: Taken to be the caller's account, {account}. Name another with `--resource-account`, or in a cell with
    `resource_account=`.
bucket-tags:
  what: the tags of {arn}
  why:
    - Conditions see them only with the bucket's ABAC, and that
    - {is_off: is off., else: "wasn't read, which takes s3:GetBucketAbac."}
key-policy-assumed:
  what: the policy and grants of {holder}
  why: Taken to be the default, which lets IAM policies decide.
resource-policy-unread:
  what: the policy of {holder}
  why: It couldn't be read, and might allow or deny the call.
external-id-on-tagging:
  what: whether sts:TagSession sees the external id
  why: Taken to, though AWS lists that key only for the AssumeRole action. A statement of its own is safer.
chain-too-long:
  what: further roles that `{subject}` reaches
  why: idkit follows up to {most} roles in a row. Ask about the last one.
  unjudged: true

# Nodes and the network

proxy-key-not-kept:
  what: the roles that {proxy} hands out
  why: It reads the annotation {key}, which isn't kept.
instance-unread:
  what: &way-out the way out of the VPC
  why: A node's subnet and security groups take `aws ec2 describe-instances`, in full.
  unjudged: true
vpc-unknown:
  what: *way-out
  why: Only `aws eks describe-cluster` tells which VPC is the cluster's. Add its output.
  unjudged: true
pod-without-owner:
  what: the network policies of {subject}
  why: The VPC CNI isn't known to enforce them on a pod without an owner, so they weren't judged.
label-withheld:
  what: whether network policy `{policy}` selects `{subject}`
  why: The value of the label `{key}` was withheld from this copy.
  unjudged: true
enforcer-unknown:
  what: what enforces network policies
  why: The DaemonSets weren't read. If anything enforces them, some pods can't reach the Pod Identity agent.

# Add-ons

settings-unknown:
  what: some settings of {subject}
  why: Their values aren't in the evidence, so the calls that depend on them weren't judged.
node-role-unread:
  what: the calls of {subject}
  why: It calls as its node's role, which wasn't read.
further-roles-unchecked:
  what: the further roles of {add_on.name}
  why: "{add_on.unchecked}"
version-unchecked:
  what: what {subject} needs
  why:
    installed.add_on.checked: What idkit knows of it was checked up to {installed.add_on.checked}, a version that its image
      doesn't show.
    installed.part.checked:
      - {installed.version: "It runs {installed.version},", else: "Its image shows no version,"}
      - and what idkit knows of {installed.add_on.title} was checked up to {installed.part.checked}.
    else: What idkit knows of {installed.add_on.title} was checked against no release of it.
needs-unbound:
  what: the policy that was given as needs
  why: It doesn't say whose they are. Name the workload with `--as`.
  unjudged: true
