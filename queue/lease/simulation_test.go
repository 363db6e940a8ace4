package lease_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/informer"
)

// A simulation puts a few replicas through half an hour of faults.
type simulation struct {
	*election
	dice     *rand.Rand // Only the test's goroutine uses it.
	members  []*member
	inFlight sync.WaitGroup

	// mu is held while the server handles a request, which takes no virtual time. So the
	// number of deletions so far tells which Lease a request met.
	mu      sync.Mutex
	history history
}

func simulate(e *election, seed uint64) history {
	s := &simulation{election: e, dice: rand.New(rand.NewPCG(seed, 0))}
	s.history.whole.from = time.Now()
	for range 2 + s.dice.IntN(3) {
		s.members = append(s.members, s.join())
	}
	for time.Since(s.history.whole.from) < 30*time.Minute {
		s.disturb()
		sleep(upTo(s.dice, 20*time.Second))
	}
	s.history.whole.to = time.Now()
	for _, m := range s.members {
		m.leave()
	}
	s.inFlight.Wait()
	return s.history
}

func upTo(dice *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(dice.Int64N(int64(limit)))
}

// disturb does one thing at random. Most strike the leader, so that terms are short.
func (s *simulation) disturb() {
	i := s.dice.IntN(len(s.members))
	aimed := s.dice.IntN(3) > 0
	for j, m := range s.members {
		if aimed && m.IsLeader() {
			i = j
		}
	}
	switch n := s.dice.IntN(100); {
	case n < 35:
		s.members[i].setLink(faultyLinks[s.dice.IntN(len(faultyLinks))])
	case n < 50:
		s.members[s.dice.IntN(len(s.members))].setLink(prompt)
	case n < 75:
		s.restart(i)
	case n < 83: // A replica that stops with no way to the server is as good as killed.
		s.members[i].setLink(partitioned)
		s.restart(i)
	case n < 90:
		s.deleteLease()
	case n < 98:
		s.members[i].setLink(partitioned)
		s.deleteLease()
	default: // One replica is left in peace, and the others' claims land without winning.
		for _, m := range s.members {
			m.setLink(lateWrites)
		}
		s.members[s.dice.IntN(len(s.members))].setLink(prompt)
		sleep(4 * time.Minute)
	}
}

func (s *simulation) restart(i int) {
	s.members[i].leave()
	s.members[i] = s.join()
}

func (s *simulation) deleteLease() {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.leases.Delete(s.t.Context(), s.config.Name, metav1.DeleteOptions{})
	switch {
	case err == nil:
		s.history.deletions = append(s.history.deletions, time.Now())
	case !apierrors.IsNotFound(err):
		s.t.Fatal(err)
	}
}

// record adds the time from then until now to one of the history's lists.
func (s *simulation) record(list *[]span, from time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*list = append(*list, span{from: from, to: time.Now()})
}

// A member is one replica of a simulation.
type member struct {
	*replica
	sim         *simulation
	born        time.Time
	healthyFrom time.Time // It is zero while the link is faulty.

	// The simulation's mutex guards these.
	dice *rand.Rand
	link link
	seen map[int]bool // It holds the Leases that the replica was shown, by the deletions before each.
}

func (s *simulation) join() *member {
	m := &member{
		sim:         s,
		born:        time.Now(),
		healthyFrom: time.Now(),
		dice:        rand.New(rand.NewPCG(s.dice.Uint64(), 0)),
		link:        prompt,
		seen:        map[int]bool{},
	}
	windDown := upTo(s.dice, leaseDuration-holdsFor)
	m.replica = s.newReplica("", informer.RunnerFunc(func(ctx context.Context) error {
		defer s.record(&s.history.work, time.Now())
		<-ctx.Done()
		time.Sleep(windDown)
		return nil
	}))
	m.suffer(m.carry)
	m.start(s.t.Context())
	return m
}

func (m *member) leave() {
	m.endHealth()
	m.stop()
	m.sim.inFlight.Go(func() {
		err := <-m.done
		if err != nil {
			m.t.Errorf("Run = %v", err)
		}
		m.sim.record(&m.sim.history.lives, m.born)
	})
}

func (m *member) endHealth() {
	if !m.healthyFrom.IsZero() && time.Now().After(m.healthyFrom) {
		m.sim.record(&m.sim.history.healthy, m.healthyFrom)
	}
	m.healthyFrom = time.Time{}
}

func (m *member) setLink(l link) {
	switch {
	case l != prompt:
		m.endHealth()
	case m.healthyFrom.IsZero():
		m.healthyFrom = time.Now().Add(healthyAfter)
	}
	m.sim.mu.Lock()
	defer m.sim.mu.Unlock()
	m.link = l
}

// noteCreate records that the member, having seen those Leases, has just created one.
// The simulation's mutex must be held.
func (m *member) noteCreate(seen map[int]bool) {
	h := &m.sim.history
	for i, deleted := range h.deletions {
		expiry := deleted.Add(leaseDuration)
		if !seen[i] && time.Now().Before(expiry) {
			h.blind = append(h.blind, span{from: time.Now(), to: expiry})
		}
	}
}
