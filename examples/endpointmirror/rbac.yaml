apiVersion: v1
kind: Namespace
metadata:
  name: reconq-examples
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: endpointmirror
  namespace: reconq-examples
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reconq-endpointmirror
rules:
  - apiGroups: [""]
    resources: [endpoints, services]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [endpoints/finalizers]
    verbs: [update] # for blockOwnerDeletion, where owner references are enforced
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reconq-endpointmirror
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reconq-endpointmirror}
subjects:
  - {kind: ServiceAccount, name: endpointmirror, namespace: reconq-examples}
---
# The rest is for -leader-elect.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: endpointmirror-lease
  namespace: reconq-examples
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create] # cannot be limited by name
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [endpointmirror]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: endpointmirror-lease
  namespace: reconq-examples
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: endpointmirror-lease}
subjects:
  - {kind: ServiceAccount, name: endpointmirror, namespace: reconq-examples}
