package write

import (
	"context"
	"errors"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/run"
)

// A podServer answers each read with one Pod, and counts the reads.
type podServer struct{ reads int }

func (s *podServer) RoundTrip(*http.Request) (*http.Response, error) {
	s.reads++
	body := `{"kind": "Pod", "metadata": {"name": "a", "uid": "live", "resourceVersion": "9"}}`
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func podCall(t *testing.T) (*Call, *podServer) {
	server := new(podServer)
	conn, err := api.Connect(&rest.Config{Host: "http://apiserver.invalid", Transport: server})
	if err != nil {
		t.Fatal(err)
	}
	target := api.Target{GroupVersion: corev1.SchemeGroupVersion, Kind: "Pod", Plural: "pods"}
	return &Call{
		Client: &Client{Conn: conn, Caches: &cache.Registry{Conn: conn}}, Type: api.Type{Go: reflect.TypeFor[*corev1.Pod](), Form: api.BuiltIn},
		Target: target, Resource: &api.Resource{Target: target, Namespaced: true}, Key: types.NamespacedName{Namespace: "ns", Name: "a"},
	}, server
}

func TestWhatAnAnswerMeansForTheObject(t *testing.T) {
	update := payload{method: http.MethodPut, base: "1"}
	needed := payload{method: http.MethodPut, base: "1", needsObject: true}
	deletion := payload{method: http.MethodDelete, removed: &run.Version{UID: "old", ResourceVersion: "1"}}
	object := func(kind, more string) api.Reply {
		return api.Reply{Kind: kind, Raw: api.Raw{Data: []byte(`{"metadata": {"name": "a", "uid": "old", "resourceVersion": "2"` + more + `}}`)}}
	}
	const marked = `, "deletionTimestamp": "2020-01-01T00:00:00Z"`
	conflict := apierrors.NewConflict(corev1.Resource("pods"), "a", errors.New("a webhook's words"))

	for name, c := range map[string]struct {
		payload payload
		reply   api.Reply
		err     error
		state   cache.State
		version string
		reads   int
	}{
		"the object":                    {payload: update, reply: object("Pod", ""), state: cache.Stored, version: "2"},
		"the last finalizer removed":    {payload: update, reply: object("Pod", marked), state: cache.Replaced, version: "2"},
		"a Scale that nobody needs":     {payload: update, reply: object("Scale", ""), state: cache.Stored, version: "2"},
		"a Scale, for a caller":         {payload: needed, reply: object("Scale", ""), state: cache.Stored, version: "9", reads: 1},
		"a conflict":                    {payload: update, err: conflict, state: cache.Conflict, version: "1"},
		"no answer":                     {payload: update, err: io.ErrUnexpectedEOF, state: cache.Unknown},
		"a delete's object":             {payload: deletion, reply: object("Pod", ""), state: cache.Gone, version: "1"},
		"a delete's lingering object":   {payload: deletion, reply: object("Pod", marked+`, "finalizers": ["a/b"]`), state: cache.Stored, version: "2"},
		"a delete of a replaced object": {payload: deletion, err: conflict, state: cache.Replaced, reads: 1},
	} {
		call, server := podCall(t)
		a, err := call.send(context.Background(), c.payload, func() (api.Reply, error) { return c.reply, c.err })
		if !errors.Is(err, c.err) || a.State != c.state || a.ResourceVersion != c.version || server.reads != c.reads {
			t.Errorf("%s: got state %d at version %q after %d reads, and %v", name, a.State, a.ResourceVersion, server.reads, err)
		}
	}
}

func TestAPatchSetsItsTopLevelMembersButForItsIdentity(t *testing.T) {
	for _, c := range []struct {
		typ   types.PatchType
		patch string
		want  []string
	}{
		{types.MergePatchType, `{"kind": "Pod", "metadata": {"name": "a", "uid": "1"}, "status": null}`, []string{"status"}},
		{types.ApplyPatchType, "metadata: {labels: {a: b}}\nspec: {}\nstatus: {phase: a}", []string{"metadata", "spec", "status"}},
		{types.ApplyPatchType, "metadata: {name: a}\nstatus: {}", nil},
		{types.MergePatchType, `{"spec": {}, "status": {"phase": "a"}}`, []string{"status"}},
		{types.JSONPatchType, `[{"op": "test", "path": "/spec/a", "value": 1}, {"op": "remove", "path": "/status/a"}]`, []string{"status"}},
	} {
		p, err := parsePatch(c.typ, []byte(c.patch))
		if got := p.members(); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q and %v", c.patch, got, err)
		}
	}
}

func TestAPreconditionGoesIntoEveryTypeOfPatch(t *testing.T) {
	for typ, data := range map[types.PatchType]string{types.MergePatchType: "{}", types.JSONPatchType: "[]", types.ApplyPatchType: "metadata: {name: a}"} {
		p, _ := parsePatch(typ, []byte(data))
		if body, err := p.withPrecondition(Precondition{UID: "1", Version: "7"}).payload(); err != nil || body.base != "7" || p.version() != "" {
			t.Errorf("%s: got %s and %v", typ, body.data, err)
		}
	}
}

func TestAnOptionThatAVerbWouldIgnoreIsRefused(t *testing.T) {
	orphan := Options{Propagation: new(metav1.DeletePropagationOrphan)}
	if orphan.check(Deleting) != nil || !api.IsMisuse(orphan.check(Updating)) {
		t.Error("Propagation must apply to a delete, and not to an update")
	}
}

func TestEncodeDifferingKeepsTheDifferencesAndLeavesTheOriginalsAlone(t *testing.T) {
	a := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "m"}}}, Spec: corev1.PodSpec{NodeName: "n"}}
	b := a.DeepCopy()
	b.Labels, b.Status.Phase = map[string]string{"k": "v"}, corev1.PodRunning
	original := b.DeepCopy()
	x, y, err := encodeDiffering(a, b)
	const want = `[{"metadata":{},"status":{}},{"metadata":{"labels":{"k":"v"}},"status":{"phase":"Running"}}]`
	if got := mergepatch.Canonical([]any{x, y}); err != nil || got != want || !reflect.DeepEqual(b, original) {
		t.Errorf("got %s and %v", got, err)
	}
}

// A mode has no zero value in JSON.
type mode int

func (m mode) MarshalText() ([]byte, error) {
	if m == 0 {
		return nil, errors.New("no such mode")
	}
	return []byte("on"), nil
}

func TestAMemberWhoseZeroValueCannotBeEncodedCanBeLeftOut(t *testing.T) {
	type object struct {
		corev1.ConfigMap
		Mode mode `json:"mode"`
	}
	if x, _, err := encodeDiffering(&object{Mode: 1}, &object{Mode: 1}); err != nil || x["mode"] != nil {
		t.Errorf("got %v and %v", x, err)
	}
}
