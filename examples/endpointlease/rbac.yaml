apiVersion: v1
kind: Namespace
metadata:
  name: reconq-examples
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: endpointlease
  namespace: reconq-examples
---
# The rights are to the Service reconq-examples/endpointlease, which deploy.yaml makes.
# For another, put this Role and its binding in that namespace, and change resourceNames.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: endpointlease
  namespace: reconq-examples
rules:
  - apiGroups: [""]
    resources: [services]
    resourceNames: [endpointlease]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [endpoints]
    resourceNames: [endpointlease]
    verbs: [get, list, watch, patch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [endpointlease]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: ["", discovery.k8s.io]
    resources: [endpoints, endpointslices]
    verbs: [create] # cannot be limited by name
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch, delete] # their names depend on the replicas' IPs
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: endpointlease
  namespace: reconq-examples
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: endpointlease}
subjects:
  - {kind: ServiceAccount, name: endpointlease, namespace: reconq-examples}
