apiVersion: v1
kind: Namespace
metadata:
  name: reconq-examples
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: crdwatcher
  namespace: reconq-examples
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reconq-crdwatcher
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [example.com] # as in -group
    resources: ["*"]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reconq-crdwatcher
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reconq-crdwatcher}
subjects:
  - {kind: ServiceAccount, name: crdwatcher, namespace: reconq-examples}
---
# The rest is for -leader-elect.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: crdwatcher-lease
  namespace: reconq-examples
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create] # cannot be limited by name
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [crdwatcher]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: crdwatcher-lease
  namespace: reconq-examples
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: crdwatcher-lease}
subjects:
  - {kind: ServiceAccount, name: crdwatcher, namespace: reconq-examples}
