package harness_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/internal/e2e/harness"
)

func configMaps(cfg *rest.Config) typedcorev1.ConfigMapInterface {
	return typedcorev1.NewForConfigOrDie(cfg).ConfigMaps("default")
}

func create(t *testing.T, s *harness.Server) *corev1.ConfigMap {
	t.Helper()
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "cm-"}}
	cm, err := configMaps(s.Config()).Create(t.Context(), cm, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return cm
}

func newProxy(t *testing.T, s *harness.Server) *harness.Proxy {
	t.Helper()
	p, err := harness.NewProxy(s.Config())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func TestLaunchFailsWithoutBinaries(t *testing.T) {
	t.Setenv("KUBEBUILDER_ASSETS", "")
	if _, err := harness.Launch(harness.Listing); err == nil || !strings.Contains(err.Error(), "make e2e") {
		t.Fatalf("got %v, want an error that says what to do", err)
	}
}

func TestTheModeDecidesWhetherInformersList(t *testing.T) {
	harness.EachMode(t, func(t *testing.T, s *harness.Server) {
		p := newProxy(t, s)
		var listed atomic.Bool
		p.Fail(func(r *http.Request) int {
			if !harness.IsWatch(r) {
				listed.Store(true)
			}
			return 0
		})
		lw := cache.NewListWatchFromClient(typedcorev1.NewForConfigOrDie(p.Config()).RESTClient(), "configmaps", "", fields.Everything())
		informer := cache.NewSharedInformer(lw, &corev1.ConfigMap{}, 0)
		go informer.RunWithContext(t.Context())
		cache.WaitForCacheSync(t.Context().Done(), informer.HasSynced)
		want := strings.HasSuffix(t.Name(), string(harness.Listing)) || !harness.AtLeast(t, harness.StreamsSince)
		if listed.Load() != want {
			t.Errorf("listed: %v, want %v", listed.Load(), want)
		}
	})
}

func TestDataAndAccountsSurviveARestart(t *testing.T) {
	s := harness.Start(t, harness.Listing)
	cm := create(t, s)
	s.Kubectl(t, "create", "serviceaccount", "nobody")
	nobody := s.Account(t, "default", "nobody")

	s.Kill(t)
	if _, err := configMaps(s.Config()).Get(t.Context(), cm.Name, metav1.GetOptions{}); err == nil {
		t.Fatal("a killed server answered")
	}
	s.Restart(t)
	if _, err := configMaps(s.Config()).Get(t.Context(), cm.Name, metav1.GetOptions{}); err != nil {
		t.Error(err)
	}
	if _, err := configMaps(nobody).Get(t.Context(), cm.Name, metav1.GetOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("an account with no rights got %v, want Forbidden", err)
	}
}

func TestTheProxyMisbehavesOnRequest(t *testing.T) {
	const lag = 300 * time.Millisecond
	s := harness.Start(t, harness.Listing)
	watchThrough := func(t *testing.T) (*harness.Proxy, <-chan watch.Event) {
		t.Helper()
		p := newProxy(t, s)
		w, err := configMaps(p.Config()).Watch(t.Context(), metav1.ListOptions{ResourceVersion: create(t, s).ResourceVersion})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(w.Stop)
		return p, w.ResultChan()
	}

	for name, stall := range map[string]func(*harness.Proxy){
		"a delay":     func(p *harness.Proxy) { p.DelayWatches(lag) },
		"a hold":      func(p *harness.Proxy) { time.AfterFunc(lag, p.HoldWatches()) },
		"a partition": func(p *harness.Proxy) { time.AfterFunc(lag, p.Partition()) },
	} {
		t.Run(name+" makes events late", func(t *testing.T) {
			p, events := watchThrough(t)
			start := time.Now()
			stall(p)
			create(t, s)
			if e := <-events; e.Type != watch.Added || time.Since(start) < lag {
				t.Errorf("got %q after %v, want an add after %v", e.Type, time.Since(start), lag)
			}
		})
	}
	t.Run("a cut drops held events", func(t *testing.T) {
		p, events := watchThrough(t)
		defer p.HoldWatches()()
		create(t, s)
		p.CutWatches()
		for e := range events {
			if e.Type != watch.Error {
				t.Errorf("got %q", e.Type)
			}
		}
	})
	t.Run("requests hang in a partition", func(t *testing.T) {
		p := newProxy(t, s)
		defer p.Partition()()
		ctx, cancel := context.WithTimeout(t.Context(), lag)
		defer cancel()
		if _, err := configMaps(p.Config()).List(ctx, metav1.ListOptions{}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want a timeout", err)
		}
	})
	t.Run("requests fail with the chosen status", func(t *testing.T) {
		p := newProxy(t, s)
		p.Fail(func(*http.Request) int { return http.StatusTooManyRequests })
		if _, err := configMaps(p.Config()).List(t.Context(), metav1.ListOptions{}); !apierrors.IsTooManyRequests(err) {
			t.Errorf("got %v, want 429", err)
		}
	})
}
