package mergepatch_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/internal/mergepatch"
)

func parse(t *testing.T, text string) (doc map[string]any) {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = json.Unmarshal(data, &doc)
	}
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

var unknownField = regexp.MustCompile(`x:\w+`)

// edit is made through a Go type that lacks the field x, and in which z is an
// omitzero struct, and every other object a pointer.
func edit(t *testing.T, before, after string) mergepatch.Edit {
	t.Helper()
	return mergepatch.Edit{Before: parse(t, before), After: parse(t, after), Decode: func(doc map[string]any) any {
		text := strings.ReplaceAll(unknownField.ReplaceAllString(fmt.Sprint(doc), ""), " ", "")
		for strings.Contains(text, "z:map[]") {
			text = strings.ReplaceAll(text, "z:map[]", "")
		}
		return text
	}}
}

func TestThePatchNamesOnlyWhatChanged(t *testing.T) {
	for _, c := range []struct {
		before, after, want string
		mayLose             bool
	}{
		{`{a: 1, b: {c: [1]}, d: null}`, `{a: 1, b: {c: [1]}}`, `{}`, false},
		{`{a: 1, b: {c: 2, d: 3}}`, `{b: {c: 2, d: 4}, e: {}}`, `{a: null, b: {d: 4}, e: {}}`, false},
		{`{a: 9007199254740992}`, `{a: 9007199254740993}`, `{a: 9007199254740993}`, false},
		{`{a: [p]}`, `{a: [p, q]}`, `{a: [p, q]}`, false},
		{`{}`, `{a: [{b: 1}]}`, `{a: [{b: 1}]}`, false},
		{`{a: [{b: 1}]}`, `{}`, `{a: null}`, false},
		{`{s: {a: [{b: 1}]}}`, `{s: {a: [{b: 2}]}}`, `{s: {a: [{b: 2}]}}`, true},
		{`{p: {a: 1}}`, `{}`, `{p: null}`, false},
		{`{z: {a: 1}}`, `{}`, `{z: null}`, true},
	} {
		e := edit(t, c.before, c.after)
		if diff := cmp.Diff(parse(t, c.want), e.Patch()); diff != "" {
			t.Errorf("%s to %s:\n%s", c.before, c.after, diff)
		}
		if got := e.MayLoseFields(); got != c.mayLose {
			t.Errorf("%s to %s: MayLoseFields is %v", c.before, c.after, got)
		}
	}
}

// The field x is the one that the Go type does not know.
func TestRestoreKeepsUnknownFieldsWithTheirItems(t *testing.T) {
	const named, namedLive = `[{name: a, v: 1}, {name: b, v: 1}]`, `[{name: a, v: 1, x: A}, {name: b, v: 1, x: B}]`
	const plain, plainLive = `[{v: 1}, {v: 2}]`, `[{v: 1, x: A}, {v: 2, x: B}]`
	for name, c := range map[string]struct{ before, live, after, want string }{
		"edited":   {named, namedLive, `[{name: a, v: 2}, {name: b, v: 3}]`, `[{name: a, v: 2, x: A}, {name: b, v: 3, x: B}]`},
		"swapped":  {named, namedLive, `[{name: b, v: 2}, {name: a}]`, `[{name: b, v: 2, x: B}, {name: a, x: A}]`},
		"removed":  {named, namedLive, `[{name: b, v: 1}]`, `[{name: b, v: 1, x: B}]`},
		"inserted": {named, namedLive, `[{name: c}, {name: a}, {name: b}]`, `[{name: c}, {name: a, x: A}, {name: b, x: B}]`},
		"renamed":  {named, namedLive, `[{name: c, v: 1}, {name: b, v: 1}]`, "error: .list[0]"},
		"nested": {
			`[{name: a, env: [{name: e}], m: {}}]`, `[{name: a, env: [{name: e, x: E}], m: {x: M}}]`,
			`[{name: a, env: [{name: f}, {name: e}], m: {v: 1}}]`, `[{name: a, env: [{name: f}, {name: e, x: E}], m: {v: 1, x: M}}]`,
		},
		"nameless, one edited":     {plain, plainLive, `[{v: 1}, {v: 3}]`, `[{v: 1, x: A}, {v: 3, x: B}]`},
		"nameless, both edited":    {plain, plainLive, `[{v: 3}, {v: 4}]`, "error: .list[0]"},
		"nameless, shifted":        {plain, plainLive, `[{v: 2}, {v: 3}]`, "error: .list[0]"},
		"nameless, nothing hidden": {plain, plain, `[{v: 3}, {v: 4}]`, `[{v: 3}, {v: 4}]`},
		"twins, one removed":       {`[{v: 1}, {v: 1}]`, `[{v: 1, x: A}, {v: 1, x: B}]`, `[{v: 1}]`, "error: .list[0] and [1]"},
		"true twins, one removed":  {`[{v: 1}, {v: 1}]`, `[{v: 1, x: A}, {v: 1, x: A}]`, `[{v: 1}]`, `[{v: 1, x: A}]`},
		"not the server's list":    {plain, `[{v: 1}]`, `[{v: 3}]`, "error: not as the server has it"},
	} {
		t.Run(name, func(t *testing.T) {
			doc := func(list string) string { return "{list: " + list + "}" }
			e, live := edit(t, doc(c.before), doc(c.after)), parse(t, doc(c.live))
			live["x"] = "outside any list, and so never in the patch"
			err := e.Restore(live)
			patch := e.Patch()
			if text, fails := strings.CutPrefix(c.want, "error: "); fails {
				if err == nil || !strings.Contains(err.Error(), text) {
					t.Errorf("got %v and %v, want an error with %q", patch, err, text)
				}
			} else if diff := cmp.Diff(parse(t, doc(c.want)), patch); err != nil || diff != "" {
				t.Errorf("%v\n%s", err, diff)
			}
		})
	}
}

func TestAZeroedStructKeepsItsUnknownFields(t *testing.T) {
	for name, c := range map[string]struct{ before, live, after, want string }{
		"with some":      {`{z: {v: 1}}`, `{z: {v: 1, x: X}}`, `{}`, `{z: {v: null}}`},
		"with none":      {`{z: {v: 1}}`, `{z: {v: 1}}`, `{}`, `{z: null}`},
		"nested":         {`{z: {z: {v: 1}}}`, `{z: {z: {v: 1, x: X}}}`, `{}`, `{z: {z: {v: null}}}`},
		"a nil pointer":  {`{p: {v: 1}}`, `{p: {v: 1, x: X}}`, `{}`, `{p: null}`},
		"in a list item": {`{l: [{name: a, z: {v: 1}}]}`, `{l: [{name: a, z: {v: 1, x: X}}]}`, `{l: [{name: a}]}`, `{l: [{name: a, z: {x: X}}]}`},
		"beside a list":  {`{z: {v: 1}, l: [{v: 1}]}`, `{z: {v: 1}, l: [{v: 1, x: X}]}`, `{l: [{v: 1}]}`, `{z: null}`},
	} {
		e := edit(t, c.before, c.after)
		err := e.Restore(parse(t, c.live))
		if diff := cmp.Diff(parse(t, c.want), e.Patch()); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}
