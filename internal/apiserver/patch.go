package apiserver

import (
	"fmt"
	"net/http"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// maxOperations is a real server's limit on a JSON patch.
const maxOperations = 10000

func (r *resource) accepts(patch types.PatchType) bool {
	return patch == types.JSONPatchType || patch == types.MergePatchType || patch == types.ApplyYAMLPatchType ||
		patch == types.StrategicMergePatchType && r.typed
}

func (s *store) patch(req *request, old *object) (*object, error) {
	obj, err := patchObject(req, old)
	if err != nil {
		return nil, err
	}
	return s.update(req, old, obj)
}

// patchObject returns what the request's patch makes of old.
func patchObject(req *request, old *object) (*object, error) {
	res := req.content()
	data, err := json.Marshal(old.Object)
	if err != nil {
		return nil, err
	}
	if data, err = patchJSON(req, data); err != nil {
		return nil, err
	}
	obj, err := req.decode(data)
	if err != nil {
		return nil, invalid(res, req.name, field.Invalid(field.NewPath("patch"), field.OmitValueType{}, err.Error()))
	}
	if err := res.checkKind(obj); err != nil {
		return nil, err
	}
	return obj, req.claim(obj)
}

func patchJSON(req *request, original []byte) (patched []byte, err error) {
	// The patch libraries panic on some malformed patches.
	defer func() {
		if r := recover(); r != nil {
			err = badRequest("invalid patch: %v", r)
		}
	}()
	switch req.patchType {
	case types.JSONPatchType:
		return applyOperations(req.patch, original)
	case types.MergePatchType:
		patched, err = jsonpatch.MergePatch(original, req.patch)
	default:
		goType, _ := builtInScheme().New(req.content().kind) // A resource accepts this kind of patch only if it has a Go type.
		patched, err = strategicpatch.StrategicMergePatch(original, req.patch, goType)
	}
	if err != nil {
		return nil, badRequest("invalid patch: %v", err)
	}
	return patched, nil
}

func applyOperations(patch, doc []byte) ([]byte, error) {
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, badRequest("invalid patch: %v", err)
	}
	if len(operations) > maxOperations {
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("a JSON patch may have %d operations, not %d", maxOperations, len(operations)))
	}
	// A copy can double the document, so the size is checked after each one.
	start := 0
	for i, op := range operations {
		if op.Kind() != "copy" && i < len(operations)-1 {
			continue
		}
		if doc, err = operations[start : i+1].Apply(doc); err != nil {
			return nil, statusError(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, "the patch does not apply: %v", err)
		}
		if len(doc) > maxBody {
			return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the patched object is over %d bytes", maxBody))
		}
		start = i + 1
	}
	return doc, nil
}
