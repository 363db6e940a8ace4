package apiserver

import (
	"errors"
	"reflect"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	k8stesting "k8s.io/client-go/testing"
)

// A fakeBackend turns requests into the actions of a fake clientset, so that its
// reactors answer them and its Actions record them.
//
// The fake's own watches ignore selectors, lose deletes and overflow, so a feed
// copies each watched resource from the fake's tracker into the journal, and
// watches are served from there.
type fakeBackend struct {
	client  k8stesting.FakeClient
	catalog *catalog
	journal *journal

	// mu is taken inside the fake's lock, and outside the journal's.
	mu      sync.Mutex
	mirrors map[schema.GroupVersionResource]bool
	feeds   []*feed
}

// errNoWatchReactor is how a watch reports that none of the user's reactors took it.
var errNoWatchReactor = errors.New("no watch reactor")

func newFakeBackend(client k8stesting.FakeClient, c *catalog, j *journal) *fakeBackend {
	j.opaque = true
	f := &fakeBackend{client: client, catalog: c, journal: j, mirrors: map[schema.GroupVersionResource]bool{}}
	// Emptying the feeds before each action keeps a burst from overflowing them.
	client.PrependReactor("*", "*", func(k8stesting.Action) (bool, runtime.Object, error) {
		f.flush()
		return false, nil, nil
	})
	interceptWatches(client)
	return f
}

// interceptWatches takes the server's watches just before the clientset's own reactor
// would, so that the reactors which the user has prepended, now or later, still come
// first. FakeClient has no method for that.
func interceptWatches(client k8stesting.FakeClient) {
	ours := &k8stesting.SimpleWatchReactor{Resource: "*", Reaction: func(action k8stesting.Action) (bool, watch.Interface, error) {
		w, ok := action.(k8stesting.WatchAction)
		return ok && strings.HasPrefix(w.GetWatchRestrictions().ResourceVersion, opaquePrefix), nil, errNoWatchReactor
	}}
	field := reflect.Indirect(reflect.ValueOf(client)).FieldByName("WatchReactionChain")
	if !field.CanSet() {
		client.AddWatchReactor(ours.Resource, ours.Reaction)
		return
	}
	chain := field.Addr().Interface().(*[]k8stesting.WatchReactor)
	at := slices.IndexFunc(*chain, isGeneratedReactor)
	if at < 0 {
		at = len(*chain)
	}
	*chain = slices.Insert(*chain, at, k8stesting.WatchReactor(ours))
}

// isGeneratedReactor reports whether a reactor is the one that a fake's constructor adds.
func isGeneratedReactor(r k8stesting.WatchReactor) bool {
	simple, ok := r.(*k8stesting.SimpleWatchReactor)
	return ok && strings.Contains(goruntime.FuncForPC(reflect.ValueOf(simple.Reaction).Pointer()).Name(), "/fake.New")
}

func (f *fakeBackend) seed(s seed) error {
	native, err := f.native(s.obj)
	if err != nil {
		return err
	}
	return f.client.Tracker().Create(s.res.GroupVersionResource, native, s.obj.GetNamespace())
}

func (f *fakeBackend) policy() (*policy, error) { return newPolicy(f.tracked) }

// tracked returns the fake's objects of a resource, without an action.
func (f *fakeBackend) tracked(res *resource) ([]*object, error) {
	list, err := f.client.Tracker().List(res.GroupVersionResource, res.kind, metav1.NamespaceAll)
	if err != nil {
		return nil, err
	}
	return listItems(list, res)
}

// native returns obj as a typed client would pass it to the fake.
func (f *fakeBackend) native(obj *object) (runtime.Object, error) {
	scheme := f.catalog.schemeOf(obj.GroupVersionKind())
	if scheme == nil {
		return obj, nil
	}
	typed, err := toTyped(obj, scheme)
	if err != nil {
		return nil, badRequest("%v", err)
	}
	typed.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	return typed, nil
}

// list ignores the limit, as any server may.
func (f *fakeBackend) list(req *request) (*page, error) {
	res := req.res
	before, err := f.mirror(res)
	if err != nil {
		return nil, err
	}
	list, err := f.client.Invokes(k8stesting.NewListActionWithOptions(res.GroupVersionResource, res.kind, req.namespace, req.listOptions), nil)
	if err != nil {
		return nil, err
	}
	changes, version, err := f.changesSince(res, before)
	if err != nil {
		return nil, err
	}
	items, err := listItems(list, res)
	if err != nil {
		return nil, err
	}
	objects := make(map[key]*object, len(items))
	for _, obj := range items {
		objects[keyOf(obj)] = obj
	}
	// The list may lack any change that was made meanwhile. With all of them applied,
	// a watch from the page's version neither misses one nor repeats one.
	for _, c := range changes {
		objects[c.key] = c.after
	}
	return &page{items: req.selector.pick(objects), version: f.journal.formatVersion(version)}, nil
}

func listItems(list runtime.Object, res *resource) (items []*object, err error) {
	if list == nil {
		return nil, nil
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		obj, err := toObject(item, res.kind)
		items = append(items, obj)
		return err
	})
	return items, err
}

func (f *fakeBackend) watch(req *request, w *watcher) error {
	version, err := f.mirror(req.res)
	if err != nil {
		return err
	}
	opts := req.listOptions
	if !strings.HasPrefix(opts.ResourceVersion, opaquePrefix) {
		opts.ResourceVersion = f.journal.formatVersion(version)
	}
	source, err := f.client.InvokesWatch(k8stesting.NewWatchActionWithOptions(req.res.GroupVersionResource, req.namespace, opts))
	switch {
	case errors.Is(err, errNoWatchReactor):
		f.journal.mu.Lock()
		defer f.journal.mu.Unlock()
		return w.start()
	case err != nil:
		return err
	case source == nil:
		return errors.New("a watch reactor returned neither a watch nor an error")
	default:
		f.relay(source, w)
		return nil
	}
}
