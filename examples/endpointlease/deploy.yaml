# Three replicas with no leader, behind a Service that has no selector.
#
#   kubectl apply -f examples/endpointlease/rbac.yaml -f examples/endpointlease/deploy.yaml
apiVersion: v1
kind: Service
metadata:
  name: endpointlease
  namespace: reconq-examples
spec:
  ports:
    - {name: monitor, port: 8080}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: endpointlease
  namespace: reconq-examples
spec:
  replicas: 3
  # A replica sets the ports as it starts and as it stops, so a new one must start last.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: endpointlease
  template:
    metadata:
      labels:
        app.kubernetes.io/name: endpointlease
    spec:
      serviceAccountName: endpointlease
      # A stop takes at most 20s of grace, 5s for cancelled reconciles to return,
      # and 5s to leave the Service.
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
              app.kubernetes.io/name: endpointlease
      containers:
        - name: controller
          image: reconq-endpointlease:dev # built from examples/Dockerfile
          args:
            - -service=reconq-examples/endpointlease
            - -ip=$(POD_IP)
            - -port=monitor=8080
            # The kubelet probes the Pod's address. The page answers only
            # loopback peers, such as kubectl port-forward.
            - -listen=:8080
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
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
