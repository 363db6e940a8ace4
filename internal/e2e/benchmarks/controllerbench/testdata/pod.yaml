# A running Pod of a Deployment, with a sidecar. pods.go fills in the variables:
# APP, CHECKSUM and DIGEST are a workload's, NODE and HOST_IP a node's, and the
# rest are each Pod's own.
apiVersion: v1
kind: Pod
metadata:
  name: ${APP}-7d9f8c6b5-${SUFFIX}
  generateName: ${APP}-7d9f8c6b5-
  labels: {app.kubernetes.io/name: ${APP}, app.kubernetes.io/instance: ${APP}-prod, app.kubernetes.io/version: 2.14.1, app.kubernetes.io/managed-by: Helm, pod-template-hash: 7d9f8c6b5}
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090", checksum/config: "${CHECKSUM}"}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: ${APP}-7d9f8c6b5, uid: ${APP}-4c1e-9a77-0242ac120002, controller: true, blockOwnerDeletion: true}]
spec:
  nodeName: ${NODE}
  serviceAccountName: default
  securityContext: {runAsNonRoot: true, fsGroup: 2000}
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  containers:
  - name: app
    image: registry.example.com/shop/${APP}:2.14.1
    args: [--listen=:8080, --config=/etc/${APP}/config.yaml, --log-format=json]
    ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 9090}]
    env:
    - {name: SERVICE_NAME, value: ${APP}}
    - {name: LOG_LEVEL, value: info}
    - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector.example.com:4317"}
    - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
    - {name: DB_PASSWORD, valueFrom: {secretKeyRef: {name: ${APP}-db, key: password}}}
    resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {cpu: "1", memory: 512Mi}}
    readinessProbe: {httpGet: {path: /ready, port: http}}
    livenessProbe: {httpGet: {path: /live, port: http}}
    securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
    volumeMounts:
    - {name: config, mountPath: /etc/${APP}}
    - {name: kube-api-access-${TOKEN}, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  - name: proxy
    image: registry.example.com/mesh/proxy:1.24.2
    args: [proxy, sidecar, --log-level=warning]
    env:
    - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
    - {name: WORKLOAD, value: ${APP}}
    resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {cpu: "2", memory: 1Gi}}
    readinessProbe: {httpGet: {path: /healthz/ready, port: 15021}}
    volumeMounts:
    - {name: kube-api-access-${TOKEN}, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  volumes:
  - {name: config, configMap: {name: ${APP}-config}}
  - name: kube-api-access-${TOKEN}
    projected:
      sources:
      - serviceAccountToken: {path: token, expirationSeconds: 3607}
      - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
      - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
status:
  phase: Running
  qosClass: Burstable
  hostIP: ${HOST_IP}
  podIP: ${POD_IP}
  startTime: "${TIME}"
  conditions:
  - {type: PodReadyToStartContainers, status: "True", lastTransitionTime: "${TIME}"}
  - {type: Initialized, status: "True", lastTransitionTime: "${TIME}"}
  - {type: Ready, status: "True", lastTransitionTime: "${TIME}"}
  - {type: ContainersReady, status: "True", lastTransitionTime: "${TIME}"}
  - {type: PodScheduled, status: "True", lastTransitionTime: "${TIME}"}
  containerStatuses:
  - {name: app, ready: true, started: true, restartCount: 0, image: "registry.example.com/shop/${APP}:2.14.1", imageID: "registry.example.com/shop/${APP}@sha256:${DIGEST}", containerID: "containerd://${ID1}", state: {running: {startedAt: "${TIME}"}}}
  - {name: proxy, ready: true, started: true, restartCount: 0, image: "registry.example.com/mesh/proxy:1.24.2", imageID: "registry.example.com/mesh/proxy@sha256:1a2b3c4d5e6f708192a3b4c5d6e7f8091a2b3c4d5e6f708192a3b4c5d6e7f809", containerID: "containerd://${ID2}", state: {running: {startedAt: "${TIME}"}}}
