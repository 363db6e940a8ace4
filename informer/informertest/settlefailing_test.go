package informertest_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

func texts(errs []error) (all []string) {
	for _, err := range errs {
		all = append(all, err.Error())
	}
	return all
}

func TestSettleFailingReturnsOnlyTheKeysThatKeepFailing(t *testing.T) {
	onBothClocks(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t, informertest.WithObjects(configMap("a"), configMap("b"), configMap("c")))
		cluster.Fail(informertest.Fault{Verb: "create", Name: "a", Times: 4})
		lift := cluster.Fail(informertest.Fault{Verb: "create", Name: "b", Err: syscall.ECONNRESET})
		client := cluster.Client()
		cluster.Run(client, newMirror(client))
		got := texts(cluster.SettleFailing())
		if len(got) != 1 || !strings.Contains(got[0], "key default/b") || !strings.Contains(got[0], "connection reset") {
			t.Errorf("got %q, want only the failure of default/b", got)
		}

		lift()
		lines(t, texts(cluster.SettleFailing()))
	})
}

func TestSettleFailingTriesAKeyAgainAfterOtherWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ready atomic.Bool
		q := queue.New("q", queue.WithReconciler(func(_ context.Context, key string) error {
			switch {
			case key == "slow":
				time.Sleep(time.Minute)
				ready.Store(true)
			case key == "broken":
				return queue.Permanent(errors.New("for good"))
			case key == "later":
				return queue.RetryAfter(errors.New("for a day"), 24*time.Hour)
			case !ready.Load():
				return errors.New("not yet")
			}
			return nil
		}), queue.WithWorkers(2))
		for _, key := range []string{"slow", "waiting", "later", "broken"} {
			q.Add(key)
		}
		cluster := informertest.NewCluster(t)
		cluster.Run(cluster.Client(), q)
		lines(t, texts(cluster.SettleFailing()),
			`queue "q": key broken is failing: for good`, `queue "q": key later is failing: for a day`)
	})
}

func TestSettlingSeesAClientThatTheTestStartedItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t, informertest.WithObjects(configMap("a")))
		lift := cluster.Fail(informertest.Fault{Verb: "create"})
		client := cluster.Client()
		go func() { check(client.Run(t.Context(), newMirror(client))) }()
		if errs := cluster.SettleFailing(); len(errs) != 1 {
			t.Errorf("got %v, want one failing key", errs)
		}

		cluster.TakeWrites()
		lift()
		cluster.Settle()
		lines(t, cluster.TakeWrites(), "create secrets default/a")
	})
}
