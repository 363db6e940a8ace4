apiVersion: v1
kind: Namespace
metadata:
  name: reconq-examples
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nodelabels
  namespace: reconq-examples
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reconq-nodelabels
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch] # Modify reads the live object, since the cached one is trimmed
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reconq-nodelabels
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reconq-nodelabels}
subjects:
  - {kind: ServiceAccount, name: nodelabels, namespace: reconq-examples}
---
# The rest is for -leader-elect.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodelabels-lease
  namespace: reconq-examples
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create] # cannot be limited by name
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [nodelabels]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nodelabels-lease
  namespace: reconq-examples
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodelabels-lease}
subjects:
  - {kind: ServiceAccount, name: nodelabels, namespace: reconq-examples}
