# What a fix says about each manager of objects. model/wording.py says how a text is written.

# Its name in the report.
name: {manager.kind=flux-helm: flux, manager.kind=flux-kustomize: flux, else: "{manager.kind}"}

# What becomes of an edit by hand.
note:
  - {manager.kind=eksctl: "{who}", else: "{who:capital}"}
  - seems to manage {things}.
  - manager.kind=helm: The next upgrade resets a key that the chart renders; under Helm 4 it fails on it.
    manager.kind=argocd: The next sync resets a key that it renders, within seconds under `selfHeal`.
    manager.kind=flux-helm: The next upgrade resets a key that the chart renders, or drift detection does sooner.
    manager.kind=flux-kustomize: Flux reverts an edit by hand at its next interval.
    manager.kind=terraform: The next apply reverts an edit by hand of anything that it sets.
    manager.kind=eksctl: Its stack doesn't see an edit by hand, and a later update may overwrite it.
    manager.kind=cloudformation: It doesn't see an edit by hand, and a later update may overwrite it.
    manager.kind=eks-add-on: Its next update resets an edit by hand or fails on it, unless it has `PRESERVE`.

restart: Once that is applied, recreate the pods, which keep their old credentials.
patch: Make this change in its manifests, or add it as a patch.

# Charts

values:
  - manager.kind=helm: "Merge this into the values: of a key that is written twice, only the last counts."
    manager.kind=argocd: Add these to the chart's item in the application's `spec.sources`, or without that list to
      `spec.source`, in place of any parameter of the same name. Parameters win over all values.
    manager.kind=terraform: Add these to the release's `set`, which wins over `values`, in place of any `set` or
      `set_sensitive` of the same name. In version 2 of the provider, each is a `set` block.
    else: "Add this to the HelmRelease. Its `values` win over `valuesFrom`, but for an item whose `targetPath` is the
      same key: take that item out."
  - guessed: "These are the usual names: check them against the chart's values.yaml."
  - shared: "They may also change the release's other workloads, which was not tried: compare the renders."
no-value: Charts have no common value for variables and flags. Change the value that renders this, or post-render it.
take-out: Take this out of the values, wherever they set it.
save-values: Unless you keep the release's values in a file, save them. They may hold secrets.
upgrade:
  version: Upgrade the release with all its values.
  else: Upgrade the release with all its values. Add `--version`, or Helm takes the newest chart.

# EKS add-ons

addon-list: The update replaces the add-on's whole list, so this gives the rest again.
addon-role: Give the add-on its role.
addon-patch: Set this in the add-on's configuration values, or patch it and update the add-on only with `PRESERVE`.

# Stacks. eksctl keeps its AWS objects in them too.

stack-key:
  change.kind=ProviderEdit: ClientIdList
  change.kind=TrustEdit: AssumeRolePolicyDocument
  change.kind=InlinePolicyEdit: Policies
  change.kind=Attachment: ManagedPolicyArns
  change.kind=AssociationEdit: {change.before: "AWS::EKS::PodIdentityAssociation"}
  change.kind=AccessPolicyEdit: AccessPolicies
  change.kind=AccessEntryEdit: AWS::EKS::AccessEntry
stack-place:
  manager.kind=eksctl:
    key: the stack that eksctl made, under `{key}`
    else: eksctl's config
  key: [{manager.logical_id: "resource {manager.logical_id:code} of"}, "the template or its CDK code, under `{key}`"]
  else: the template or its CDK code

# Terraform. `shared` warns where one block may make many objects.

shared:
  instance: That is one instance of a `for_each` or `count`. Pasted as it is, this changes the others too, so give the
    value to this instance alone.
  in_module: That is inside a module, which other calls may share. Give the value through an input.
set-in:
  address: Set this in {address:code}, and keep the rest.
  else: Set this in the resource that holds it, and keep the rest. With `--state FILE`, idkit names the resource.
add-beside: {address: "Add this beside {address:code}.", else: Add this.}
inputs: [{replaces: Set, else: Add these to}, "the inputs of {address:code}."]
replace-entry: " Apply with `-replace` for the entry and its policies."
