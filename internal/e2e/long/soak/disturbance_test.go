//go:build soak

package soak

import (
	"net/http"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// A disturbance is something that goes wrong until it is healed. Any may overlap.
type disturbance struct {
	name   string
	strike func(*soak) (heal func())
}

var disturbances = []disturbance{
	cutWatches, lateWatches, tooManyRequests, serverErrors, conflicts,
	revokedRights, serverRestart, killedReplica, killedLeader, isolatedLeader,
}

var (
	tooManyRequests = answering("429s", http.StatusTooManyRequests)
	serverErrors    = answering("500s", http.StatusInternalServerError)
	conflicts       = answering("conflicts", http.StatusConflict)
)

func answering(name string, status int) disturbance {
	return disturbance{name, func(s *soak) func() {
		setShare := func(share float64) {
			for _, r := range s.replicas() {
				r.failures.Store(status, share)
			}
		}
		setShare(0.2 + 0.7*s.rand.Float64())
		if status != http.StatusConflict {
			s.cut() // an open watch would not notice
		}
		return func() { setShare(0) }
	}}
}

func (s *soak) cut() {
	for _, r := range s.replicas() {
		r.proxy.CutWatches()
	}
}

// cutWatches loses the events in flight. With a restart, it forces a new list.
var cutWatches = disturbance{"cut watches", func(s *soak) func() {
	s.cut()
	releaseVeteran, releaseMortal := s.veteran.proxy.HoldWatches(), s.mortal.proxy.HoldWatches()
	return func() {
		s.cut()
		releaseVeteran()
		releaseMortal()
	}
}}

// lateWatches makes caches stale, and so brings conflicts that are real.
var lateWatches = disturbance{"late watches", func(s *soak) func() {
	setDelay := func(d time.Duration) {
		for _, r := range s.replicas() {
			r.proxy.DelayWatches(d)
		}
	}
	setDelay(time.Duration(100+s.rand.IntN(1000)) * time.Millisecond)
	return func() { setDelay(0) }
}}

var revokedRights = disturbance{"revoked rights", func(s *soak) func() {
	roles := s.admin.RbacV1().ClusterRoles()
	var granted *rbacv1.ClusterRole
	harness.Eventually(s.t, "the role is read", func() (err error) {
		granted, err = roles.Get(s.t.Context(), "reconq-replicator", metav1.GetOptions{})
		return err
	})
	granted.ResourceVersion = ""
	save := func(role *rbacv1.ClusterRole) {
		harness.Eventually(s.t, "the role is saved", func() error {
			_, err := roles.Update(s.t.Context(), role, metav1.UpdateOptions{})
			return err
		})
	}
	reduced := granted.DeepCopy()
	for i, rule := range reduced.Rules {
		reduced.Rules[i].Verbs = slices.DeleteFunc(rule.Verbs, func(string) bool { return s.rand.IntN(3) > 0 })
	}
	reduced.Rules = slices.DeleteFunc(reduced.Rules, func(rule rbacv1.PolicyRule) bool { return len(rule.Verbs) == 0 })
	save(reduced)
	s.churn(10)
	s.cut() // rights are checked only when a watch opens
	return func() { save(granted) }
}}

var serverRestart = disturbance{"server restart", func(s *soak) func() {
	s.server.Kill(s.t)
	s.server.Restart(s.t)
	return func() {}
}}

var killedReplica = disturbance{"killed replica", func(s *soak) func() {
	s.mortal.kill()
	return s.mortal.start
}}

// killedLeader first hands the Lease to the mortal, unless another fault prevents that.
var killedLeader = disturbance{"killed leader", func(s *soak) func() {
	if s.mortal.process != nil {
		heal := s.veteran.proxy.Partition()
		for end := time.Now().Add(leaseExpiry); s.mortal.leads() != nil && time.Now().Before(end); {
			time.Sleep(250 * time.Millisecond)
		}
		heal()
	}
	s.churn(30)
	return killedReplica.strike(s)
}}

var isolatedLeader = disturbance{"isolated leader", func(s *soak) func() {
	leader := s.veteran
	if s.mortal.leads() == nil {
		leader = s.mortal
	}
	heal, end := leader.proxy.Partition(), time.Now().Add(leaseExpiry)
	return func() {
		for time.Now().Before(end) {
			s.checkReplicas()
			time.Sleep(250 * time.Millisecond)
		}
		heal()
	}
}}

// leaseExpiry outlasts a Lease, and the standby's next two looks at it.
const leaseExpiry = 24 * time.Second
