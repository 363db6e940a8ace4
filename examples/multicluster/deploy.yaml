# Two replicas: one leads, and the other stands by with warm caches.
#
#   kubectl apply -f examples/multicluster/rbac.yaml -f examples/multicluster/deploy.yaml
#   kubectl -n reconq-examples create secret generic east --from-file=kubeconfig=east.kubeconfig
#   kubectl -n reconq-examples label secret east reconq.example.com/cluster=true
apiVersion: apps/v1
kind: Deployment
metadata:
  name: multicluster
  namespace: reconq-examples
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: multicluster
  template:
    metadata:
      labels:
        app.kubernetes.io/name: multicluster
    spec:
      serviceAccountName: multicluster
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
              app.kubernetes.io/name: multicluster
      containers:
        - name: controller
          image: reconq-multicluster:dev # built from examples/Dockerfile
          args:
            - -leader-elect
            # The kubelet probes the Pod's address. The page answers only
            # loopback peers, such as kubectl port-forward.
            - -listen=:8080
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
