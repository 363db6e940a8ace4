apiVersion: v1
kind: Namespace
metadata:
  name: mirror-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mirror
  namespace: mirror-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  creationTimestamp: null
  name: mirror
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  - secrets
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mirror
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: mirror
subjects:
- kind: ServiceAccount
  name: mirror
  namespace: mirror-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mirror
  namespace: mirror-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: mirror
  template:
    metadata:
      labels:
        app.kubernetes.io/name: mirror
    spec:
      containers:
      - image: mirror:latest
        name: mirror
        resources:
          limits:
            memory: 128Mi
      serviceAccountName: mirror
