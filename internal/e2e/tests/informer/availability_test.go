package informer_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

func TestAnUndecodableObjectHarmsOnlyItself(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		const good = 20
		r.installWidgets()
		r.putWidget("bad", "{size: hunter2}")
		for n := range good {
			r.putWidget(fmt.Sprint("good", n), "{size: 1}")
		}
		widgets := watch[*Widget](r)
		var ran journal
		q := queue.New("widgets", queue.WithReconciler(func(_ context.Context, key types.NamespacedName) error {
			ran.add(key.Name)
			return nil
		}))
		widgets.AddEventHandler(handler.ObjectHandler(q.AddObject))
		r.start(q)
		r.await("the good ones have run", func() bool { return len(ran.all()) == good })
		t.Logf("%d of %d good objects reconciled; logged %s", len(ran.take()), good, r.logs.all())

		if log := strings.Join(r.logs.all(), "\n"); !strings.Contains(log, `"bad"`) || strings.Contains(log, "hunter2") {
			t.Error("want the log to have the bad object's name and not its contents")
		}
		if _, err := widgets.Get(r.key("bad")); !errors.Is(err, informer.ErrUnavailable) {
			t.Errorf("Get = %v, want ErrUnavailable", err)
		}
		if rest, err := widgets.List("", nil); len(rest) != good || !errors.Is(err, informer.ErrIncomplete) {
			t.Errorf("List = %d objects, %v; want %d and ErrIncomplete", len(rest), err, good)
		}

		r.editWidget("good0", `{"spec":{"size":"large"}}`) // not a delete
		r.editWidget("bad", `{"spec":{"size":2}}`)
		r.expect(&ran, "bad")
	})
}

func TestAForbiddenListIsToldAtOnceAndFailsRunAfter30s(t *testing.T) {
	t.Parallel()
	// The cases wait side by side, however few tests may run in parallel.
	type outcome struct {
		name  string
		err   error
		after time.Duration
	}
	outcomes := make(chan outcome, len(modes))
	for _, mode := range modes {
		name := fmt.Sprint(mode)
		r := newRig(t, servers[mode])
		r.dropRights()
		r.grant(r.namespace, "get")
		maps := watch[*corev1.ConfigMap](r)
		start := time.Now()
		go func() {
			err := r.run(informer.RunnerFunc(func(context.Context) error { return errors.New("a runner started") }))
			outcomes <- outcome{name, err, time.Since(start)}
		}()
		r.await("Err has the 403", func() bool { return apierrors.IsForbidden(maps.Err()) })
		t.Logf("%s: Err had the 403 within %v", name, time.Since(start).Round(time.Millisecond))
		if time.Since(start) > 5*time.Second {
			t.Error("want it at once")
		}
		if _, err := maps.Get(r.key("a")); !errors.Is(err, informer.ErrUnavailable) || !apierrors.IsForbidden(err) {
			t.Errorf("Get = %v, want ErrUnavailable and the 403", err)
		}
	}
	for range cap(outcomes) {
		o := <-outcomes
		t.Logf("%s: Run returned after %v: %v", o.name, o.after.Round(100*time.Millisecond), o.err)
		if !apierrors.IsForbidden(o.err) || o.after < 30*time.Second || o.after > 40*time.Second {
			t.Error("want the 403, after 30s")
		}
	}
}

func TestAnOptionalCRDIsFollowedQuietlyAsItComesAndGoes(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		widgets := watch[*Widget](r, informer.Optional())
		events := record(widgets)
		notices := func(what string, want error) {
			start := time.Now()
			r.await(what, func() bool { _, err := widgets.Get(r.key("w")); return errors.Is(err, want) })
			t.Logf("%s: noticed after %v", what, time.Since(start).Round(100*time.Millisecond))
			if time.Since(start) > 10*time.Second {
				t.Error("want it within 10s")
			}
		}
		r.start()
		notices("absent", informer.ErrNotServed)
		// The worst moment to install is just after a request, at the longest delay.
		r.await("the delay has grown", func() bool { return len(r.requests.all()) >= 6 })

		for _, what := range []string{"installed", "installed again"} {
			r.installWidgets()
			notices(what, nil)
			r.putWidget("w", "{}")
			r.expect(events, "add w")
			r.removeWidgets()
			notices("removed", informer.ErrNotServed)
			r.expect(events, "delete w: Gone")
		}
		equal(t, "the log", r.logs.all(), nil)
	})
}

func TestAVersionThatStopsBeingServedLeavesNoStaleObjects(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		r.installWidgets()
		r.putWidget("w", "{}")
		widgets := watch[*Widget](r, informer.Optional())
		events := record(widgets)
		serve := func(served bool) {
			patch := fmt.Appendf(nil, `[{"op":"replace","path":"/spec/versions/0/served","value":%t}]`, served)
			must(r.crds().Patch(r.ctx, r.crdName(), types.JSONPatchType, patch, metav1.PatchOptions{}))(t)
		}
		r.start()
		r.expect(events, "add w")
		w := must(widgets.Get(r.key("w")))(t)

		serve(false)
		r.expect(events, "delete w: Unavailable")
		_, cached := widgets.Get(r.key("w"))
		_, live := widgets.GetLive(r.ctx, r.key("w"))
		for what, err := range map[string]error{"Get": cached, "GetLive": live, "Err": widgets.Err(), "Delete": widgets.Delete(r.ctx, w)} {
			if !errors.Is(err, informer.ErrNotServed) || apierrors.IsNotFound(err) {
				t.Errorf("%s = %v, want ErrNotServed and no 404", what, err)
			}
		}

		serve(true)
		r.expect(events, "add w")
		check(t, widgets.Err())
	})
}

func TestAnOptionalInformerFollowsItsRights(t *testing.T) {
	r := anyMode(t)
	r.put(r.configMap("a"))
	r.dropRights()
	maps := watch[*corev1.ConfigMap](r, informer.Optional())
	events := record(maps)
	r.start()

	revoke := r.grant(r.namespace, "list", "watch")
	r.expect(events, "add a")
	revoke()
	r.await("a new watch is refused", func() bool {
		r.proxy.CutWatches() // the server checks rights only as one opens
		return apierrors.IsForbidden(maps.Err())
	})
	r.expect(events, "delete a: Unavailable")
	if log := r.logs.all(); slices.ContainsFunc(log, func(line string) bool { return strings.Contains(line, "forbidden") }) {
		t.Errorf("the log is %q, want no word of the 403", log)
	}
}
