# What the first release of gatewaydeployer stored on kube-apiserver 1.34, as kubectl get --show-managed-fields prints it.
# It had repaired a port of the Service edge, and the Deployment scaled had been scaled and restarted with kubectl.
apiVersion: v1
items:
- apiVersion: reconq.example.com/v1alpha1
  kind: Gateway
  metadata:
    creationTimestamp: "2026-12-29T17:57:59Z"
    finalizers:
    - reconq.example.com/gateway-teardown
    generation: 1
    managedFields:
    - apiVersion: reconq.example.com/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"reconq.example.com/gateway-teardown": {}
      manager: gatewaydeployer
      operation: Update
      time: "2026-12-29T17:57:59Z"
    - apiVersion: reconq.example.com/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:conditions:
            .: {}
            k:{"type":"Applied"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:observedGeneration: {}
      manager: gatewaydeployer
      operation: Update
      subresource: status
      time: "2026-12-29T17:57:59Z"
    - apiVersion: reconq.example.com/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          .: {}
          f:image: {}
          f:ports:
            .: {}
            v:80: {}
            v:443: {}
          f:replicas: {}
          f:serviceType: {}
      manager: kubectl-create
      operation: Update
      time: "2026-12-29T17:57:59Z"
    name: edge
    namespace: shop
    resourceVersion: "226"
    uid: 3e414c9b-fffd-4e82-87c9-4a7787a864b1
  spec:
    image: proxy:1
    ports:
    - 80
    - 443
    replicas: 2
    serviceType: NodePort
  status:
    conditions:
    - lastTransitionTime: "2026-12-29T17:57:59Z"
      message: The objects match the spec
      observedGeneration: 1
      reason: Applied
      status: "True"
      type: Applied
    - lastTransitionTime: "2026-12-29T17:57:59Z"
      message: The Deployment has not rolled out
      observedGeneration: 1
      reason: RollingOut
      status: "False"
      type: Ready
    observedGeneration: 1
- apiVersion: reconq.example.com/v1alpha1
  kind: Gateway
  metadata:
    creationTimestamp: "2026-12-29T17:57:59Z"
    finalizers:
    - reconq.example.com/gateway-teardown
    generation: 1
    managedFields:
    - apiVersion: reconq.example.com/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"reconq.example.com/gateway-teardown": {}
      manager: gatewaydeployer
      operation: Update
      time: "2026-12-29T17:57:59Z"
    - apiVersion: reconq.example.com/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:conditions:
            .: {}
            k:{"type":"Applied"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:observedGeneration: {}
      manager: gatewaydeployer
      operation: Update
      subresource: status
      time: "2026-12-29T17:57:59Z"
    - apiVersion: reconq.example.com/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          .: {}
          f:image: {}
          f:serviceAccountName: {}
      manager: kubectl-create
      operation: Update
      time: "2026-12-29T17:57:59Z"
    name: scaled
    namespace: shop
    resourceVersion: "221"
    uid: 472416fd-070a-4d37-9dfa-a6a94c25a512
  spec:
    image: proxy:1
    serviceAccountName: default
  status:
    conditions:
    - lastTransitionTime: "2026-12-29T17:57:59Z"
      message: The objects match the spec
      observedGeneration: 1
      reason: Applied
      status: "True"
      type: Applied
    - lastTransitionTime: "2026-12-29T17:57:59Z"
      message: The Deployment has not rolled out
      observedGeneration: 1
      reason: RollingOut
      status: "False"
      type: Ready
    observedGeneration: 1
kind: List
metadata:
  resourceVersion: ""
---
apiVersion: v1
items:
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    creationTimestamp: "2026-12-29T17:57:59Z"
    labels:
      app.kubernetes.io/managed-by: gatewaydeployer
      reconq.example.com/gateway: edge
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:app.kubernetes.io/managed-by: {}
            f:reconq.example.com/gateway: {}
          f:ownerReferences:
            k:{"uid":"3e414c9b-fffd-4e82-87c9-4a7787a864b1"}: {}
      manager: gatewaydeployer
      operation: Apply
      time: "2026-12-29T17:57:59Z"
    name: edge
    namespace: shop
    ownerReferences:
    - apiVersion: reconq.example.com/v1alpha1
      controller: true
      kind: Gateway
      name: edge
      uid: 3e414c9b-fffd-4e82-87c9-4a7787a864b1
    resourceVersion: "218"
    uid: 4a342389-3f15-4352-a0b6-70de070a5dcb
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2026-12-29T17:57:59Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: gatewaydeployer
      reconq.example.com/gateway: edge
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:app.kubernetes.io/managed-by: {}
            f:reconq.example.com/gateway: {}
          f:ownerReferences:
            k:{"uid":"3e414c9b-fffd-4e82-87c9-4a7787a864b1"}: {}
        f:spec:
          f:replicas: {}
          f:selector: {}
          f:template:
            f:metadata:
              f:labels:
                f:app.kubernetes.io/managed-by: {}
                f:reconq.example.com/gateway: {}
            f:spec:
              f:containers:
                k:{"name":"proxy"}:
                  .: {}
                  f:image: {}
                  f:name: {}
              f:serviceAccountName: {}
      manager: gatewaydeployer
      operation: Apply
      time: "2026-12-29T17:57:59Z"
    name: edge
    namespace: shop
    ownerReferences:
    - apiVersion: reconq.example.com/v1alpha1
      controller: true
      kind: Gateway
      name: edge
      uid: 3e414c9b-fffd-4e82-87c9-4a7787a864b1
    resourceVersion: "220"
    uid: 9608c0b3-3545-4d4e-a99f-ca966920814f
  spec:
    progressDeadlineSeconds: 600
    replicas: 2
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app.kubernetes.io/managed-by: gatewaydeployer
        reconq.example.com/gateway: edge
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app.kubernetes.io/managed-by: gatewaydeployer
          reconq.example.com/gateway: edge
      spec:
        containers:
        - image: proxy:1
          imagePullPolicy: IfNotPresent
          name: proxy
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        serviceAccount: edge
        serviceAccountName: edge
        terminationGracePeriodSeconds: 30
  status: {}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2026-12-29T17:57:59Z"
    generation: 3
    labels:
      app.kubernetes.io/managed-by: gatewaydeployer
      reconq.example.com/gateway: scaled
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:app.kubernetes.io/managed-by: {}
            f:reconq.example.com/gateway: {}
          f:ownerReferences:
            k:{"uid":"472416fd-070a-4d37-9dfa-a6a94c25a512"}: {}
        f:spec:
          f:selector: {}
          f:template:
            f:metadata:
              f:labels:
                f:app.kubernetes.io/managed-by: {}
                f:reconq.example.com/gateway: {}
            f:spec:
              f:containers:
                k:{"name":"proxy"}:
                  .: {}
                  f:image: {}
                  f:name: {}
              f:serviceAccountName: {}
      manager: gatewaydeployer
      operation: Apply
      time: "2026-12-29T17:57:59Z"
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:template:
            f:metadata:
              f:annotations:
                .: {}
                f:kubectl.kubernetes.io/restartedAt: {}
      manager: kubectl-rollout
      operation: Update
      time: "2026-12-29T17:58:00Z"
    name: scaled
    namespace: shop
    ownerReferences:
    - apiVersion: reconq.example.com/v1alpha1
      controller: true
      kind: Gateway
      name: scaled
      uid: 472416fd-070a-4d37-9dfa-a6a94c25a512
    resourceVersion: "231"
    uid: d1c57529-586b-4cbe-b0a2-fbdbac6a2cc6
  spec:
    progressDeadlineSeconds: 600
    replicas: 5
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app.kubernetes.io/managed-by: gatewaydeployer
        reconq.example.com/gateway: scaled
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        annotations:
          kubectl.kubernetes.io/restartedAt: "2026-12-29T17:58:00Z"
        labels:
          app.kubernetes.io/managed-by: gatewaydeployer
          reconq.example.com/gateway: scaled
      spec:
        containers:
        - image: proxy:1
          imagePullPolicy: IfNotPresent
          name: proxy
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        serviceAccount: default
        serviceAccountName: default
        terminationGracePeriodSeconds: 30
  status: {}
- apiVersion: v1
  kind: Service
  metadata:
    creationTimestamp: "2026-12-29T17:57:59Z"
    labels:
      app.kubernetes.io/managed-by: gatewaydeployer
      reconq.example.com/gateway: edge
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:app.kubernetes.io/managed-by: {}
            f:reconq.example.com/gateway: {}
          f:ownerReferences:
            k:{"uid":"3e414c9b-fffd-4e82-87c9-4a7787a864b1"}: {}
        f:spec:
          f:ports:
            k:{"port":80,"protocol":"TCP"}:
              .: {}
              f:name: {}
              f:port: {}
              f:protocol: {}
              f:targetPort: {}
            k:{"port":443,"protocol":"TCP"}:
              .: {}
              f:name: {}
              f:port: {}
              f:protocol: {}
              f:targetPort: {}
          f:selector: {}
          f:type: {}
      manager: gatewaydeployer
      operation: Apply
      time: "2026-12-29T17:57:59Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:ports:
            k:{"port":80,"protocol":"TCP"}:
              .: {}
              f:name: {}
              f:port: {}
              f:protocol: {}
              f:targetPort: {}
      manager: gatewaydeployer
      operation: Update
      time: "2026-12-29T17:58:00Z"
    name: edge
    namespace: shop
    ownerReferences:
    - apiVersion: reconq.example.com/v1alpha1
      controller: true
      kind: Gateway
      name: edge
      uid: 3e414c9b-fffd-4e82-87c9-4a7787a864b1
    resourceVersion: "229"
    uid: 5ff84d2b-2e62-4393-8233-bd10688d3863
  spec:
    clusterIP: 10.0.0.51
    clusterIPs:
    - 10.0.0.51
    externalTrafficPolicy: Cluster
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - name: tcp-80
      nodePort: 31626
      port: 80
      protocol: TCP
      targetPort: 80
    - name: tcp-443
      nodePort: 31216
      port: 443
      protocol: TCP
      targetPort: 443
    selector:
      app.kubernetes.io/managed-by: gatewaydeployer
      reconq.example.com/gateway: edge
    sessionAffinity: None
    type: NodePort
  status:
    loadBalancer: {}
kind: List
metadata:
  resourceVersion: ""
