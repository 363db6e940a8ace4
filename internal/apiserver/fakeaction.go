package apiserver

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	k8stesting "k8s.io/client-go/testing"
)

func (f *fakeBackend) do(req *request) (runtime.Object, error) {
	action, err := f.action(req)
	if err != nil {
		return nil, err
	}
	var unanswered runtime.Object // what Invokes returns if no reactor takes the action
	if req.verb == verbDeleteCollection {
		unanswered = &metav1.Status{Status: metav1.StatusSuccess}
	}
	result, err := f.client.Invokes(action, unanswered)
	if err == nil && unanswered != nil && result == unanswered {
		err = f.deleteCollection(req)
	}
	f.flush()
	if err != nil {
		return nil, err
	}
	switch status, isStatus := result.(*metav1.Status); {
	case isStatus:
		return status, nil
	case result == nil && req.body != nil: // A reactor took the write, and returned no object.
		return req.body, nil
	case result == nil && (req.verb == verbGet || req.verb == verbPatch):
		return nil, errors.New("a reactor returned neither an object nor an error")
	case result == nil:
		return &metav1.Status{Status: metav1.StatusSuccess}, nil
	}
	kind, err := f.catalog.kindOf(result)
	if err != nil {
		kind = req.res.kind
	}
	return toObject(result, kind)
}

// deleteCollection does what the fake's own reactor does not.
func (f *fakeBackend) deleteCollection(req *request) error {
	items, err := f.tracked(req.res)
	if err != nil {
		return err
	}
	for _, obj := range items {
		if req.selector.matches(obj) {
			if err := f.client.Tracker().Delete(req.res.GroupVersionResource, obj.GetNamespace(), obj.GetName()); err != nil {
				return err
			}
			f.flush()
		}
	}
	return nil
}

func (f *fakeBackend) action(req *request) (k8stesting.Action, error) {
	if req.dryRun() {
		return nil, unsupported("dry runs on a fake clientset, which would carry them out")
	}
	gvr, ns, name, sub, opts := req.res.GroupVersionResource, req.namespace, req.name, req.subresource, req.writeOptions
	switch req.verb {
	case verbGet:
		return k8stesting.NewGetSubresourceActionWithOptions(gvr, ns, sub, name, metav1.GetOptions{ResourceVersion: req.listOptions.ResourceVersion}), nil
	case verbPatch:
		return k8stesting.NewPatchSubresourceActionWithOptions(gvr, ns, name, req.patchType, req.patch, opts, sub), nil
	case verbDelete:
		req.deleteOptions.TypeMeta = metav1.TypeMeta{}
		return k8stesting.NewDeleteSubresourceActionWithOptions(gvr, sub, ns, name, req.deleteOptions), nil
	case verbDeleteCollection:
		return k8stesting.NewDeleteCollectionActionWithOptions(gvr, ns, req.deleteOptions, req.listOptions), nil
	}

	if name == "" && req.body.GetGenerateName() != "" {
		req.name = generateName(&f.journal.ids, req.body) // The fake would store the object under "".
		req.body.SetName(req.name)
	}
	obj, err := f.native(req.body)
	if err != nil {
		return nil, err
	}
	if req.verb == verbUpdate {
		return k8stesting.NewUpdateSubresourceActionWithOptions(gvr, sub, ns, obj,
			metav1.UpdateOptions{FieldManager: opts.FieldManager, FieldValidation: opts.FieldValidation}), nil
	}
	if sub == "" {
		name = "" // A create action has a name only if it is of a subresource.
	}
	return k8stesting.NewCreateSubresourceActionWithOptions(gvr, name, sub, ns, obj,
		metav1.CreateOptions{FieldManager: opts.FieldManager, FieldValidation: opts.FieldValidation}), nil
}
