# Two replicas: one leads, and the other stands by with warm caches.
#
#   kubectl apply -f examples/rbacreconciler/rbac.yaml -f examples/rbacreconciler/deploy.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: rbacreconciler
  namespace: reconq-examples
# Whoever can edit this can become the cluster's administrator. Replace the sample,
# which is bound to nobody, with your own manifests.
data:
  sample.yaml: |
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: sample-pod-reader, namespace: reconq-examples}
    rules:
      - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rbacreconciler
  namespace: reconq-examples
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: rbacreconciler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rbacreconciler
    spec:
      serviceAccountName: rbacreconciler
      # A stop takes at most 20s of grace, 5s for cancelled reconciles to return,
      # 5s to release the Lease, and 2s to send Events.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rbacreconciler
      containers:
        - name: controller
          image: reconq-rbacreconciler:dev # built from examples/Dockerfile
          args:
            - -leader-elect
            # The kubelet probes the Pod's address. The page answers only
            # loopback peers, such as kubectl port-forward.
            - -listen=:8080
            - -f=/manifests
          volumeMounts:
            - name: manifests
              mountPath: /manifests
              readOnly: true
          ports:
            - name: monitor
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: monitor
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: monitor
            periodSeconds: 5
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: ["ALL"]
      volumes:
        - name: manifests
          configMap:
            name: rbacreconciler
