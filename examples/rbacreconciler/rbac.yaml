apiVersion: v1
kind: Namespace
metadata:
  name: reconq-examples
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rbacreconciler
  namespace: reconq-examples
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reconq-rbacreconciler
rules:
  # With escalate and bind it can grant any right, also to itself. Without them it can
  # grant only the rights that it has.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, clusterroles]
    verbs: [get, list, watch, create, update, escalate, bind]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings, clusterrolebindings]
    verbs: [get, list, watch, create, update, delete] # delete, since a roleRef cannot change
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, create] # optional
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reconq-rbacreconciler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reconq-rbacreconciler}
subjects:
  - {kind: ServiceAccount, name: rbacreconciler, namespace: reconq-examples}
---
# The rest is for -leader-elect.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rbacreconciler-lease
  namespace: reconq-examples
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create] # cannot be limited by name
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [rbacreconciler]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rbacreconciler-lease
  namespace: reconq-examples
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rbacreconciler-lease}
subjects:
  - {kind: ServiceAccount, name: rbacreconciler, namespace: reconq-examples}
