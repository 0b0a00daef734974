# Runs triage every morning from inside the cluster. The Job fails unless the verdict is ok.
# Before applying it, set the image, the region and the role; docs/headless.md has the steps.
apiVersion: v1
kind: Namespace
metadata:
  name: idkit
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: idkit
  namespace: idkit
  # For IRSA. With a Pod Identity association, leave this out.
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/idkit-reader
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: idkit-reader
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, serviceaccounts]
    verbs: [list]
  # aws-auth, and ConfigMaps that a container takes variables from. Secrets are never read.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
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
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings, clusterroles, clusterrolebindings]
    verbs: [list]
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: idkit-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: idkit-reader
subjects:
  - kind: ServiceAccount
    name: idkit
    namespace: idkit
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: idkit-accepted
  namespace: idkit
data:
  # Findings that the team accepts, so that only new ones fail the Job.
  accepted.yaml: |
    []
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: idkit-triage
  namespace: idkit
spec:
  schedule: "17 6 * * *"
  concurrencyPolicy: Forbid
  failedJobsHistoryLimit: 3
  jobTemplate:
    spec:
      backoffLimit: 0  # a second try would find the same
      activeDeadlineSeconds: 1800
      template:
        spec:
          serviceAccountName: idkit
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 1000
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: triage
              image: idkit:0.1.0
              command: [idkit, run, triage]
              args: [-p, source, "kube:", -p, accept, /config/accepted.yaml,
                     -o, /results/triage.ipynb, --report, /results/report.json]
              env:
                - name: AWS_REGION
                  value: eu-west-1
                - name: HOME  # Jupyter and IPython write there
                  value: /tmp
              resources:
                requests: {cpu: 250m, memory: 512Mi}
                limits: {memory: 2Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              volumeMounts:
                - {name: config, mountPath: /config, readOnly: true}
                - {name: results, mountPath: /results}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: config
              configMap:
                name: idkit-accepted
            # The verdict is in the pod's log. To keep the notebook too, put a PersistentVolumeClaim here.
            - name: results
              emptyDir: {}
            - name: tmp
              emptyDir: {}
