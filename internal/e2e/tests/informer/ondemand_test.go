package informer_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/e2e/harness"
	"github.com/reconq/reconq/queue"
)

func TestOnDemandAgreesWithTheServerThroughRacesAndExpiries(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		secrets := informer.NewOnDemand[*corev1.Secret](r.client)
		var seen sync.Map
		q := queue.New("q", queue.WithReconciler(func(ctx context.Context, name string) error {
			secret, err := secrets.Fetch(ctx, r.key(name))
			switch {
			case secret != nil:
				seen.Store(name, string(secret.Data["v"]))
			case err == nil:
				seen.Store(name, "")
			}
			return err
		}), queue.WithWorkers(4))
		var expire atomic.Bool
		r.proxy.Fail(func(req *http.Request) int {
			r.requests.add(req.URL.RequestURI())
			if harness.IsWatch(req) && expire.Swap(false) {
				return http.StatusGone
			}
			return 0
		})
		r.start(q)

		random, truth, theirs := rand.New(rand.NewPCG(1, 2)), map[string]string{}, r.kube.CoreV1().Secrets(r.namespace)
		change := func(name, value string) {
			secret := &corev1.Secret{ObjectMeta: r.meta(name), Data: map[string][]byte{"v": []byte(value)}}
			switch ours := random.IntN(3) == 0; {
			case truth[name] == "" && ours:
				must(secrets.Create(r.ctx, secret))(t)
			case truth[name] == "":
				must(theirs.Create(r.ctx, secret, metav1.CreateOptions{}))(t)
			case random.IntN(2) == 0:
				must(theirs.Update(r.ctx, secret, metav1.UpdateOptions{}))(t)
			case ours:
				check(t, secrets.Delete(r.ctx, secret))
				value = ""
			default:
				check(t, theirs.Delete(r.ctx, name, metav1.DeleteOptions{}))
				value = ""
			}
			truth[name] = value
		}
		var fetched []string
		for round := range 8 {
			fetched = append(fetched, fmt.Sprint("s", round))
			release := func() {}
			if round%3 == 2 {
				release = r.proxy.HoldWatches()
			}
			q.Add(fetched[round]) // Its first read races with the changes.
			for n := range 10 {
				change([]string{fetched[round], fetched[random.IntN(len(fetched))], "unfetched"}[n%3], fmt.Sprint(round, n))
			}
			if round%3 == 2 {
				expire.Store(true)
				r.proxy.CutWatches()
			}
			release()
			r.await("each key has seen its Secret's last state", func() bool {
				return !slices.ContainsFunc(fetched, func(name string) bool {
					value, _ := seen.Load(name)
					return value != truth[name]
				})
			})
		}
		for _, request := range r.requests.all() {
			if strings.HasPrefix(request, "/api/v1/secrets") && (!strings.Contains(request, "watch=") || strings.Contains(request, "sendInitialEvents")) {
				t.Errorf("it listed: %s", request)
			}
		}
		for _, name := range fetched {
			q.Cancel(name)
		}
		r.await("nothing is held", func() bool { return r.client.Snapshot()[0].Objects == 0 })
	})
}
