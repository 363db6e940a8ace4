package informer_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/reconq/reconq/informer"
)

func TestAWriteThatLiesWhollyAcrossTheStatusIsAnError(t *testing.T) {
	r := anyMode(t)
	deployments := informer.NewWriter[*appsv1.Deployment](r.client)
	d := must(deployments.Create(r.ctx, r.deployment("a")))(t)
	status, spec := d.DeepCopy(), d.DeepCopy()
	status.Status.Replicas, spec.Spec.Paused = 1, true
	says(t, errorOf(deployments.Update(r.ctx, status)), "drop the change to the status")
	says(t, errorOf(deployments.Patch(r.ctx, d, types.MergePatchType, []byte(`{"status": {"replicas": 1}}`))), "drop the change to the status")
	says(t, errorOf(deployments.Apply(r.ctx, appsv1ac.Deployment("a", r.namespace).WithStatus(appsv1ac.DeploymentStatus().WithReplicas(1)), "me")), "drop the change to the status")
	says(t, errorOf(deployments.UpdateStatus(r.ctx, spec)), "drop the change to the spec")
	equal(t, "the status", must(deployments.UpdateStatus(r.ctx, status))(t).Status.Replicas, int32(1))
}

// A Lamp is a Widget whose CRD makes true the default of "on".
type Lamp struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		On   bool `json:"on,omitempty"`
		Size int  `json:"size,omitempty"`
	} `json:"spec"`
}

func (l *Lamp) DeepCopyObject() runtime.Object {
	c := *l
	l.DeepCopyInto(&c.ObjectMeta)
	return &c
}

func TestAnOmittedFalseIsNeverTurnedTrueInSilence(t *testing.T) {
	r := anyMode(t)
	r.installWidgetsAs(apiextv1.NamespaceScoped, apiextv1.JSONSchemaProps{Type: "object", Properties: map[string]apiextv1.JSONSchemaProps{
		"spec": {Type: "object", Properties: map[string]apiextv1.JSONSchemaProps{
			"on": {Type: "boolean", Default: &apiextv1.JSON{Raw: []byte("true")}}, "size": {Type: "integer"},
		}},
	}})
	r.putWidget("on", "{}")
	r.putWidget("off", `{"on": false}`)
	lamps := widgetsAs[*Lamp](r)
	says(t, errorOf(lamps.Modify(r.ctx, awaitWidget(r, lamps, "on"), func(l *Lamp) { l.Spec.On = false })), "make that field a pointer")

	off := awaitWidget(r, lamps, "off")
	off.Spec.Size = 1
	must(lamps.Update(r.ctx, off))(t)
	equal(t, "the spec", r.stored("off", "spec"), `{"on":false,"size":1}`)
}

func TestARefusalKeepsTheServersReasonAndNoValue(t *testing.T) {
	const password = "hunter2hunter2"
	r := anyMode(t)
	refused := func(err error, reason string) {
		t.Helper()
		says(t, err, reason)
		if text := fmt.Sprint(err); strings.Contains(text, password) || len(text) > 1024 {
			t.Errorf("the error quotes the object, or does not fit an Event: %s", text)
		}
	}
	pod := r.pod("a", "")
	pod.Spec.RestartPolicy, pod.Spec.Containers[0].Env = corev1.RestartPolicyNever, []corev1.EnvVar{{Name: "PASSWORD", Value: password}}

	jobs := informer.NewWriter[*batchv1.Job](r.client)
	job := must(jobs.Create(r.ctx, &batchv1.Job{ObjectMeta: r.meta("a"), Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: pod.Spec}}}))(t)
	refused(errorOf(jobs.Modify(r.ctx, job, func(j *batchv1.Job) { j.Spec.Template.Spec.Containers[0].Image = "app:2" })), "field is immutable")
	job.Spec.Template.Spec.Containers[0].Image = "app:2"
	refused(errorOf(kubernetes.NewForConfigOrDie(r.client.Config()).BatchV1().Jobs(r.namespace).Update(r.ctx, job, metav1.UpdateOptions{})), "field is immutable")

	pods := informer.NewWriter[*corev1.Pod](r.client)
	pod = must(pods.Create(r.ctx, pod))(t)
	refused(errorOf(pods.Modify(r.ctx, pod, func(p *corev1.Pod) { p.Spec.Containers[0].Env[0].Value += "2" })), "pod updates may not change fields")

	secrets := informer.NewWriter[*corev1.Secret](r.client)
	secret := must(secrets.Create(r.ctx, &corev1.Secret{ObjectMeta: r.meta("a"), Immutable: new(true)}))(t)
	secret.StringData = map[string]string{"password": password}
	refused(errorOf(secrets.Update(r.ctx, secret)), "field is immutable")

	check(t, r.kube.CoreV1().Namespaces().Delete(r.ctx, r.namespace, metav1.DeleteOptions{}))
	var err error
	r.await("the namespace refuses a create", func() bool {
		_, err = secrets.Create(r.ctx, &corev1.Secret{ObjectMeta: r.meta("b"), StringData: secret.StringData}, informer.DryRun())
		return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
	})
	refused(err, "because it is being terminated")
}

func TestABindingIsCreatedAndADeletedCollectionLeavesTheCache(t *testing.T) {
	r := anyMode(t)
	pods := watch[*corev1.Pod](r)
	r.start()
	defer r.proxy.HoldWatches()()
	must(pods.Create(r.ctx, r.pod("bound", "")))(t)
	must(pods.Create(r.ctx, r.pod("pending", "")))(t)
	must(informer.NewWriter[*corev1.Binding](r.client).Create(r.ctx, &corev1.Binding{ObjectMeta: r.meta("bound"), Target: corev1.ObjectReference{Name: "node"}}))(t)

	check(t, kubernetes.NewForConfigOrDie(r.client.Config()).CoreV1().Pods(r.namespace).DeleteCollection(r.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	left := must(pods.List("", nil))(t)
	equal(t, "the Pod that waits for its kubelet", []any{len(left), left[0].Name, left[0].DeletionTimestamp != nil}, []any{1, "bound", true})
}
