package monitor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/monitor"
)

func Example() {
	q := queue.New("web", queue.WithReconciler(func(context.Context, string) error { return nil }))
	m := monitor.New(monitor.Config{Queues: []monitor.Queue{q}})
	q.Add("shop/cart")
	q.Add("blog/home")

	// A controller serves m with an http.Server, beside Client.Run.
	get := func(target string) string {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, target, nil)
		r.RemoteAddr = "127.0.0.1:50000" // By default, the page answers only loopback peers.
		m.ServeHTTP(w, r)
		return w.Body.String()
	}

	fmt.Print(get("/readyz"))
	for line := range strings.Lines(get("/metrics")) {
		if strings.HasPrefix(line, "workqueue_depth") {
			fmt.Print(line)
		}
	}
	var page struct{ Queues []queue.Snapshot }
	if err := json.Unmarshal([]byte(get("/debug/queues?format=json&key=shop")), &page); err != nil {
		log.Fatal(err)
	}
	for _, k := range page.Queues[0].Keys {
		fmt.Println(k.Key, "is", k.State, "because of", k.Causes)
	}
	// Output:
	// ok
	// workqueue_depth{name="web"} 2
	// shop/cart is ready because of [add]
}

// A Monitor can join a registry that the program already serves.
func ExampleMonitor_Collect() {
	q := queue.New("web", queue.WithReconciler(func(context.Context, string) error { return nil }))
	registry := prometheus.NewRegistry()
	registry.MustRegister(monitor.New(monitor.Config{Queues: []monitor.Queue{q}}))
	q.Add("shop/cart")

	families, err := registry.Gather()
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range families {
		if f.GetName() == "workqueue_adds_total" {
			fmt.Println(f.GetName(), f.GetMetric()[0].GetCounter().GetValue())
		}
	}
	// Output:
	// workqueue_adds_total 1
}

// A queue that comes and goes, such as one for each tenant, is shown while it lasts.
func ExampleMonitor_AddQueue() {
	m := monitor.New(monitor.Config{})
	q := queue.New("tenant-a", queue.WithReconciler(func(context.Context, string) error { return nil }))

	remove := m.AddQueue(q)
	fmt.Println(testutil.CollectAndCount(m, "workqueue_depth"), "shown")
	remove()
	fmt.Println(testutil.CollectAndCount(m, "workqueue_depth"), "shown")
	// Output:
	// 1 shown
	// 0 shown
}
