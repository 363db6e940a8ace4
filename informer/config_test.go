package informer_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/run"
)

// clientset returns one that writes through the Config of the client under test.
func (w *world) clientset(contentType string) kubernetes.Interface {
	cfg := w.client.Config()
	cfg.ContentType = contentType
	return kubernetes.NewForConfigOrDie(cfg)
}

func inEachEncoding(t *testing.T, test func(w *world, contentType string)) {
	for _, contentType := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		t.Run(contentType, func(t *testing.T) { inOneMode(t, func(w *world) { test(w, contentType) }) })
	}
}

func TestAClientsetsWritesShowAtOnce(t *testing.T) {
	inEachEncoding(t, func(w *world, contentType string) {
		ctx, maps, other := w.Context(), watch(w, filter{}), w.clientset(contentType).CoreV1().ConfigMaps("ns")
		events := record(maps)
		w.start()
		release := w.HoldWatches()
		holds := func(want string) {
			w.Helper()
			w.equal(show(maps.Get(key("a"))), want)
		}

		must(other.Create(ctx, newMap("a", "1"), metav1.CreateOptions{}))
		holds("a=1")
		must(other.Update(ctx, newMap("a", "2"), metav1.UpdateOptions{}))
		holds("a=2")
		must(other.Patch(ctx, "a", types.MergePatchType, []byte(`{"data":{"v":"3"}}`), metav1.PatchOptions{}))
		holds("a=3")
		must(other.Apply(ctx, applycorev1.ConfigMap("a", "ns").WithData(map[string]string{"v": "4"}), metav1.ApplyOptions{FieldManager: "m", Force: true}))
		holds("a=4")
		must(other.Update(ctx, newMap("a", "dry"), metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}}))
		w.ok(other.Delete(ctx, "a", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))
		holds("a=4")
		w.ok(other.Delete(ctx, "a", metav1.DeleteOptions{}))
		holds("absent")

		release()
		w.expect(events, "add a=1", "update a=2", "update a=3", "update a=4", "delete a=4 Gone")
		w.equal(maps.Retained().Marks, 0)
	})
}

func TestAClientsetsDeleteShowsALingeringOrMissingObject(t *testing.T) {
	inEachEncoding(t, func(w *world, contentType string) {
		ctx, maps, other := w.Context(), watch(w, filter{}), w.clientset(contentType).CoreV1().ConfigMaps("ns")
		w.put("missing", "1")
		w.start()
		defer w.HoldWatches()()
		cm := newMap("a", "1")
		cm.Finalizers = []string{"example.com/f"}
		must(other.Create(ctx, cm, metav1.CreateOptions{}))
		w.ok(other.Delete(ctx, "a", metav1.DeleteOptions{}))
		w.equal(must(maps.Get(key("a"))).DeletionTimestamp != nil, true)

		w.remove("missing")
		w.says(other.Delete(ctx, "missing", metav1.DeleteOptions{}), "not found")
		w.equal(show(maps.Get(key("missing"))), "absent")
	})
}

func TestDynamicAndMetadataClientsWritesShowAtOnce(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.install(true)
		typed := watch(w, informer.Filter[*Widget]{})
		headers := informer.NewMetadata(w.client, widgets, informer.Filter[*metav1.PartialObjectMetadata]{})
		w.start()
		defer w.HoldWatches()()

		widget := parse(`{apiVersion: example.com/v1, kind: Widget, metadata: {generateName: a-}, spec: {size: 2}}`)
		name := must(dynamic.NewForConfigOrDie(w.client.Config()).Resource(widgets).Namespace("ns").Create(w.Context(), widget, metav1.CreateOptions{})).GetName()
		w.equal(show(typed.Get(key(name))), name+"=2")

		must(metadata.NewForConfigOrDie(w.client.Config()).Resource(widgets).Namespace("ns").
			Patch(w.Context(), name, types.MergePatchType, []byte(`{"metadata":{"labels":{"k":"x"}}}`), metav1.PatchOptions{}))
		w.equal(must(headers.Get(key(name))).Labels, map[string]string{"k": "x"})
		w.equal(show(typed.Get(key(name))), name+"=2") // Metadata does not replace the whole object.
	})
}

func TestAWriteThatIsAnsweredWithAnotherKindShowsAtOnce(t *testing.T) {
	inEachEncoding(t, func(w *world, contentType string) {
		ctx, other := w.Context(), w.clientset(contentType).CoreV1().ReplicationControllers("ns")
		controllers := watch(w, informer.Filter[*corev1.ReplicationController]{})
		w.start()
		defer w.HoldWatches()()
		name := metav1.ObjectMeta{Namespace: "ns", Name: "a"}
		must(other.Create(ctx, &corev1.ReplicationController{ObjectMeta: name}, metav1.CreateOptions{}))
		must(other.UpdateScale(ctx, "a", &autoscalingv1.Scale{ObjectMeta: name, Spec: autoscalingv1.ScaleSpec{Replicas: 3}}, metav1.UpdateOptions{}))
		w.equal(must(controllers.Get(key("a"))).Spec.Replicas, new(int32(3)))
	})
}

func TestDeletingASubresourceLeavesTheObjectCached(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("a", "1")
		maps := watch(w, filter{})
		w.start()
		w.setIntercept(func(req *http.Request, send sender) (*http.Response, error) {
			if req.Method != http.MethodDelete {
				return send()
			}
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}},
				Body: io.NopCloser(strings.NewReader(`{"kind":"Status","apiVersion":"v1","status":"Success"}`))}, nil
		})
		w.ok(w.clientset("").CoreV1().RESTClient().Delete().Namespace("ns").Resource("configmaps").Name("a").SubResource("lock").Do(w.Context()).Error())
		w.equal(show(maps.Get(key("a"))), "a=1")
	})
}

func TestAClientsetsWriteDoesNotCutABackoffShort(t *testing.T) {
	writes := map[string]func(context.Context, typedcorev1.ConfigMapInterface, configMap) error{
		"update": func(ctx context.Context, maps typedcorev1.ConfigMapInterface, cm configMap) error {
			stamp(cm)
			return errorOf(maps.Update(ctx, cm, metav1.UpdateOptions{}))
		},
		"unconditional update": func(ctx context.Context, maps typedcorev1.ConfigMapInterface, cm configMap) error {
			stamp(cm)
			cm.ResourceVersion = ""
			return errorOf(maps.Update(ctx, cm, metav1.UpdateOptions{}))
		},
		"patch": func(ctx context.Context, maps typedcorev1.ConfigMapInterface, cm configMap) error {
			return errorOf(maps.Patch(ctx, "a", types.MergePatchType, []byte(`{"data":{"v":"`+time.Now().String()+`"}}`), metav1.PatchOptions{}))
		},
	}
	for name, write := range writes {
		t.Run(name, func(t *testing.T) {
			inEachEncoding(t, func(w *world, contentType string) {
				w.put("a", "0")
				other := w.clientset(contentType).CoreV1().ConfigMaps("ns")
				c := control(w, func(ctx context.Context, c *controller, key types.NamespacedName) error {
					w.ok(write(ctx, other, must(c.maps.Get(key))))
					return errors.New("it fails after writing")
				})
				w.launch(c)
				w.expectRuns(c, time.Minute, 10, 15)
			})
		})
	}
}

func TestALeaderPastItsDeadlineSendsNoWriteOfAClientset(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("a", "0")
		expired := errors.New("the term is over")
		ctx, other := run.WithDeadlineCheck(w.Context(), func() error { return expired }), w.clientset("").CoreV1().ConfigMaps("ns")
		w.TakeWrites()
		w.equal(errors.Is(errorOf(other.Update(ctx, newMap("a", "1"), metav1.UpdateOptions{})), expired), true)
		w.equal(errors.Is(other.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}), expired), true)
		w.equal(show(other.Get(ctx, "a", metav1.GetOptions{})), "a=0")
	})
}

func TestAWriteToAnotherServerShowsInNoCache(t *testing.T) {
	inOneMode(t, func(w *world) {
		maps := watch(w, filter{})
		w.start()
		defer w.HoldWatches()()
		cfg := w.client.Config()
		cfg.Host = "http://other.invalid"
		must(kubernetes.NewForConfigOrDie(cfg).CoreV1().ConfigMaps("ns").Create(w.Context(), newMap("a", "1"), metav1.CreateOptions{}))
		w.equal(show(maps.Get(key("a"))), "absent")
	})
}

func TestAServerBehindAPathIsRecognized(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.config = rest.CopyConfig(w.config)
		w.config.Host += "/clusters/one"
		w.setIntercept(func(req *http.Request, send sender) (*http.Response, error) {
			req.URL.Path = strings.TrimPrefix(req.URL.Path, "/clusters/one")
			return send()
		})
		w.reconnect()
		maps := watch(w, filter{})
		w.start()
		defer w.HoldWatches()()
		must(w.clientset("").CoreV1().ConfigMaps("ns").Create(w.Context(), newMap("a", "1"), metav1.CreateOptions{}))
		w.equal(show(maps.Get(key("a"))), "a=1")
	})
}
