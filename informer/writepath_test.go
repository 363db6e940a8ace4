package informer_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/run"
)

// The server has made the change before it gives one of these replies, except with a 404, where the
// object is gone, and with a 409.
var replies = []string{"object", "Scale", "Status", "404", "409", "none"}

// learned returns what the cache and the run know after a verb, for each of the replies in turn.
//
// The cache shows the "old" object, the "new" one, or none ("gone"). It is "stale" if it shows the old
// one and knows that to be out of date. The run has been told of its "own" write, of a write that may
// also stand for others' changes ("wrote"), of a delete ("deleted"), or of nothing ("-").
func learned(verb string) string {
	switch {
	case strings.HasSuffix(verb, "create"):
		return "new own | new own | new wrote | old - | old - | old -"
	case removes(verb):
		return "gone deleted | gone deleted | gone deleted | gone - | stale - | old -"
	}
	return "new own | new own | new wrote | stale - | stale - | old -"
}

func removes(verb string) bool {
	return strings.HasSuffix(verb, "delete") || strings.HasSuffix(verb, "evict")
}

// A subject is one Deployment, and the two ways of writing it.
type subject struct {
	writer *informer.Informer[*appsv1.Deployment]
	config typedappsv1.AppsV1Interface
	stored *appsv1.Deployment
}

func (s subject) client() typedappsv1.DeploymentInterface { return s.config.Deployments("ns") }

func (s subject) scaled() *appsv1.Deployment {
	d := s.stored.DeepCopy()
	d.Spec.Replicas = new(int32(3))
	return d
}

func (s subject) scale() *autoscalingv1.Scale {
	return &autoscalingv1.Scale{ObjectMeta: s.stored.ObjectMeta, Spec: autoscalingv1.ScaleSpec{Replicas: 3}}
}

func (s subject) patch() []byte {
	return fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q}, "spec": {"replicas": 3}}`, s.stored.ResourceVersion)
}

func (s subject) applied() *appsv1ac.DeploymentApplyConfiguration {
	return appsv1ac.Deployment("web", "ns").WithResourceVersion(s.stored.ResourceVersion).WithSpec(appsv1ac.DeploymentSpec().WithReplicas(3))
}

func (s subject) ifUnchanged() *metav1.DeleteOptions {
	return &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &s.stored.ResourceVersion}}
}

var writeVerbs = map[string]func(context.Context, subject) error{
	"Writer create": func(ctx context.Context, s subject) error {
		return errorOf(s.writer.Create(ctx, webDeploymentIn("ns")))
	},
	"Config create": func(ctx context.Context, s subject) error {
		return errorOf(s.client().Create(ctx, webDeploymentIn("ns"), metav1.CreateOptions{}))
	},
	"Writer update": func(ctx context.Context, s subject) error { return errorOf(s.writer.Update(ctx, s.scaled())) },
	"Config update": func(ctx context.Context, s subject) error {
		return errorOf(s.client().Update(ctx, s.scaled(), metav1.UpdateOptions{}))
	},
	"Writer modify": func(ctx context.Context, s subject) error {
		return errorOf(s.writer.Modify(ctx, s.stored, func(d *appsv1.Deployment) { d.Spec = s.scaled().Spec }))
	},
	"Writer patch": func(ctx context.Context, s subject) error {
		return errorOf(s.writer.Patch(ctx, s.stored, types.MergePatchType, s.patch()))
	},
	"Config patch": func(ctx context.Context, s subject) error {
		return errorOf(s.client().Patch(ctx, "web", types.MergePatchType, s.patch(), metav1.PatchOptions{}))
	},
	"Writer apply": func(ctx context.Context, s subject) error { return errorOf(s.writer.Apply(ctx, s.applied(), "me")) },
	"Config apply": func(ctx context.Context, s subject) error {
		return errorOf(s.client().Apply(ctx, s.applied(), metav1.ApplyOptions{FieldManager: "me"}))
	},
	"Writer patch scale": func(ctx context.Context, s subject) error {
		return errorOf(s.writer.Patch(ctx, s.stored, types.MergePatchType, s.patch(), informer.Subresource("scale")))
	},
	"Config patch scale": func(ctx context.Context, s subject) error {
		return errorOf(s.client().Patch(ctx, "web", types.MergePatchType, s.patch(), metav1.PatchOptions{}, "scale"))
	},
	"Writer update scale": func(ctx context.Context, s subject) error {
		return s.writer.UpdateSubresource(ctx, s.stored, "scale", s.scale())
	},
	"Config update scale": func(ctx context.Context, s subject) error {
		return errorOf(s.client().UpdateScale(ctx, "web", s.scale(), metav1.UpdateOptions{}))
	},
	"Writer delete": func(ctx context.Context, s subject) error {
		return s.writer.Delete(ctx, s.stored, informer.IfUnchanged())
	},
	"Config delete": func(ctx context.Context, s subject) error { return s.client().Delete(ctx, "web", *s.ifUnchanged()) },
	"Writer evict": func(ctx context.Context, s subject) error {
		return s.writer.Evict(ctx, s.stored, informer.IfUnchanged())
	},
	"Config evict": func(ctx context.Context, s subject) error {
		body := must(json.Marshal(policyv1.Eviction{DeleteOptions: s.ifUnchanged()}))
		return s.config.RESTClient().Post().Namespace("ns").Resource("deployments").Name("web").SubResource("eviction").Body(body).Do(ctx).Error()
	},
}

func webDeploymentIn(namespace string) *appsv1.Deployment {
	d := webDeployment()
	d.Namespace = namespace
	return d
}

// A runRecord stands for a queue, and keeps what a run is told of its writes.
type runRecord struct {
	run.Record
	begun  types.UID
	told   string
	locals sync.Map
}

func (r *runRecord) Locals() *sync.Map { return &r.locals }

func (r *runRecord) BeginWrite(target run.Change) (bool, func()) {
	r.begun = target.UID
	return false, func() {}
}

func (r *runRecord) Wrote(w run.Write) {
	switch {
	case w.Deleted:
		r.told = "deleted"
	case w.Alone:
		r.told = "own"
	default:
		r.told = "wrote"
	}
}

// answerWrites makes the change that a verb asks for, and then answers each write with the reply.
func answerWrites(w *world, s subject, verb, reply string) {
	live, changed := w.kube.AppsV1().Deployments("ns"), s.stored.DeepCopy()
	switch {
	case reply == "409":
	case reply == "404" || removes(verb):
		w.ok(live.Delete(w.Context(), "web", metav1.DeleteOptions{}))
	default:
		changed = must(live.Update(w.Context(), s.scaled(), metav1.UpdateOptions{}))
	}
	changed.APIVersion, changed.Kind = "apps/v1", "Deployment"
	status := func(s metav1.Status) metav1.Status {
		s.APIVersion, s.Kind = "v1", "Status"
		return s
	}
	body, code := map[string]any{
		"object": changed,
		"Scale":  autoscalingv1.Scale{TypeMeta: metav1.TypeMeta{APIVersion: "autoscaling/v1", Kind: "Scale"}, ObjectMeta: changed.ObjectMeta},
		"Status": status(metav1.Status{Status: metav1.StatusSuccess}),
		"404":    status(apierrors.NewNotFound(appsv1.Resource("deployments"), "web").Status()),
		"409":    status(apierrors.NewConflict(appsv1.Resource("deployments"), "web", errors.New("modified")).Status()),
	}[reply], http.StatusOK
	if refusal, ok := body.(metav1.Status); ok && refusal.Code != 0 {
		code = int(refusal.Code)
	}
	w.answer(isWrite, func(*http.Request) (*http.Response, error) {
		if body == nil {
			return nil, errors.New("the connection broke")
		}
		return respond(code, runtime.ContentTypeJSON, strings.NewReader(string(must(json.Marshal(body)))))
	})
}

// learnedFrom sends one write behind a held watch, and words what the cache and the run then know.
func learnedFrom(w *world, verb, reply string) string {
	s := subject{stored: w.putDeployment(), writer: watch(w, informer.Filter[*appsv1.Deployment]{}), config: w.clientset("").AppsV1()}
	w.start()
	w.HoldWatches()
	answerWrites(w, s, verb, reply)
	record := &runRecord{told: "-"}
	_ = writeVerbs[verb](context.WithValue(w.Context(), run.RecordKey{}, record), s)
	switch cached := must(s.writer.Get(key("web"))); {
	case cached == nil:
		return "gone " + record.told
	case *cached.Spec.Replicas == 3:
		return "new " + record.told
	}

	// A cache replaces its watch when it is told of the same conflict again after 10 seconds.
	time.Sleep(10 * time.Second)
	w.requests.take()
	_ = writeVerbs[verb](w.Context(), s)
	time.Sleep(time.Second)
	if strings.Contains(w.requests.text(), "watch=true") {
		return "stale " + record.told
	}
	return "old " + record.told
}

func TestWhatTheCacheAndTheRunLearnFromEachVerbAndReply(t *testing.T) {
	for verb := range writeVerbs {
		var row []string
		for _, reply := range replies {
			inOneMode(t, func(w *world) { row = append(row, learnedFrom(w, verb, reply)) })
		}
		if got := strings.Join(row, " | "); got != learned(verb) {
			t.Errorf("%s:\n got %s\nwant %s", verb, got, learned(verb))
		}
	}
}

func TestARunIsToldTheUIDBeforeAnotherClientsWrite(t *testing.T) {
	inOneMode(t, func(w *world) {
		stored, record := w.put("a", "1"), new(runRecord)
		watch(w, filter{})
		w.start()
		ctx := context.WithValue(w.Context(), run.RecordKey{}, record)
		must(w.clientset("").CoreV1().ConfigMaps("ns").Update(ctx, newMap("a", "2"), metav1.UpdateOptions{}))
		w.equal(record.begun, stored.UID)
	})
}
