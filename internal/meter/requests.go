package meter

import (
	"maps"
	"sync"
	"time"
)

// A Result is how a request ended. Code is the response's status, or zero if
// there was no response.
type Result struct {
	Method string
	Code   int
}

// RequestTotals are one client's requests so far. They only ever grow.
type RequestTotals struct {
	Host      string // as the client was configured, wherever it is redirected
	Results   map[Result]uint64
	Durations map[string]Histogram // by method
}

// Requests adds up one client's requests. It is safe for concurrent use.
type Requests struct {
	mu     sync.Mutex
	totals RequestTotals
}

// NewRequests returns empty totals for a client of host.
func NewRequests(host string) *Requests {
	return &Requests{totals: RequestTotals{Host: host, Results: map[Result]uint64{}, Durations: map[string]Histogram{}}}
}

// Count counts one request's result.
func (r *Requests) Count(result Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.totals.Results[result]++
}

// Observe counts one request's duration.
func (r *Requests) Observe(method string, d time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.totals.Durations[method]
	h.Observe(d)
	r.totals.Durations[method] = h
}

// Read returns a copy of the totals.
func (r *Requests) Read() RequestTotals {
	r.mu.Lock()
	defer r.mu.Unlock()
	return RequestTotals{Host: r.totals.Host, Results: maps.Clone(r.totals.Results), Durations: maps.Clone(r.totals.Durations)}
}
