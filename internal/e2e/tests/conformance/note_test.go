package conformance

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// note records an answer without what must differ between two servers. Versions
// and UIDs become numbers in order of first appearance, so that it still shows
// which are equal.
func (s *session) note(what string, answer *object) {
	obj := answer.DeepCopy().Object
	switch {
	case obj["kind"] == "Status":
		obj = pick(obj, "kind", "status", "code", "reason", "details.uid", "details.retryAfterSeconds")
		if s.explain {
			obj["fields"] = refusedFields(answer)
		}
		if s.quote {
			obj["causes"] = causesOf(answer)
		}
		if obj["status"] == "Success" || obj["reason"] == "NotFound" {
			obj["details"] = pick(answer.Object, "details.name", "details.group", "details.kind")
		}
	case strings.HasSuffix(answer.GetKind(), "List"):
		if items, _ := obj["items"].([]any); len(items) == 0 {
			obj["items"] = "none" // null and [] decode alike
		}
		metadata, _ := obj["metadata"].(map[string]any)
		obj["metadata"] = map[string]any{"more": answer.GetContinue() != "", "remaining": metadata["remainingItemCount"]}
	case s.only != nil:
		obj = pick(obj, s.only...)
	}
	s.seen = append(s.seen, what+"\n"+string(must(yaml.Marshal(s.scrub("", obj)))))
}

// refusedFields returns the distinct fields that the causes of a Status name.
// Versions of Kubernetes differ in whether they number an owner reference.
func refusedFields(status *object) (fields []string) {
	causes, _, _ := unstructured.NestedSlice(status.Object, "details", "causes")
	for _, cause := range causes {
		if field, _ := cause.(map[string]any)["field"].(string); field != "" && field != "<nil>" {
			fields = append(fields, strings.Replace(strings.TrimPrefix(field, "."), "ownerReferences[0]", "ownerReferences", 1))
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

// quotedValue is the part of a CEL error in which Kubernetes 1.34 has the value's type, and this
// module's newer validator the value.
var quotedValue = regexp.MustCompile(`Invalid value: (("[^"]*"|[\d.-]+): )?`)

// causesOf returns the causes of a Status, in order.
func causesOf(status *object) (texts []string) {
	causes, _, _ := unstructured.NestedSlice(status.Object, "details", "causes")
	for _, cause := range causes {
		texts = append(texts, quotedValue.ReplaceAllString(fmt.Sprint(cause), "Invalid value: "))
	}
	slices.Sort(texts)
	return texts
}

func pick(obj map[string]any, paths ...string) map[string]any {
	picked := map[string]any{}
	for _, path := range paths {
		if value, found, _ := unstructured.NestedFieldNoCopy(obj, strings.Split(path, ".")...); found {
			picked[path] = value
		}
	}
	return picked
}

func (s *session) scrub(path string, value any) any {
	name := path[strings.LastIndex(path, ".")+1:] // pick's keys are paths
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			value[key] = s.scrub(key, value[key])
		}
		delete(value, "lastUpdateTime") // defaulted on conditions
		delete(value, "lastTransitionTime")
	case []any:
		for i := range value {
			value[i] = s.scrub("", value[i])
		}
		if name == "managedFields" { // they are ordered by the second in which they changed
			slices.SortFunc(value, func(a, b any) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
	case string:
		switch {
		case value == "":
		case name == "time", strings.HasSuffix(name, "Timestamp"):
			return "set"
		case name == "uid", name == "resourceVersion":
			if s.aliases[value] == "" {
				s.aliases[value] = fmt.Sprint("#", len(s.aliases))
			}
			return s.aliases[value]
		}
	}
	return value
}
