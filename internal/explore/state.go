package explore

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconq/reconq/internal/apiserver"
)

// A state is a cluster's objects at the end of a run.
type state struct {
	objects []*unstructured.Unstructured
	names   *strings.Replacer // hides the generated ends of names
}

// generatedNames maps each name that the server has generated to its prefix.
type generatedNames map[string]string

func (g generatedNames) add(objects []apiserver.Stored) {
	for _, stored := range objects {
		if prefix, ok := stored.GeneratedPrefix(); ok {
			g[stored.Object.GetName()] = prefix
		}
	}
}

// replacer hides the generated ends of names. A prefix may itself hold a generated name, so
// the longest match must win, and each prefix is scrubbed of the shorter names.
func (g generatedNames) replacer() *strings.Replacer {
	var replacements []string
	for _, name := range slices.SortedFunc(maps.Keys(g), func(a, b string) int { return cmp.Compare(len(a), len(b)) }) {
		prefix := g[name]
		for pair := range slices.Chunk(replacements, 2) {
			prefix = strings.ReplaceAll(prefix, pair[0], pair[1])
		}
		replacements = slices.Insert(replacements, 0, name, prefix+"*")
	}
	return strings.NewReplacer(replacements...)
}

func newState(objects []apiserver.Stored, normalize func(*unstructured.Unstructured) bool, generated generatedNames) *state {
	s := &state{names: generated.replacer()}
	for _, stored := range objects {
		obj, keep := stored.Object, !ignored(stored.Resource)
		if keep && normalize != nil {
			obj = obj.DeepCopy()
			keep = normalize(obj)
		}
		if keep {
			s.objects = append(s.objects, obj)
		}
	}
	return s
}

var (
	// ignoredFields differ between correct runs. The last is the annotation in which Ensure keeps a
	// digest of a child, and so of any UID, time or normalized value in it.
	ignoredFields = []string{"resourceVersion", "generation", "uid", "managedFields", "reconq.github.io/want"}
	// unorderedFields are lists whose order depends only on which write came first.
	unorderedFields = []string{"conditions", "finalizers", "ownerReferences"}

	uidPattern  = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	timePattern = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)`)
)

// scrub hides the UIDs, times and generated names in a text.
func (s *state) scrub(text string) string {
	return timePattern.ReplaceAllLiteralString(uidPattern.ReplaceAllLiteralString(s.names.Replace(text), "(uid)"), "(time)")
}

// title returns a text such as "Deployment.apps shop/web". Objects with generated names may share one.
func (s *state) title(obj *unstructured.Unstructured) string {
	return obj.GroupVersionKind().GroupKind().String() + " " + s.scrub(path.Join(obj.GetNamespace(), obj.GetName()))
}

// fields maps the path of each value that is compared to its JSON. An empty map or list is
// the same as none.
type fields map[string]string

// fieldsOf returns the fields of an object, or of a part of one. generation is the object's.
func (s *state) fieldsOf(value any, generation int64) fields {
	f := fields{}
	s.flatten(f, "", value, generation)
	return f
}

func (s *state) flatten(into fields, at string, value any, generation int64) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		// In a spec or in data, a field with an ignored name is the user's own, unless it is in a reference to an object.
		isUsers := (strings.HasPrefix(at, ".spec") || strings.HasPrefix(at, ".data")) && value["kind"] == nil
		byName := map[string][]any{}
		for name, child := range value {
			name = s.scrub(name)
			byName[name] = append(byName[name], child)
		}
		for name, children := range byName {
			child := children[0]
			if len(children) > 1 { // The keys differed only in what is scrubbed, such as a UID.
				child = s.sorted(children, generation)
			} else if list, ok := child.([]any); ok && slices.Contains(unorderedFields, name) {
				child = s.sorted(list, generation)
			}
			switch {
			case !isUsers && name == "observedGeneration":
				// Correct runs differ in their generations, but not in whether the latest has been observed.
				into[at+"."+name] = "behind"
				if child == generation {
					into[at+"."+name] = "current"
				}
			case isUsers || !slices.Contains(ignoredFields, name):
				s.flatten(into, at+"."+name, child, generation)
			}
		}
	case []any:
		for i, item := range value {
			s.flatten(into, fmt.Sprintf("%s[%d]", at, i), item, generation)
		}
	case string:
		into[at] = fmt.Sprintf("%q", s.scrub(value))
	default:
		text, _ := json.Marshal(value) // What Normalize may have put here is compared as far as it encodes.
		into[at] = string(text)
	}
}

// sorted orders conditions by their type, and other items by all that they hold.
func (s *state) sorted(list []any, generation int64) []any {
	order := func(item any) string {
		f := s.fieldsOf(item, generation)
		return fmt.Sprint(f[".type"], f)
	}
	return slices.SortedFunc(slices.Values(list), func(a, b any) int { return strings.Compare(order(a), order(b)) })
}
