package informer_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/informer"
)

func TestWritesMoveObjectsAcrossAFieldSelectorAtOnce(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		pods := informer.NewFiltered(r.client, informer.Filter[*corev1.Pod]{
			Namespace: r.namespace, FieldSelector: "spec.nodeName=here,status.phase!=Succeeded",
		})
		catchUp := holdWatches(r, pods)
		lacks(t, pods, must(pods.Create(r.ctx, r.pod("elsewhere", "there")))(t))
		lacks(t, pods, must(pods.Create(r.ctx, r.pod("unscheduled", "")))(t))
		pod := shows(t, pods, must(pods.Create(r.ctx, r.pod("a", "here")))(t))
		lacks(t, pods, must(pods.ModifyStatus(r.ctx, pod, func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }))(t))
		catchUp(r.pod("last", "here"), "add a", "delete a: LeftFilter")
	})
}

func TestAnEmptyFieldIsLeftToTheWatch(t *testing.T) {
	r := anyMode(t)
	pods := informer.NewFiltered(r.client, informer.Filter[*corev1.Pod]{Namespace: r.namespace, FieldSelector: "spec.nodeName="})
	events := record(pods)
	r.start()
	must(pods.Create(r.ctx, r.pod("a", "")))(t)
	r.expect(events, "add a")
	binding := &corev1.Binding{ObjectMeta: r.meta("a"), Target: corev1.ObjectReference{Name: "node"}}
	check(t, r.kube.CoreV1().Pods(r.namespace).Bind(r.ctx, binding, metav1.CreateOptions{}))
	r.expect(events, "delete a: Unknown")
}

func TestAnUnsupportedFieldSelectorFailsRunAtOnce(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		informer.NewFiltered(r.client, informer.Filter[*corev1.ConfigMap]{FieldSelector: "data.k=v"})
		start := time.Now()
		err := r.run()
		if !apierrors.IsBadRequest(err) || !strings.Contains(err.Error(), "data.k") || time.Since(start) > 10*time.Second {
			t.Errorf("Run = %v after %v, want a 400 that names the field, at once", err, time.Since(start))
		}
	})
}

func TestADeniedNamespaceHarmsOnlyItself(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		denied := r.newNamespace(nil)
		r.put(r.configMap("a"))
		r.put(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: denied, Name: "b"}})
		r.dropRights()
		r.grant(r.namespace, "list", "watch")
		set := informer.NewNamespaces(r.namespace)
		maps := informer.NewFiltered(r.client, informer.Filter[*corev1.ConfigMap]{Namespaces: set})
		events := record(maps)
		r.start()
		r.expect(events, "add a")

		set.Set(r.namespace, denied)
		r.await("Err has the 403", func() bool { return apierrors.IsForbidden(maps.Err()) })
		equal(t, "the allowed namespace", names(must(maps.List(r.namespace, nil))(t)), []string{"a"})
		if _, err := maps.Get(types.NamespacedName{Namespace: denied, Name: "b"}); !errors.Is(err, informer.ErrUnavailable) {
			t.Errorf("Get = %v, want ErrUnavailable", err)
		}
		if known, err := maps.List("", nil); len(known) != 1 || !errors.Is(err, informer.ErrIncomplete) || !strings.Contains(err.Error(), denied) {
			t.Errorf("List = %v, %v; want a, and ErrIncomplete naming %s", names(known), err, denied)
		}

		r.grant(denied, "list", "watch")
		r.expect(events, "add b")
		set.Set(denied)
		equal(t, "the cache", names(must(maps.List("", nil))(t)), []string{"b"})
		r.expect(events, "delete a: LeftFilter")
	})
}

func TestSelectNamespacesFollowsTheirLabels(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		chosen := labels.Set{"team": r.namespace}
		r.put(r.configMap("a"))
		r.put(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.newNamespace(chosen), Name: "b"}})
		maps := informer.NewFiltered(r.client, informer.Filter[*corev1.ConfigMap]{Namespaces: informer.SelectNamespaces(r.client, chosen.AsSelector())})
		events := record(maps)
		r.start()
		equal(t, "events before the runners start", events.take(), []string{"add b"})

		label := func(set labels.Set) {
			ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.namespace, Labels: set}}
			must(r.kube.CoreV1().Namespaces().Update(r.ctx, ns, metav1.UpdateOptions{}))(t)
		}
		label(chosen)
		r.expect(events, "add a")
		label(nil)
		r.expect(events, "delete a: LeftFilter")
		equal(t, "the cache", names(must(maps.List("", nil))(t)), []string{"b"})
	})
}
