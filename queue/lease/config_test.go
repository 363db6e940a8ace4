package lease_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/queue/lease"
)

func TestABadConfigIsRefusedByName(t *testing.T) {
	for want, change := range map[string]func(*lease.Config){
		"Config.Name is required":         func(c *lease.Config) { c.Name = "" },
		`Config.Name "../pods"`:           func(c *lease.Config) { c.Name = "../pods" },
		`Config.Namespace "a/b"`:          func(c *lease.Config) { c.Namespace = "a/b" },
		"RetryPeriod (-1s) is negative":   func(c *lease.Config) { c.RetryPeriod = -time.Second },
		"RenewDeadline (2s) must exceed":  func(c *lease.Config) { c.RenewDeadline = 2 * time.Second },
		"RenewDeadline (-1s) must exceed": func(c *lease.Config) { c.RenewDeadline = -time.Second },
		"LeaseDuration (15.5s) must be":   func(c *lease.Config) { c.LeaseDuration = 15500 * time.Millisecond },
		"LeaseDuration (-1s) must be":     func(c *lease.Config) { c.LeaseDuration = -time.Second },
		"(1000000h0m0s) must be":          func(c *lease.Config) { c.LeaseDuration = 1e6 * time.Hour },
		"LeaseDuration (12s) must exceed": func(c *lease.Config) { c.LeaseDuration = 12 * time.Second },
		"RenewDeadline (14s) plus":        func(c *lease.Config) { c.RenewDeadline = 14 * time.Second },
	} {
		c := lease.Config{Namespace: "default", Name: "signer"}
		change(&c)
		if _, err := lease.NewLeader(&rest.Config{}, c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("NewLeader(%+v) = %v, want an error with %q", c, err, want)
		}
	}
}

func TestNilArgumentsAreRefused(t *testing.T) {
	c := lease.Config{Namespace: "default", Name: "signer"}
	if _, err := lease.NewLeader(nil, c); err == nil {
		t.Error("a nil rest.Config was accepted")
	}
	if _, err := lease.NewLeader(&rest.Config{}, c, nil); err == nil {
		t.Error("a nil runner was accepted")
	}
}
