apiVersion: v1
kind: Namespace
metadata:
  name: reconq-examples
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podrepair
  namespace: reconq-examples
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reconq-podrepair
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch] # only for -action label
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, delete] # only for -action delete; Delete reads the Pod to explain a conflict
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get] # to check -node
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reconq-podrepair
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reconq-podrepair}
subjects:
  - {kind: ServiceAccount, name: podrepair, namespace: reconq-examples}
---
# The rest is for -leader-elect.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podrepair-lease
  namespace: reconq-examples
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, get, update] # each node has its own, podrepair.NODE, so no name is listed
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podrepair-lease
  namespace: reconq-examples
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podrepair-lease}
subjects:
  - {kind: ServiceAccount, name: podrepair, namespace: reconq-examples}
