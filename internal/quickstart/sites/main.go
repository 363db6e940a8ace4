// Sites is the operator of docs/operators.md. It runs a Deployment for each Site.
package main

import (
	"cmp"
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

func main() { reconq.Main("sites", setup, informer.WithScheme(newScheme())) }

func setup(app *reconq.App) error {
	sites := informer.New[*Site](app.Client)
	secrets := informer.NewOnDemand[*corev1.Secret](app.Client)
	deployments := informer.NewChildren[*appsv1.Deployment](app.Client, "sites")
	q := queue.New("sites", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		site, err := sites.Get(key)
		if site == nil {
			return err // nil if it was deleted: the garbage collector takes its Deployment
		}
		d := deploymentFor(site)
		if err = addSecret(ctx, secrets, site, &d.Spec.Template); err == nil {
			d, err = deployments.Ensure(ctx, site, d) // creates, repairs and subscribes
		}
		ready := site.Status.Ready
		if err != nil {
			app.Events.Eventf(site, nil, corev1.EventTypeWarning, "NotDeployed", "Deploy", "%v", err)
		} else {
			ready, err = d.Status.ReadyReplicas, awaitRollout(d)
		}
		_, statusErr := sites.ModifyStatus(ctx, site, func(s *Site) {
			s.Status.Ready, s.Status.ObservedGeneration = ready, s.Generation
			reconq.SetReady(&s.Status.Conditions, s.Generation, err)
		})
		return errors.Join(err, statusErr)
	}))
	sites.AddEventHandler(handler.ObjectHandler(q.AddObject))
	app.Add(q)
	return nil
}

// addSecret gives the Pods the Site's Secret, if it names one. A change to the Secret runs the key again.
func addSecret(ctx context.Context, secrets *informer.OnDemand[*corev1.Secret], site *Site, pod *corev1.PodTemplateSpec) error {
	name := site.Spec.Secret
	if name == "" {
		return nil
	}
	secret, err := secrets.Fetch(ctx, types.NamespacedName{Namespace: site.Namespace, Name: name})
	if secret == nil {
		return cmp.Or(err, queue.Waiting("SecretMissing", "the Secret %s does not exist", name))
	}
	ref := &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}
	pod.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: ref}}
	pod.Annotations = map[string]string{"example.com/secret-version": secret.ResourceVersion} // A new one restarts the Pods.
	return nil
}

// awaitRollout returns nil once all the Pods are new and available. A change to the Deployment runs the key again.
func awaitRollout(d *appsv1.Deployment) error {
	want, s := *d.Spec.Replicas, d.Status
	if s.ObservedGeneration < d.Generation || s.Replicas != want || s.UpdatedReplicas != want || s.AvailableReplicas != want {
		return queue.Waiting("RollingOut", "the Deployment has not rolled out")
	}
	return nil
}

func deploymentFor(site *Site) *appsv1.Deployment {
	labels := map[string]string{"example.com/site": site.Name}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: site.Name},
		Spec: appsv1.DeploymentSpec{
			Replicas: &site.Spec.Replicas,
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: site.Spec.Image}}},
			},
		},
	}
}
