# Two replicas: one leads, and the other stands by with warm caches.
#
#   kubectl apply -f examples/csrsigner/rbac.yaml
#   kubectl -n reconq-examples create secret tls csrsigner-ca --cert ca.crt --key ca.key
#   kubectl apply -f examples/csrsigner/deploy.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: csrsigner
  namespace: reconq-examples
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: csrsigner
  template:
    metadata:
      labels:
        app.kubernetes.io/name: csrsigner
    spec:
      serviceAccountName: csrsigner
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
              app.kubernetes.io/name: csrsigner
      containers:
        - name: controller
          image: reconq-csrsigner:dev # built from examples/Dockerfile
          args:
            - -leader-elect
            # The kubelet probes the Pod's address. The page answers only
            # loopback peers, such as kubectl port-forward.
            - -listen=:8080
            - -signer-name=example.com/reconq # as in rbac.yaml
            - -ca-cert=/ca/tls.crt
            - -ca-key=/ca/tls.key
          volumeMounts:
            - name: ca
              mountPath: /ca # not a subPath, which is never updated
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
        - name: ca
          secret:
            secretName: csrsigner-ca
