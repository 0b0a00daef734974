# The words for errors that depend on what was read from them, in the form of model/wording.py.

denial:
  denial.explicit:
    - &denied [{caller: "{caller}", else: The caller}, was denied, {denial.action: "{denial.action}",
        denial.inferred_action: "{denial.inferred_action}", operation: "the operation {operation}", else: a call},
        {denial.resource: "on {denial.resource}"}]
    - by an explicit deny in
    - {denial.layer=identity: an, else: a}
    - "{policy}."
  denial.layer: [*denied, "because no {policy} allows it."]
  else: [*denied, for a reason that the message doesn't give.]

forbidden:
  error.principal=system:anonymous: The request reached the cluster without credentials.
  else:
    - The cluster knows {error.principal}, but doesn't let it {error.action}
    - {namespace: "{resource} in the namespace {namespace}.", else: "{resource}."}

forbidden-advice:
  error.principal=system:anonymous: "Send a token: aws eks update-kubeconfig sets that up."
  is_account: Bind a Role or ClusterRole with this verb and resource to the service account. IAM has no part in it.
  else: "{error.advice}"

upgrade: "Rebuild the image with an SDK that knows Pod Identity, at least: {least}. Until then, use IRSA."
