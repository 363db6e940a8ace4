package informer_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
)

func TestNothingThatAReaderDoesReachesTheCacheOrAnotherReader(t *testing.T) {
	metadata := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}}
	for _, example := range []informer.Object{new(corev1.ConfigMap), new(Widget), parse("{apiVersion: v1, kind: ConfigMap}"), metadata} {
		inOneMode(t, func(w *world) { scribbleEverywhere(w, example) })
	}
}

func scribbleEverywhere(w *world, example informer.Object) {
	var calls journal
	scribble := func(obj informer.Object) {
		if obj == nil {
			return
		}
		labels := obj.GetLabels()
		calls.add("%s", labels["name"])
		labels["name"] = "scribbled"
		obj.SetLabels(labels)
	}
	keep := func(obj informer.Object) bool {
		scribble(obj)
		return true
	}
	var mu sync.Mutex // A write's reply and the watch's event may be transformed at the same time.
	var transformed []informer.Object
	remember := func(obj informer.Object) informer.Object {
		mu.Lock()
		defer mu.Unlock()
		transformed = append(transformed, obj)
		return obj
	}
	change := func(value string) {
		w.put("a", value, "name=a")
		w.putWidget("a", "{size: "+value+"}")
	}
	w.install(true)
	change("1")

	var informers []*informer.Informer[informer.Object]
	for _, f := range []informer.Filter[informer.Object]{{}, {ObjectFilter: keep}, {ObjectFilter: keep, Transform: remember}} {
		i := informer.NewFor(w.client, example, f)
		informers = append(informers, i)
		for range 2 {
			informer.NewIndex(i, func(obj informer.Object) []bool { return []bool{keep(obj)} })
			i.AddEventHandler(handler.Events(func(e handler.Event[informer.Object]) {
				scribble(e.Old)
				scribble(e.New)
			}))
		}
	}
	w.start()
	change("2")
	w.quiet()
	scribble(must(informers[0].Modify(w.Context(), must(informers[0].Get(key("a"))), func(obj informer.Object) {
		obj.SetAnnotations(map[string]string{"k": "v"})
	})))
	w.quiet()
	for _, obj := range transformed {
		scribble(obj)
	}
	for _, i := range informers {
		scribble(must(i.Get(key("a"))))
		scribble(must(i.List("", nil))[0])
		scribble(must(i.Get(key("a"))))
	}
	seen := calls.take()
	for n, label := range seen {
		if label != "a" || len(seen) < 60 {
			w.Fatalf("%T: reader %d of %d was given the label %q", example, n, len(seen), label)
		}
	}
}

func TestNewForSharesNewsCacheAndTakesOnlyItsOwnType(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("a", "1")
		watch(w, filter{})
		maps := informer.NewFor(w.client, new(corev1.ConfigMap), informer.Filter[informer.Object]{})
		w.start()
		w.equal(len(w.lists()), 1)
		w.equal(show(maps.Get(key("a"))), "a=1")
		w.equal(must(maps.Get(key("absent"))) == nil, true)
		w.equal(show(maps.Create(w.Context(), newMap("b", "2"))), "b=2")
		w.says(errorOf(maps.Create(w.Context(), new(corev1.Secret))), "is a *v1.Secret, not a *v1.ConfigMap")

		for want, example := range map[string]informer.Object{
			"not a pointer": nil, "needs a version": new(unstructured.Unstructured), "not registered": new(unregistered),
		} {
			w.says(informer.NewFor(w.client, example, informer.Filter[informer.Object]{}).Err(), want)
		}
	})
}

func noise(seed, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return data
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// The value is in the heap's dump only if something that is alive holds it. The test
// itself holds only its seed.
func TestADeletedSecretsBytesAreGone(t *testing.T) {
	const seed, size = 4242, 2000
	inOneMode(t, func(w *world) {
		secrets := watch(w, informer.Filter[*corev1.Secret]{})
		w.start()
		secret := &corev1.Secret{ObjectMeta: newMap("a", "").ObjectMeta, Data: map[string][]byte{"k": noise(seed, size)}}
		w.ok(secrets.Delete(w.Context(), must(secrets.Create(w.Context(), secret))))
		w.quiet()
		w.offline(func() {}) // The server forgets its history, and the watch its buffers.

		dump := must(os.Create(t.TempDir() + "/heap"))
		defer dump.Close()
		liveHeap()
		debug.WriteHeapDump(dump.Fd())
		w.equal(bytes.Contains(must(os.ReadFile(dump.Name())), noise(seed, size)[100:200]), false)
		runtime.KeepAlive(secrets)
	})
}

func TestAnAppliedObjectKeepsItsManagedFieldsSoThatExtractIsRight(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("updated", "1")
		maps, keeping := watch(w, filter{}), watch(w, filter{}, informer.KeepManagedFields())
		dynamic := informer.NewDynamic(w.client, configMaps, dynamicFilter{})
		metadata := informer.NewMetadata(w.client, configMaps, informer.Filter[*metav1.PartialObjectMetadata]{})
		w.start()
		must(maps.Apply(w.Context(), applycorev1.ConfigMap("a", "ns").WithData(map[string]string{"v": "1"}), "me"))
		w.quiet()

		extracted := must(applycorev1.ExtractConfigMap(must(maps.Get(key("a"))), "me"))
		w.equal(show(maps.Apply(w.Context(), extracted.WithLabels(map[string]string{"k": "x"}), "me")), "a=1")
		w.quiet()
		entries := func(obj informer.Object, _ error) int { return len(obj.GetManagedFields()) }
		w.equal([]int{entries(dynamic.Get(key("a"))), entries(keeping.Get(key("updated")))}, []int{1, 1})
		w.equal([]int{entries(maps.Get(key("updated"))), entries(dynamic.Get(key("updated"))), entries(metadata.Get(key("a")))}, []int{0, 0, 0})

		// Neither write may send them.
		must(dynamic.Apply(w.Context(), must(dynamic.Get(key("a"))), "me"))
		copied := must(maps.Get(key("a"))).DeepCopy()
		copied.Name, copied.UID, copied.ResourceVersion = "copy", "", ""
		created := must(maps.Create(w.Context(), copied, informer.FieldManager("copier")))
		w.equal([]any{len(created.ManagedFields), created.ManagedFields[0].Manager, len(copied.ManagedFields)}, []any{1, "copier", 1})
	})
}
