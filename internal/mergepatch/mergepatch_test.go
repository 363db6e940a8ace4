package mergepatch_test

import (
	"encoding/json"
	"flag"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/randomedit"
)

var seeds = flag.Uint64("seeds", 3000, "how many random types the property test tries")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func parse(text string) mergepatch.Document {
	return must(mergepatch.Parse(must(yaml.YAMLToJSON([]byte(text)))))
}

// A node lacks the field x.
type node struct {
	Name  string  `json:"name,omitempty"`
	Type  string  `json:"type,omitempty"`
	V     int64   `json:"v,omitempty"`
	On    *bool   `json:"on,omitempty"`
	P     *node   `json:"p,omitempty"`
	Z     zero    `json:"z,omitzero"`
	List  []node  `json:"list,omitempty"`
	Keyed []node  `json:"keyed,omitempty" patchMergeKey:"v"`
	Pair  [1]zero `json:"pair,omitzero"`
}

type zero struct {
	V int64 `json:"v,omitempty"`
}

var schema = mergepatch.SchemaOf(reflect.TypeFor[node]())

// view returns a document as a node has it.
func view(text string) mergepatch.Document {
	var n node
	if err := yaml.Unmarshal([]byte(text), &n); err != nil {
		panic(err)
	}
	return must(mergepatch.Encode(&n))
}

func TestThePatchNamesOnlyWhatChanged(t *testing.T) {
	for _, c := range []struct {
		before, after, want string
		mayLose             bool
	}{
		{`{a: 1, b: {c: [1]}}`, `{a: 1, b: {c: [1]}}`, `{}`, false},
		{`{a: 1, b: {c: 2, d: 3}}`, `{b: {c: 2, d: 4}, e: {}}`, `{a: null, b: {d: 4}, e: {}}`, false},
		{`{a: 9007199254740992}`, `{a: 9007199254740993}`, `{a: 9007199254740993}`, false},
		{`{a: [p]}`, `{a: [p, q]}`, `{a: [p, q]}`, false},
		{`{}`, `{a: [{b: 1}]}`, `{a: [{b: 1}]}`, false},
		{`{a: [{b: 1}]}`, `{}`, `{a: null}`, false},
		{`{s: {a: [{b: 1}]}}`, `{s: {a: [{b: 2}]}}`, `{s: {a: [{b: 2}]}}`, true},
		{`{p: {v: 1}}`, `{}`, `{p: null}`, false},
		{`{z: {v: 1}}`, `{}`, `{z: null}`, true},
	} {
		e := mergepatch.Edit{Schema: schema, Before: parse(c.before), After: parse(c.after)}
		if diff := cmp.Diff(mergepatch.Patch{Merge: parse(c.want)}, e.Patch()); diff != "" {
			t.Errorf("%s to %s:\n%s", c.before, c.after, diff)
		}
		if got := e.MayLoseFields(); got != c.mayLose {
			t.Errorf("%s to %s: MayLoseFields is %v", c.before, c.after, got)
		}
	}
}

func TestZerosAreStoredOnlyBesideAChange(t *testing.T) {
	e := mergepatch.Edit{
		Before:     parse(`{spec: {size: 0}, status: {ready: 0, phase: a, kept: b, inner: {count: 0}}}`),
		After:      parse(`{spec: {size: 0}, status: {ready: 0, phase: c, kept: b, inner: {count: 0}}}`),
		StoreZeros: true,
	}
	if diff := cmp.Diff(parse(`{status: {ready: 0, phase: c, inner: {count: 0}}}`), e.Patch().Merge); diff != "" {
		t.Error(diff)
	}
}

func TestUnknownFieldsStayWithTheirItemsOrTheEditFails(t *testing.T) {
	const named, plain = `{list: [{name: a, v: 1, x: A}, {name: b, v: 1, x: B}]}`, `{list: [{v: 1, x: A}, {v: 2, x: B}]}`
	for name, c := range map[string]struct{ live, after, want string }{
		"edited":   {named, `{list: [{name: a, v: 2}, {name: b, v: 3}]}`, `{list: [{name: a, v: 2, x: A}, {name: b, v: 3, x: B}]}`},
		"swapped":  {named, `{list: [{name: b, v: 2}, {name: a}]}`, `{list: [{name: b, v: 2, x: B}, {name: a, x: A}]}`},
		"removed":  {named, `{list: [{name: b, v: 1}]}`, `{list: [{name: b, v: 1, x: B}]}`},
		"inserted": {named, `{list: [{name: c}, {name: a}, {name: b}]}`, `{list: [{name: c}, {name: a, x: A}, {name: b, x: B}]}`},
		"renamed":  {named, `{list: [{name: c, v: 1}, {name: b, v: 1}]}`, "error: list[0]"},
		"nested": {
			`{list: [{name: a, list: [{name: e, x: E}], p: {x: P}}]}`, `{list: [{name: a, list: [{name: f}, {name: e}], p: {v: 1}}]}`,
			`{list: [{name: a, list: [{name: f}, {name: e, x: E}], p: {v: 1, x: P}}]}`,
		},
		"by type":                    {`{list: [{type: a, x: A}]}`, `{list: [{type: a, v: 1}]}`, `{list: [{type: a, v: 1, x: A}]}`},
		"renamed, of the same type":  {`{list: [{name: a, type: t, x: A}]}`, `{list: [{name: b, type: t}]}`, "error: list[0]"},
		"by merge key":               {`{keyed: [{v: 1, name: a, x: A}]}`, `{keyed: [{v: 1, name: b}]}`, `{keyed: [{v: 1, name: b, x: A}]}`},
		"by merge key, and not name": {`{keyed: [{v: 1, name: a, x: A}]}`, `{keyed: [{v: 2, name: a}]}`, "error: keyed[0]"},
		"nameless, one edited":       {plain, `{list: [{v: 1}, {v: 3}]}`, "error: list[1]"},
		"nameless, shifted":          {plain, `{list: [{v: 2}, {v: 3}]}`, "error: list[0]"},
		"nameless, nothing hidden":   {`{list: [{v: 1, name: ""}]}`, `{list: [{v: 3}]}`, `{list: [{v: 3, name: ""}]}`},
		"twins, one removed":         {`{list: [{v: 1, x: A}, {v: 1, x: B}]}`, `{list: [{v: 1}]}`, "error: list[1] differs"},
		"a twin added":               {`{list: [{v: 1, x: A}]}`, `{list: [{v: 1}, {v: 1}]}`, "error: list[0] differs"},
		"true twins, one removed":    {`{list: [{v: 1, x: A}, {v: 1, x: A}]}`, `{list: [{v: 1}]}`, `{list: [{v: 1, x: A}]}`},
		"a zeroed struct":            {`{z: {v: 1, x: X}, x: Y}`, `{}`, `{z: {x: X}, x: Y}`},
		"a zeroed struct with none":  {`{z: {v: 1}}`, `{}`, `{}`},
		"a zeroed array":             {`{pair: [{v: 1, x: X}]}`, `{}`, "error: pair"},
		"a nil pointer":              {`{p: {v: 1, x: X}}`, `{}`, `{}`},
		"a longer array":             {`{pair: [{v: 1}, {v: 2}]}`, `{pair: [{v: 3}]}`, "error: as the server has it"},
	} {
		t.Run(name, func(t *testing.T) {
			e, err := mergepatch.Edit{Schema: schema, Before: view(c.live), After: view(c.after)}.Onto(parse(c.live), view(c.live))
			if text, fails := strings.CutPrefix(c.want, "error: "); fails {
				if err == nil || !strings.Contains(err.Error(), text) {
					t.Errorf("got %v and %v, want an error with %q", e.After, err, text)
				}
			} else if diff := cmp.Diff(parse(c.want), e.After); err != nil || diff != "" {
				t.Errorf("%v\n%s", err, diff)
			}
		})
	}
}

// modify does what the informer's Modify does, with a server that only applies patches.
func modify(c randomedit.Case, narrow reflect.Type, trustsCache bool) (stored json.RawMessage, err error) {
	object := reflect.New(reflect.StructOf([]reflect.StructField{{Name: "Spec", Type: narrow, Tag: `json:"spec"`}}))
	live := must(json.Marshal(map[string]any{"spec": c.Stored}))
	if err := kjson.Unmarshal(live, object.Interface()); err != nil {
		panic(err)
	}
	e := mergepatch.Edit{Schema: mergepatch.SchemaOf(object.Type()), Before: must(mergepatch.Encode(object.Interface())), StoreZeros: true}
	c.Edit(object.Elem().Field(0).Addr().Interface())
	e.After = must(mergepatch.Encode(object.Interface()))
	if !trustsCache && e.MayLoseFields() {
		if e, err = e.Onto(must(mergepatch.Parse(live)), e.Before); err != nil {
			return nil, err
		}
	}
	if p := e.Patch(); p.Operations != nil {
		live = must(must(jsonpatch.DecodePatch(must(json.Marshal(p.Operations)))).Apply(live))
	} else {
		live = must(jsonpatch.MergePatch(live, must(json.Marshal(p.Merge))))
	}
	var result struct{ Spec json.RawMessage }
	return result.Spec, json.Unmarshal(live, &result)
}

func TestAnEditOfAnyTypeStoresWhatAnUpdateWithTheCompleteTypeWould(t *testing.T) {
	refused := 0
	for seed := range *seeds {
		narrow := randomedit.Type(seed)
		c := randomedit.New(seed, narrow)
		hasUnknown := strings.Contains(string(c.Stored), `"unknown"`)
		stored, err := modify(c, narrow, !hasUnknown && seed%2 == 0)
		if err != nil && hasUnknown && strings.Contains(err.Error(), "Go type does not") {
			refused++
			continue
		}
		if err == nil {
			err = c.Check(stored)
		}
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
	t.Logf("%d of %d edits were refused", refused, *seeds)
	if refused > int(*seeds)/5 {
		t.Error("too many were refused for the test to mean much")
	}
}

func TestARequestExplainsOnlyTheDifferencesThatItNames(t *testing.T) {
	const before = `{a: 1, b: {c: 1}, list: [{type: ours, v: 1}, {type: theirs, v: 1}]}`
	for _, c := range []struct {
		named, after string
		want         bool
	}{
		{`{a: 2}`, `{a: 2, b: {c: 1}, list: [{type: ours, v: 1}, {type: theirs, v: 1}]}`, true},
		{`{a: 2}`, `{a: 2, b: {c: 2}, list: [{type: ours, v: 1}, {type: theirs, v: 1}]}`, false},
		{`{a: 2}`, `{a: 3, b: {c: 1}, list: [{type: ours, v: 1}, {type: theirs, v: 1}]}`, false},
		{`{a: null, b: {c: 0}}`, `{b: {}, list: [{type: ours, v: 1}, {type: theirs, v: 1}]}`, true},
		{`{b: {}}`, `{a: 1, list: [{type: ours, v: 1}, {type: theirs, v: 1}]}`, false},
		{`{list: [{type: ours, v: 2}]}`, `{a: 1, b: {c: 1}, list: [{type: ours, v: 2}, {type: theirs, v: 1}]}`, true},
		{`{list: [{type: ours, v: 2}]}`, `{a: 1, b: {c: 1}, list: [{type: ours, v: 2}, {type: theirs, v: 2}]}`, false},
	} {
		if got := mergepatch.Explains(parse(c.named), parse(before), parse(c.after)); got != c.want {
			t.Errorf("%s explains %s: %v", c.named, c.after, got)
		}
	}
}

func TestOnlyAFieldWithNothingToLoseIsEmpty(t *testing.T) {
	doc := parse(`{v: 0, "on": false, p: {v: 0}, name: a, a.b: {c: null}, list: [{v: 1}, {z: {}}]}`)
	for path, want := range map[string]bool{
		"v": true, "p": true, "a.b.c": true, "list[1].z": true,
		"on": false, "name": false, "list[0].v": false, "list[2]": false, "absent": false,
	} {
		if got := schema.IsEmptyAt(doc, path); got != want {
			t.Errorf("%s is empty: %v", path, got)
		}
	}
}
