package main

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// childCalls measures the calls on a child that is already right. Each ConfigMap on a real server
// owns a Deployment, which the first call creates.
func childCalls(*podMaker) {
	server := must(harness.Launch(harness.Streaming))
	defer server.Stop()
	cfg, ctx := server.Config(), context.Background()
	kube := kubernetes.NewForConfigOrDie(cfg)

	t := newTable(fmt.Sprintf("CPU for a call that changes nothing, on a Deployment, µs (median of %d)", *rounds), plain, managerStripped)
	owners := map[contender][]types.NamespacedName{}
	for n, c := range t.contenders {
		for i := range max(scaled(200), 10) {
			owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("site-%d-%d", n, i)}}
			must(kube.CoreV1().ConfigMaps(metav1.NamespaceDefault).Create(ctx, owner, metav1.CreateOptions{}))
			owners[c] = append(owners[c], types.NamespacedName{Namespace: metav1.NamespaceDefault, Name: owner.Name})
		}
	}
	t.measure(*rounds, func(c contender, record func(string, float64)) {
		p := launch(job{contender: c, Host: cfg.Host, TLS: cfg.TLSClientConfig, Resource: "configmaps", Children: true})
		defer p.stop()
		p.await(Counts{Runs: len(owners[c]) * len(t.contenders)})
		p.time("Ensure", owners[c])
		p.settle()
		before := p.await(Counts{})
		record("Ensure, or CreateOrUpdate", p.time("Ensure", owners[c]))
		record("Modify, or CreateOrUpdate", p.time("ModifyChild", owners[c]))
		record("Prune, or one Get", p.time("Prune", owners[c]))
		record("Requests for all of these", p.await(Counts{}).Requests-before.Requests)
	})
	t.print()
}

// wantedChild returns the Deployment that an owner should have.
func wantedChild(owner object) *appsv1.Deployment {
	labels := map[string]string{"app.kubernetes.io/name": "site", "app.kubernetes.io/instance": owner.GetName()}
	amounts := corev1.ResourceList{"cpu": resource.MustParse("250m"), "memory": resource.MustParse("256Mi")}
	probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromString("http")}}}
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: owner.GetNamespace(), Name: owner.GetName(), Labels: labels}}
	d.Spec.Replicas, d.Spec.Selector, d.Spec.Template.Labels = new(int32(3)), &metav1.LabelSelector{MatchLabels: labels}, labels
	d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "cache", VolumeSource: corev1.VolumeSource{EmptyDir: new(corev1.EmptyDirVolumeSource)}}}
	d.Spec.Template.Spec.Containers = []corev1.Container{{
		Name: "web", Image: "registry.example.com/site:1.2.3", Args: []string{"--port=8080", "--cache=/cache"},
		Env:            []corev1.EnvVar{{Name: "SITE", Value: owner.GetName()}, {Name: "LOG_LEVEL", Value: "info"}, {Name: "REGION", Value: "north"}},
		Ports:          []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
		VolumeMounts:   []corev1.VolumeMount{{Name: "cache", MountPath: "/cache"}},
		Resources:      corev1.ResourceRequirements{Requests: amounts, Limits: amounts},
		ReadinessProbe: probe, LivenessProbe: probe,
	}}
	return d
}

// updateChild sets the few fields that a careful mutate function would. To assign the whole
// spec would undo the server's defaults, and so write each time.
func updateChild(d *appsv1.Deployment) {
	*d.Spec.Replicas, d.Spec.Template.Spec.Containers[0].Image = 3, "registry.example.com/site:1.2.3"
}
