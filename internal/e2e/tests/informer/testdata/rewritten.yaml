# The server defaults, rewrites or leaves out a part of each of these objects, and loses nothing by it.
# The items are created in order, and NAME stands for the test's namespace.
- apiVersion: v1
  kind: ServiceAccount
  metadata: {name: NAME, creationTimestamp: null, labels: {}, annotations: {empty: ""}}
  automountServiceAccountToken: false
  secrets: [{name: token}]
- apiVersion: v1
  kind: Pod
  metadata: {name: NAME}
  spec:
    serviceAccount: NAME
    hostNetwork: false
    securityContext: {}
    tolerations: [{key: a, operator: Exists}, {operator: Exists, effect: NoExecute, tolerationSeconds: 0}]
    volumes: [{name: scratch, emptyDir: {}}, {name: config, configMap: {name: c, optional: false}}]
    containers:
      - name: app
        image: app
        args: [""]
        env: [{name: EMPTY, value: ""}]
        ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP, name: dns}]
        resources: {limits: {cpu: 0.5, memory: 1024Mi}}
        volumeMounts: [{name: scratch, mountPath: /tmp, readOnly: false}]
        readinessProbe: {tcpSocket: {port: 53}, initialDelaySeconds: 0}
  status: {phase: Running}
- apiVersion: v1
  kind: Secret
  metadata: {name: NAME}
  data: {replaced: YQ==, empty: ""}
  stringData: {replaced: b}
- apiVersion: v1
  kind: Service
  metadata: {name: NAME}
  spec: {type: NodePort, clusterIP: "", publishNotReadyAddresses: false, ports: [{port: 80, targetPort: 0}]}
  status: {loadBalancer: {}}
- apiVersion: v1
  kind: Endpoints
  metadata: {name: NAME}
  subsets:
    - {addresses: [{ip: 192.0.2.2, hostname: b}, {ip: 192.0.2.1}], ports: [{name: z, port: 81}, {name: a, port: 80}]}
    - {notReadyAddresses: [{ip: 192.0.2.3}], ports: [{port: 82}]}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: NAME}
  spec:
    accessModes: [ReadWriteOnce]
    storageClassName: ""
    dataSource: {kind: PersistentVolumeClaim, name: other}
    resources: {requests: {storage: 1024Mi}}
- apiVersion: v1
  kind: LimitRange
  metadata: {name: NAME}
  spec: {limits: [{type: Container, max: {cpu: 2000m}}]}
- apiVersion: v1
  kind: Namespace
  metadata: {name: NAME-b, labels: {kubernetes.io/metadata.name: another}}
  status: {phase: Active}
- apiVersion: v1
  kind: Node
  metadata: {name: NAME}
  spec: {podCIDR: 192.0.2.0/24, unschedulable: false, taints: [{key: a, effect: NoSchedule}]}
  status: {nodeInfo: {architecture: arm64}}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: NAME}
  spec:
    replicas: 0
    minReadySeconds: 0
    serviceName: NAME
    updateStrategy: {}
    selector: {matchLabels: {app: a}}
    template:
      metadata: {creationTimestamp: null, labels: {app: a}}
      spec: {containers: [{name: app, image: app, resources: {}}]}
    volumeClaimTemplates:
      - apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: data}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: NAME}
  spec: {backoffLimit: 0, suspend: false, template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}
- apiVersion: autoscaling/v1
  kind: HorizontalPodAutoscaler
  metadata: {name: NAME}
  spec: {maxReplicas: 3, targetCPUUtilizationPercentage: 50, scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: NAME}}
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {name: NAME}
  spec: {podSelector: {}, ingress: [{}], egress: []}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: NAME}
  roleRef: {kind: ClusterRole, name: view}
  subjects: [{kind: ServiceAccount, apiGroup: "", name: NAME}, {kind: User, name: someone}]
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: NAME}
  spec: {maxUnavailable: 0, selector: {}}
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata: {name: NAME}
  spec: {holderIdentity: "", leaseTransitions: 0, renewTime: "2020-01-01T01:00:00.000000+01:00"}
- apiVersion: events.k8s.io/v1
  kind: Event
  metadata: {name: NAME}
  eventTime: "2020-01-01T00:00:00.000000Z"
  regarding: {kind: Pod, namespace: NAME, name: NAME}
  reportingController: example.com/test
  reportingInstance: a
  action: Test
  reason: Tested
  type: Normal
- apiVersion: authorization.k8s.io/v1
  kind: SubjectAccessReview
  metadata: {name: ""}
  spec: {user: someone, resourceAttributes: {verb: get, resource: pods}}
