package children_test

import (
	"reflect"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/reconq/reconq/informer"
)

const commonPod = `{restartPolicy: $restart, serviceAccountName: default, securityContext: {runAsUser: 0}, automountServiceAccountToken: false,
  tolerations: [{key: a, operator: Exists}], volumes: [{name: v, emptyDir: {}}, {name: s, secret: {secretName: s}}],
  containers: [{name: c, image: "app:$n", ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}],
    env: [{name: E}, {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}], resources: {limits: {cpu: 1000m}},
    readinessProbe: {grpc: {port: 53}}, volumeMounts: [{name: v, mountPath: /a}, {name: v, mountPath: /b, subPath: b}]}]}`

func podSpec(restart, n string) string {
	return strings.NewReplacer("$restart", restart, "$n", n).Replace(commonPod)
}

// The server adds to these objects, and rewrites them. None of that is a dropped value or a reason to write again.
func TestCommonKindsRaiseNoFalseAlarmAndComeToRest(t *testing.T) {
	const selected = `selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: `
	comesToRest[corev1.Pod](t, `spec: `+podSpec("Always", "$n"))
	comesToRest[batchv1.Job](t, `spec: {parallelism: $n, suspend: false, template: {spec: `+podSpec("Never", "1")+`}}`)
	comesToRest[appsv1.StatefulSet](t, `spec: {`+selected+podSpec("Always", "$n")+`}, volumeClaimTemplates: [
	  {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]}`)
	comesToRest[corev1.Service](t, `spec: {type: LoadBalancer, externalTrafficPolicy: Local, ports: [{name: t, port: 53}, {name: u, port: 53, protocol: UDP, targetPort: $n}]}`)
	comesToRest[corev1.Service](t, `spec: {clusterIP: None, selector: {a: b$n}}`)
	comesToRest[corev1.Service](t, `spec: {type: ExternalName, externalName: a$n.example.com}`)
	comesToRest[corev1.PersistentVolumeClaim](t, `spec: {storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}`)
	comesToRest[corev1.ServiceAccount](t, `secrets: [{name: s$n}]`)
	comesToRest[corev1.Secret](t, `{data: {empty: "", none: null}, stringData: {v: "$n"}}`)
	comesToRest[corev1.LimitRange](t, `spec: {limits: [{type: Container, max: {cpu: $n}}]}`)
	comesToRest[corev1.Namespace](t, `{}`)
	comesToRest[discoveryv1.EndpointSlice](t, `{addressType: IPv4, endpoints: [{addresses: [10.0.0.$n], conditions: {ready: false}}], ports: [{port: 80}]}`)
	comesToRest[networkingv1.Ingress](t, `spec: {tls: [{}], rules: [{http: {paths: [{path: /$n, pathType: Prefix, backend: {service: {name: s, port: {number: 80}}}}]}}]}`)
	comesToRest[autoscalingv2.HorizontalPodAutoscaler](t, `spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: $n,
	  behavior: {scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Pods, value: 1, periodSeconds: 1}]}}}`)
	comesToRest[admissionv1.ValidatingWebhookConfiguration](t, `webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], objectSelector: {},
	  clientConfig: {service: {namespace: n1, name: s$n}}, rules: [{operations: [CREATE], apiGroups: [none.example.com], apiVersions: [v1], resources: [none]}]}]`)
}

// comesToRest ensures two versions of an object, whose YAML has $n where they differ.
func comesToRest[T any, P interface {
	*T
	client.Object
}](t *testing.T, text string) {
	t.Run(reflect.TypeFor[T]().Name(), func(t *testing.T) {
		t.Parallel()
		f := newFamily[P](newRig(t))
		f.owner = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.namespace}}
		f.ok(f.stranger.Get(f.ctx, client.ObjectKeyFromObject(f.owner), f.owner))
		f.ok(f.stranger.Create(f.ctx, &corev1.ServiceAccount{ObjectMeta: f.meta("default")}))
		for _, history := range []string{"new", "emptied", "inherited"} {
			for _, n := range []string{"1", "2"} {
				want := parse[T, P](strings.NewReplacer("$n", n, "\t", " ").Replace(text))
				want.SetName(f.namespace + history)
				want.SetLabels(map[string]string{"n": n})
				if must(f.stranger.IsObjectNamespaced(want)) {
					want.SetNamespace(f.namespace)
				}
				if history == "emptied" {
					fillWithEmpty(reflect.ValueOf(want))
				}
				if history == "inherited" && n == "1" {
					former := want.DeepCopyObject().(P)
					f.ok(controllerutil.SetControllerReference(f.owner, former, knownTypes))
					f.ok(f.stranger.Create(f.ctx, former, client.FieldOwner("manager")))
				}
				if _, err := f.Ensure(f.ctx, f.owner, want); err != nil {
					t.Errorf("%s, version %s: %v", history, n, err)
					continue
				}
				f.takeRequests()
				_, err := f.Ensure(f.ctx, f.owner, want, informer.AllowUnknown()) // The option makes Ensure judge the child anew.
				if sent := f.takeRequests(); err != nil || sent != "" {
					t.Errorf("%s, version %s, again: sent %q: %v", history, n, sent, err)
				}
			}
		}
	})
}

// fillWithEmpty makes each nil list and map empty, as code that builds them with make does. A server
// that is older than the Go types does not know all of them.
func fillWithEmpty(v reflect.Value) {
	switch {
	case v.Kind() == reflect.Pointer:
		fillWithEmpty(v.Elem())
	case !v.CanSet():
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).Name != "Overhead" { // Admission refuses even an empty one.
				fillWithEmpty(v.Field(i))
			}
		}
	case v.Kind() == reflect.Map && v.IsNil():
		v.Set(reflect.MakeMap(v.Type()))
	case v.Kind() == reflect.Slice && v.IsNil():
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			fillWithEmpty(v.Index(i))
		}
	}
}
