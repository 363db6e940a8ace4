package conformance

import (
	"fmt"
	"slices"
	"strings"
)

const secrets = "/api/v1/namespaces/$NS/secrets"

// moreSamples are of kinds whose other rules have scenarios of their own.
var moreSamples = []sample{
	{"v1", "ConfigMap", "namespaces/$NS/configmaps", ""},
	{"v1", "Event", "namespaces/$NS/events", "involvedObject: {namespace: $NS}"},
	{"v1", "Namespace", "namespaces", ""},
	{"v1", "Pod", "namespaces/$NS/pods", "spec: {" + podSpec + "}"},
	{"apps/v1", "Deployment", "namespaces/$NS/deployments", "spec: {" + workload + "}"},
	{"batch/v1", "Job", "namespaces/$NS/jobs", "spec: {" + jobSpec + "}"},
	{"example.com/v1", "Widget", "namespaces/$NS/widgets", ""},
	{"rbac.authorization.k8s.io/v1", "RoleBinding", "namespaces/$NS/rolebindings", "roleRef: {kind: Role, name: a}"},
}

// names checks each kind's rules for names and finalizers.
func names(s *session) {
	s.only = []string{"kind"}
	for _, k := range slices.Concat(moreSamples, samples) {
		for _, metadata := range []string{
			"name: My_Config", "name: Upper", "name: a.b", "name: 1a", "generateName: A_", "name: a, finalizers: [plain]",
			"name: " + strings.Repeat("a", 53), "name: " + strings.Repeat("a", 64), "name: " + strings.Repeat("a", 300),
		} {
			code, _ := s.exchange("POST", k.url()+"?dryRun=All", "", k.with(metadata))
			s.seen = append(s.seen, fmt.Sprintf("%s with %.30s (%d): %d", k.kind, metadata, len(metadata), code))
		}
	}
}

func invalidValues(s *session) {
	const owner = "{apiVersion: v1, kind: K, name: a, controller: true, uid: "
	s.only, s.explain = []string{"kind"}, true
	for _, r := range both {
		s.post(r.path, "{%s, metadata: {name: a}}", r.kind)
		for _, fields := range []string{
			"labels: {k: a/b}", "labels: {'a b': v}", "labels: {k: " + strings.Repeat("a", 64) + "}", "annotations: {'a b': v}",
			"annotations: {k: " + strings.Repeat("a", 256<<10) + "}", "finalizers: ['a b/c']", "finalizers: [orphan, foregroundDeletion]",
			"ownerReferences: [{apiVersion: v1, name: a, uid: u}]", "ownerReferences: [{apiVersion: v1, kind: K, name: a}]",
			"ownerReferences: [" + owner + "u}, " + owner + "v}]",
		} {
			s.post(r.path, "{%s, metadata: {name: b, %s}}", r.kind, fields)
			s.patch(r.path+"/a", mergePatch, "{metadata: {%s}}", fields)
		}
	}
	for _, ports := range []string{
		"{port: 1}, {port: 2, name: a}", "{port: 1, name: a}, {port: 2, name: a}", "{port: 1, name: A}",
		"{port: 1, name: a}, {port: 1, name: b, protocol: TCP}", "{port: 1, name: a}, {port: 1, name: b, protocol: UDP}",
	} {
		s.post("/api/v1/namespaces/$NS/services?dryRun=All", "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [%s]}}", ports)
	}
	s.explain = false
	s.post(configMaps, "{%s, metadata: {name: c}, data: {a/b: v}}", configMapKind)
	s.post(configMaps, "{%s, metadata: {name: c}, data: {k: %s}}", configMapKind, strings.Repeat("a", 1<<20+1))
	s.post(configMaps, "{%s, metadata: {name: c}, data: {k: v}, binaryData: {k: dg==}}", configMapKind)
	for _, label := range []string{"k: v", "k: other", "k: v, other: a/b"} {
		s.post("/api/v1/namespaces/$NS/replicationcontrollers?dryRun=All",
			"{apiVersion: v1, kind: ReplicationController, metadata: {name: a}, spec: {selector: {k: v}, template: {metadata: {labels: {%s}}, spec: {%s}}}}", label, podSpec)
		s.post("/apis/batch/v1/namespaces/$NS/cronjobs?dryRun=All",
			"{apiVersion: batch/v1, kind: CronJob, metadata: {name: a}, spec: {schedule: '@daily', jobTemplate: {spec: {template: {metadata: {labels: {%s}}, spec: {restartPolicy: Never, %s}}}}}}", label, podSpec)
	}
	s.post(secrets, "{apiVersion: v1, kind: Secret, metadata: {name: c}, stringData: {a/b: v}}")
	s.post(deployments, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {%s}}", workload)
	s.patch(deployments+"/a", mergePatch, "{spec: {template: {metadata: {labels: {k: other}}}}}")
	s.patch(deployments+"/a", mergePatch, "{spec: {template: {metadata: {labels: {other: a/b}}}}}")
}

// edits are patches to a new object of each kind, in order. Some of them are allowed.
var edits = map[string][]string{
	"ConfigMap":             {"immutable: true, data: {k: v}", "data: {k: w}", "binaryData: {b: YQ==}", "immutable: false", "metadata: {labels: {k: v}}"},
	"ControllerRevision":    {"data: {k: v}", "revision: 2"},
	"DaemonSet":             {reselect},
	"Deployment":            {reselect, "spec: {replicas: 2}"},
	"EndpointSlice":         {"addressType: IPv6"},
	"IngressClass":          {"spec: {controller: example.com/other}"},
	"Job":                   {"spec: {template: {spec: {containers: [{name: c, image: other}]}}}", "spec: {completionMode: NonIndexed}", "spec: {parallelism: 2}", "spec: {suspend: true}", "spec: {template: {spec: {nodeSelector: {k: v}}}}", "spec: {template: {spec: {containers: [{name: c, image: other}]}}}"},
	"Node":                  {"spec: {providerID: a}", "spec: {providerID: b}"},
	"PersistentVolumeClaim": {"spec: {accessModes: [ReadWriteMany]}", "spec: {volumeMode: Block}", "spec: {volumeName: a}", "spec: {volumeName: b}", "spec: {storageClassName: a}", "spec: {storageClassName: b}"},
	"Pod": {"spec: {nodeName: node}", "spec: {containers: [{name: c, image: other}]}", "spec: {containers: [{name: c, image: i, args: [a]}]}", "spec: {activeDeadlineSeconds: 5}",
		"spec: {activeDeadlineSeconds: 6}", "spec: {activeDeadlineSeconds: null}", "spec: {activeDeadlineSeconds: 4}", "spec: {tolerations: [{key: a, operator: Exists}]}", "spec: {tolerations: []}",
		"spec: {schedulingGates: [{name: a}]}", "spec: {terminationGracePeriodSeconds: 30}", "spec: {terminationGracePeriodSeconds: 5}"},
	"PriorityClass": {"value: 5"},
	"ReplicaSet":    {reselect},
	"RoleBinding":   {"roleRef: {name: b}", "roleRef: {kind: ClusterRole}", "roleRef: {apiGroup: rbac.authorization.k8s.io}", "subjects: [{kind: User, name: a}]"},
	"RuntimeClass":  {"handler: other"},
	"Secret":        {"type: example.com/other", "type: Opaque", "immutable: true", "stringData: {k: v}"},
	"Service":       {"spec: {clusterIP: 10.0.0.9, clusterIPs: [10.0.0.9], ports: [{port: 80}]}", "spec: {clusterIP: None}"},
	"StatefulSet":   {reselect, "spec: {serviceName: other}", "spec: {podManagementPolicy: Parallel}", "spec: {podManagementPolicy: OrderedReady}"},
	"StorageClass":  {"provisioner: example.com/other", "parameters: {k: v}", "reclaimPolicy: Retain", "reclaimPolicy: Delete"},
}

const reselect = "spec: {selector: {matchLabels: {k: w}}, template: {metadata: {labels: {k: w}}}}"

func immutableFields(s *session) {
	s.only = []string{"kind"}
	for i, k := range slices.Concat(moreSamples, samples) {
		if edits[k.kind] == nil {
			continue
		}
		name := fmt.Sprint("$NS-", i)
		s.post(k.url(), "%s", k.with("name: "+name))
		for _, edit := range edits[k.kind] {
			s.patch(k.url()+"/"+name, strategicPatch, "{%s}", edit)
			s.seen[len(s.seen)-1] += edit
		}
		s.delete(k.url()+"/"+name, "")
	}
}

func eventSelectors(s *session) {
	const events = "/apis/events.k8s.io/v1/namespaces/$NS/events"
	s.only = []string{"kind"}
	s.post(events, `{apiVersion: events.k8s.io/v1, kind: Event, metadata: {name: a}, eventTime: '2020-01-01T00:00:00.000000Z', type: Normal,
 action: A, reason: R, reportingController: example.com/c, reportingInstance: i, regarding: {kind: Pod, namespace: $NS, name: p}}`)
	for _, selector := range []string{"regarding.name=p", "regarding.kind=Node", "reason=R", "type=Warning", "reportingController=example.com/c", "involvedObject.name=p"} {
		code, list := s.exchange("GET", events+"?fieldSelector="+selector, "", "")
		items, _ := list.Object["items"].([]any)
		s.seen = append(s.seen, fmt.Sprint(selector, ": ", code, ", items: ", len(items)))
	}
}
