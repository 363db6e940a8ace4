apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {addonmanager.kubernetes.io/mode: Reconcile}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:1", env: [{name: KEPT, value: a}, {name: OLD, value: b}]}]}
---
apiVersion: v1
kind: Secret
metadata: {name: login, labels: {addonmanager.kubernetes.io/mode: Reconcile}}
stringData: {password: example}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: limits, labels: {addonmanager.kubernetes.io/mode: EnsureExists}}
data: {max: "1"}
