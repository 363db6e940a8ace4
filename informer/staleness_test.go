package informer_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

func TestACacheThatStaysForbiddenIsDroppedAfterFiveMinutes(t *testing.T) {
	t.Parallel()
	inEachMode(t, func(w *world) {
		w.put("deleted", "1")
		maps := watch(w, filter{})
		events := record(maps)
		w.start()
		liftList := w.Fail(informertest.Fault{Verb: "list", Err: forbidden})
		liftWatch := w.Fail(informertest.Fault{Verb: "watch", Err: forbidden})
		w.CutWatches()
		w.remove("deleted")
		w.put("created", "1")

		time.Sleep(5*time.Minute - time.Second)
		w.equal(showAll(maps.List("", nil)), "deleted=1")
		for _, wait := range []time.Duration{10 * time.Second, 24 * time.Hour} {
			time.Sleep(wait)
			w.equal([]string{show(maps.Get(key("deleted"))), show(maps.Get(key("created")))}, []string{"unavailable", "unavailable"})
		}
		liftList()
		liftWatch()
		w.expect(events, "add deleted=1", "delete deleted=1 Unavailable", "add created=1")
	})
}

func TestACacheStaysReadableThroughALongOutageBetweenTwoRefusals(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("a", "1")
		maps := watch(w, filter{})
		w.start()
		for _, outage := range []error{forbidden, outages["connection refused"], forbidden} {
			lift := w.Fail(informertest.Fault{Err: outage})
			w.CutWatches()
			time.Sleep(4 * time.Minute)
			lift()
		}
		w.equal(show(maps.Get(key("a"))), "a=1")
	})
}

// restore puts the client on a server that has only these objects, at low versions.
func (w *world) restore(objects ...*corev1.ConfigMap) {
	var opts []informertest.Option
	for _, cm := range objects {
		cm = cm.DeepCopy()
		cm.ResourceVersion = ""
		opts = append(opts, informertest.WithObjects(cm))
	}
	restored := informertest.NewCluster(w.T, opts...).Config().Transport
	w.answer(func(*http.Request) bool { return true }, restored.RoundTrip)
}

func TestEveryInformerListsAgainAfterARestore(t *testing.T) {
	// In all but the first, the old watches stay open and silent.
	for name, act := range map[string]func(*world, *informer.Informer[configMap]){
		"only reads": func(w *world, _ *informer.Informer[configMap]) { w.CutWatches("configmaps") },
		"only Modify": func(w *world, maps *informer.Informer[configMap]) {
			for range 3 {
				_, _ = maps.Modify(w.Context(), must(maps.Get(key("kept"))), func(cm configMap) { cm.Labels = map[string]string{"k": "x"} })
				time.Sleep(6 * time.Second)
			}
		},
		"only Apply": func(w *world, maps *informer.Informer[configMap]) {
			must(maps.Apply(w.Context(), applycorev1.ConfigMap("kept", "ns").WithLabels(map[string]string{"k": "x"}), "me"))
		},
		"only Create": func(w *world, _ *informer.Informer[configMap]) {
			must(informer.NewWriter[*corev1.Secret](w.client).Create(w.Context(), &corev1.Secret{ObjectMeta: newMap("new", "").ObjectMeta}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inEachMode(t, func(w *world) {
				backup := w.put("kept", "old")
				for n := range 20 {
					w.put("kept", fmt.Sprint(n))
				}
				w.put("ghost", "1")
				must(w.kube.CoreV1().Secrets("ns").Create(w.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "ghost"}}, metav1.CreateOptions{}))
				maps, secrets := watch(w, filter{}), watch(w, informer.Filter[*corev1.Secret]{})
				w.start()
				time.Sleep(3 * time.Second)

				w.restore(backup)
				act(w, maps)
				time.Sleep(time.Second)
				w.equal(showAll(maps.List("", nil)), "kept=old")
				w.equal(must(secrets.Get(key("ghost"))) == nil, true)
				w.equal(strings.Count(w.log.text(), "gone back"), 1)
			})
		})
	}
}

func TestASilentWatchIsReplacedAndReportedUntilOneWorks(t *testing.T) {
	inEachMode(t, func(w *world) {
		maps := watch(w, filter{})
		w.start()
		w.answer(isWatch, staySilent)
		w.CutWatches()
		w.put("a", "1")
		w.within(11*time.Minute, "Err tells of the silence", func() bool { return maps.Err() != nil })
		for range 100 {
			time.Sleep(7 * time.Second)
			w.says(maps.Err(), "configmaps", "silent")
		}
		w.setIntercept(nil)
		w.within(2*time.Minute, "the cache is current", func() bool { return show(maps.Get(key("a"))) == "a=1" && maps.Err() == nil })
	})
}

func TestSilentDiscoveryOrASilentFirstListFailsRun(t *testing.T) {
	for _, silent := range []func(*http.Request) (*http.Response, error){neverAnswer, staySilent} {
		for _, discovery := range []bool{true, false} {
			inEachMode(t, func(w *world) {
				w.answer(func(req *http.Request) bool { return isDiscovery(req) == discovery }, silent)
				watch(w, filter{})
				result, _ := w.launch()
				w.within(11*time.Minute, "Run has returned", func() bool { return len(result) > 0 })
				w.says(<-result, "configmaps", "silent")
				if n := len(w.requests.take()); n < 2 {
					w.Errorf("%d requests, want a retry", n)
				}
			})
		}
	}
}

func TestAServerThatIgnoresSendInitialEventsIsListedWithinTwoMinutes(t *testing.T) {
	for _, bookmarks := range []string{"true", "false"} {
		inOneMode(t, func(w *world) {
			w.put("a", "1")
			w.setIntercept(func(req *http.Request, send sender) (*http.Response, error) {
				if query := req.URL.Query(); query.Has("sendInitialEvents") {
					req.URL.RawQuery = "watch=true&allowWatchBookmarks=" + bookmarks
				}
				return send()
			})
			maps := watch(w, filter{})
			w.launch()
			w.within(2*time.Minute, "the cache has synced", maps.HasSynced)
			w.equal(showAll(maps.List("", nil)), "a=1")
		})
	}
}

func TestWatchesThatCloseAtOnceAreAFailure(t *testing.T) {
	inEachMode(t, func(w *world) {
		maps := watch(w, filter{})
		w.start()
		w.answer(isWatch, jsonText(""))
		w.CutWatches()
		for range 60 {
			time.Sleep(time.Minute)
			w.says(maps.Err(), "configmaps", "ending as soon as")
		}
		w.setIntercept(nil)
		w.within(time.Minute, "an idle watch counts as working", func() bool { return maps.Err() == nil })
	})
}

func TestAWatchThatIsCutEarlyResumes(t *testing.T) {
	inEachMode(t, func(w *world) {
		maps := watch(w, filter{})
		w.start()
		w.requests.take()
		time.Sleep(500 * time.Millisecond)
		w.CutWatches()
		w.put("a", "1")
		time.Sleep(time.Second)
		w.equal([]any{show(maps.Get(key("a"))), maps.Err(), len(w.lists())}, []any{"a=1", nil, 0})
	})
}

func TestListsThatKeepExpiringAreAFailure(t *testing.T) {
	tooLarge := apierrors.NewTimeoutError("Too large resource version", 1)
	tooLarge.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: metav1.CauseTypeResourceVersionTooLarge}}
	for _, expired := range []error{apierrors.NewResourceExpired("too old"), tooLarge} {
		inEachMode(t, func(w *world) {
			synced := watch(w, filter{})
			w.start()
			w.Fail(informertest.Fault{Verb: "list", Err: expired})
			w.ExpireWatches()
			time.Sleep(time.Second)
			w.says(synced.Err(), "configmaps", expired.Error())

			w.reconnect()
			watch(w, filter{})
			start := time.Now()
			result, _ := w.launch()
			w.says(<-result, "configmaps", expired.Error())
			w.equal(time.Since(start), 30*time.Second)
		})
	}
}

func TestOneIncidentDoesNotSlowTheRecoveryFromTheNext(t *testing.T) {
	inEachMode(t, func(w *world) {
		maps := watch(w, filter{})
		w.start()
		for n := range 10 {
			time.Sleep(time.Hour)
			// The reconnect is accepted, and its first event says that it has expired.
			var answered atomic.Bool
			w.answer(func(req *http.Request) bool { return isWatch(req) && !answered.Swap(true) },
				jsonText(`{"type":"ERROR","object":{"kind":"Status","code":410,"reason":"Expired"}}`))
			w.CutWatches()
			w.put("a", fmt.Sprint(n))
			time.Sleep(time.Second)
			w.equal(show(maps.Get(key("a"))), fmt.Sprint("a=", n))
		}
	})
}

func TestA404EmptiesACacheOnlyOnProof(t *testing.T) {
	gateway := plainText(http.StatusNotFound, "no route")
	for name, match := range map[string]func(*http.Request) bool{
		"the watch":         isWatch,
		"all but the root":  func(req *http.Request) bool { return req.URL.Path != "/apis" },
		"every one of them": func(*http.Request) bool { return true },
	} {
		t.Run(name, func(t *testing.T) {
			inEachMode(t, func(w *world) {
				w.install(true)
				w.putWidget("a", "{size: 1}")
				w.put("a", "1")
				all := watch(w, informer.Filter[*Widget]{})
				journals := []*journal{record(all), record(watch(w, filter{}))}
				w.start()
				w.answer(match, gateway)
				w.CutWatches()
				time.Sleep(time.Minute)
				w.says(all.Err(), "widgets", "404")
				w.equal([]bool{apierrors.IsNotFound(all.Err()), errors.Is(all.Err(), informer.ErrNotServed)}, []bool{false, false})
				w.setIntercept(nil)
				for _, events := range journals {
					w.expect(events, "add a=1")
				}
				w.equal(all.Err(), nil)
			})
		})
	}
}

func TestErrSaysThatTheClientHasStopped(t *testing.T) {
	inOneMode(t, func(w *world) {
		maps := watch(w, filter{})
		record(maps)
		result, cancel := w.launch()
		w.equal(maps.Err(), nil)
		cancel()
		w.ok(<-result)
		w.says(maps.Err(), "configmaps: the client has stopped")
		w.says(watch(w, filter{Namespace: "late"}).WaitForSync(context.Background()), "the client has stopped")

		w.equal(show(maps.Create(w.Context(), newMap("a", "1"))), show(maps.Get(key("a"))))
		w.equal([]int{maps.Retained().Marks, w.client.Snapshot()[0].Backlog}, []int{0, 0})
	})
}

func TestWritesBehindAForbiddenCacheLeaveFewSmallMarks(t *testing.T) {
	const writes, weighed = 5000, 1500 // The heap is measured after the first writes, and the marks throughout.
	for _, synced := range []bool{true, false} {
		inOneMode(t, func(w *world) {
			w.reconnect(informer.WithStartTimeout(0))
			maps := watch(w, filter{})
			if synced {
				w.start()
			}
			liftWatch := w.Fail(informertest.Fault{Verb: "watch", Err: forbidden})
			liftList := w.Fail(informertest.Fault{Verb: "list", Err: forbidden})
			w.CutWatches()
			if !synced {
				w.launch()
			}
			before, most := liveHeap(), 0
			for n := range writes {
				cm := newMap(fmt.Sprint("m", n), "")
				if n <= weighed { // Text costs the test cluster far less than BinaryData does.
					cm.Data = map[string]string{"noise": base64.StdEncoding.EncodeToString(noise(n, 10_000))}
				}
				w.ok(maps.Delete(w.Context(), must(maps.Create(w.Context(), cm))))
				time.Sleep(10 * time.Millisecond)
				most = max(most, maps.Retained().Marks)
				if n == weighed {
					w.ExpireWatches() // The server's own history is not what is measured.
					w.requests.take()
					w.TakeWrites()
					if grown := liveHeap() - before; grown > 3<<20 {
						w.Errorf("15 MB of deleted objects left %d bytes", grown)
					}
				}
			}
			if most > 6000 || !synced && most > 0 {
				w.Errorf("there were %d marks", most)
			}
			liftWatch()
			liftList()
			w.quiet()
			w.equal([]any{showAll(maps.List("", nil)), maps.Retained().Marks}, []any{"", 0})
		})
	}
}

func TestConflictsDoNotCutASlowRelistShort(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("a", "1")
		maps := watch(w, filter{})
		w.start()
		w.setIntercept(func(req *http.Request, send sender) (*http.Response, error) {
			if isList(req.Method + " " + req.URL.RequestURI()) {
				select {
				case <-time.After(20 * time.Second):
				case <-req.Context().Done():
				}
			}
			return send()
		})
		release := w.HoldWatches()
		w.put("a", "2")
		w.ExpireWatches()
		release()
		for range 5 {
			_, _ = maps.Modify(w.Context(), must(maps.Get(key("a"))), func(cm configMap) { cm.Labels = labels.Set{"k": "x"} })
			time.Sleep(5 * time.Second)
		}
		w.equal(show(maps.Get(key("a"))), "a=2")
	})
}

func TestRestoreIsFoundAlthoughTheFirstChecksFail(t *testing.T) {
	inOneMode(t, func(w *world) {
		backup := w.put("kept", "old")
		maps := watch(w, filter{})
		w.start()
		must(maps.Modify(w.Context(), must(maps.Get(key("kept"))), setValue("new")))
		w.put("ghost", "1")
		time.Sleep(3 * time.Second)
		w.restore(backup)
		restored, refusals := *w.intercept.Load(), 3
		w.setIntercept(func(req *http.Request, send sender) (*http.Response, error) {
			if strings.Contains(req.URL.RawQuery, "version-check") && refusals > 0 {
				refusals--
				return plainText(http.StatusTooManyRequests, "busy")(req)
			}
			return restored(req, send)
		})
		w.CutWatches()
		time.Sleep(30 * time.Second)
		w.equal(showAll(maps.List("", nil)), "kept=old")

		w.requests.take()
		must(maps.Modify(w.Context(), must(maps.Get(key("kept"))), setValue("old")))
		w.equal(w.requests.text(), "") // What it wrote before the restore is forgotten.
	})
}

func TestListThatBreaksOffInAnyWayIsTriedInPages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "listed")
		w.put("a", "1")
		maps := watch(w, filter{})
		w.answer(func(req *http.Request) bool {
			return !isDiscovery(req) && !isWatch(req) && !req.URL.Query().Has("limit")
		},
			func(*http.Request) (*http.Response, error) {
				reset := iotest.ErrReader(errors.New("stream error: INTERNAL_ERROR"))
				return respond(http.StatusOK, "application/json", io.MultiReader(strings.NewReader(`{"items":[`), reset))
			})
		w.launch()
		time.Sleep(5 * time.Second)
		w.equal(show(maps.Get(key("a"))), "a=1")
	})
}
