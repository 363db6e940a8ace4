package bridge_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconq/reconq/informer/bridge"
	"github.com/reconq/reconq/informer/informertest"
)

// withReader gives a manager a cache of ConfigMaps. The journal has those that it holds when it starts to lead.
func (w *world) withReader(mgr manager.Manager) *journal {
	seen := new(journal)
	must(mgr.GetCache().GetInformer(w.Context(), &corev1.ConfigMap{}))
	w.ok(mgr.Add(manager.RunnableFunc(func(context.Context) error {
		seen.add("%v", w.configMaps(mgr.GetClient()))
		return nil
	})))
	return seen
}

// startLeader runs a manager until it leads.
func (w *world) startLeader() (stop func()) {
	mgr := w.newManager(elected)
	stop = w.start(mgr)
	<-mgr.Elected()
	return stop
}

// lockOf returns a lock on the Lease that the options in elected name.
func (w *world) lockOf(identity string) resourcelock.Interface {
	return must(resourcelock.New(resourcelock.LeasesResourceLock, "a", "operator",
		nil, coordinationclient.NewForConfigOrDie(w.Config()), resourcelock.ResourceLockConfig{Identity: identity}))
}

func TestANewLeaderStartsFromAllThatTheLastOneWrote(t *testing.T) {
	for name, change := range map[string]func(*world, *manager.Options){
		"by default":               func(*world, *manager.Options) {},
		"with a config of its own": func(w *world, o *manager.Options) { o.LeaderElectionConfig = w.Config() },
		"with a lock of its own":   func(w *world, o *manager.Options) { o.LeaderElectionResourceLockInterface = w.lockOf("mine") },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				stop, o := w.startLeader(), elected
				change(w, &o)
				standby := w.newManager(o)
				seen := w.withReader(standby)
				w.start(standby)
				defer w.HoldWatches("configmaps")()
				w.create(configMap("a/child"))
				stop()
				<-standby.Elected()
				w.expect(seen, "[a/child]")
			})
		})
	}
}

func TestANewLeaderKeepsTheLeaseThroughASlowList(t *testing.T) {
	inWorld(t, func(w *world) {
		stop, cfg := w.startLeader(), w.Config()
		var slow atomic.Bool
		cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(req *http.Request) (*http.Response, error) {
				if strings.HasSuffix(req.URL.Path, "/configmaps") && slow.Swap(false) {
					time.Sleep(100 * time.Second)
				}
				return next.RoundTrip(req)
			})
		})
		o := elected
		o.Scheme, o.Metrics.BindAddress, o.Controller.CacheSyncTimeout = scheme, "0", time.Second
		standby := must(bridge.NewManager(cfg, o))
		seen := w.withReader(standby)
		w.start(standby)
		slow.Store(true)
		stop()
		time.Sleep(30 * time.Second)

		rival := w.newManager(elected)
		rivalSeen := w.withReader(rival)
		w.start(rival)
		time.Sleep(time.Minute)
		w.expect(seen)
		time.Sleep(time.Minute)
		w.expect(seen, "[]")
		w.expect(rivalSeen)
	})
}

func TestAManagerThatStopsDuringItsListReleasesTheLeaseIfAsked(t *testing.T) {
	for _, c := range []struct {
		name            string
		releaseOnCancel bool
		rival           string // takes the Lease just before the stop
		holder          string
	}{
		{name: "by default", holder: "standby"},
		{name: "if asked", releaseOnCancel: true},
		{name: "if asked, but overtaken", releaseOnCancel: true, rival: "rival", holder: "rival"},
	} {
		t.Run(c.name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				stopLeader, o := w.startLeader(), elected
				o.LeaderElectionReleaseOnCancel = c.releaseOnCancel
				o.LeaderElectionResourceLockInterface = w.lockOf("standby")
				standby := w.newManager(o)
				seen := w.withReader(standby)
				stopStandby := w.start(standby)
				w.Fail(informertest.Fault{Verb: "list", Resource: "configmaps"})
				stopLeader()
				time.Sleep(time.Minute)

				var lease coordinationv1.Lease
				w.ok(w.other.Get(w.Context(), key("a/operator"), &lease))
				w.equal(*lease.Spec.HolderIdentity, "standby")
				if c.rival != "" {
					lease.Spec.HolderIdentity = &c.rival
					w.ok(w.other.Update(w.Context(), &lease))
				}
				stopStandby()
				w.ok(w.other.Get(w.Context(), key("a/operator"), &lease))
				w.equal(*lease.Spec.HolderIdentity, c.holder)
				w.expect(seen)
			})
		})
	}
}

func TestANewLeaderThatCannotListEnds(t *testing.T) {
	inWorld(t, func(w *world) {
		stop, standby := w.startLeader(), w.newManager(elected)
		seen := w.withReader(standby)
		time.AfterFunc(time.Minute, func() {
			w.Fail(informertest.Fault{Verb: "list", Resource: "configmaps"})
			stop()
		})
		ctx, cancel := context.WithTimeout(w.Context(), 4*time.Minute)
		defer cancel()
		w.says(standby.Start(ctx), "could not bring the cache up to date")
		w.expect(seen)
	})
}

func TestTheLeaseHasItsLabelsAndItsEvent(t *testing.T) {
	inWorld(t, func(w *world) {
		o := elected
		o.LeaderElectionLabels = map[string]string{"app": "operator"}
		w.start(w.newManager(o))
		time.Sleep(time.Minute)
		var lease coordinationv1.Lease
		var events corev1.EventList
		w.ok(w.other.Get(w.Context(), key("a/operator"), &lease))
		w.ok(w.other.List(w.Context(), &events))
		w.equal(lease.Labels, o.LeaderElectionLabels)
		w.equal(slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.HasSuffix(e.Message, "became leader") }), true)
	})
}
