package conformance

import "strings"

func deletion(s *session) {
	for _, r := range both {
		a := s.post(r.path, "{%s, metadata: {name: a}}", r.kind)
		s.delete(r.path+"/a", "{preconditions: {uid: another}}")
		s.delete(r.path+"/a", "{preconditions: {resourceVersion: '1'}}")
		s.delete(r.path+"/a", "{propagationPolicy: Sideways}")
		s.delete(r.path+"/a", "{preconditions: {uid: %s, resourceVersion: %q}}", a.GetUID(), a.GetResourceVersion())
		s.delete(r.path+"/a", "")

		s.post(r.path, "{%s, metadata: {name: b, labels: {k: v}}}", r.kind)
		s.post(r.path, "{%s, metadata: {name: c}}", r.kind)
		s.delete(r.path+"?labelSelector=k", "")
		s.get(r.path)

		// Only the answers: the real server here has no garbage collector.
		for _, policy := range []string{"Foreground", "Orphan"} {
			name := strings.ToLower(policy)
			s.post(r.path, "{%s, metadata: {name: %s}}", r.kind, name)
			s.delete(r.path+"/"+name, "{propagationPolicy: %s}", policy)
		}
	}
}

func finalizers(s *session) {
	for _, r := range both {
		events := s.watch(r.path, "")
		s.post(r.path, "{%s, metadata: {name: a, finalizers: [example.com/a, example.com/b]}}", r.kind)
		s.delete(r.path+"/a", "")
		s.delete(r.path+"/a", "")
		s.post(r.path, "{%s, metadata: {name: a}}", r.kind)
		s.patch(r.path+"/a", mergePatch, "{metadata: {finalizers: [example.com/late]}}")
		s.patch(r.path+"/a", mergePatch, "{metadata: {deletionTimestamp: null}}")
		s.patch(r.path+"/a", mergePatch, "{metadata: {finalizers: [example.com/b]}}")
		s.patch(r.path+"/a", mergePatch, "{metadata: {finalizers: null}, data: {k: v}}")
		s.get(r.path + "/a")
		events.noteUntilMarker(r.kind)
	}
}

const (
	pods = "/api/v1/namespaces/$NS/pods"
	pod  = "{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {nodeName: %q, " + podSpec + "}}"
)

func podDeletion(s *session) {
	s.only = []string{
		"metadata.name", "metadata.resourceVersion", "metadata.generation", "metadata.deletionTimestamp",
		"metadata.deletionGracePeriodSeconds", "status.phase",
	}
	events := s.watch(pods, "")
	s.post(pods, pod, "unscheduled", "")
	s.delete(pods+"/unscheduled", "")

	s.post(pods, pod, "finished", "node")
	s.patch(pods+"/finished/status", mergePatch, "{status: {phase: Failed}}")
	s.delete(pods+"/finished", "")

	s.post(pods, pod, "running", "node")
	s.delete(pods+"/running", "")
	s.delete(pods+"/running", "")
	s.delete(pods+"/running", "{gracePeriodSeconds: 60}")
	s.delete(pods+"/running", "{gracePeriodSeconds: 10}")
	s.delete(pods+"/running", "{gracePeriodSeconds: 0}")
	s.post(pods, pod, marker, "")
	events.noteUntil(marker)
}

// eviction is slow: a real server retries a failed precondition for ten seconds.
func eviction(s *session) {
	s.only = []string{"metadata.deletionGracePeriodSeconds"} // an eviction also adds a condition
	const eviction = "{apiVersion: policy/v1, kind: Eviction, metadata: {name: evicted}, deleteOptions: {%s}}"
	s.post(pods+"/evicted/eviction", eviction, "")
	s.post(pods, pod, "evicted", "node")
	s.post(pods+"/evicted/eviction", eviction, "preconditions: {uid: another}")
	s.post(pods+"/evicted/eviction", eviction, "gracePeriodSeconds: 7")
	s.get(pods + "/evicted")
}
