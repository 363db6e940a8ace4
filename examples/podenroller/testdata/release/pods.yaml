apiVersion: v1
kind: Pod
metadata:
  annotations:
    reconq.example.com/enrolled: "true"
  creationTimestamp: "2026-12-29T17:40:59Z"
  generation: 1
  labels:
    run: host
  name: host
  namespace: shop
  resourceVersion: "227"
  uid: ba0fb417-2b4d-4117-a86f-28f057437d0b
spec:
  automountServiceAccountToken: false
  containers:
  - image: web
    imagePullPolicy: Always
    name: host
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostNetwork: true
  nodeName: here
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
status:
  phase: Pending
  qosClass: BestEffort
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    reconq.example.com/enrolled: "true"
  creationTimestamp: "2026-12-29T17:40:59Z"
  generation: 1
  labels:
    run: web
  name: web
  namespace: shop
  resourceVersion: "228"
  uid: 83a8ff4a-518a-42a7-8d35-3ba7b0920379
spec:
  automountServiceAccountToken: false
  containers:
  - image: web
    imagePullPolicy: Always
    name: web
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: here
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
status:
  phase: Pending
  podIP: 10.0.0.7
  podIPs:
  - ip: 10.0.0.7
  - ip: fd00::7
  qosClass: BestEffort
