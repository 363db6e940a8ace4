apiVersion: v1
kind: ConfigMap
metadata: {name: retired, labels: {addonmanager.kubernetes.io/mode: Reconcile}}
data: {value: shipped}
