package informer_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

func TestAWatchThatCanNeverBeResumedIsReplacedByAList(t *testing.T) {
	inEachMode(t, func(w *world) {
		unreadable := w.put("a", "1").ResourceVersion
		maps := watch(w, filter{})
		w.start()
		w.answer(func(req *http.Request) bool {
			return isWatch(req) && req.URL.Query().Get("resourceVersion") == unreadable
		}, jsonText(`{"type":"ERROR","object":{"kind":"Status","code":500,"message":"revision has been compacted"}}`))
		w.CutWatches()
		w.put("b", "1")
		time.Sleep(2 * time.Second)
		w.equal([]any{showAll(maps.List("", nil)), maps.Err()}, []any{"a=1 b=1", nil})
		w.says(w.log.text(), "revision has been compacted")
	})
}

func TestARelistShowsWhatChangedWithNoNewVersion(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.install(true)
		w.putWidget("a", "{size: 1, colour: red}")
		w.putWidget("b", "{size: 1}")
		// Until it is upgraded, the CRD prunes the colour from whatever it shows.
		w.setIntercept(only(func(req *http.Request) bool { return !isDiscovery(req) }, changingBody(func(body io.Reader) io.Reader {
			return replacing{body, `"colour":"red",`}
		})))
		typed, dynamic := watch(w, informer.Filter[*Widget]{}), informer.NewDynamic(w.client, widgets, dynamicFilter{}, w.opts...)
		events := record(typed)
		w.start()
		colour := func(u *unstructured.Unstructured, err error) any {
			return must(u, err).Object["spec"].(map[string]any)["colour"]
		}
		w.equal(colour(dynamic.Get(key("a"))), nil)

		w.setIntercept(nil)
		w.offline(func() {})
		w.equal(colour(dynamic.Get(key("a"))), "red")
		w.expect(events, "add a=1", "add b=1", "update a=1")

		changed := must(typed.Get(key("a"))).DeepCopyObject().(*Widget)
		changed.Spec.Size = 2
		must(typed.Update(w.Context(), changed))
		w.equal(colour(w.dynamic.Resource(widgets).Namespace("ns").Get(w.Context(), "a", metav1.GetOptions{})), "red")
	})
}

// replacing is a reader that overwrites a text with spaces, wherever one read brings all of it.
type replacing struct {
	io.Reader
	text string
}

func (r replacing) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte(r.text), bytes.Repeat([]byte(" "), len(r.text))))
	return n, err
}

func TestACacheCatchesUpWhileItsWatchesDeliverNothing(t *testing.T) {
	inEachMode(t, func(w *world) {
		maps := watch(w, filter{})
		w.start()
		w.answer(isWatch, func(req *http.Request) (*http.Response, error) {
			body, end := io.Pipe()
			time.AfterFunc(30*time.Second, func() { end.Close() })
			return respond(http.StatusOK, "application/json", body)
		})
		w.CutWatches()
		for n := range 3 {
			w.put("a", fmt.Sprint(n))
			w.within(4*time.Minute, "the cache is current", func() bool { return show(maps.Get(key("a"))) == fmt.Sprint("a=", n) })
		}
		w.setIntercept(nil)
		time.Sleep(time.Minute)
	})
}

func TestARestoreThatPassesTheCachesVersionIsMendedWithinADay(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("ghost", "1")
		maps := watch(w, filter{})
		w.start()
		w.restore(newMap("a", "1"), newMap("b", "1"), newMap("c", "1"))
		w.CutWatches()
		time.Sleep(time.Hour)
		w.equal(show(maps.Get(key("ghost"))), "ghost=1") // Nothing can tell yet.
		time.Sleep(13 * time.Hour)
		w.equal(showAll(maps.List("", nil)), "a=1 b=1 c=1")
	})
}

func TestARestoreThatPassesTheCachesVersionDuringAnOutageIsMendedWithinMinutes(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("ghost", "1")
		maps := watch(w, filter{})
		w.start()
		w.Fail(informertest.Fault{Err: outages["connection refused"]})
		w.CutWatches()
		time.Sleep(time.Minute)
		w.restore(newMap("a", "1"), newMap("b", "1"), newMap("c", "1"))
		time.Sleep(11 * time.Minute)
		w.equal(showAll(maps.List("", nil)), "a=1 b=1 c=1")
	})
}

func TestAProxyThatHoldsBackAWatchsHeadersDoesNotDelayTheSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "listed")
		w.put("a", "1")
		w.answer(func(req *http.Request) bool { return isWatch(req) && !isList("GET "+req.URL.RequestURI()) }, neverAnswer)
		maps := watch(w, filter{})
		w.launch()
		w.within(2*time.Second, "the client has synced", w.client.HasSynced)
		time.Sleep(5 * time.Minute)
		w.equal([]any{show(maps.Get(key("a"))), maps.Err()}, []any{"a=1", nil})
	})
}

func TestAServerWhoseLatestVersionLagsIsNotTakenForARestoredOne(t *testing.T) {
	inEachMode(t, func(w *world) {
		old := w.put("a", "1").ResourceVersion
		maps := watch(w, filter{})
		events := record(maps)
		w.start()
		time.Sleep(time.Minute)
		must(maps.Create(w.Context(), newMap("child", "1")))
		w.setIntercept(onLists(func(query map[string][]string) {
			query["resourceVersion"], query["resourceVersionMatch"] = []string{old}, []string{"Exact"}
		}))
		w.lists()
		w.CutWatches()
		time.Sleep(time.Second)
		w.setIntercept(nil)
		w.put("a", "2")
		time.Sleep(time.Second)
		w.equal([]any{events.take(), len(w.lists()), w.log.text()}, []any{[]string{"add a=1", "add child=1", "update a=2"}, 0, ""})
	})
}

func TestAnEmptyListWithNoItemsSyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "listed")
		w.answer(func(req *http.Request) bool { return !isDiscovery(req) && !isWatch(req) },
			jsonText(`{"kind":"ConfigMapList","apiVersion":"v1","metadata":{"resourceVersion":"1"}}`))
		maps := watch(w, filter{})
		w.start()
		w.equal([]any{maps.HasSynced(), showAll(maps.List("", nil)), showAll(maps.ListLive(w.Context(), "", nil))}, []any{true, "", ""})
	})
}

func TestListLiveFollowsPagesAndWaitsOutABusyServer(t *testing.T) {
	inOneMode(t, func(w *world) {
		for _, name := range numbered("m", 120) {
			w.put(name, "1")
		}
		var requests atomic.Int32
		paged := onLists(func(query map[string][]string) { query["limit"] = []string{"50"} })
		w.setIntercept(func(req *http.Request, send sender) (*http.Response, error) {
			if !isDiscovery(req) && requests.Add(1) == 2 {
				return plainText(http.StatusTooManyRequests, "busy")(req)
			}
			return paged(req, send)
		})
		writer := informer.NewWriter[configMap](w.client)
		w.equal(len(must(writer.ListLive(w.Context(), "", nil))), 120)

		w.Fail(informertest.Fault{Verb: "list", Err: busy})
		w.equal(apierrors.IsTooManyRequests(errorOf(writer.ListLive(w.Context(), "", nil))), true)
	})
}

func TestAResourceThatMayBeListedButNotWatchedIsPolled(t *testing.T) {
	noWatch := apierrors.NewMethodNotSupported(schema.GroupResource{Resource: "configmaps"}, "watch")
	for cause, refuse := range map[string]func(w *world){
		"grant the verb watch": func(w *world) { w.Fail(informertest.Fault{Verb: "watch", Err: forbidden}) },
		"not supported":        func(w *world) { w.Fail(informertest.Fault{Verb: "watch", Err: noWatch}) },
		"has no watch": func(w *world) {
			w.answer(isDiscovery, jsonText(`{"groupVersion":"v1","resources":[{"name":"configmaps","namespaced":true,"kind":"ConfigMap","verbs":["get","list"]}]}`))
		},
	} {
		for _, opts := range [][]informer.Option{nil, {informer.Optional()}} {
			inEachMode(t, func(w *world) {
				w.put("a", "1")
				refuse(w)
				maps := watch(w, filter{}, opts...)
				events := record(maps)
				w.launch()
				w.equal(w.client.HasSynced(), true)
				time.Sleep(10 * time.Minute)
				w.put("a", "2")
				time.Sleep(40 * time.Second)

				w.equal(events.take(), []string{"add a=1", "update a=2"})
				w.says(maps.Err(), "configmaps", "watches fail")
				log := w.log.text()
				w.says(log, cause)
				w.equal([]any{strings.Count(log, "configmaps\""), w.client.Snapshot()[0].Absent}, []any{1, false})
				if lists := len(w.lists()); lists > 32 {
					w.Errorf("%d lists in 11 minutes", lists)
				}
			})
		}
	}
}

func TestOwnerSendsNoRequestToLearnAKindsScope(t *testing.T) {
	for _, f := range []informer.Filter[*Widget]{{}, {Namespaces: informer.NewNamespaces()}} {
		inOneMode(t, func(w *world) {
			w.install(true)
			child := newMap("child", "1")
			child.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Widget", Name: "owner", UID: "u"}}
			must(w.kube.CoreV1().ConfigMaps("ns").Create(w.Context(), child, metav1.CreateOptions{}))
			w.setIntercept(func(req *http.Request, send sender) (*http.Response, error) {
				if bytes.Contains(debug.Stack(), []byte("reconq/handler.")) {
					w.Errorf("a handler sent %v", req.URL)
				}
				return send()
			})
			q, runs := recordKeys()
			watch(w, filter{}).AddEventHandler(handler.Owner(q, schema.GroupKind{Group: "example.com", Kind: "Widget"}))
			watch(w, f)
			w.start(q)
			w.expect(runs, "ns/owner")
		})
	}
}
