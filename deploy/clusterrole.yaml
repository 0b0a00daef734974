# All that idkit reads from a cluster. Bind it with:
#   kubectl create clusterrolebinding idkit-reader --clusterrole idkit-reader --group YOUR_GROUP
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: idkit-reader
rules:
  - apiGroups: [""]
    resources: [pods, serviceaccounts, nodes, namespaces]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
  # aws-auth, and the ConfigMaps that credential variables come from. Add `resourceNames: [aws-auth]` to narrow it.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  # For `idkit access` only.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings, clusterroles, clusterrolebindings]
    verbs: [list]
  # Controllers that assume roles.
  - apiGroups: [keda.sh]
    resources: [scaledobjects, scaledjobs, triggerauthentications, clustertriggerauthentications]
    verbs: [list]
  - apiGroups: [external-secrets.io]
    resources: [secretstores, clustersecretstores]
    verbs: [list]
  - apiGroups: [cert-manager.io]
    resources: [issuers, clusterissuers]
    verbs: [list]
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses]
    verbs: [list]
  # The OIDC issuer, for a user who may not describe the EKS cluster.
  - nonResourceURLs: [/.well-known/openid-configuration]
    verbs: [get]
