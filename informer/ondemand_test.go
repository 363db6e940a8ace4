package informer_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

type onDemand = *informer.OnDemand[configMap]

// fetchers is a queue whose keys each fetch one name, which the test can change.
type fetchers struct {
	*queue.Queue[string]
	runs  journal // as "key:a=1"
	names sync.Map
}

func newFetchers(maps onDemand) *fetchers {
	f := new(fetchers)
	f.Queue = queue.New("q", queue.WithReconciler(func(ctx context.Context, k string) error {
		name, _ := f.names.Load(k)
		if name == nil {
			return nil
		}
		cm, err := maps.Fetch(ctx, key(name.(string)))
		f.runs.add("%s:%s", k, show(cm, err))
		return err
	}), queue.WithWorkers(8))
	return f
}

// fetch has each of the keys fetch a name, and no other, from now on.
func (f *fetchers) fetch(name any, keys ...string) {
	for _, k := range keys {
		f.names.Store(k, name)
		f.Add(k)
	}
}

func isGet(req *http.Request) bool {
	return req.Method == http.MethodGet && strings.Contains(req.URL.Path, "/configmaps/")
}

// gets takes the requests so far, and returns the names that were read.
func (w *world) gets() (names []string) {
	for _, request := range w.requests.take() {
		if _, name, ok := strings.Cut(request, "/configmaps/"); ok && strings.HasPrefix(request, "GET") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// afterGets calls f once the server has answered each of the next reads, before the client hears the answer.
func (w *world) afterGets(count int32, f func()) {
	var left atomic.Int32
	left.Store(count)
	w.setIntercept(only(isGet, func(_ *http.Request, send sender) (*http.Response, error) {
		resp, err := send()
		if left.Add(-1) >= 0 {
			f()
			time.Sleep(time.Millisecond)
		}
		return resp, err
	}))
}

func TestOnDemandHoldsOnlyWhatIsFetchedAndWakesOnlyForThat(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "1")
		w.put("other", "1")
		f := newFetchers(informer.NewOnDemand[configMap](w.client))
		w.start(f)
		w.equal(len(w.lists()), 0)

		w.afterGets(1, func() {})
		f.fetch("a", "k1", "k2", "k3")
		f.fetch("b", "k4")
		w.expectAnyOrder(&f.runs, "k1:a=1", "k2:a=1", "k3:a=1", "k4:absent")
		w.equal(w.gets(), []string{"a", "b"})

		w.put("other", "2")
		f.fetch("a", "k1")
		f.fetch("b", "k4")
		w.expectAnyOrder(&f.runs, "k1:a=1", "k4:absent")
		w.equal(len(w.gets()), 0)
		s := w.client.Snapshot()[0]
		w.equal([]any{s.Resource, s.Filter, s.Synced, s.Objects}, []any{"configmaps", "on demand", true, 1})

		w.put("a", "2")
		w.put("b", "1")
		w.expectAnyOrder(&f.runs, "k1:a=2", "k2:a=2", "k3:a=2", "k4:b=1")
		w.remove("b")
		w.expect(&f.runs, "k4:absent")
		w.equal(w.gets(), []string{"a", "b"})
	})
}

func TestOnDemandLetsGoOfAnObjectWithItsLastSubscriber(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("a", "1")
		maps := informer.NewOnDemand[configMap](w.client)
		f := newFetchers(maps)
		w.start(f)
		f.fetch("a", "k1", "k2")
		w.quiet()
		defer w.HoldWatches()() // The write below then leaves a mark, which holds the object too.
		must(maps.Modify(w.Context(), must(maps.GetLive(w.Context(), key("a"))), setValue("2")))

		f.fetch(nil, "k1")
		w.quiet()
		w.equal([]int{w.client.Snapshot()[0].Objects, maps.Retained().Marks}, []int{1, 1})
		f.Cancel("k2")
		w.quiet()
		must(maps.Create(w.Context(), newMap("unfetched", "1")))
		w.equal([]any{w.client.Snapshot()[0].Objects, maps.Retained()}, []any{0, informer.Retained{}})
	})
}

func TestOnDemandReadsAgainIfAnEventOvertakesItsRead(t *testing.T) {
	for name, c := range map[string]struct {
		exists    bool
		meanwhile func(*world)
		want      string
	}{
		"changed":   {true, func(w *world) { w.put("a", "2") }, "k:a=2"},
		"deleted":   {true, func(w *world) { w.remove("a") }, "k:absent"},
		"created":   {false, func(w *world) { w.put("a", "2") }, "k:a=2"},
		"recreated": {true, func(w *world) { w.remove("a"); w.put("a", "2") }, "k:a=2"},
	} {
		t.Run(name, func(t *testing.T) {
			inOneMode(t, func(w *world) {
				if c.exists {
					w.put("a", "1")
				}
				f := newFetchers(informer.NewOnDemand[configMap](w.client))
				w.start(f)
				w.afterGets(1, func() { c.meanwhile(w) })
				f.fetch("a", "k")
				w.quiet()
				w.equal([]any{slices.Compact(f.runs.take()), w.gets()}, []any{[]string{c.want}, []string{"a", "a"}})
			})
		})
	}
}

func TestOnDemandAnswersForAnObjectThatChangesDuringEveryRead(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("a", "0")
		f := newFetchers(informer.NewOnDemand[configMap](w.client))
		w.start(f)
		var n atomic.Int32
		w.afterGets(7, func() { w.put("a", fmt.Sprint(n.Add(1))) })
		f.fetch("a", "k")
		w.quiet()
		w.equal(slices.Compact(f.runs.take()), []string{"k:a=2", "k:a=5", "k:a=7"})
	})
}

func TestOnDemandIgnoresEventsThatAreOlderThanItsRead(t *testing.T) {
	inOneMode(t, func(w *world) {
		f := newFetchers(informer.NewOnDemand[configMap](w.client))
		w.start(f)
		release := w.HoldWatches()
		w.put("a", "1")
		w.remove("a")
		w.put("a", "2")
		f.fetch("a", "k")
		w.expect(&f.runs, "k:a=2")
		release()
		w.expect(&f.runs)
	})
}

func TestAfterAnExpiryOnDemandWakesOnlyTheKeysWhoseObjectsChanged(t *testing.T) {
	inEachMode(t, func(w *world) {
		f := newFetchers(informer.NewOnDemand[configMap](w.client))
		for _, name := range append(numbered("same", 20), "changed", "deleted") {
			w.put(name, "1")
			f.fetch(name, name)
		}
		f.fetch("created", "created")
		f.fetch("absent", "absent")
		w.start(f)
		f.runs.take()
		w.gets()

		var reading, most atomic.Int32
		w.setIntercept(only(isGet, func(_ *http.Request, send sender) (*http.Response, error) {
			most.Store(max(most.Load(), reading.Add(1)))
			defer reading.Add(-1)
			time.Sleep(time.Millisecond)
			return send()
		}))
		w.offline(func() {
			w.put("changed", "2")
			w.remove("deleted")
			w.put("created", "1")
		})
		w.expectAnyOrder(&f.runs, "changed:changed=2", "deleted:absent", "created:created=1")
		w.equal([]any{len(w.gets()), most.Load() <= 4}, []any{24, true})
	})
}

func TestOnDemandShowsItsClientsWritesWithNoRead(t *testing.T) {
	inOneMode(t, func(w *world) {
		maps := informer.NewOnDemand[configMap](w.client)
		f := newFetchers(maps)
		f.fetch("a", "k")
		w.start(f)
		w.expect(&f.runs, "k:absent")
		w.gets()
		release := w.HoldWatches()
		cm := must(maps.Create(w.Context(), newMap("a", "1")))
		w.expect(&f.runs, "k:a=1")
		cm = must(maps.Modify(w.Context(), cm, setValue("2")))
		w.expect(&f.runs, "k:a=2")
		w.ok(maps.Delete(w.Context(), cm))
		w.expect(&f.runs, "k:absent")
		release()
		w.expect(&f.runs)
		w.equal(len(w.gets()), 0)
	})
}

func TestAFailedReadOnDemandIsUnavailableAndHarmsOnlyItsName(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("a", "1")
		w.put("b", "1")
		maps := informer.NewOnDemand[configMap](w.client)
		f := newFetchers(maps)
		f.fetch("a", "a")
		f.fetch("b", "b")
		w.start(f)
		f.runs.take()

		lift := w.Fail(informertest.Fault{Verb: "get", Name: "b", Err: forbidden})
		w.ExpireWatches()
		time.Sleep(time.Minute)
		w.equal([]any{slices.Compact(f.runs.take()), w.client.Snapshot()[0].Err}, []any{[]string{"b:unavailable"}, nil})
		for _, k := range f.Snapshot(10).Keys {
			w.equal(k.Fetched, []queue.Dependency{{Name: "ConfigMap ns/" + k.Key}}) // Unknown is not absent.
		}
		w.says(w.log.text(), "configmaps ns/b is unavailable", "forbidden")
		lift()
		w.expect(&f.runs, "b:b=1")
	})
}

func TestOnDemandStaysReadableThroughAnOutageAndIsDroppedIfItStaysForbidden(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("a", "1")
		f := newFetchers(informer.NewOnDemand[configMap](w.client))
		f.fetch("a", "k")
		w.start(f)
		lift := w.Fail(informertest.Fault{Resource: "configmaps", Err: forbidden})
		w.CutWatches()
		time.Sleep(4 * time.Minute)
		f.fetch("a", "k")
		w.expect(&f.runs, "k:a=1", "k:a=1")
		w.equal(apierrors.IsForbidden(w.client.Snapshot()[0].Err), true)
		time.Sleep(2 * time.Minute)
		w.equal([]any{slices.Compact(f.runs.take()), w.client.Snapshot()[0].Objects}, []any{[]string{"k:unavailable"}, 0})
		lift()
		w.put("a", "2")
		w.quiet()
		runs := f.runs.take()
		w.equal(runs[len(runs)-1], "k:a=2")
	})
}

func TestOnDemandFollowsARestore(t *testing.T) {
	inOneMode(t, func(w *world) {
		backup := w.put("a", "old")
		for n := range 20 {
			w.put("a", fmt.Sprint(n))
		}
		f := newFetchers(informer.NewOnDemand[configMap](w.client))
		f.fetch("a", "k")
		w.start(f)
		time.Sleep(time.Minute)
		w.restore(backup)
		w.CutWatches()
		time.Sleep(time.Second)
		w.equal(f.runs.take(), []string{"k:a=19", "k:a=old"})
	})
}

func TestOnDemandWatchesEachNamespaceOfWithNamespaces(t *testing.T) {
	inOneMode(t, func(w *world) {
		for _, name := range []string{"x/a", "y/a", "z/a"} {
			w.put(name, "1")
		}
		w.reconnect(informer.WithNamespaces("x", "y"))
		maps := informer.NewOnDemand[configMap](w.client)
		runs := w.follow(func(ctx context.Context) string {
			var shown []string
			for _, name := range []string{"x/a", "y/a", "z/a", "/a", "x/", "x/../a"} {
				shown = append(shown, show(maps.Fetch(ctx, key(name))))
			}
			return strings.Join(shown, " ")
		})
		w.expect(runs, "[x/a=1 y/a=1 unavailable unavailable absent absent]")
		w.equal(strings.Contains(w.requests.text(), "/api/v1/configmaps"), false)
		w.put("y/a", "2")
		w.expect(runs, "[x/a=1 y/a=2 unavailable unavailable absent absent]")
	})
}

func TestAnOnDemandThatIsMadeLateWaitsForItsWatch(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.installWithScope(true, "Cluster")
		w.store(widgets, parse(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: {size: 1}}`))
		w.setIntercept(func(_ *http.Request, send sender) (*http.Response, error) {
			time.Sleep(time.Second)
			return send()
		})
		late := sync.OnceValue(func() *informer.OnDemand[*Widget] { return informer.NewOnDemand[*Widget](w.client) })
		runs := w.follow(func(ctx context.Context) string { return show(late().Fetch(ctx, key("ignored/a"))) })
		w.equal(slices.Compact(runs.take()), []string{"[a=1]"})
		w.store(widgets, parse(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: {size: big}}`))
		w.expect(runs, "[unavailable]")
	})
}

func TestOnDemandsOfOneTypeShareTheirWatchAndObjects(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("a", "1")
		first, second := newFetchers(informer.NewOnDemand[configMap](w.client)), newFetchers(informer.NewOnDemand[configMap](w.client))
		w.start(first, second)
		w.equal(strings.Count(w.requests.text(), "watch=true"), 1)
		first.fetch("a", "k")
		w.quiet()
		second.fetch("a", "k")
		w.quiet()
		first.fetch(nil, "k")
		w.quiet()
		second.fetch("a", "k")
		w.expect(&second.runs, "k:a=1", "k:a=1")
		w.equal(w.gets(), []string{"a"})
	})
}

func TestOutsideARunOnDemandReadsLiveAndHoldsNothing(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("a", "1")
		maps := informer.NewOnDemand[configMap](w.client)
		w.equal(show(maps.Fetch(w.Context(), key("a"))), "a=1")
		var ended context.Context
		w.follow(func(ctx context.Context) string {
			ended = context.WithoutCancel(ctx)
			return ""
		})
		w.equal([]string{show(maps.Fetch(w.Context(), key("b"))), show(maps.Fetch(ended, key("a")))}, []string{"absent", "a=1"})
		w.equal(w.client.Snapshot()[0].Objects, 0)
	})
}

func TestOnDemandFailsRunAsAnInformerDoes(t *testing.T) {
	inOneMode(t, func(w *world) {
		informer.NewOnDemand[*unstructured.Unstructured](w.client)
		w.says(w.client.Run(w.Context()), "cannot be cached on demand")
		w.reconnect()
		informer.NewOnDemand[*Widget](w.client)
		w.equal(errors.Is(w.client.Run(w.Context()), informer.ErrNotServed), true)
	})
}

func TestOnDemandWorksOnAFakeClientset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kube := fake.NewClientset(newMap("a", "1"))
		w := &world{T: t, Cluster: informertest.FromFake(t, kube)}
		w.client = w.Client()
		f := newFetchers(informer.NewOnDemand[configMap](w.client))
		f.fetch("a", "k")
		w.start(f)
		must(kube.CoreV1().ConfigMaps("ns").Update(t.Context(), newMap("a", "2"), metav1.UpdateOptions{}))
		w.expect(&f.runs, "k:a=1", "k:a=2")
		w.ok(kube.CoreV1().ConfigMaps("ns").Delete(t.Context(), "a", metav1.DeleteOptions{}))
		w.expect(&f.runs, "k:absent")
	})
}

func TestASecretThatNoKeyFetchesIsGoneFromMemory(t *testing.T) {
	inOneMode(t, func(w *world) {
		const count, size = 20, 500_000
		for n, name := range numbered("s", count) {
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string][]byte{"v": noise(n, size)}}
			must(w.kube.CoreV1().Secrets("ns").Create(w.Context(), secret, metav1.CreateOptions{}))
		}
		secrets := informer.NewOnDemand[*corev1.Secret](w.client)
		var wanted atomic.Bool
		q := queue.New("q", queue.WithReconciler(func(ctx context.Context, name string) error {
			if !wanted.Load() {
				return nil
			}
			return errorOf(secrets.Fetch(ctx, key(name)))
		}))
		w.start(q)
		heapAfter := func(want bool) int64 {
			wanted.Store(want)
			for _, name := range numbered("s", count) {
				q.Add(name)
			}
			w.quiet()
			return liveHeap()
		}
		before := heapAfter(false)
		if held, left := heapAfter(true)-before, heapAfter(false)-before; held < count*size*9/10 || left > size/2 {
			w.Errorf("the Secrets took %d bytes, and left %d", held, left)
		}
	})
}
