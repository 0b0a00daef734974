# Each notebook and its inputs, as `idkit.notebook.inputs` describes them. An input is a parameter, and a field in a browser.
# Where the guide's method is named, a word after it is its argument; so is a word after a button.

shared:
  - {name: source, label: Source, kind: pick, choices: sources, free: true, default: demo, path: true, rereads: true}
  - {name: namespace, label: Namespace, kind: pick, choices: namespaces, hint: all, free: true, flag: --namespace}
  - {name: cluster, label: EKS cluster, hint: from the context, flag: --cluster, rereads: true, live: true}
  - {name: region, label: Region, hint: from the context, flag: --region, rereads: true, live: true}
  - {name: profile, label: AWS profile, hint: from the context, flag: --profile, rereads: true, live: true}
  - name: accounts
    label: Further accounts
    kind: several
    choices: accounts
    hint: add ID=PROFILE
    free: true
    flag: --account
    rereads: true
    live: true
  - {name: accept, label: Accepted findings, hint: a file, flag: --accept, path: true, rereads: true}
  - name: state
    label: Terraform state
    hint: a file from tofu show -json, for fixes by address
    flag: --state
    path: true
    rereads: true
  - name: sbom
    label: Bills of materials
    hint: a file or a folder from syft, which tells each image's SDK
    flag: --sbom
    path: true
    rereads: true
  - name: needs
    label: Needs
    hint: a file of the calls that your own applications need
    flag: --needs
    path: true
    rereads: true
  - {name: try_it, label: Try the fixes, kind: tick}
  - {name: fail_on, label: Fail on}

# Wherever the source is picked, these are folded away.
with_source: [namespace, profile, cluster, region, accounts, state, sbom, needs]

buttons:
  re-check: {label: Re-check, tip: "Read the source again, and drop simulated changes", does: recheck}
  try: &try {label: Try it, tip: Go on with a changed copy. The cluster stays as it is, does: try_answer, possible: can_try}
  try-calls: {<<: *try, does: try_calls, possible: can_try_calls}
  try-step: {<<: *try, does: try_step, possible: has_changes}
  try-move: {<<: *try, does: try_everything, possible: has_stages}
  prove: {label: Prove it live, tip: "Assume the roles for real, with a short-lived token", does: prove}
  write: {label: Write the files, tip: Into a new folder, does: write, possible: can_write}
  save: {label: Save as CSV, tip: Write each table that a cell keeps, does: save}

# The lists of the form that exports a page: what each offers, and its value.
export:
  Write: {"a notebook, which can be replayed": .ipynb, one HTML page: .html, a Markdown summary: .md}
  Evidence: {what these answers used: chain, the whole namespace: namespace, the whole cluster: cluster}
  Mask: {nothing: "", "accounts, clusters and hosts": ids, "those, plus names and IP addresses": names}

without_field:
  --resource-policy: the argument `resource_policy` of `guide.cluster.can`, in a cell of your own
  --whole-namespace: the whole namespace
  --everything: the whole cluster
  --own-outputs: “include the outputs of my own cells”

guides:
  triage:
    file: 00_triage.ipynb
    code: idkit.notebook.triage:Triage
    commands: {check: [workload]}
    picks_by_click: true
    steps:
      start: {fields: [source, workload, error], buttons: [try followed, re-check], shows: answer followed, menu: broken}
      source: &source {fields: [source], buttons: [re-check], shows: provenance}
      workload: {fields: [workload]}
      paste: {fields: [error], shows: summaries}
      fix: {buttons: [re-check, try followed]}
      proof: &proof {buttons: [prove], shows: proof proven_check}
      in-full: {shows: in_full}
    gives:
      subject: resolved
      role: last_role with_a_path
      acting_role: last_role with_a_path acting
      errors: to_explain
      failing: is_explaining
      workload: explained_workload
    if_empty:
      failures-cell: what was read records no AWS error that still stands.
      findings-cell: nothing that was read gives an error, a warning or an unknown.
      identity-cell: no running pod of this workload was read.
      identity-cell-2: &no-trust the role doesn't exist, or its trust policy wasn't read.
      identity-cell-3: &no-policy the role has no policy, or its policies weren't read.
      paths-cell: &no-path it needs no way to STS, EKS Auth or ECR, or the VPC wasn't read.
      needs-cell: idkit knows of no call that this workload needs. The field “Needs” takes your own.
    about: [namespace]
    subject: workload
    inputs:
      - {name: error, label: Name or error, kind: lines, hint: "Type a pod's or a workload's name and Enter, or paste an error or a whole log"}
      - {name: workload, label: Workload, kind: pick, choices: workloads, hint: the most urgent, free: true, flag: --as}
      - &prove {name: prove, label: Live proof, kind: tick}
    asks:
      Check: {who: workload, namespace: namespace}
      Explain: {who: workload}
    cells:
      error: [paste]
      findings: [findings-cell, overview-cell-2]
      chain: [workload, failures-cell, fix, chain-cell, causes-cell, proof-cell]
      overview: [overview-cell]

  irsa:
    file: 01_irsa_setup.ipynb
    code: idkit.notebook.moves:Irsa
    undo_on_top: false  # it stands with the verification, where the last step leaves the reader
    steps:
      start: {fields: [source, workload, role, policy, action, resource], buttons: [try-step, re-check], shows: step, menu: checklist}
      source: *source
      workload: {fields: [workload], shows: checklist}
      issuer: {buttons: [re-check, try-step issuer], shows: step issuer}
      provider: {buttons: [re-check, try-step provider], shows: step provider}
      trust: {fields: [role], buttons: [re-check, try-step trust], shows: step trust}
      permissions: {fields: [policy, action, resource], buttons: [re-check, try-step permissions], shows: step permissions}
      annotation: {buttons: [re-check, try-step annotation], shows: step annotation}
      restart: {buttons: [re-check, try-step restart], shows: step restart}
      injection: {buttons: [re-check, try-step injection], shows: step injection}
      verification: {buttons: [re-check, try-step verification], shows: step verification}
      proof: *proof
    gives: {subject: resolved, role: role, service_account: service_account}
    of_subject: [role, policy, action, resource]
    if_empty:
      provider-cell: no provider for this cluster's issuer was read.
      trust-cell: *no-trust
      permissions-cell: *no-policy
      annotation-cell: the service account doesn't exist yet, or wasn't read.
      restart-cell: no pod of this workload was read.
      paths-cell: *no-path
      injection-cell: no running pod of this workload was read.
    about: [workload, role, policy, action, resource, namespace]
    prompts:
      workload: Pick the workload that should get a role.
    subject: workload
    inputs:
      - {name: workload, label: Workload, kind: pick, choices: workloads, hint: pick one, free: true}
      - {name: role, label: Role, kind: pick, choices: of_the_account roles, hint: "the one it names, or a new one", free: true}
      - &policy {name: policy, label: Managed policy, kind: pick, choices: policies, free: true}
      - &actions {name: action, label: Actions, hint: "s3:GetObject, s3:PutObject"}
      - &resource {name: resource, label: Resource, kind: pick, choices: resources, hint: "any: *", free: true}
      - *prove
    example: {workload: shop/thumbnails, action: "s3:GetObject", resource: "arn:aws:s3:::shop-images/*"}
    asks:
      SetUp: {who: workload, role: role, policy: policy, actions: action, resource: resource}

  migration:
    file: 02_pod_identity_migration.ipynb
    code: idkit.notebook.moves:MigrationGuide
    commands: {migrate: []}
    steps:
      start:
        fields: [source, namespace, accept_caveats]
        rare: [workloads]
        buttons: [write main, try-move, re-check]
        shows: next_step
        menu: by_namespace
      source: *source
      readiness: {fields: [workloads]}
      rights: {fields: [leave_out], shows: rights}
      stages: {fields: [new_role], shows: stages}
      export: {fields: [accept_caveats], buttons: [write main], shows: step export}
      verify: {buttons: [re-check, try-move], shows: step verify}
      clean-up: {fields: [confirmed], buttons: [re-check, write clean_up], shows: step clean-up}
    of_subject: [leave_out]
    if_empty:
      readiness-cell: none of the chosen workloads that were read has an identity to move.
      paths-cell: no workload uses IRSA or Pod Identity, or the VPC wasn't read.
      plan-cell: the plan moves no container.
      verify-cell: the plan moves no running container.
    about: [workloads, leave_out, new_role, accept_caveats, confirmed, namespace]
    subject: workloads
    inputs:
      - {name: workloads, label: Workloads, kind: several, choices: workloads, hint: add one; none means all, flag: --as}
      - {name: leave_out, label: Leave out, kind: several, choices: optional_rights, hint: add a right, flag: --leave-out}
      - {name: new_role, label: New roles, kind: tick, hint: "make one beside each old role, and edit none", flag: --new-role}
      - name: accept_caveats
        label: Accept caveats of
        kind: several
        choices: with_caveats
        hint: add a row
        flag: --accept-caveats
      - {name: confirmed, label: Seen to work, kind: several, choices: unconfirmed, hint: add a row, flag: --confirmed}
    asks:
      Migrate: {who: workloads, namespace: namespace, leave_out: leave_out, new_role: new_role, confirmed: confirmed}
    cells:
      readiness: [readiness, readiness-cell]
      plan: [plan-cell]

  cross-account:
    file: 03_cross_account.ipynb
    code: idkit.notebook.access:CrossAccount
    commands: {assume: []}
    steps:
      start:
        fields: [source, who, roles]
        rare: [external_id_for, external_id, duration]
        buttons: [try main, re-check]
        shows: with_next_step
      source: *source
      chain: {fields: [who, roles, external_id_for, external_id, duration]}
      fix: {buttons: [re-check, try assumed], shows: fixes assumed}
      call: {fields: [action, resource], buttons: [try called]}
      set-up: {fields: [policy, action, resource, as_target], buttons: [try-step, re-check], shows: all_steps}
      proof: {<<: *proof, shows: proof assumed}
    gives:
      who: needed who
      roles: chain
      via: onward
      target: target
      duration: duration
      role: last_role assumed
      acting_role: last_role assumed acting
      actions: actions
      external_ids: external_ids
    of_subject: [roles, external_id_for, external_id, duration, action, resource, policy, as_target]
    if_empty:
      sides-cell-2: *no-trust
      sides-cell-3: *no-policy
      set-up-cell: *no-policy
      controllers-cell: no controller that was read declares a role to assume.
    about: [who, roles, duration, action, resource, policy, as_target]
    prompts:
      who: Pick the caller.
      roles: Add the roles that it assumes, in order.
      action: Name an action to see whether the last role may call it.
    subject: who
    inputs:
      - {name: who, label: Caller, kind: pick, choices: callers, hint: pick a workload or a principal, free: true, flag: --as}
      - {name: roles, label: "Roles, in order", kind: several, choices: reachable, hint: add the next role, free: true, flag: --via}
      - name: external_id_for
        label: External id
        kind: each
        choices: earlier_hops
        hint: if its trust asks for one
        flag: --external-id-for
      - {name: external_id, label: Last external id, hint: for the last hop, flag: --external-id}
      - {name: duration, label: Seconds, kind: number, hint: of the last session; 3600 unless given, flag: --duration}
      - {name: action, label: Actions, hint: "s3:GetObject, s3:ListBucket"}
      - *resource
      - *policy
      - {name: as_target, label: Target role, kind: tick, hint: Pod Identity assumes the first role for the pods}
      - *prove
    example:
      who: analytics/reports
      roles: ["arn:aws:iam::444455556666:role/data-reader", "arn:aws:iam::444455556666:role/archive"]
    asks:
      Assume: {who: who, roles: roles, duration: duration, external_id: external_id, external_ids: external_id_for}
      Can: {who: who, via: roles, actions: action, resources: resource, external_id: external_id, external_ids: external_id_for}
      SetUpChain: {who: who, roles: roles, external_ids: external_id_for, policy: policy, actions: action, resources: resource, as_target: as_target}
    cells:
      chain: [chain, chain-cell]
      sides: [sides-cell]
      call: [call-cell]
      reach: [reach-cell, reach-cell-2]
      controllers: [controllers-cell]

  access-denied:
    file: 04_access_denied.ipynb
    code: idkit.notebook.access:AccessDenied
    commands: {can: [who, action, resource]}
    steps:
      start: {fields: [source, who, error], buttons: [try main, re-check], shows: answer main}
      source: *source
      error: {fields: [error], shows: error_cards}
      cause: {fields: [who], buttons: [re-check, try explained]}
      can: {fields: [action, resource, resource_account, context], buttons: [try-calls]}
      more-fixes: {shows: more_fixes}
    gives:
      errors: to_explain
      subject: caller
      role: last_role main
      acting_role: last_role main acting
      calls: calls
      context: context
    of_subject: [action, resource, resource_account, context]
    if_empty:
      statement-cell-2: *no-policy
    about: [action, resource, resource_account, context]
    prompts:
      error: Paste the error, or pick the caller to have its logs and events searched.
      who: Pick the caller at the top.
      action: Name an action.
    subject: who
    allow_lockout: true
    needs_no_source: true
    inputs:
      - {name: error, label: Error, kind: lines, hint: Paste an error or a whole log}
      - {name: who, label: Caller, kind: pick, choices: callers, hint: whoever the error names, free: true, flag: --as}
      - *actions
      - {<<: *resource, hint: "the one in the error where it fits, or *"}
      - {name: resource_account, label: Resource's account, hint: a bucket's owner, flag: --resource-account}
      - {name: context, label: Context, hint: "s3:prefix=reports/ aws:SourceVpc=vpc-1", flag: --context}
    example:
      action: ""
      error: >-
        botocore.exceptions.ClientError: An error occurred (AccessDenied) when calling the PutObject operation: User:
        arn:aws:sts::111122223333:assumed-role/ledger-irsa/botocore-session-1772549000 is not authorized to perform:
        s3:PutObject on resource: "arn:aws:s3:::payments-ledger/2026/03/03.csv" because no identity-based policy allows
        the s3:PutObject action
    asks:
      Explain: {who: who}
      Can: {who: who, actions: action, resources: resource, resource_account: resource_account, context: context}
    cells:
      cause: [cause, cause-cell]
      can: [can-cell, can-cell-2]

  cluster-access:
    file: 05_cluster_access.ipynb
    code: idkit.notebook.access:ClusterAccess
    commands: {access: [who]}
    steps:
      start: {fields: [source, who, verb, resource, in_namespace], rare: [via], buttons: [try main, re-check], shows: answer main}
      source: *source
      mode: {shows: mode}
      entrance: {fields: [who, via], buttons: [re-check, try main]}
      request: {fields: [verb, resource, in_namespace], buttons: [re-check, try may]}
    gives: {who: who, role: last_role gets_in, verb: requested verb, resource: requested resource}
    of_subject: [via]
    if_empty:
      mappings-cell: no access entry and no row of aws-auth was read.
      entrance-cell-2: nothing that was read maps this principal.
      request-cell-2: no mapping of this principal that was read is active.
    about: [who, via, verb, resource, in_namespace, namespace]
    prompts:
      who: Pick the principal.
      verb: Pick a verb and a resource.
      resource: Pick a verb and a resource.
    subject: who
    allow_lockout: true
    inputs:
      - {name: who, label: Principal, kind: pick, choices: of_the_account principals, hint: pick one, free: true, flag: --as}
      - {name: via, label: Through roles, kind: several, choices: roles, hint: add a role it assumes, free: true}
      - name: verb
        label: Verb
        kind: pick
        values: [get, list, watch, create, update, patch, delete, apply, exec, logs]
        free: true
      - name: resource
        label: Resource
        kind: pick
        values: [pods, pods/log, pods/exec, deployments, statefulsets, daemonsets, jobs, cronjobs, services, configmaps,
                 secrets, serviceaccounts, ingresses, namespaces, nodes, rolebindings]
        free: true
      - {name: in_namespace, label: In namespace, kind: pick, choices: scopes, hint: default, free: true}
    example: {who: "arn:aws:iam::111122223333:role/ci/deployer", verb: create, resource: deployments, in_namespace: payments}
    asks:
      Access: {who: who, via: via, verb: verb, resource: resource, namespace: in_namespace}
    cells:
      mappings: [mappings-cell]
      entrance: [entrance, entrance-cell]
      request: [request, request-cell]

  inventory:
    file: 06_inventory.ipynb
    code: idkit.notebook.surveys:Inventory
    steps:
      start: {fields: [source, namespace, action, resource], rare: [fleet], buttons: [try main, re-check], shows: overview}
      source: {<<: *source, fields: [source, fleet]}
      call: {fields: [action, resource]}
      csv: {fields: [csv_folder], buttons: [save], shows: saved_files}
    gives: {action: recorded_actions}
    if_empty:
      audit-cell: the audit has no finding.
      call-cell: every workload that was read is denied this call.
      named-cell: no setting that was read names such a resource.
      shared-cell: no two workloads that were read share a role.
      unused-cell: no role that was read is known to be unused.
      gone-cell: no role that was read trusts another cluster's issuer.
      legacy-cell: no workload that was read is on the node's role, or on keys.
    about: [action, resource, namespace]
    prompts:
      action: Name an action, such as s3:GetObject.
    inputs:
      - {name: fleet, label: Further sources, kind: several, choices: sources, hint: "add one, or kube:*", free: true, rereads: true}
      - {name: action, label: Action, hint: "s3:GetObject, or several with commas"}
      - {name: resource, label: Resource, hint: "an ARN; any unless given"}
      - {name: csv_folder, label: Folder for CSV, hint: inventory, path: true}
    example: {action: "s3:GetObject", resource: "arn:aws:s3:::data-lake/2026/03.parquet"}
    asks:
      Audit: {namespace: namespace}
      Calls: {actions: action, resources: resource}

  review:
    file: 07_review_a_change.ipynb
    code: idkit.notebook.surveys:ReviewGuide
    steps:
      start: {fields: [source, changes, in_namespace], buttons: [try main, re-check], shows: answer main}
      source: *source
      change: {fields: [changes, in_namespace], buttons: [re-check], shows: counts}
      fix: {buttons: [try main], shows: fixes main}
    gives: {cluster: changed}
    if_empty:
      granted-cell: no workload gains a call or a role.
      cures-cell: the change removes no finding.
      after-cell: the change brings or removes no finding of a workload.
    about: [changes, namespace]
    prompts:
      changes: Add a plan or a render.
    inputs:
      - name: changes
        label: Plans or renders
        kind: several
        choices: files
        hint: add a file
        free: true
        flag: --with
        path: true
        rereads: true
      - {name: in_namespace, label: Install into, hint: the namespace of objects that name none, flag: --namespace, rereads: true}
    example: {changes: ["demo:chart-upgrade"]}
