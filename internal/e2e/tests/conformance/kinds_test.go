package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/informer/informertest"
)

const (
	podSpec  = "containers: [{name: c, image: i}]"
	workload = "selector: {matchLabels: {k: v}}, template: {metadata: {labels: {k: v}}, spec: {" + podSpec + "}}"
	jobSpec  = "template: {spec: {restartPolicy: Never, " + podSpec + "}}"
	claim    = "accessModes: [ReadWriteOnce], "
)

// A sample is the least that a real server accepts of a kind.
type sample struct{ apiVersion, kind, path, fields string }

func (k sample) url() string {
	if k.apiVersion == "v1" {
		return "/api/v1/" + k.path
	}
	return "/apis/" + k.apiVersion + "/" + k.path
}

func (k sample) with(metadata string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {%s}, %s}", k.apiVersion, k.kind, metadata, k.fields)
}

var samples = []sample{
	{"v1", "Endpoints", "namespaces/$NS/endpoints", ""},
	{"v1", "LimitRange", "namespaces/$NS/limitranges", ""},
	{"v1", "Node", "nodes", ""},
	{"v1", "PersistentVolume", "persistentvolumes", "spec: {" + claim + "capacity: {storage: 1}, hostPath: {path: /p}}"},
	{"v1", "PersistentVolumeClaim", "namespaces/$NS/persistentvolumeclaims", "spec: {" + claim + "resources: {requests: {storage: 1}}}"},
	{"v1", "PodTemplate", "namespaces/$NS/podtemplates", "template: {spec: {" + podSpec + "}}"},
	{"v1", "ReplicationController", "namespaces/$NS/replicationcontrollers", "spec: {template: {metadata: {labels: {k: v}}, spec: {" + podSpec + "}}}"},
	{"v1", "ResourceQuota", "namespaces/$NS/resourcequotas", ""},
	{"v1", "Secret", "namespaces/$NS/secrets", ""},
	{"v1", "Service", "namespaces/$NS/services", "spec: {clusterIP: None}"},
	{"v1", "ServiceAccount", "namespaces/$NS/serviceaccounts", ""},
	{"admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", ""},
	{"admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", ""},
	{"apps/v1", "ControllerRevision", "namespaces/$NS/controllerrevisions", "data: {}"},
	{"apps/v1", "DaemonSet", "namespaces/$NS/daemonsets", "spec: {" + workload + "}"},
	{"apps/v1", "ReplicaSet", "namespaces/$NS/replicasets", "spec: {" + workload + "}"},
	{"apps/v1", "StatefulSet", "namespaces/$NS/statefulsets", "spec: {" + workload + "}"},
	{"autoscaling/v2", "HorizontalPodAutoscaler", "namespaces/$NS/horizontalpodautoscalers", "spec: {maxReplicas: 1, scaleTargetRef: {apiVersion: apps/v1, kind: K, name: a}}"},
	{"batch/v1", "CronJob", "namespaces/$NS/cronjobs", "spec: {schedule: '@daily', jobTemplate: {spec: {" + jobSpec + "}}}"},
	{"batch/v1", "Job", "namespaces/$NS/jobs", "spec: {manualSelector: true, selector: {matchLabels: {k: v}}, template: {metadata: {labels: {k: v}}, spec: {restartPolicy: Never, " + podSpec + "}}}"},
	{"coordination.k8s.io/v1", "Lease", "namespaces/$NS/leases", ""},
	{"discovery.k8s.io/v1", "EndpointSlice", "namespaces/$NS/endpointslices", "addressType: IPv4"},
	{"networking.k8s.io/v1", "Ingress", "namespaces/$NS/ingresses", "spec: {rules: [{host: a.example.com}]}"},
	{"networking.k8s.io/v1", "IngressClass", "ingressclasses", "spec: {controller: example.com/c}"},
	{"networking.k8s.io/v1", "NetworkPolicy", "namespaces/$NS/networkpolicies", ""},
	{"node.k8s.io/v1", "RuntimeClass", "runtimeclasses", "handler: h"},
	{"policy/v1", "PodDisruptionBudget", "namespaces/$NS/poddisruptionbudgets", ""},
	{"rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", ""},
	{"rbac.authorization.k8s.io/v1", "Role", "namespaces/$NS/roles", ""},
	{"resource.k8s.io/v1", "DeviceClass", "deviceclasses", ""},
	{"scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", ""},
	{"storage.k8s.io/v1", "CSIDriver", "csidrivers", ""},
	{"storage.k8s.io/v1", "CSINode", "csinodes", ""},
	{"storage.k8s.io/v1", "StorageClass", "storageclasses", "provisioner: example.com/p"},
}

// kinds checks the ways in which built-in kinds differ from each other.
func kinds(s *session) {
	s.only = []string{"kind", "metadata.generation"}
	for _, k := range samples {
		path, body := k.url(), k.with("name: $NS")
		s.put(path+"/$NS", "%s", body)
		s.post(path, "%s", body)
		s.put(path+"/$NS", "%s", body)
		s.delete(path+"/$NS", "")
	}
}

// compareDiscovery checks that the cluster has every stable resource of the real
// server, which is older, with the same kind, scope and served subresources.
func compareDiscovery(t *testing.T, server *rest.Config) {
	describe := func(cfg *rest.Config) (found []string) {
		_, lists, err := discovery.NewDiscoveryClientForConfigOrDie(cfg).ServerGroupsAndResources()
		check(err)
		for _, list := range lists {
			if strings.Contains(list.GroupVersion, "example.") {
				continue
			}
			for _, r := range list.APIResources {
				if _, sub, _ := strings.Cut(r.Name, "/"); r.Name != "bindings" && slices.Contains([]string{"", "approval", "binding", "eviction", "scale", "status", "token"}, sub) {
					found = append(found, fmt.Sprint(list.GroupVersion, " ", r.Name, " ", r.Kind, " namespaced:", r.Namespaced))
				}
			}
		}
		return found
	}
	want, got := describe(server), describe(informertest.NewCluster(t).Config())
	if len(want) == 0 {
		t.Fatal("the real server has no resources")
	}
	for _, resource := range want {
		if !slices.Contains(got, resource) {
			t.Errorf("the cluster lacks %s", resource)
		}
	}
}
