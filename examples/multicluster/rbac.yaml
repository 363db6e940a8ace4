apiVersion: v1
kind: Namespace
metadata:
  name: reconq-examples
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: multicluster
  namespace: reconq-examples
---
# Each cluster's own kubeconfig needs get, list, watch and patch on namespaces there.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: multicluster
  namespace: reconq-examples
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: multicluster
  namespace: reconq-examples
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: multicluster}
subjects:
  - {kind: ServiceAccount, name: multicluster, namespace: reconq-examples}
---
# The rest is for -leader-elect.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: multicluster-lease
  namespace: reconq-examples
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create] # cannot be limited by name
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [multicluster]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: multicluster-lease
  namespace: reconq-examples
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: multicluster-lease}
subjects:
  - {kind: ServiceAccount, name: multicluster, namespace: reconq-examples}
