//go:build soak

package soak

import (
	"flag"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/reconq/reconq/internal/e2e/harness"
)

var (
	duration = flag.Duration("duration", 5*time.Minute, "how long to go on starting rounds")
	seed     = flag.Uint64("seed", 0, "seed of the changes and faults; 0 picks one")
)

// A soak is the whole cast. Only the test's goroutine uses it.
type soak struct {
	t      *testing.T
	rand   *rand.Rand
	server *harness.Server
	admin  kubernetes.Interface
	user   *user

	// The veteran is never killed, since a new process would have no leak to show.
	veteran, mortal *replica
}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == spawnerCommand {
		if err := runSpawner(os.Args[2:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	flag.Parse()
	if *seed == 0 {
		*seed = 1 + rand.Uint64N(1e6)
	}
	m.Run()
}

// startServer starts a server in the mode that the seed picks.
func startServer(t *testing.T) *harness.Server {
	mode := []harness.Mode{harness.Listing, harness.Streaming}[*seed%2]
	t.Logf("seed %d, for %v, on a %s server", *seed, *duration, mode)
	return harness.Start(t, mode)
}

func TestReplicasConvergeAfterEveryFaultAndDoNotGrow(t *testing.T) {
	t.Parallel()
	s := newSoak(t)
	end := time.Now().Add(*duration)

	s.round(cutWatches, serverErrors, conflicts) // fills pools and lazy tables
	before := s.restAndMeasure()

	// Dealing from a deck brings every fault up before any comes twice.
	var deck []disturbance
	dealt := map[string]int{}
	for time.Now().Before(end) {
		if len(deck) == 0 {
			deck = slices.Clone(disturbances)
			s.rand.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		n := min(1+s.rand.IntN(3), len(deck))
		s.round(deck[:n]...)
		for _, d := range deck[:n] {
			dealt[d.name]++
		}
		deck = deck[n:]
	}
	t.Logf("%d changes to %d names; faults: %v", s.user.changes, s.user.named, dealt)

	// No replica at rest needs more than a leader does.
	s.rest()
	s.mortal.footprint().checkAgainst(t, before, s.mortal.name)
	s.restAndMeasure().checkAgainst(t, before, s.veteran.name)
	s.mortal.stop()
	s.veteran.stop()
}

func newSoak(t *testing.T) *soak {
	s := &soak{t: t, rand: rand.New(rand.NewPCG(*seed, 0)), server: startServer(t)}
	s.admin = kubernetes.NewForConfigOrDie(s.server.Config())
	s.user = newUser(t, s.admin.CoreV1(), rand.New(rand.NewPCG(*seed, 1)))
	account := s.server.ExampleAccount(t, "replicator")
	command := []string{harness.Build(t, "replicator"), "-leader-elect", "-listen", "127.0.0.1:0"}
	s.veteran = newReplica(t, "veteran", account, command...)
	harness.Eventually(t, "the veteran leads", s.veteran.leads)
	s.mortal = newReplica(t, "mortal", account, command...)
	return s
}

func (s *soak) replicas() []*replica { return []*replica{s.veteran, s.mortal} }

// round strikes in the midst of the user's changes, heals, and awaits the desired state.
func (s *soak) round(faults ...disturbance) {
	var names []string
	var heals []func()
	began := time.Now()
	for _, d := range faults {
		s.churn(10 + s.rand.IntN(40))
		names, heals = append(names, d.name), append(heals, d.strike(s))
	}
	s.churn(50 + s.rand.IntN(200))
	for _, heal := range heals {
		heal()
	}
	s.churn(s.rand.IntN(2) * 20) // half the time, no later change helps the replicas to notice

	healed := time.Now()
	s.t.Logf("%.0fs of %q", healed.Sub(began).Seconds(), names)
	s.converge()
	s.t.Logf("    converged in %.1fs", time.Since(healed).Seconds())
}

func (s *soak) churn(changes int) {
	for range changes {
		s.user.change()
		time.Sleep(10 * time.Millisecond)
	}
	s.checkReplicas()
}

// converge also waits for the standby's cache, which the cluster's state says nothing of.
func (s *soak) converge() {
	defer func() {
		for _, r := range s.replicas() {
			if s.t.Failed() && r.leads() == nil {
				s.t.Logf("the leader's queue: %s", r.get("/debug/queues?format=json"))
			}
		}
	}()
	harness.Eventually(s.t, "the cluster equals the desired state, and both caches agree", func() error {
		s.checkReplicas()
		objects, err := s.user.compare()
		for _, r := range s.replicas() {
			if err == nil {
				err = r.caches(objects)
			}
		}
		if err != nil {
			time.Sleep(250 * time.Millisecond) // each look lists every ConfigMap
		}
		return err
	})
}

func (s *soak) checkReplicas() {
	for _, r := range s.replicas() {
		if r.process != nil && r.process.Exited() {
			s.t.Fatalf("the %s ended by itself", r.name)
		}
	}
	// Asking the first again rules out a handover between the two looks.
	if s.veteran.leads() == nil && s.mortal.leads() == nil && s.veteran.leads() == nil {
		s.t.Fatal("both replicas lead")
	}
}

// rest empties the cluster, so that footprints can be compared.
func (s *soak) rest() {
	s.user.removeAll()
	s.converge()
}

// restAndMeasure returns the veteran's footprint as a leader with nothing to do.
func (s *soak) restAndMeasure() footprint {
	s.rest()
	s.mortal.stop()
	harness.Eventually(s.t, "the veteran leads", s.veteran.leads)
	s.mortal.start()
	harness.Eventually(s.t, "the veteran's queue holds no key", s.veteran.holdsNoKey)
	return s.veteran.footprint()
}
