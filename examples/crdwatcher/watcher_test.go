package main

import (
	"log"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/examples/internal/demo/demotest"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

// A rig is a cluster with a watcher that wants v1.2.0 or later.
type rig struct {
	*informertest.Cluster
	client  *informer.Client
	t       *testing.T
	user    dynamic.Interface
	printed *transcript
}

func run(t *testing.T, group string, test func(rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		o := options{group: group, annotation: demoAnnotation, minVersion: "v1.2.0", out: r.printed}
		demotest.Run(r.Cluster, r.account(), "crdwatcher", func(app *reconq.App) error {
			r.client = app.Client
			return o.setup(app)
		})
		r.Settle()
		test(r)
	})
}

func newRig(t *testing.T) rig {
	cluster := informertest.NewCluster(t, informertest.WithFiles("rbac.yaml"))
	return rig{Cluster: cluster, t: t, user: dynamic.NewForConfigOrDie(cluster.Config()), printed: new(transcript)}
}

func (r rig) account() *rest.Config { return r.ConfigAs("reconq-examples", "crdwatcher") }

func (r rig) apply(resource schema.GroupVersionResource, obj *unstructured.Unstructured) {
	r.t.Helper()
	if _, err := r.user.Resource(resource).Apply(r.t.Context(), obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "user"}); err != nil {
		r.t.Fatal(err)
	}
	r.Settle()
}

func (r rig) install(release string, served ...string) {
	r.t.Helper()
	r.apply(crdResource, widgetCRD(release, served...))
}

func (r rig) delete(resource schema.GroupVersionResource, name string) {
	r.t.Helper()
	if err := r.user.Resource(resource).Delete(r.t.Context(), name, metav1.DeleteOptions{}); err != nil {
		r.t.Fatal(err)
	}
	r.Settle()
}

// expect checks what has been printed about widgets, and how many informers watch them.
func (r rig) expect(informers int, want ...string) {
	r.t.Helper()
	time.Sleep(time.Minute)
	var got []string
	for _, line := range r.printed.take() {
		got = append(got, strings.TrimPrefix(line, "widgets.example.com: "))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("printed (-want +got):\n%s", diff)
	}
	if open := r.client.Snapshot(); len(open) != 1+informers {
		r.t.Errorf("the open informers are %+v, want that of CRDs and %d more", open, informers)
	}
}

func TestAnInformerLastsAsLongAsItsCRD(t *testing.T) {
	run(t, widgets.Group, func(r rig) {
		for range 2 {
			r.install("v1.2.0", "v1")
			r.apply(widgets, widget("a"))
			r.delete(widgets, "a")
			r.expect(1, "watching v1", "Added a", "Deleted a")
			r.delete(crdResource, "widgets.example.com")
			r.expect(0, "stopped watching v1")
		}
	})
}

func TestARemovedCRDsObjectsArePrintedAsDeletedThoughTheirWatchLags(t *testing.T) {
	run(t, widgets.Group, func(r rig) {
		r.install("v1.2.0", "v1")
		r.apply(widgets, widget("a"))
		r.apply(widgets, widget("b"))
		r.HoldWatches(widgets.Resource)
		r.delete(crdResource, "widgets.example.com")
		r.expect(0, "watching v1", "Added a", "Added b", "Deleted a", "Deleted b", "stopped watching v1")
	})
}

func TestACRDIsIgnoredWhileItIsTooOld(t *testing.T) {
	run(t, widgets.Group, func(r rig) {
		for _, release := range []string{"v1.1.9", "v1.2.0-rc.1", "latest", ""} {
			r.install(release, "v1")
			r.apply(widgets, widget("a"))
			r.expect(0)
		}
		r.install("1.10", "v1")
		r.expect(1, "watching v1", "Added a")
		r.install("v2.0.0", "v1")
		r.expect(1)
		r.install("v1.0.0", "v1")
		r.expect(0, "stopped watching v1")
	})
}

func TestTheInformerFollowsTheServedVersion(t *testing.T) {
	run(t, widgets.Group, func(r rig) {
		r.install("v1.2.0")
		r.expect(0)
		r.install("v1.2.0", "v2")
		r.expect(1, "watching v2")
		r.install("v1.2.0", "v2", "v1")
		r.expect(1, "stopped watching v2", "watching v1")
	})
}

func TestAFailureToReadACRDIsRetriedAndClosesNothing(t *testing.T) {
	run(t, widgets.Group, func(r rig) {
		for _, release := range []string{"v1.2.0", "v1.3.0"} {
			r.Fail(informertest.Fault{Verb: "get", Times: 3})
			r.install(release, "v1")
		}
		r.expect(1, "watching v1")
	})
}

func TestAnotherGroupIsIgnored(t *testing.T) {
	run(t, "com", func(r rig) {
		r.install("v1.2.0", "v1")
		r.expect(0)
	})
}

func TestACallerIsToldAtOnceOrCalledBackExactlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		client := r.Client()
		w, q := newWatcher(client, widgets.Group, minimum{demoAnnotation, version.MustParse("v1.2.0")}, log.New(r.printed, "", 0))
		r.Run(client, q)
		known := func(f func()) bool { return w.knownOrCall(widgets.GroupResource(), f) }
		calls := 0
		if known(func() { calls++; known(func() { calls += 100 }) }) {
			r.t.Error("widgets are known before their CRD exists")
		}
		r.install("v1.1.0", "v1")
		if calls != 0 {
			r.t.Error("an old CRD was announced")
		}
		r.install("v1.2.0", "v1")
		if !known(func() { calls += 100 }) {
			r.t.Error("widgets are unknown after their CRD arrived")
		}
		r.delete(crdResource, "widgets.example.com")
		if known(func() {}) {
			r.t.Error("widgets are known after their CRD has gone")
		}
		r.install("v1.2.0", "v1")
		if calls != 1 {
			r.t.Errorf("the calls add up to %d, want 1", calls)
		}
	})
}

func TestAwaitEndsTheProgramWhenItsResourceIsKnown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		o := options{group: widgets.Group, annotation: demoAnnotation, minVersion: "v1.2.0", await: "widgets.example.com", out: r.printed}
		ended := make(chan error, 1)
		go func() { ended <- reconq.Run(t.Context(), r.account(), "crdwatcher", o.setup) }()
		r.install("v1.1.0", "v1")
		time.Sleep(time.Minute)
		if len(ended) > 0 {
			t.Error("it ended for a CRD that is too old")
		}
		r.install("v1.2.0", "v1")
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
}

func TestBadFlagsAreRefusedByName(t *testing.T) {
	cfg := informertest.NewCluster(t).Config()
	for want, o := range map[string]options{
		"-group":              {group: "example.com/v1", annotation: "a"},
		"-version-annotation": {group: "example.com", annotation: "a b"},
		"-min-version":        {group: "example.com", annotation: "a", minVersion: "new"},
		"-await":              {group: "example.com", annotation: "a", await: "widgets"},
	} {
		err := reconq.Run(t.Context(), cfg, "crdwatcher", o.setup)
		if err == nil || !strings.HasPrefix(err.Error(), want+": ") {
			t.Errorf("%+v: %v, want an error about %s", o, err, want)
		}
	}
}
