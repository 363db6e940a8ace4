apiVersion: v1
kind: Namespace
metadata:
  name: reconq-examples
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podenroller
  namespace: reconq-examples
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reconq-podenroller
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get] # to check -node
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reconq-podenroller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reconq-podenroller}
subjects:
  - {kind: ServiceAccount, name: podenroller, namespace: reconq-examples}
---
# The rest is for -leader-elect.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podenroller-lease
  namespace: reconq-examples
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, get, update] # each node has its own, podenroller.NODE, so no name is listed
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podenroller-lease
  namespace: reconq-examples
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podenroller-lease}
subjects:
  - {kind: ServiceAccount, name: podenroller, namespace: reconq-examples}
