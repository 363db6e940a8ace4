package conformance

import (
	"fmt"
	"math/rand/v2"
)

const (
	seeds      = 8
	operations = 200
)

// randomOperations writes to a few objects in every way, often with a stale
// version or UID, and then notes what two watches saw.
func randomOperations(s *session, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	r := both[seed%2]
	all, selected := s.watch(r.path, ""), s.watch(r.path, "labelSelector=k%3Da")

	answers := map[string][]*object{} // by name, oldest first
	for range operations {
		name := oneOf("a", "b", "c")
		version, uid := "1", "another"
		if past := answers[name]; len(past) > 0 {
			known := past[max(0, len(past)-1-random.IntN(4)/3)]
			version, uid = known.GetResourceVersion(), string(known.GetUID())
		}
		condition := oneOf("", "", fmt.Sprintf("resourceVersion: %q", version), "uid: "+uid)
		metadata := oneOf("", "labels: {k: a},", "labels: {k: b},") + oneOf("", "", "finalizers: [example.com/a],", "finalizers: [],")
		data := fmt.Sprintf("data: {%s: %s}", oneOf("p", "q"), oneOf("one", "two"))
		whole := fmt.Sprintf("{%s, metadata: {name: %s, %s %%s}, %s}", r.kind, name, metadata, data)
		query := "?fieldManager=" + oneOf("one", "two") + oneOf("", "", "", "", "", "&dryRun=All")
		path := r.path + "/" + name

		var answer *object
		switch random.IntN(10) {
		case 0, 1:
			answer = s.post(r.path+query, whole, "")
		case 2:
			answer = s.put(path+query, whole, condition)
		case 3:
			answer = s.patch(path+query, oneOf(mergePatch, strategicPatch), "{metadata: {%s %s}, %s}", metadata, condition, data)
		case 4:
			answer = s.patch(path+query, jsonPatch, "[{op: remove, path: %s}]", oneOf("/metadata/finalizers", "/metadata/labels", "/data/p"))
		case 5:
			answer = s.patch(path+query+oneOf("", "&force=true"), applyPatch, whole, condition)
		case 6:
			answer = s.patch(path+"/status"+query, mergePatch, "{metadata: {%s}, status: {k: %s}}", condition, oneOf("one", "two"))
		case 7:
			answer = s.delete(path, "{preconditions: {%s}}", condition)
		case 8:
			answer = s.get(path)
		default:
			answer = s.get(r.path + oneOf("", "?labelSelector=k%3Da", "?limit=2"))
		}
		if answer.GetName() == name && answer.GetResourceVersion() != "" {
			answers[name] = append(answers[name], answer)
		}
	}
	all.noteUntilMarker(r.kind)
	selected.noteUntil(marker)
}
