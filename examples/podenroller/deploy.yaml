# One agent on each Linux node. Its hostPath volume needs a namespace that allows
# the privileged Pod Security level.
#
#   kubectl apply -f examples/podenroller/rbac.yaml -f examples/podenroller/deploy.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: podenroller
  namespace: reconq-examples
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: podenroller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: podenroller
    spec:
      serviceAccountName: podenroller
      securityContext:
        runAsUser: 0 # the kubelet makes the state folder, which only root may write
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists # it is needed wherever Pods run
      containers:
        - name: controller
          image: reconq-podenroller:dev # built from examples/Dockerfile
          args:
            # The kubelet probes the Pod's address. The page answers only
            # loopback peers, such as kubectl port-forward.
            - -listen=:8080
            - -state-file=/var/lib/podenroller/state.json
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          volumeMounts:
            - name: state
              mountPath: /var/lib/podenroller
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
        - name: state
          hostPath:
            path: /var/lib/podenroller
            type: DirectoryOrCreate
