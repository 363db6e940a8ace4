//go:build soak

package soak

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// A replica is a controller's process, or a succession of them, behind a proxy of its own.
type replica struct {
	t        *testing.T
	name     string
	command  []string // less the flag -kubeconfig
	proxy    *harness.Proxy
	failures sync.Map // from a status to the share of requests that get it

	process *harness.Process // nil while it is down
	monitor string           // its URL
}

func newReplica(t *testing.T, name string, account *rest.Config, command ...string) *replica {
	proxy, err := harness.NewProxy(account)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(proxy.Close)
	r := &replica{t: t, name: name, command: command, proxy: proxy}
	proxy.Fail(r.failure)
	r.start()
	return r
}

func (r *replica) failure(req *http.Request) int {
	for status, share := range r.failures.Range {
		possible := status != http.StatusConflict || req.Method != http.MethodGet
		if possible && rand.Float64() < share.(float64) {
			return status.(int)
		}
	}
	return 0
}

// start does nothing if the replica is up.
func (r *replica) start() {
	if r.process != nil {
		return
	}
	args := slices.Concat(r.command[1:], []string{"-kubeconfig", harness.Kubeconfig(r.t, r.proxy.Config())})
	r.process = harness.Run(r.t, r.command[0], args...)
	r.process.WaitForLog("Serving the monitor")
	r.monitor = regexp.MustCompile(`url="(.*?)"`).FindStringSubmatch(r.process.Log())[1]
}

func (r *replica) stop() { r.end((*harness.Process).Stop) }
func (r *replica) kill() { r.end((*harness.Process).Kill) }

func (r *replica) end(how func(*harness.Process)) {
	if r.process == nil {
		return
	}
	how(r.process)
	if strings.Contains(strings.ToLower(r.process.Log()), "panic") {
		r.t.Errorf("the %s logged a panic", r.name)
	}
	r.process = nil
}

func (r *replica) leads() error {
	if r.process == nil || r.scrape().sum("leader_election_master_status") == 0 {
		return errors.New("it does not lead")
	}
	return nil
}

// caches checks that the informers are well, and hold so many ConfigMaps.
func (r *replica) caches(configMaps int) error {
	m := r.scrape()
	if m.sum("reconq_informer_healthy") != 2 || m.sum("reconq_informer_synced") != 2 {
		return fmt.Errorf("an informer of the %s is failing", r.name)
	}
	if got := int(m.sum(`reconq_informer_objects{resource="configmaps"}`)); got != configMaps {
		return fmt.Errorf("the %s caches %d ConfigMaps, and the cluster has %d", r.name, got, configMaps)
	}
	return nil
}

func (r *replica) holdsNoKey() error {
	if n := r.scrape().sum("reconq_queue_keys"); n > 0 {
		return fmt.Errorf("it holds %v", n)
	}
	return nil
}
