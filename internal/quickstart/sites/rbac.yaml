apiVersion: v1
kind: Namespace
metadata:
  name: reconq-examples
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sites
  namespace: reconq-examples
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reconq-sites
rules:
  - {apiGroups: [example.com], resources: [sites], verbs: [get, list, watch]}
  - {apiGroups: [example.com], resources: [sites/status], verbs: [patch]}
  - {apiGroups: [example.com], resources: [sites/finalizers], verbs: [update]} # Some clusters want it for owner references.
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reconq-sites
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reconq-sites}
subjects:
  - {kind: ServiceAccount, name: sites, namespace: reconq-examples}
---
# The rest is for -leader-elect.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sites-lease
  namespace: reconq-examples
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create] # cannot be limited by name
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [sites]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sites-lease
  namespace: reconq-examples
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sites-lease}
subjects:
  - {kind: ServiceAccount, name: sites, namespace: reconq-examples}
