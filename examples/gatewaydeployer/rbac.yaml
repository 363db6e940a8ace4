apiVersion: v1
kind: Namespace
metadata:
  name: reconq-examples
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gatewaydeployer
  namespace: reconq-examples
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reconq-gatewaydeployer
rules:
  - apiGroups: [reconq.example.com]
    resources: [gateways]
    verbs: [get, list, watch, patch] # patch is for the finalizer, and get for changing the conditions
  - apiGroups: [reconq.example.com]
    resources: [gateways/status]
    verbs: [patch]
  - apiGroups: [reconq.example.com]
    resources: [gateways/finalizers]
    verbs: [update] # some clusters demand it of whoever makes a child that foreground deletion waits for
  - apiGroups: [""]
    resources: [services, serviceaccounts]
    verbs: [get, list, watch, create, patch, delete] # an apply that creates needs both create and patch
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reconq-gatewaydeployer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reconq-gatewaydeployer}
subjects:
  - {kind: ServiceAccount, name: gatewaydeployer, namespace: reconq-examples}
---
# The rest is for -leader-elect.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gatewaydeployer-lease
  namespace: reconq-examples
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create] # cannot be limited by name
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [gatewaydeployer, gatewaydeployer.a, gatewaydeployer.b, gatewaydeployer.c] # one for each -shard
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gatewaydeployer-lease
  namespace: reconq-examples
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gatewaydeployer-lease}
subjects:
  - {kind: ServiceAccount, name: gatewaydeployer, namespace: reconq-examples}
