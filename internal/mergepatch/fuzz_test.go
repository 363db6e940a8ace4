package mergepatch_test

import (
	"encoding/json"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/reconq/reconq/internal/mergepatch"
)

// patched returns what a server makes of a document and a patch.
func patched(doc mergepatch.Document, p mergepatch.Patch) mergepatch.Document {
	data := must(json.Marshal(doc))
	if p.Operations != nil {
		return must(mergepatch.Parse(must(must(jsonpatch.DecodePatch(must(json.Marshal(p.Operations)))).Apply(data))))
	}
	return must(mergepatch.Parse(must(jsonpatch.MergePatch(data, must(json.Marshal(p.Merge))))))
}

func FuzzAPatchMakesTheWantedDocument(f *testing.F) {
	f.Add([]byte(`{"a": 1, "b": {"c": [1, {"d": 2}], "e": ""}}`), []byte(`{"b": {"c": [1], "e": "", "f": {}}}`), true)
	f.Add([]byte(`{"a/b": {"c": 1}, "~": 9007199254740992}`), []byte(`{"a/b": {"c": null}, "d": [{"e": null}]}`), false)
	f.Fuzz(func(t *testing.T, a, b []byte, zeros bool) {
		before, beforeErr := mergepatch.Parse(a)
		after, afterErr := mergepatch.Parse(b)
		if beforeErr != nil || afterErr != nil {
			return
		}
		if got := patched(before, mergepatch.Edit{Before: before, After: after, StoreZeros: zeros}.Patch()); !mergepatch.Equal(got, after) {
			t.Errorf("got %s", mergepatch.Canonical(got))
		}
	})
}

// viewOf is view for bytes that may not be a node's.
func viewOf(data []byte) (doc mergepatch.Document, ok bool) {
	var n node
	if kjson.Unmarshal(data, &n) != nil {
		return nil, false
	}
	return must(mergepatch.Encode(&n)), true
}

func FuzzAnEditOntoTheLiveObjectKeepsItsUnknownFields(f *testing.F) {
	f.Add([]byte(`{"x": 1, "z": {"v": 1, "x": 2}, "list": [{"name": "a", "x": 3}, {"name": "b"}]}`), []byte(`{"list": [{"name": "b"}, {"name": "a", "v": 1}]}`))
	f.Add([]byte(`{"p": {"on": false, "x": [1]}, "keyed": [{"v": 1, "x": 2}]}`), []byte(`{"p": {"type": "t"}, "keyed": [{"v": 1, "name": "a"}]}`))
	f.Fuzz(func(t *testing.T, stored, edited []byte) {
		live, err := mergepatch.Parse(stored)
		before, isNode := viewOf([]byte(mergepatch.Canonical(live)))
		after, isEditedNode := viewOf(edited)
		if err != nil || !isNode || !isEditedNode {
			return
		}
		e, err := mergepatch.Edit{Schema: schema, Before: before, After: after}.Onto(live, before)
		if err != nil {
			return // It is right to refuse where there is no telling.
		}
		got := patched(live, e.Patch())
		if seen, _ := viewOf(must(json.Marshal(got))); !mergepatch.Equal(seen, after) {
			t.Errorf("the Go type sees %s in %s", mergepatch.Canonical(seen), mergepatch.Canonical(got))
		}
		if !keepsX(live, got, before, after) {
			t.Errorf("an x is lost in %s", mergepatch.Canonical(got))
		}
	})
}

// keepsX reports whether got has live's x in the node itself, in its struct z, under a pointer that is still set,
// and in the first item of its list if that has not changed.
func keepsX(live, got, before, after any) bool {
	at := func(v any, name string) any {
		object, _ := v.(mergepatch.Document)
		return object[name]
	}
	first := func(v any) any {
		if list, _ := at(v, "list").([]any); len(list) > 0 {
			return list[0]
		}
		return nil
	}
	return mergepatch.Equal(at(live, "x"), at(got, "x")) && mergepatch.Equal(at(at(live, "z"), "x"), at(at(got, "z"), "x")) &&
		(at(after, "p") == nil || keepsX(at(live, "p"), at(got, "p"), at(before, "p"), at(after, "p"))) &&
		(!mergepatch.Equal(first(before), first(after)) || mergepatch.Equal(at(first(live), "x"), at(first(got), "x")))
}
