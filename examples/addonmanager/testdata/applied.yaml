# The cluster at the start of explore_test.go.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gone
  labels: {addonmanager.kubernetes.io/mode: Reconcile}
  annotations: {reconq.example.com/applied-from: '["addons"]', reconq.example.com/applied-as: ConfigMap default/gone}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: b}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: one}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: two}
