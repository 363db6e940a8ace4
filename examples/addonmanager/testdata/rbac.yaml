# What a user would add to rbac.yaml for the tests' folders.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: addonmanager-tests}
rules:
  - apiGroups: [example.com]
    resources: [widgets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, delete]
  # For -prune.
  - apiGroups: ["", apiextensions.k8s.io, rbac.authorization.k8s.io]
    resources: [namespaces, customresourcedefinitions, roles]
    verbs: [delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, roles]
    verbs: [escalate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: addonmanager-tests}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: addonmanager-tests}
subjects:
  - {kind: ServiceAccount, name: addonmanager, namespace: reconq-examples}
