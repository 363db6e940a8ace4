package informer_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/dynamicinformer"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/informer"
)

type (
	partial = metav1.PartialObjectMetadata
	untyped = unstructured.Unstructured
)

var podResource = corev1.SchemeGroupVersion.WithResource("pods")

func TestMetadataAndDynamicInformersReadAndWriteAnyResource(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		r.installWidgets()
		r.putWidget("a", "{size: 1}")
		r.put(r.configMap("a"))
		for field, resource := range map[string]schema.GroupVersionResource{
			"spec": r.widgets(), "data": corev1.SchemeGroupVersion.WithResource("configmaps"),
		} {
			r.connect(r.server.Config())
			heads := informer.NewMetadata(r.client, resource, informer.Filter[*partial]{Namespace: r.namespace})
			wholes := informer.NewDynamic(r.client, resource, informer.Filter[*untyped]{Namespace: r.namespace})
			r.start()
			before := must(wholes.Get(r.key("a")))(t)

			head := shows(t, heads, must(heads.Modify(r.ctx, must(heads.Get(r.key("a")))(t), func(m *partial) {
				m.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: "n", UID: "1"}}
			}))(t))
			equal(t, "the kind", head.Kind, before.GetKind())
			r.await("the other form has heard", func() bool { return len(must(wholes.Get(r.key("a")))(t).GetOwnerReferences()) == 1 })
			after := must(wholes.Get(r.key("a")))(t)
			equal(t, "the "+field, after.Object[field], before.Object[field])

			r.proxy.HoldWatches()
			shows(t, wholes, must(wholes.Modify(r.ctx, after, func(u *untyped) { u.Object[field] = map[string]any{"l": "w"} }))(t))
			check(t, heads.Delete(r.ctx, head))
			lacks(t, heads, head)
			check(t, wholes.Delete(r.ctx, after))
			lacks(t, wholes, after)
		}
	})
}

// Half the objects come with the list and half by the watch, which the server
// encodes differently.
func TestDefaultSharedAndClientGoCachesAreEqual(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		const each = 5
		r.installWidgets()
		create := func(prefix string) {
			for n := range each {
				pod := r.pod(fmt.Sprint(prefix, n), "node")
				pod.Labels = map[string]string{"app": prefix, "empty": ""}
				pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse("0.5"), "memory": resource.MustParse("1536Mi")}
				must(r.kube.CoreV1().Pods(r.namespace).Create(r.ctx, pod, metav1.CreateOptions{}))(t)
				r.putWidget(pod.Name, []string{"{parts: [], ratio: 1.5, none: {}}", "{size: 9007199254740993, parts: [{name: é}]}"}[n%2])
			}
		}
		create("listed")

		metadataClient := metadata.NewForConfigOrDie(r.server.Config())
		var comparisons []func()
		for _, resource := range []schema.GroupVersionResource{podResource, r.widgets()} {
			comparisons = append(comparisons,
				compare(r, 2*each, func(opts ...informer.Option) *informer.Informer[*untyped] {
					return informer.NewDynamic(r.client, resource, informer.Filter[*untyped]{Namespace: r.namespace}, opts...)
				}, dynamicinformer.NewFilteredDynamicInformer(r.dynamic, resource, r.namespace, 0, nil, nil).Informer()),
				compare(r, 2*each, func(opts ...informer.Option) *informer.Informer[*partial] {
					return informer.NewMetadata(r.client, resource, informer.Filter[*partial]{Namespace: r.namespace}, opts...)
				}, metadatainformer.NewFilteredMetadataInformer(metadataClient, resource, r.namespace, 0, nil, nil).Informer()))
		}
		comparisons = append(comparisons,
			compare(r, 2*each, func(opts ...informer.Option) *informer.Informer[*corev1.Pod] { return watch[*corev1.Pod](r, opts...) },
				coreinformers.NewPodInformer(r.kube, r.namespace, 0, nil)),
			compare(r, 2*each, func(opts ...informer.Option) *informer.Informer[*Widget] { return watch[*Widget](r, opts...) }, nil))
		r.start()
		create("watched")
		for _, comparison := range comparisons {
			comparison()
		}
	})
}

// compare opens an informer of each sort, and runs client-go's if there is
// one. Its result checks that they come to hold the same count objects.
func compare[T informer.Object](r *rig, count int, open func(...informer.Option) *informer.Informer[T], peer cache.SharedIndexInformer) func() {
	plain, shared := open(), open(informer.Shared())
	if peer != nil {
		go peer.RunWithContext(r.ctx)
	}
	return func() {
		list := func(i *informer.Informer[T]) []T { return must(i.List("", nil))(r.t) }
		r.await("the caches are full", func() bool {
			return len(list(plain)) == count && len(list(shared)) == count && (peer == nil || len(peer.GetStore().List()) == count)
		})
		equal(r.t, "the shared cache", list(shared), list(plain))
		if peer == nil {
			return
		}
		for _, ours := range list(plain) {
			item, _, err := peer.GetStore().GetByKey(r.key(ours.GetName()).String())
			check(r.t, err)
			theirs := item.(runtime.Object).DeepCopyObject().(T)
			theirs.SetManagedFields(nil)
			if head, ok := any(theirs).(*partial); ok { // client-go's does not know its kind
				head.SetGroupVersionKind(ours.GetObjectKind().GroupVersionKind())
			}
			equal(r.t, "the default cache", ours, theirs)
		}
	}
}
