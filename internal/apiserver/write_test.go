package apiserver_test

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/apiserver"
)

func TestCreateFillsInWhatTheServerOwns(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		cm := f.add("", func(cm *corev1.ConfigMap) { cm.GenerateName, cm.UID = "web-", "mine" })
		if !strings.HasPrefix(cm.Name, "web-") || len(cm.Name) != 9 || len(cm.UID) != 36 || cm.ResourceVersion == "" || cm.CreationTimestamp.IsZero() {
			t.Errorf("got %+v", cm.ObjectMeta)
		}
		refused(t, 409, errOf(f.maps.Create(t.Context(), configMap(cm.Name), create)))
		refused(t, 422, errOf(f.maps.Create(t.Context(), configMap(""), create)))
		refused(t, 422, errOf(f.maps.Create(t.Context(), configMap("a/b"), create)))
		refused(t, 400, errOf(f.typed.CoreV1().ConfigMaps("other").Create(t.Context(), configMap("a"), create)))
	})
}

func TestUpdateIsConditionalAndANoOpWritesNothing(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		first := f.add("a")
		w := f.watch(metav1.ListOptions{ResourceVersion: first.ResourceVersion})
		equal(t, "after a no-op", must(f.maps.Update(t.Context(), first, update)), first)
		saw(t, w)

		labelled(first)
		second := must(f.maps.Update(t.Context(), first, update))
		saw(t, w, "MODIFIED a")
		refused(t, 409, errOf(f.maps.Update(t.Context(), first, update)))
		second.UID = "another"
		refused(t, 409, errOf(f.maps.Update(t.Context(), second, update)))
		refused(t, 404, errOf(f.maps.Update(t.Context(), configMap("b"), update)))
	})
}

func TestDryRunChangesNothing(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		dry := []string{metav1.DryRunAll}
		a := f.add("a")
		w := f.watch(metav1.ListOptions{ResourceVersion: a.ResourceVersion})
		equal(t, "version", must(f.maps.Create(t.Context(), configMap("b"), metav1.CreateOptions{DryRun: dry})).ResourceVersion, "")
		equal(t, "label", must(f.maps.Update(t.Context(), configMap("a", labelled), metav1.UpdateOptions{DryRun: dry})).Labels["k"], "a")
		check(f.maps.Delete(t.Context(), "a", metav1.DeleteOptions{DryRun: dry}))
		saw(t, w)
		equal(t, "stored", must(f.maps.Get(t.Context(), "a", get)), a)
	})
}

func TestSpecAndStatusAreWrittenApartAndGenerationFollowsTheSpec(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		deployments := f.typed.AppsV1().Deployments(ns)
		state := func(d *appsv1.Deployment) []int {
			return []int{int(d.Generation), int(d.Spec.MinReadySeconds), int(d.Status.Replicas)}
		}
		both := func(n int32) *appsv1.Deployment {
			return &appsv1.Deployment{
				ObjectMeta: metav1.ObjectMeta{Name: "a"},
				Spec:       appsv1.DeploymentSpec{MinReadySeconds: n},
				Status:     appsv1.DeploymentStatus{Replicas: n},
			}
		}
		equal(t, "created", state(must(deployments.Create(t.Context(), both(1), create))), []int{1, 1, 0})
		equal(t, "status written", state(must(deployments.UpdateStatus(t.Context(), both(2), update))), []int{1, 1, 2})
		equal(t, "spec written", state(must(deployments.Update(t.Context(), both(3), update))), []int{2, 3, 2})
	})
}

func TestOnlyApprovalDecidesASigningRequestAndOnlyStatusSignsIt(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		csrs := f.typed.CertificatesV1().CertificateSigningRequests()
		csr := &certv1.CertificateSigningRequest{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
		must(csrs.Create(t.Context(), csr, create))
		approved := []certv1.CertificateSigningRequestCondition{{Type: certv1.CertificateApproved}}

		csr.Spec.SignerName, csr.Status.Conditions = "example.com/other", approved
		equal(t, "spec", must(csrs.Update(t.Context(), csr, update)).Spec.SignerName, "")
		refused(t, 422, errOf(csrs.UpdateStatus(t.Context(), csr, update)))
		csr.Status.Certificate = []byte("signed")
		equal(t, "through approval", must(csrs.UpdateApproval(t.Context(), "a", csr, update)).Status,
			certv1.CertificateSigningRequestStatus{Conditions: approved})
		equal(t, "through status", must(csrs.UpdateStatus(t.Context(), csr, update)).Status, csr.Status)
	})
}

func TestEachKindOfPatchApplies(t *testing.T) {
	serve(t, withWidgets, func(t *testing.T, f *fixture) {
		f.add("a", finalized)
		try := func(kind types.PatchType, text string) (*corev1.ConfigMap, error) {
			return f.maps.Patch(t.Context(), "a", kind, []byte(text), patch)
		}
		const finalizer = `{"metadata":{"finalizers":["example.com/b"]}}`
		equal(t, "strategic", len(must(try(types.StrategicMergePatchType, finalizer)).Finalizers), 2)
		equal(t, "merge", len(must(try(types.MergePatchType, finalizer)).Finalizers), 1)
		equal(t, "JSON", must(try(types.JSONPatchType, `[{"op":"add","path":"/data","value":{"k":"v"}}]`)).Data["k"], "v")

		refused(t, 422, errOf(try(types.JSONPatchType, `[{"op":"test","path":"/data/k","value":"other"}]`)))
		refused(t, 409, errOf(try(types.MergePatchType, `{"metadata":{"resourceVersion":"1"}}`)))
		refused(t, 422, errOf(try(types.MergePatchType, `{"data":7}`)))
		refused(t, 400, errOf(try(types.MergePatchType, `{"metadata":{"name":"b"}}`)))
		refused(t, 400, errOf(try(types.MergePatchType, `{`)))

		doubling := `[{"op":"add","path":"/x","value":["` + strings.Repeat("x", 1<<19) + `"]}` + strings.Repeat(`,{"op":"copy","from":"/x","path":"/x/-"}`, 60) + `]`
		refused(t, 413, errOf(try(types.JSONPatchType, doubling)))

		must(f.widgets.Create(t.Context(), widget("w", ""), create))
		refused(t, 415, errOf(f.widgets.Patch(t.Context(), "w", types.StrategicMergePatchType, []byte(`{}`), patch)))
	})
}

func TestApplyTracksWhoOwnsEachField(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		apply := func(manager, data string, force bool) (*corev1.ConfigMap, error) {
			body := "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: " + data + "}"
			return f.maps.Patch(t.Context(), "a", types.ApplyPatchType, []byte(body), metav1.PatchOptions{FieldManager: manager, Force: &force})
		}
		first := must(apply("one", "{a: x, b: x}", false))
		equal(t, "repeated", must(apply("one", "{a: x, b: x}", false)), first)

		must(f.maps.Patch(t.Context(), "a", types.MergePatchType, []byte(`{"data":{"a":"edited","c":"added"}}`), patch))
		refused(t, 409, errOf(apply("one", "{a: x}", false)))
		equal(t, "forced", must(apply("one", "{a: x}", true)).Data, map[string]string{"a": "x", "c": "added"})
		refused(t, 422, errOf(apply("", "{}", false)))
	})
}

func TestApplyMergesTheFinalizersOfACustomResource(t *testing.T) {
	serve(t, withWidgets, func(t *testing.T, f *fixture) {
		for _, manager := range []string{"one", "two"} {
			config := widget("a", "spec: {"+manager+": 1}")
			config.SetFinalizers([]string{manager})
			must(f.widgets.Apply(t.Context(), "a", config, metav1.ApplyOptions{FieldManager: manager}))
		}
		got := must(f.widgets.Get(t.Context(), "a", get))
		equal(t, "finalizers", got.GetFinalizers(), []string{"one", "two"})
		equal[any](t, "spec", got.Object["spec"], map[string]any{"one": int64(1), "two": int64(1)})
	})
}

func TestInitialObjectsKeepTheirStatusAndAreCopied(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "a", UID: "mine"}, Status: corev1.PodStatus{Phase: corev1.PodRunning}}
	before := pod.DeepCopy()
	serve(t, apiserver.Options{Objects: []runtime.Object{pod}}, func(t *testing.T, f *fixture) {
		got := must(f.typed.CoreV1().Pods(ns).Get(t.Context(), "a", get))
		equal(t, "status", got.Status, pod.Status)
		equal(t, "UID", got.UID, pod.UID)
		equal(t, "the given object", pod, before)
	})
}

func TestBadOptionsAreNamed(t *testing.T) {
	objects := func(objs ...runtime.Object) apiserver.Options { return apiserver.Options{Objects: objs} }
	for want, opts := range map[string]apiserver.Options{
		"already exists": objects(configMap("a"), configMap("a")),
		"is not served":  objects(widget("a", "")),
		"not a pointer":  objects(nil),
		"name or gen":    objects(&corev1.Pod{}),
		"needs a group":  {Resources: []apiserver.Resource{{Plural: "widgets"}}},
		"already served": {Resources: []apiserver.Resource{widgetResource, widgetResource}},
	} {
		if _, err := apiserver.New(opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
