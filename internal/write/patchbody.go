package write

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
)

// A patch is a JSON patch's operations, or the object of any other type of patch.
type patch struct {
	typ        types.PatchType
	object     mergepatch.Document
	operations []mergepatch.Document
}

// parsePatch gives errors that do not quote the patch, which may hold a Secret.
func parsePatch(pt types.PatchType, data []byte) (p patch, err error) {
	p.typ = pt
	switch pt {
	case types.JSONPatchType:
		wrapped, err := mergepatch.Parse(slices.Concat([]byte(`{"operations":`), data, []byte("}")))
		list, ok := wrapped["operations"].([]any)
		for _, item := range list {
			operation, isObject := item.(mergepatch.Document)
			p.operations, ok = append(p.operations, operation), ok && isObject
		}
		if err != nil || !ok || !json.Valid(data) {
			return p, api.Misusef("the patch is not a JSON list of operations")
		}
		return p, nil
	case types.ApplyPatchType:
		data, err = yaml.ToJSON(data)
	}
	if err == nil {
		p.object, err = mergepatch.Parse(data)
	}
	if err != nil {
		return p, api.Misusef("the patch is not a well-formed object")
	}
	return p, nil
}

const versionPath = "/metadata/resourceVersion"

// version returns the version on which the patch is conditional, or "".
func (p patch) version() string {
	metadata, _ := p.object["metadata"].(mergepatch.Document)
	version, _ := metadata["resourceVersion"].(string)
	for _, operation := range p.operations {
		if value, ok := operation["value"].(string); ok && operation["path"] == versionPath {
			version = value
		}
	}
	return version
}

// members returns the names of the top-level members that the patch sets or removes. The object's kind and
// identity do not count. Nor does an empty object, unless an apply sets it beside something else.
func (p patch) members() (names []string) {
	var empty []string
	for name, value := range Authored(p.values()) {
		if members, isObject := value.(mergepatch.Document); !isObject || len(members) > 0 {
			names = append(names, name)
		} else if name != "metadata" {
			empty = append(empty, name)
		}
	}
	if p.typ == types.ApplyPatchType && len(names) > 0 {
		names = append(names, empty...)
	}
	slices.Sort(names)
	return names
}

// withPrecondition makes the patch set the wanted version or, if there is none, the wanted UID. The server
// then checks that value. A version needs no UID beside it, because no other object can have the same
// version.
func (p patch) withPrecondition(want Precondition) patch {
	name, value := "resourceVersion", want.Version
	if value == "" {
		name, value = "uid", string(want.UID)
	}
	switch {
	case value == "":
	case p.typ == types.JSONPatchType:
		p.operations = append(slices.Clip(p.operations), mergepatch.Document{"op": "add", "path": "/metadata/" + name, "value": value})
	default:
		metadata := mergepatch.Document{}
		given, _ := p.object["metadata"].(mergepatch.Document)
		maps.Copy(metadata, given)
		if _, named := given["uid"]; name != "uid" || !named {
			metadata[name] = value
		}
		p.object = maps.Clone(p.object)
		p.object["metadata"] = metadata
	}
	return p
}

func (p patch) payload() (body payload, err error) {
	body = payload{method: http.MethodPatch, contentType: string(p.typ), base: p.version()}
	if p.typ != types.JSONPatchType {
		body.data, err = json.Marshal(p.object)
	} else {
		body.data, err = json.Marshal(append([]mergepatch.Document{}, p.operations...))
	}
	body.named = func(before mergepatch.Document) mergepatch.Document {
		if p.typ == types.JSONPatchType && before != nil {
			return applyOperations(body.data, before)
		}
		return p.values()
	}
	return body, err
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

// values returns the values that the patch sets, each at its path, with a null for each value that it removes. In
// a JSON patch, a list's index is taken for a name.
func (p patch) values() mergepatch.Document {
	if p.typ != types.JSONPatchType {
		return p.object
	}
	root := mergepatch.Document{}
	set := func(pointer, value any) {
		path, _ := pointer.(string)
		parent, names := root, strings.Split(strings.TrimPrefix(path, "/"), "/")
		for _, name := range names[:len(names)-1] {
			name = unescapePointer.Replace(name)
			if _, ok := parent[name].(mergepatch.Document); !ok {
				parent[name] = mergepatch.Document{}
			}
			parent = parent[name].(mergepatch.Document)
		}
		// The value is copied, because a later operation may set something inside it.
		parent[unescapePointer.Replace(names[len(names)-1])] = runtime.DeepCopyJSONValue(value)
	}
	for _, operation := range p.operations {
		switch operation["op"] {
		case "test":
		case "move":
			set(operation["from"], nil)
			fallthrough
		case "copy": // The patch does not hold the value, so its path stands for it.
			set(operation["path"], operation["from"])
		default:
			set(operation["path"], operation["value"])
		}
	}
	return root
}

// applyOperations returns what a JSON patch makes of before, or nil if it does not apply.
func applyOperations(operations []byte, before mergepatch.Document) (after mergepatch.Document) {
	decoded, err := jsonpatch.DecodePatch(operations)
	if err != nil {
		return nil
	}
	data, _ := json.Marshal(before) // It was parsed from JSON.
	data, err = decoded.Apply(data)
	if err != nil {
		return nil
	}
	after, _ = mergepatch.Parse(data)
	return after
}
