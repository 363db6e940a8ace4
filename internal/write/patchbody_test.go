package write

import (
	"bytes"
	"encoding/json"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/mergepatch"
)

func FuzzAPatchIsRefusedOrSentAsItWasGiven(f *testing.F) {
	f.Add(true, []byte(`[{"op": "add", "path": "/spec/a", "value": {"list": [1]}}, {"op": "add", "path": "/spec/a/list/-", "value": 2}]`))
	f.Add(true, []byte(`[{"op": "add", "path": "/metadata/labels", "value": {}}, {"op": "add", "path": "/metadata/labels/a~1b", "value": "c"}]`))
	f.Add(true, []byte(`[{"op": "move", "from": "/a", "path": "/b"}], "operations": []`))
	f.Add(false, []byte(`{"spec": {"a": 9007199254740993, "b": null}}`))
	f.Add(false, []byte(`{"spec": {"a": 1}}}, "data": {}}`))
	f.Fuzz(func(t *testing.T, isJSONPatch bool, data []byte) {
		pt := types.MergePatchType
		if isJSONPatch {
			pt = types.JSONPatchType
		}
		p, err := parsePatch(pt, data)
		if err != nil {
			return
		}
		p.members() // Patch looks into a patch before it sends it.
		body, err := p.payload()

		var given any
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if err != nil || !json.Valid(data) || decoder.Decode(&given) != nil || string(body.data) != mergepatch.Canonical(given) {
			t.Errorf("%s is sent as %s, %v", data, body.data, err)
		}
	})
}
