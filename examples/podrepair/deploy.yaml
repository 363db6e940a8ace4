# One agent on each Linux node.
#
#   kubectl apply -f examples/podrepair/rbac.yaml -f examples/podrepair/deploy.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: podrepair
  namespace: reconq-examples
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: podrepair
  template:
    metadata:
      labels:
        app.kubernetes.io/name: podrepair
    spec:
      serviceAccountName: podrepair
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists # it is needed wherever Pods run
      containers:
        - name: controller
          image: reconq-podrepair:dev # built from examples/Dockerfile
          args:
            # The kubelet probes the Pod's address. The page answers only
            # loopback peers, such as kubectl port-forward.
            - -listen=:8080
            - -init-container=check-network # put your own here
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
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
