package informertest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

// docs/testing.md shows the two tests of this file, with kubelet and injectProxy.

func injectProxy(a informertest.Admission) error {
	if a.Resource.Resource != "pods" || a.Old != nil {
		return nil
	}
	var pod corev1.Pod
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(a.Object.Object, &pod)
	if err == nil {
		addProxy(&pod) // the function that the webhook calls
		a.Object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&pod)
	}
	return err
}

func addProxy(pod *corev1.Pod) {
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "proxy", Image: "proxy"})
}

func TestANewPodGetsTheProxy(t *testing.T) {
	cluster := informertest.NewCluster(t, informertest.WithMutation(injectProxy))
	pod := must(informer.NewWriter[*corev1.Pod](cluster.Client()).Create(t.Context(), webPod("web-0", "v1")))
	if len(pod.Spec.Containers) != 2 {
		t.Errorf("got the containers %v", pod.Spec.Containers)
	}
}

// kubelet starts each Pod ten seconds after it appears.
func kubelet(ctx context.Context, cfg *rest.Config) error {
	client, err := informer.NewClient(cfg)
	if err != nil {
		return err
	}
	pods := informer.New[*corev1.Pod](client)
	q := queue.New("kubelet", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		pod, err := pods.Get(key)
		if pod == nil {
			return err
		}
		if wait := 10*time.Second - time.Since(pod.CreationTimestamp.Time); wait > 0 {
			return queue.RequeueAfter(wait)
		}
		_, err = pods.ModifyStatus(ctx, pod, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodRunning })
		return err
	}))
	pods.AddEventHandler(handler.ObjectHandler(q.AddObject))
	return client.Run(ctx, q)
}

func rollout(waitsForPods bool) func() informertest.Scenario {
	return func() informertest.Scenario {
		return informertest.Scenario{
			Cluster:    []informertest.Option{informertest.WithObjects(release("v1"), runningPod("web-0"), runningPod("web-1"))},
			Controller: roller(waitsForPods),
			Background: []informertest.Actor{kubelet},
			Steps:      []informertest.Actor{setImage("v2")},
			Always:     running(1, ""),
			Finally:    running(2, "v2"),
		}
	}
}

func TestARolloutKeepsOnePodRunning(t *testing.T) {
	informertest.Explore(t, rollout(true))
	if findings := informertest.Findings(t, rollout(false)); len(findings) == 0 {
		t.Error("a rollout that does not wait has no finding")
	}
}

// roller keeps two Pods on the image that the ConfigMap "release" names, and replaces one at a time.
func roller(waitsForPods bool) informertest.Actor {
	return func(ctx context.Context, cfg *rest.Config) error {
		client := must(informer.NewClient(cfg))
		maps, pods := informer.New[*corev1.ConfigMap](client), informer.New[*corev1.Pod](client)
		q := queue.New("roller", queue.WithReconciler(func(ctx context.Context, release types.NamespacedName) error {
			cm, err := maps.Get(release)
			if cm == nil {
				return err
			}
			var outdated *corev1.Pod
			for _, name := range []string{"web-0", "web-1"} {
				switch pod, err := pods.Fetch(ctx, key(name)); {
				case err != nil:
					return err
				case pod == nil:
					_, err = pods.Create(ctx, webPod(name, cm.Data["image"]))
					return err
				case pod.Status.Phase != corev1.PodRunning && waitsForPods:
					return nil
				case pod.Spec.Containers[0].Image != cm.Data["image"]:
					outdated = pod
				}
			}
			if outdated == nil {
				return nil
			}
			return pods.Delete(ctx, outdated)
		}))
		maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
		return client.Run(ctx, q)
	}
}

func release(image string) *corev1.ConfigMap {
	cm := configMap("release")
	cm.Data = map[string]string{"image": image}
	return cm
}

func webPod(name, image string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: image}}},
	}
}

func runningPod(name string) *corev1.Pod {
	pod := webPod(name, "v1")
	pod.Status.Phase = corev1.PodRunning
	return pod
}

func setImage(image string) informertest.Actor {
	return func(ctx context.Context, cfg *rest.Config) error {
		_, err := informer.NewWriter[*corev1.ConfigMap](must(informer.NewClient(cfg))).
			Modify(ctx, release(image), func(cm *corev1.ConfigMap) { cm.Data["image"] = image }, informer.OnLatest())
		return err
	}
}

// running checks that at least so many Pods run the image, or any image for "".
func running(least int, image string) informertest.Actor {
	return func(ctx context.Context, cfg *rest.Config) error {
		pods, err := informer.NewWriter[*corev1.Pod](must(informer.NewClient(cfg))).ListLive(ctx, "default", nil)
		count := 0
		for _, pod := range pods {
			if pod.Status.Phase == corev1.PodRunning && (image == "" || pod.Spec.Containers[0].Image == image) {
				count++
			}
		}
		if count < least {
			return errors.Join(err, fmt.Errorf("%d Pods are running, want %d", count, least))
		}
		return nil
	}
}
