package lease

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Config names a Lease and sets the election's timings. Only Name is required.
//
// A leader that cannot renew stops RetryPeriod + RenewDeadline after it sent its
// last good renewal. A standby waits for the LeaseDuration that the leader wrote,
// from when it saw that renewal. The difference, 3s by default, is the time that
// cancelled work has to end before a successor can start. Timings that leave none are
// refused.
type Config struct {
	// Namespace holds the Lease. In a Pod it defaults to the Pod's own;
	// elsewhere it is required.
	Namespace string

	// Name is the Lease's name, which all replicas of one controller share.
	Name string

	// Identity names this replica in the Lease. The default is the host's name
	// and a random suffix. Two replicas with one identity both lead.
	Identity string

	// Scope says what this replica serves, such as "namespaces a,b". The holder notes its Scope on the Lease, in
	// two annotations. While a standby has a different Scope, nobody serves the standby's Scope. Such a standby
	// may be part of a rollout, so it stays ready and logs an error, and its Run fails if the two Scopes still
	// differ after 15 minutes. The default, "", is never counted as different.
	Scope string

	// LeaseDuration is how long standbys wait for this replica if it leads and falls
	// silent, in whole seconds. The default is 15s.
	LeaseDuration time.Duration

	// RenewDeadline is how long the leader goes on trying to renew. One request
	// may take half of it. The default is 10s.
	RenewDeadline time.Duration

	// RetryPeriod is the time between renewals. A standby looks at the Lease
	// every 1 to 2.2 periods, and when the Lease is due to expire. The default is 2s.
	RetryPeriod time.Duration
}

// jitterFactor is the most, in RetryPeriods, that a standby adds to its wait
// between two looks at the Lease.
const jitterFactor = 1.2

const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

func (c Config) withDefaults() Config {
	if c.Namespace == "" {
		namespace, _ := os.ReadFile(podNamespaceFile) // validate reports its absence
		c.Namespace = strings.TrimSpace(string(namespace))
	}
	if c.Identity == "" {
		host, _ := os.Hostname() // only for people: the suffix makes it unique
		c.Identity = host + "_" + rand.Text()
	}
	c.LeaseDuration = cmp.Or(c.LeaseDuration, 15*time.Second)
	c.RenewDeadline = cmp.Or(c.RenewDeadline, 10*time.Second)
	c.RetryPeriod = cmp.Or(c.RetryPeriod, 2*time.Second)
	return c
}

func (c Config) validate() error {
	if c.Name == "" {
		return errors.New("Config.Name is required")
	}
	if c.Namespace == "" {
		return errors.New("Config.Namespace is required outside a Pod")
	}
	if faults := validation.IsDNS1123Subdomain(c.Name); len(faults) > 0 {
		return fmt.Errorf("Config.Name %q: %s", c.Name, faults[0])
	}
	if faults := validation.IsDNS1123Label(c.Namespace); len(faults) > 0 {
		return fmt.Errorf("Config.Namespace %q: %s", c.Namespace, faults[0])
	}
	switch {
	case c.RetryPeriod < 0:
		return fmt.Errorf("Config.RetryPeriod (%v) is negative", c.RetryPeriod)
	case float64(c.RenewDeadline) <= jitterFactor*float64(c.RetryPeriod):
		return fmt.Errorf("Config.RenewDeadline (%v) must exceed %v times RetryPeriod (%v)",
			c.RenewDeadline, jitterFactor, c.RetryPeriod)
	case c.LeaseDuration < 0 || c.LeaseDuration%time.Second != 0 || c.LeaseDuration > math.MaxInt32*time.Second:
		return fmt.Errorf("Config.LeaseDuration (%v) must be a positive 32-bit number of whole seconds", c.LeaseDuration)
	case c.LeaseDuration-c.RenewDeadline <= c.RetryPeriod:
		return fmt.Errorf("Config.LeaseDuration (%v) must exceed RenewDeadline (%v) plus RetryPeriod (%v), "+
			"or a successor could start before the leader stops", c.LeaseDuration, c.RenewDeadline, c.RetryPeriod)
	}
	return nil
}

// requestTimeout leaves a renewal that hangs the time for a second try.
func (c Config) requestTimeout() time.Duration { return c.RenewDeadline / 2 }

// holdsFor is how long a claim or a renewal lets this replica work, counted from
// when it was sent.
func (c Config) holdsFor() time.Duration { return c.RetryPeriod + c.RenewDeadline }
