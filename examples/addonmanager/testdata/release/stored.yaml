# What the first release stored on Kubernetes 1.34 for the folder beside this file, as
# kubectl get --show-managed-fields printed it. Its mark names no folder.
apiVersion: v1
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      reconq.example.com/applied-as: Deployment.apps default/web
    creationTimestamp: "2026-12-29T17:47:29Z"
    generation: 1
    labels:
      addonmanager.kubernetes.io/mode: Reconcile
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:reconq.example.com/applied-as: {}
          f:labels:
            f:addonmanager.kubernetes.io/mode: {}
        f:spec:
          f:selector: {}
          f:template:
            f:metadata:
              f:labels:
                f:app: {}
            f:spec:
              f:containers:
                k:{"name":"web"}:
                  .: {}
                  f:env:
                    k:{"name":"KEPT"}:
                      .: {}
                      f:name: {}
                      f:value: {}
                    k:{"name":"OLD"}:
                      .: {}
                      f:name: {}
                      f:value: {}
                  f:image: {}
                  f:name: {}
      manager: addonmanager
      operation: Apply
      time: "2026-12-29T17:47:29Z"
    name: web
    namespace: default
    resourceVersion: "208"
    uid: e7b9c717-e703-497a-8055-7c7d7b6610bd
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: web
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: web
      spec:
        containers:
        - env:
          - name: KEPT
            value: a
          - name: OLD
            value: b
          image: web:1
          imagePullPolicy: IfNotPresent
          name: web
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status: {}
- apiVersion: v1
  data:
    password: ZXhhbXBsZQ==
  kind: Secret
  metadata:
    annotations:
      reconq.example.com/applied-as: Secret default/login
    creationTimestamp: "2026-12-29T17:47:29Z"
    labels:
      addonmanager.kubernetes.io/mode: Reconcile
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:password: {}
        f:metadata:
          f:annotations:
            f:reconq.example.com/applied-as: {}
          f:labels:
            f:addonmanager.kubernetes.io/mode: {}
      manager: addonmanager
      operation: Apply
      time: "2026-12-29T17:47:29Z"
    name: login
    namespace: default
    resourceVersion: "205"
    uid: 1451d672-172e-48bd-86f5-8c10f98b71a9
  type: Opaque
- apiVersion: v1
  data:
    max: "1"
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-29T17:47:29Z"
    labels:
      addonmanager.kubernetes.io/mode: EnsureExists
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:max: {}
        f:metadata:
          f:labels:
            .: {}
            f:addonmanager.kubernetes.io/mode: {}
      manager: addonmanager
      operation: Update
      time: "2026-12-29T17:47:29Z"
    name: limits
    namespace: default
    resourceVersion: "207"
    uid: 067e892b-9a21-46e1-b154-592e11a6719a
- apiVersion: v1
  data:
    value: shipped
  kind: ConfigMap
  metadata:
    annotations:
      reconq.example.com/applied-as: ConfigMap default/retired
    creationTimestamp: "2026-12-29T17:47:29Z"
    labels:
      addonmanager.kubernetes.io/mode: Reconcile
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:value: {}
        f:metadata:
          f:annotations:
            f:reconq.example.com/applied-as: {}
          f:labels:
            f:addonmanager.kubernetes.io/mode: {}
      manager: addonmanager
      operation: Apply
      time: "2026-12-29T17:47:29Z"
    name: retired
    namespace: default
    resourceVersion: "206"
    uid: 3eab8928-9e4c-4bf5-9775-a76bf71ee4e9
kind: List
metadata:
  resourceVersion: ""
