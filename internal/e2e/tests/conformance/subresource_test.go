package conformance

import "fmt"

const (
	deployments = "/apis/apps/v1/namespaces/$NS/deployments"
	accounts    = "/api/v1/namespaces/$NS/serviceaccounts"
	budgets     = "/apis/policy/v1/namespaces/$NS/poddisruptionbudgets"
)

func scale(s *session) {
	const body = "{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: a, %s}, spec: {replicas: %d}}"
	s.install(partCRD, parts)
	for _, r := range []struct{ path, object string }{
		{deployments, "apiVersion: apps/v1, kind: Deployment, spec: {" + workload + "}"},
		{"/apis/apps/v1/namespaces/$NS/statefulsets", "apiVersion: apps/v1, kind: StatefulSet, spec: {replicas: 0, " + workload + "}"},
		{"/api/v1/namespaces/$NS/replicationcontrollers", "apiVersion: v1, kind: ReplicationController, spec: {selector: {k: v}, template: {metadata: {labels: {k: v}}, spec: {" + podSpec + "}}}"},
		{parts, partKind + ", spec: {size: S, replicas: 1}"},
	} {
		a := r.path + "/a"
		s.only = []string{"kind", "metadata.name", "metadata.uid", "metadata.resourceVersion", "metadata.generation", "spec.replicas", "status.selector"}
		s.get(a + "/scale")
		_, created := s.exchange("POST", r.path, "", "{metadata: {name: a}, "+r.object+"}")
		s.get(a + "/scale")
		s.put(a+"/scale", body, "", 2)
		s.put(a+"/scale", body, "", 2)
		s.put(a+"/scale", body, fmt.Sprintf("resourceVersion: %q", created.GetResourceVersion()), 3)
		s.put(a+"/scale", body, "uid: another", 3)
		s.put(a+"/scale", body, "", -1)
		s.put(a+"/scale?dryRun=All", body, "", 9)
		s.patch(a+"/scale", jsonPatch, "[{op: add, path: /spec/replicas, value: 4}]")
		s.patch(a+"/scale?fieldManager=m", applyPatch, body, "", 5)
		if r.path != parts { // Kubernetes 1.34 answers it with a 500
			s.patch(a+"/scale?fieldManager=m&force=true", applyPatch, body, "", 5)
		}
		s.patch(a+"?fieldManager=other", applyPatch, "{apiVersion: %s, kind: %s, metadata: {name: a}, spec: {replicas: 6}}", created.GetAPIVersion(), created.GetKind())
		s.patch(a+"/scale", mergePatch, "{spec: {replicas: 0}}")
		s.get(a)
	}
	s.post(parts, "{%s, metadata: {name: b}, spec: {size: S}}", partKind)
	s.get(parts + "/b/scale")
	s.post(configMaps, "{%s, metadata: {name: a}}", configMapKind)
	s.get(configMaps + "/a/scale")
}

func token(s *session) {
	const body = "{apiVersion: authentication.k8s.io/v1, kind: TokenRequest, metadata: {%s}, spec: {audiences: [a], %s}}"
	s.only = []string{"kind", "metadata.name", "metadata.namespace", "spec", "status.expirationTimestamp"}
	s.post(accounts+"/default/token", body, "", "")
	s.post(accounts+"/default/token", body, "name: default", "expirationSeconds: 600")
	s.post(accounts+"/default/token", body, "", "expirationSeconds: 599")
	s.post(accounts+"/default/token", body, "name: other", "")
	s.post(accounts+"/missing/token", body, "", "")
	s.get(accounts + "/default/token")
}

func binding(s *session) {
	const body = "{apiVersion: v1, kind: Binding, metadata: {name: a, %s}, target: {%s}}"
	s.only = []string{"metadata.annotations", "metadata.generation", "spec.nodeName", "status.conditions"}
	s.post(pods+"/a/binding", body, "", "name: node")
	s.post(pods, pod, "a", "")
	s.post(pods+"/a/binding", body, "", "")
	s.post(pods+"/a/binding", body, "uid: another", "name: node")
	s.post(pods+"/a/binding?dryRun=All", body, "", "name: other")
	s.post(pods+"/a/binding", body, "annotations: {k: v}", "kind: Node, name: node")
	s.post(pods+"/a/binding", body, "", "name: other")
	s.get(pods + "/a")
}

func disruptionBudget(s *session) {
	const budget = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, spec: {minAvailable: 1, selector: {}}}"
	s.only = []string{"metadata.deletionTimestamp", "status.disruptionsAllowed"}
	evict := func(name, query string) {
		s.post(pods+"/"+name+"/eviction"+query, "{apiVersion: policy/v1, kind: Eviction, metadata: {name: %s}}", name)
		s.get(pods + "/" + name)
		s.get(budgets + "/a")
	}
	for name, status := range [][2]string{{"Running", "True"}, {"Running", "True"}, {"Running", "False"}, {"Pending", "False"}} {
		s.post(pods, pod, fmt.Sprint("p", name), "node")
		s.patch(fmt.Sprint(pods, "/p", name, "/status"), mergePatch, "{status: {phase: %s, conditions: [{type: Ready, status: %q}]}}", status[0], status[1])
	}
	s.post(budgets, budget, "a")
	evict("p0", "")
	evict("p2", "")
	evict("p3", "")
	s.patch(budgets+"/a/status", mergePatch, "{status: {observedGeneration: 1, disruptionsAllowed: 1, currentHealthy: 2, desiredHealthy: 1}}")
	evict("p0", "?dryRun=All")
	evict("p0", "")
	evict("p0", "")
	evict("p1", "")
	evict("p2", "")
	s.post(budgets, budget, "b")
	evict("p1", "")
}

func apiService(s *session) {
	const path, name = "/apis/apiregistration.k8s.io/v1/apiservices", "v1.$NS.example.org"
	const body = `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: ` + name + `},
 spec: {group: $NS.example.org, version: v1, groupPriorityMinimum: 100, versionPriority: 1}}`
	s.only = []string{"kind", "metadata.generation", "spec"}
	s.accept = jsonType
	s.put(path+"/"+name, body)
	s.post(path, body)
	s.put(path+"/"+name, body)
	s.patch(path+"/"+name, mergePatch, "{spec: {versionPriority: 2}}")
	s.get(path + "/" + name + "/status")
	s.delete(path+"/"+name, "")
}
