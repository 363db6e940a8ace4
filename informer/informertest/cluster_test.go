package informertest_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

func TestChangingASharedObjectFailsTheTestOnceWithADiff(t *testing.T) {
	for _, settleAgain := range []bool{true, false} {
		failsWith(t, func(t testing.TB) {
			cluster := informertest.NewCluster(t, informertest.WithObjects(configMap("a")))
			client := cluster.Client()
			maps := informer.New[*corev1.ConfigMap](client, informer.Shared())
			cluster.Run(client)
			cluster.Settle()
			must(maps.Get(key("a"))).Labels = map[string]string{"edited": "here"}
			if settleAgain {
				cluster.Settle()
			}
		}, "*v1.ConfigMap default/a", `"edited": "here"`)
	}
}

func TestPrintingACachedQuantityIsNoChange(t *testing.T) {
	volume := &corev1.EmptyDirVolumeSource{SizeLimit: new(resource.MustParse("1.5Gi"))}
	pod := &corev1.Pod{ObjectMeta: configMap("a").ObjectMeta, Spec: corev1.PodSpec{
		Volumes: []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{EmptyDir: volume}}},
	}}
	cluster := informertest.NewCluster(t, informertest.WithObjects(pod))
	client := cluster.Client()
	pods := informer.New[*corev1.Pod](client, informer.Shared())
	cluster.Run(client)
	cluster.Settle()
	limit := must(pods.Get(key("a"))).Spec.Volumes[0].EmptyDir.SizeLimit
	lines(t, []string{limit.String(), limit.AsDec().String()}, "1536Mi", "1610612736")
}

type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Size              int `json:"size"`
}

func (w *Widget) DeepCopyObject() runtime.Object {
	return &Widget{w.TypeMeta, *w.DeepCopy(), w.Size}
}

var widgetKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}

func widgetScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(widgetKind, &Widget{})
	return scheme
}

func TestMistakesInTheSetUpAreNamed(t *testing.T) {
	widget := informertest.WithObjects(&Widget{ObjectMeta: configMap("a").ObjectMeta})
	failsWith(t, func(t testing.TB) { informertest.NewCluster(t, widget) }, "Widget is in no scheme")
	failsWith(t, func(t testing.TB) { informertest.NewCluster(t, widget, informertest.WithScheme(widgetScheme())) }, "Widget", "not served")
	failsWith(t, func(t testing.TB) { informertest.NewCluster(t).Fail(informertest.Fault{Verb: "post"}) }, `"post"`)
	for _, name := range []string{"pod", "configmaps/status"} {
		failsWith(t, func(t testing.TB) { informertest.NewCluster(t).Fail(informertest.Fault{Resource: name}) }, name, "not served")
	}
	failsWith(t, func(t testing.TB) { informertest.NewCluster(t).HoldWatches("pod") }, `"pod" is not served`)
	failsWith(t, func(t testing.TB) { informertest.NewCluster(t).HoldWatches("pods/status") }, `"pods/status" is a subresource`)
}

func TestAResourceHasItsUsualPlural(t *testing.T) {
	for kind, plural := range map[string]string{"Gateway": "gateways", "Policy": "policies", "Sandbox": "sandboxes", "Class": "classes"} {
		cluster := informertest.NewCluster(t, informertest.WithResource(informertest.Resource{Kind: widgetKind.GroupVersion().WithKind(kind)}))
		served := must(kubernetes.NewForConfigOrDie(cluster.Config()).ServerResourcesForGroupVersion("example.com/v1"))
		lines(t, []string{served.APIResources[0].Name}, plural)
	}
}

func TestInitialObjectsGetANamespaceAndTheirOwnersUID(t *testing.T) {
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "owner"}}
	child := configMap("child")
	child.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "owner"}}
	maps := informer.NewWriter[*corev1.ConfigMap](informertest.NewCluster(t, informertest.WithObjects(child, owner)).Client())
	check(maps.Delete(t.Context(), must(maps.GetLive(t.Context(), key("owner")))))
	if must(maps.GetLive(t.Context(), key("child"))) != nil {
		t.Error("the child outlived its owner")
	}
	failsWith(t, func(t testing.TB) { informertest.NewCluster(t, informertest.WithObjects(child)) }, "child", "ownerReferences", "uid")
}

func TestAnInformerOfACustomResourceWorksBesideAFake(t *testing.T) {
	cluster := informertest.FromFake(t, fake.NewClientset(), informertest.WithScheme(widgetScheme()), informertest.WithFiles("testdata/crd"))
	client := cluster.Client()
	widgets := informer.New[*Widget](client)
	cluster.Run(client)
	widget := must(widgets.Create(t.Context(), &Widget{ObjectMeta: configMap("a").ObjectMeta, Size: 1}))
	must(widgets.Modify(t.Context(), widget, func(w *Widget) { w.Size = 2 }))
	cluster.Settle()
	if size := must(widgets.Get(key("a"))).Size; size != 2 {
		t.Errorf("the size is %d, want 2", size)
	}
}

func TestSchemesAddUp(t *testing.T) {
	cluster := informertest.NewCluster(t, informertest.WithScheme(widgetScheme()), informertest.WithScheme(runtime.NewScheme()),
		informertest.WithResource(informertest.Resource{Kind: widgetKind}),
		informertest.WithObjects(&Widget{ObjectMeta: configMap("a").ObjectMeta, Size: 3}))
	if widget := must(informer.NewWriter[*Widget](cluster.Client()).GetLive(t.Context(), key("a"))); widget.Size != 3 {
		t.Errorf("the size is %d, want 3", widget.Size)
	}
}

func TestAPlainInformerWorksOnVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t, informertest.WithObjects(configMap("a")))
		// With no resync period, client-go v0.34 waits on a channel from outside the bubble.
		factory := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(cluster.Config()), time.Hour)
		var events informertest.Recorder
		must(factory.Core().V1().ConfigMaps().Informer().AddEventHandler(&events))
		factory.Start(t.Context().Done())
		t.Cleanup(factory.Shutdown)
		synctest.Wait()
		lines(t, events.Take(), "add default/a")
	})
}

func TestClientGoLogsAnErrorWithoutSleepingForDecades(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		utilruntime.HandleErrorWithLogger(klog.Logger{}, errors.New("any"), "Logged")
		if slept := time.Since(start); slept > 0 {
			t.Errorf("slept %v", slept)
		}
	})
}
