//go:build soak

package soak

import (
	"context"
	"flag"
	"net"
	"net/http"
	"os/signal"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/lease"
	"github.com/reconq/reconq/queue/monitor"
)

const (
	spawnerCommand  = "spawner" // as the first argument, makes the test's binary a spawner
	familyNamespace = "families"
	familyLabel     = "reconq.example.com/family" // the parent's name, on it and on its child
)

// runSpawner runs a controller that gives each parent one child. The server names the
// child, so only the cache stands between it and a duplicate.
func runSpawner(args []string) error {
	flags := flag.NewFlagSet(spawnerCommand, flag.ContinueOnError)
	kubeconfig, leaseName := flags.String("kubeconfig", "", "a file"), flags.String("lease", "", "the Lease's name")
	if err := flags.Parse(args); err != nil {
		return err
	}
	file, err := clientcmd.LoadFromFile(*kubeconfig)
	if err != nil {
		return err
	}
	cfg, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return err
	}
	cfg.QPS = -1
	client, err := informer.NewClient(cfg)
	if err != nil {
		return err
	}
	q := newSpawnerQueue(client)
	leader, err := lease.NewLeader(cfg, lease.Config{
		Namespace: familyNamespace, Name: *leaseName,
		LeaseDuration: 8 * time.Second, RenewDeadline: 5 * time.Second, RetryPeriod: 500 * time.Millisecond,
	}, q)
	if err != nil {
		return err
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	m := monitor.New(monitor.Config{Client: client, Queues: []monitor.Queue{q}, Leader: leader})
	go func() { _ = http.Serve(listener, m) }() // The test notices if this fails.
	klog.InfoS("Serving the monitor", "url", "http://"+listener.Addr().String())

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	return client.Run(ctx, leader)
}

func newSpawnerQueue(client *informer.Client) *queue.Queue[types.NamespacedName] {
	maps := informer.NewFiltered(client, informer.Filter[*corev1.ConfigMap]{Namespace: familyNamespace, LabelSelector: familyLabel})
	parentOf := func(cm *corev1.ConfigMap) []types.NamespacedName {
		return []types.NamespacedName{{Namespace: cm.Namespace, Name: cm.Labels[familyLabel]}}
	}
	families := informer.NewIndex(maps, parentOf)
	q := queue.New("spawner", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		family, err := families.Lookup(key)
		if err != nil || len(family) != 1 || family[0].Name != key.Name {
			return err
		}
		_, err = maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace, GenerateName: key.Name + "-", Labels: family[0].Labels,
		}})
		return err
	}), queue.WithWorkers(4))
	maps.AddEventHandler(handler.Map(q, parentOf))
	return q
}
