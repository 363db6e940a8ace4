package informer_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/monitor"
)

const mark = "hunter2hunter2"

var encodedMark = base64.StdEncoding.EncodeToString([]byte(mark))

// everyVerb returns a call of each verb on a stored Secret that holds the mark.
func everyVerb(w *world) []func(context.Context) error {
	secrets := informer.NewWriter[*corev1.Secret](w.client)
	dynamic := informer.NewDynamicWriter(w.client, corev1.SchemeGroupVersion.WithResource("secrets"))
	secret := must(secrets.Create(w.Context(), &corev1.Secret{ObjectMeta: newMap("a", "").ObjectMeta, Data: map[string][]byte{"k": []byte(mark)}}))
	u := must(dynamic.GetLive(w.Context(), key("a")))
	other := w.clientset("").CoreV1().Secrets("ns")
	return []func(context.Context) error{
		func(ctx context.Context) error { return errorOf(other.Update(ctx, secret, metav1.UpdateOptions{})) },
		func(ctx context.Context) error {
			return other.Delete(ctx, "a", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
		},
		func(ctx context.Context) error { return errorOf(secrets.GetLive(ctx, key("a"))) },
		func(ctx context.Context) error { return errorOf(secrets.Create(ctx, secret)) },
		func(ctx context.Context) error { return errorOf(secrets.Update(ctx, secret)) },
		func(ctx context.Context) error { return errorOf(dynamic.Update(ctx, u)) },
		func(ctx context.Context) error { return secrets.Delete(ctx, secret) },
		func(ctx context.Context) error {
			return errorOf(secrets.Modify(ctx, secret, func(s *corev1.Secret) { s.StringData = map[string]string{"l": mark} }))
		},
		func(ctx context.Context) error {
			return errorOf(secrets.Apply(ctx, applycorev1.Secret("a", "ns").WithData(secret.Data), "me"))
		},
		// These are malformed, so the client may refuse them itself.
		func(ctx context.Context) error {
			return errorOf(secrets.Patch(ctx, secret, types.ApplyPatchType, []byte("data: *"+mark), informer.FieldManager("me")))
		},
		func(ctx context.Context) error {
			return errorOf(secrets.Patch(ctx, secret, types.JSONPatchType, []byte(`["`+mark+`"]`)))
		},
		func(ctx context.Context) error {
			return errorOf(dynamic.Modify(ctx, u, func(u *unstructured.Unstructured) { u.Object["data"] = json.Number(mark) }))
		},
		func(ctx context.Context) error {
			return errorOf(dynamic.Modify(ctx, u, func(u *unstructured.Unstructured) { u.Object["data"] = []any{mark, math.NaN()} }))
		},
	}
}

// leakyRefusal quotes the mark wherever a server, a webhook or a gateway has room for words.
func leakyRefusal(random *rand.Rand) roundTripper {
	quote := []string{mark, encodedMark}[random.IntN(2)]
	message := fmt.Sprintf([]string{
		`admission webhook "w" denied the request: %s`,
		`Secret "a" is invalid: patch: Invalid value: "{\"data\":\"%s\"}": strict decoding error: unknown field "spec"`,
		`secrets "a" is forbidden: %s`,
		`secrets "a" not found: %s`,
		`Operation cannot be fulfilled on secrets "a": %s`,
	}[random.IntN(5)], quote)
	code := []int{200, 400, 403, 404, 409, 413, 422, 500, 503}[random.IntN(9)]
	status := metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: int32(max(code, 400)), Message: message,
		Details: &metav1.StatusDetails{Name: "a", Causes: []metav1.StatusCause{{Field: "data[k]", Message: message}}},
	}
	contentType, body := "application/json", string(must(json.Marshal(status)))
	if random.IntN(3) == 0 {
		contentType, body = []string{"text/plain", "application/json", "application/vnd.kubernetes.protobuf"}[random.IntN(3)], message
	}
	return func(*http.Request) (*http.Response, error) {
		resp, err := respond(code, contentType, strings.NewReader(body))
		resp.Header.Set("Warning", `299 - "`+quote+`"`)
		return resp, err
	}
}

func TestNoRefusalPutsASecretInAnErrorTheLogOrThePage(t *testing.T) {
	const rounds = 80
	inOneMode(t, func(w *world) {
		verbs, told := everyVerb(w), new(journal)
		q := queue.New("q", queue.WithReconciler(func(ctx context.Context, n int) error {
			time.Sleep(time.Second) // The log has room for one line a second.
			w.answer(func(req *http.Request) bool { return !isDiscovery(req) }, leakyRefusal(rand.New(rand.NewPCG(uint64(n), 0))))
			err := verbs[n%len(verbs)](ctx)
			refusal, _ := errors.AsType[*apierrors.StatusError](err)
			told.add("%+v %s", err, must(json.Marshal(refusal)))
			return err
		}), queue.WithMaxAttempts(1))
		page := httptest.NewRecorder()
		m := monitor.New(monitor.Config{Queues: []monitor.Queue{q}})
		for n := range rounds * len(verbs) {
			q.Add(n)
		}
		w.start(q)
		w.ok(q.WaitIdle(w.Context()))
		request := httptest.NewRequest(http.MethodGet, "/debug/queues?limit=1000", nil)
		request.RemoteAddr = "127.0.0.1:1"
		m.ServeHTTP(page, request)
		for name, text := range map[string]string{"errors": told.text(), "log": w.log.text(), "page": page.Body.String()} {
			if at := max(strings.Index(text, mark), strings.Index(text, encodedMark)); at >= 0 {
				w.Errorf("the %s: %s", name, text[max(at-300, 0):at+len(mark)])
			}
			w.says(text, "withheld", "data[k]")
		}
	})
}

func TestARefusalOfASecretKeepsItsCodeItsPathsAndHarmlessWords(t *testing.T) {
	inOneMode(t, func(w *world) {
		secrets := informer.NewWriter[*corev1.Secret](w.client)
		secret := must(secrets.Create(w.Context(), &corev1.Secret{ObjectMeta: newMap("a", "").ObjectMeta}))
		refuse := func(refusal error) error {
			w.Fail(informertest.Fault{Verb: "delete", Times: 1, Err: refusal})
			return secrets.Delete(w.Context(), secret)
		}
		err := refuse(apierrors.NewInvalid(corev1.SchemeGroupVersion.WithKind("Secret").GroupKind(), "a", field.ErrorList{field.Invalid(field.NewPath("data").Key("k"), mark, "bad")}))
		w.says(err, `Secret "a" is invalid: data[k]: Invalid value: bad`)
		w.equal([]bool{apierrors.IsInvalid(err), apierrors.HasStatusCause(err, metav1.CauseTypeFieldValueInvalid)}, []bool{true, true})

		const noRight = `User "me" cannot delete resource "secrets" in API group "" in the namespace "ns"`
		w.says(refuse(apierrors.NewForbidden(corev1.Resource("secrets"), "a", errors.New(noRight))), noRight)
	})
}

func TestARefusedPatchOfAnyObjectDoesNotQuoteIt(t *testing.T) {
	withWriter(t, func(w *world, maps *informer.Writer[configMap]) {
		cm := w.put("a", mark)
		cause := field.Invalid(field.NewPath("patch"), string(must(json.Marshal(cm))), "cannot unmarshal number")
		w.Fail(informertest.Fault{Verb: "patch", Err: apierrors.NewInvalid(cm.GroupVersionKind().GroupKind(), "", field.ErrorList{cause})})
		err := errorOf(maps.Modify(w.Context(), cm, setValue("2")))
		refusal, _ := errors.AsType[*apierrors.StatusError](err)
		w.says(err, "cannot unmarshal number")
		w.equal(strings.Contains(string(must(json.Marshal(refusal))), mark), false)
	})
}

func TestWebhooksReasonDoesNotLeakASecret(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.answer(func(r *http.Request) bool { return r.Method == http.MethodPost }, func(*http.Request) (*http.Response, error) {
			return respond(403, "application/json", strings.NewReader(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":403,"reason":"hunter2 is weak"}`))
		})
		_, err := informer.NewWriter[*corev1.Secret](w.client).Create(w.Context(), &corev1.Secret{ObjectMeta: newMap("s", "").ObjectMeta})
		w.equal(apierrors.IsForbidden(err), true)
		w.equal(strings.Contains(fmt.Sprint(err, apierrors.ReasonForError(err)), "hunter2"), false)
	})
}

// markedTemplate returns a Pod template whose environment holds the mark, among characters that end a value.
func markedTemplate(random *rand.Rand) corev1.PodTemplateSpec {
	noise := func() string { return []string{"", `"`, `\`, ": ", "}", `"]: `, "\n", "("}[random.IntN(8)] }
	env := []corev1.EnvVar{{Name: "PASSWORD", Value: noise() + noise() + mark + noise()}}
	return corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "a", Env: env}}}}
}

// quotingRefusal is the server's refusal of a template, in one of the forms in which a server quotes it.
func quotingRefusal(random *rand.Rand, template corev1.PodTemplateSpec) error {
	const reason = "field is immutable"
	path, value := field.NewPath("spec", "template"), template.Spec.Containers[0].Env[0].Value
	causes := field.ErrorList{
		field.Invalid(path, template, reason),
		field.Invalid(path, value, reason),
		field.Forbidden(path, reason+"\n-\t"+value),
		field.Invalid(path, field.OmitValueType{}, fmt.Sprintf("%#v: %s", template, reason)), // as before Kubernetes 1.34
	}
	causes = field.ErrorList{causes[random.IntN(len(causes))], field.Duplicate(path, value), field.NotSupported(path, value, []string{"a"})}
	return apierrors.NewInvalid(schema.GroupKind{Kind: "Kind"}, "a", causes[:1+random.IntN(len(causes))])
}

// writesOf returns each way of storing a new object, or a change to a stored one. edit makes the change.
func writesOf[T informer.Object](w *world, owner informer.Object, blank T, edit func(T)) []func(context.Context) error {
	writer, children := informer.NewWriter[T](w.client), informer.NewChildren[T](w.client, "tests")
	blank.SetNamespace("ns")
	blank.SetName("a")
	stored := must(writer.Create(w.Context(), blank))
	edited := func(obj T, name string) T {
		obj = obj.DeepCopyObject().(T)
		obj.SetName(name)
		edit(obj)
		return obj
	}
	return []func(context.Context) error{
		func(ctx context.Context) error { return errorOf(writer.Create(ctx, edited(blank, "b"))) },
		func(ctx context.Context) error { return errorOf(writer.Update(ctx, edited(stored, "a"))) },
		func(ctx context.Context) error { return errorOf(writer.Modify(ctx, stored, edit)) },
		func(ctx context.Context) error { return errorOf(children.Ensure(ctx, owner, edited(blank, "b"))) },
	}
}

func TestNoRefusalOfAnyKindQuotesAValueOrHidesTheReason(t *testing.T) {
	const rounds = 10
	inOneMode(t, func(w *world) {
		w.install(true)
		owner, told := w.put("owner", ""), new(journal)
		var template corev1.PodTemplateSpec
		value := func() string { return template.Spec.Containers[0].Env[0].Value }
		writes := slices.Concat(
			writesOf(w, owner, new(batchv1.Job), func(j *batchv1.Job) { j.Spec.Template = template }),
			writesOf(w, owner, new(corev1.Pod), func(p *corev1.Pod) { p.Spec = template.Spec }),
			writesOf(w, owner, new(corev1.ConfigMap), func(cm configMap) { cm.Data = map[string]string{"k": value()} }),
			writesOf(w, owner, new(Widget), func(x *Widget) { x.Spec.Parts = []Part{{Name: value()}} }),
		)
		jobs := w.clientset("").BatchV1().Jobs("ns")
		writes = append(writes, func(ctx context.Context) error {
			return errorOf(jobs.Create(ctx, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "b"}, Spec: batchv1.JobSpec{Template: template}}, metav1.CreateOptions{}))
		})
		q := queue.New("q", queue.WithReconciler(func(ctx context.Context, n int) error {
			time.Sleep(time.Second) // The log has room for one line a second.
			random := rand.New(rand.NewPCG(uint64(n), 1))
			template = markedTemplate(random)
			status := quotingRefusal(random, template).(*apierrors.StatusError).ErrStatus //nolint:errorlint // It is not wrapped.
			status.APIVersion, status.Kind = "v1", "Status"
			w.answer(isWrite, func(*http.Request) (*http.Response, error) {
				return respond(http.StatusUnprocessableEntity, "application/json", bytes.NewReader(must(json.Marshal(status))))
			})
			err := writes[n%len(writes)](ctx)
			w.says(err, "spec.template", "field is immutable")
			refusal, _ := errors.AsType[*apierrors.StatusError](err)
			told.add("%+v %s", err, must(json.Marshal(refusal)))
			return err
		}), queue.WithMaxAttempts(1), queue.WithWorkers(1))
		for n := range rounds * len(writes) {
			q.Add(n)
		}
		w.start(q)
		w.ok(q.WaitIdle(w.Context()))
		for name, text := range map[string]string{"errors": told.text(), "log": w.log.text()} {
			if at := strings.Index(text, mark); at >= 0 {
				w.Errorf("the %s: %s", name, text[max(at-300, 0):at+len(mark)])
			}
			w.says(text, "field is immutable")
		}
	})
}
