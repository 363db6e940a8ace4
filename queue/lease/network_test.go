package lease_test

import (
	"bytes"
	"context"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"time"
)

// A link is how the network treats one replica of a simulation.
type link int

const (
	prompt      link = iota
	partitioned      // Nothing arrives.
	slow             // Requests and replies are delayed, at times past the client's timeout.
	lossy            // Some requests and some replies are lost.
	lateWrites       // Writes land at once, and are answered after 6s.
	lateLanding      // Writes land up to 20s late, even if the client has given up.
)

var faultyLinks = []link{partitioned, slow, lossy, lateWrites, lateLanding}

const never = time.Hour

// delays returns how long a request takes to arrive, and its reply to come back.
func (l link) delays(dice *rand.Rand, write bool) (there, back time.Duration) {
	there = upTo(dice, promptReply/2)
	back = upTo(dice, promptReply/2)
	switch {
	case l == partitioned, l == lossy && dice.IntN(4) == 0:
		return never, back
	case l == lossy && dice.IntN(3) == 0:
		return there, never
	case l == slow:
		return upTo(dice, 2*time.Second), upTo(dice, 5*time.Second)
	case l == lateWrites && write:
		return there, 6 * time.Second
	case l == lateLanding && write:
		return upTo(dice, 20*time.Second), back
	}
	return there, back
}

// A reply is the server's answer, and which Lease it is about.
type reply struct {
	response *http.Response
	lease    int
}

// carry is the fault that takes a member's requests over its link.
func (m *member) carry(req *http.Request, server http.RoundTripper) (*http.Response, error) {
	s := m.sim
	s.mu.Lock()
	there, back := m.link.delays(m.dice, req.Method != http.MethodGet)
	var seen map[int]bool
	if req.Method == http.MethodPost {
		seen = maps.Clone(m.seen)
	}
	s.mu.Unlock()
	if there == never {
		return blackHole(req, server)
	}

	detached, err := detach(req)
	if err != nil {
		return nil, err
	}
	replies := make(chan reply, 1)
	s.inFlight.Go(func() {
		time.Sleep(there)
		r := m.land(detached, server, seen)
		if back != never {
			time.Sleep(back)
			replies <- r
		}
	})
	select {
	case r := <-replies:
		s.mu.Lock()
		defer s.mu.Unlock()
		if r.response.StatusCode < http.StatusMultipleChoices {
			m.seen[r.lease] = true
		}
		return r.response, nil
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}

// land gives the server a request, which the member sent when it had seen those Leases.
func (m *member) land(req *http.Request, server http.RoundTripper, seen map[int]bool) reply {
	s := m.sim
	s.mu.Lock()
	defer s.mu.Unlock()
	response, err := server.RoundTrip(req) //nolint:bodyclose // The client closes it, and a lost reply holds nothing.
	if err != nil {
		s.t.Errorf("%s %s: %v", req.Method, req.URL, err)
		return reply{response: &http.Response{StatusCode: http.StatusBadGateway, Body: http.NoBody}}
	}
	if response.StatusCode == http.StatusCreated {
		m.noteCreate(seen)
	}
	return reply{response: response, lease: len(s.history.deletions)}
}

// detach returns a copy of the request that outlives its sender's patience.
func detach(req *http.Request) (*http.Request, error) {
	detached := req.Clone(context.WithoutCancel(req.Context()))
	if req.Body == nil {
		return detached, nil
	}
	body, err := io.ReadAll(req.Body)
	detached.Body = io.NopCloser(bytes.NewReader(body))
	return detached, err
}
