package monitor

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/reconq/reconq/informer"
)

// A Cluster is what a program runs against another cluster than its own. Its fields are as in [Config].
type Cluster struct {
	Client     *informer.Client
	Queues     []Queue
	Collectors []prometheus.Collector
}

// AddCluster shows c under a name until remove is called. Its series have the added label cluster.
// They are served on /metrics, but are no part of [Monitor.Collect]. It never affects /readyz.
//
// AddCluster fails if the name is empty, is not UTF-8 or is taken, and panics as [New] does. Later calls
// of remove do nothing. Both functions are safe for concurrent use.
func (m *Monitor) AddCluster(name string, c Cluster) (remove func(), err error) {
	if name == "" || !utf8.ValidString(name) {
		return nil, fmt.Errorf("monitor: the cluster's name %q is empty or is not UTF-8", name)
	}
	added := newCluster(name, c)
	registry := prometheus.NewRegistry()
	registry.MustRegister(added)
	mustRegister(registry, c.Collectors)
	added.labelled = prometheus.WrapCollectorWith(prometheus.Labels{"cluster": name}, registry)

	m.others.mu.Lock()
	defer m.others.mu.Unlock()
	if m.others.byName[name] != nil {
		return nil, fmt.Errorf("monitor: another cluster is named %q", name)
	}
	m.others.byName[name] = added
	return sync.OnceFunc(func() {
		m.others.mu.Lock()
		defer m.others.mu.Unlock()
		delete(m.others.byName, name)
	}), nil
}

// A cluster is one client and the queues that it feeds. It is a prometheus.Collector of their series.
type cluster struct {
	name        string           // empty for the program's own
	client      *informer.Client // may be nil
	queues      queueList
	watchErrors tally
	labelled    prometheus.Collector // nil for the program's own
}

func newCluster(name string, c Cluster) *cluster {
	made := &cluster{name: name, client: c.Client}
	for i, q := range c.Queues {
		made.queues.add(q, fmt.Sprintf("Config.Queues[%d]", i))
	}
	return made
}

func (c *cluster) synced() bool { return c.client == nil || c.client.HasSynced() }

func (c *cluster) informers() []informer.Status {
	if c.client == nil {
		return nil
	}
	return c.client.Snapshot()
}

// A clusterSet holds the clusters of AddCluster, and collects their series.
type clusterSet struct {
	mu     sync.Mutex
	byName map[string]*cluster
}

// all returns the clusters in the order of their names.
func (s *clusterSet) all() (clusters []*cluster) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.byName)) {
		clusters = append(clusters, s.byName[name])
	}
	return clusters
}

// Describe describes nothing, because a registry refuses a collector that describes the Monitor's series
// with one more label.
func (*clusterSet) Describe(chan<- *prometheus.Desc) {}

func (s *clusterSet) Collect(out chan<- prometheus.Metric) {
	for _, c := range s.all() {
		c.labelled.Collect(out)
	}
}
