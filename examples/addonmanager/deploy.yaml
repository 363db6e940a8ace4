# Two replicas: one leads, and the other stands by with warm caches.
#
#   kubectl apply -f examples/addonmanager/rbac.yaml -f examples/addonmanager/deploy.yaml
#
# Then fill the ConfigMap with your manifests, and give rbac.yaml the rights to their
# kinds. Whoever can write this ConfigMap has those rights too.
#
#   kubectl -n reconq-examples create configmap addons --from-file=DIR --dry-run=client -o yaml | kubectl replace -f -
apiVersion: v1
kind: ConfigMap
metadata:
  name: addons
  namespace: reconq-examples
# With no files, nothing is applied or pruned.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: addonmanager
  namespace: reconq-examples
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: addonmanager
  template:
    metadata:
      labels:
        app.kubernetes.io/name: addonmanager
    spec:
      serviceAccountName: addonmanager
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
              app.kubernetes.io/name: addonmanager
      containers:
        - name: controller
          image: reconq-addonmanager:dev # built from examples/Dockerfile
          args:
            - -leader-elect
            # The kubelet probes the Pod's address. The page answers only
            # loopback peers, such as kubectl port-forward.
            - -listen=:8080
            - -dir=/addons
            # Another Deployment of the manager needs another id, or each would prune
            # the other's objects.
            - -id=reconq-examples/addons
          env:
            - name: GOMEMLIMIT # so that what is left from reading a large file is collected in time
              value: 400MiB
          volumeMounts:
            - name: addons
              mountPath: /addons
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
        - name: addons
          configMap:
            name: addons
