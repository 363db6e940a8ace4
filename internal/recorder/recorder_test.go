package recorder_test

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/internal/recorder"
)

// losingFirstReply lets the first request land, and fails it a second later.
type losingFirstReply struct {
	next http.RoundTripper
	lost bool
}

func (l *losingFirstReply) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := l.next.RoundTrip(r)
	if l.lost || err != nil {
		return resp, err
	}
	l.lost = true
	time.Sleep(time.Second)
	return nil, errors.Join(resp.Body.Close(), errors.New("the connection was reset"))
}

func TestALostReplyAndRepeatsInFlightLeaveOneEventWithTheWholeCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t)
		cfg := cluster.Config()
		cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return &losingFirstReply{next: next} })
		r, err := recorder.New(t.Context(), cfg, "test", func() *runtime.Scheme { return scheme.Scheme })
		if err != nil {
			t.Fatal(err)
		}
		pod, node := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}
		record := func() { r.Eventf(pod, node, corev1.EventTypeNormal, "Placed", "Place", "it has a node") }
		for range 3 {
			record()
			synctest.Wait()
		}
		r.Stop()
		record()
		synctest.Wait()

		list, err := kubernetes.NewForConfigOrDie(cluster.Config()).EventsV1().Events("default").List(t.Context(), metav1.ListOptions{})
		if err != nil || len(list.Items) != 1 {
			t.Fatalf("got %v and %v, want one Event", list, err)
		}
		if e := list.Items[0]; e.Series == nil || e.Series.Count != 3 || e.Related.Kind != "Node" {
			t.Errorf("the Event has the series %v, and is related to %v", e.Series, e.Related)
		}
	})
}
