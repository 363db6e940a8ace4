package shadow

import (
	"errors"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/run"
)

// changes returns what a dry run that has succeeded would have changed. Where that cannot be
// found out, the write counts as a change.
func (t *Transport) changes(w *api.Intercepted, resp *http.Response) []run.SkippedWrite {
	change := run.SkippedWrite{Resource: path.Join(w.String(), w.Subresource), Key: w.Key}
	switch method := w.Request.Method; {
	case method == http.MethodDelete && w.Key.Name == "":
		change.Verb = "delete"
		return t.deletedFromCollection(w, change)
	case method == http.MethodDelete:
		change.Verb = "delete"
		if t.isDeletedAlready(w) {
			return nil
		}
	case method == http.MethodPost && w.StoresNothing():
		return nil
	case method == http.MethodPost || resp.StatusCode == http.StatusCreated:
		change.Verb = "create"
		if w.Key.Name == "" {
			change.Key.Name = nameToCreate(w)
		}
	default:
		var err error
		change.Verb = map[string]string{http.MethodPut: "update", http.MethodPatch: "patch"}[method]
		change.Fields, err = t.changedFields(w)
		if err == nil && len(change.Fields) == 0 {
			return nil
		}
	}
	return []run.SkippedWrite{change}
}

// nameToCreate returns the new object's name or else its generateName, or "".
func nameToCreate(w *api.Intercepted) string {
	raw, err := w.Object()
	if err != nil {
		return ""
	}
	metadata, err := raw.Metadata()
	switch {
	case err != nil:
		return ""
	case metadata.Name == "":
		return metadata.GenerateName
	}
	return metadata.Name
}

func (t *Transport) isDeletedAlready(w *api.Intercepted) bool {
	options, _ := w.DeleteOptions() // SetDryRun has read them.
	live, err := t.read(w)
	return err == nil && live.GetDeletionTimestamp() != nil && options.GracePeriodSeconds == nil
}

// deletedFromCollection returns a change for each object that a delete selects.
func (t *Transport) deletedFromCollection(w *api.Intercepted, change run.SkippedWrite) (changes []run.SkippedWrite) {
	list, err := t.ask(w, w.Request.Method, w.Request.URL, w.Body)
	if err != nil || !strings.HasSuffix(list.GetKind(), "List") {
		return []run.SkippedWrite{change}
	}
	for _, obj := range itemsOf(list) {
		change.Key = types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
		changes = append(changes, change)
	}
	return changes
}

// maxComparisons is how often an object is read while someone else keeps changing it.
const maxComparisons = 5

var errIncomparable = errors.New("the dry run was not made on the object that was read")

// changedFields sends a second dry run, and compares its result with the stored object. The reply to the
// caller's dry run cannot be used, because that reply may be protobuf, or only metadata.
func (t *Transport) changedFields(w *api.Intercepted) ([]string, error) {
	for range maxComparisons {
		before, err := t.read(w)
		if err != nil {
			return nil, err
		}
		after, err := t.ask(w, w.Request.Method, w.Request.URL, w.Body)
		if err != nil {
			return nil, err
		}
		if before.GetResourceVersion() != after.GetResourceVersion() { // A dry run keeps the version.
			continue
		}
		before.SetGroupVersionKind(after.GroupVersionKind()) // A list's item may lack its kind.
		paths := mergepatch.Differences(mergepatch.WithoutBookkeeping(before.Object), mergepatch.WithoutBookkeeping(after.Object))
		slices.Sort(paths)
		return paths, nil
	}
	return nil, errIncomparable
}

// read returns the object that w writes to. A controller that caches a resource may list it, but
// need not have the right to get it.
func (t *Transport) read(w *api.Intercepted) (*unstructured.Unstructured, error) {
	u := *w.Request.URL
	u.Path, u.RawPath, u.RawQuery = path.Clean(u.Path), "", ""
	if w.Subresource == "scale" { // It is an object of its own kind.
		return t.ask(w, http.MethodGet, &u, nil)
	}
	if w.Subresource != "" {
		u.Path = path.Dir(u.Path)
	}
	obj, err := t.ask(w, http.MethodGet, &u, nil)
	if !apierrors.IsForbidden(err) {
		return obj, err
	}
	u.Path, u.RawQuery = path.Dir(u.Path), url.Values{"fieldSelector": {fields.OneTermEqualSelector("metadata.name", w.Key.Name).String()}}.Encode()
	list, err := t.ask(w, http.MethodGet, &u, nil)
	if items := itemsOf(list); len(items) == 1 {
		return items[0], nil
	}
	return nil, errors.Join(err, errIncomparable)
}

// ask sends a request with the credentials of w, and has it answered in JSON.
func (t *Transport) ask(w *api.Intercepted, method string, u *url.URL, body []byte) (*unstructured.Unstructured, error) {
	question := api.Intercepted{Request: w.Request.Clone(w.Request.Context()), Body: body}
	question.Request.Method, question.Request.URL = method, u
	question.Request.Header.Set("Accept", runtime.ContentTypeJSON)
	question.Request.Header.Del("Accept-Encoding") // With it, net/http would not decompress the answer.
	obj := new(unstructured.Unstructured)
	resp, err := question.Send(t.Next)
	if err != nil {
		return obj, err
	}
	reply, err := api.Peek(resp)
	resp.Body.Close()
	if err == nil {
		obj.Object, err = mergepatch.Parse(reply.Data)
	}
	return obj, err
}

func itemsOf(list *unstructured.Unstructured) (items []*unstructured.Unstructured) {
	all, _ := list.Object["items"].([]any)
	for _, item := range all {
		object, _ := item.(map[string]any)
		items = append(items, &unstructured.Unstructured{Object: object})
	}
	return items
}
