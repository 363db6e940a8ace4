package main

import (
	"bytes"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// A wiretap counts a client's requests, and can note when edits reach it. Timing
// from there leaves out the server's own delay, which is far longer.
type wiretap struct {
	requests atomic.Int64
	timing   bool
	after    int // earlier edits are not timed

	mu       sync.Mutex
	arrivals map[int]time.Time // zero once taken
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func (w *wiretap) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		w.requests.Add(1)
		resp, err := next.RoundTrip(req)
		if err == nil && w.timing && req.URL.Query().Has("watch") {
			resp.Body = tappedBody{resp.Body, w}
		}
		return resp, err
	})
}

type tappedBody struct {
	io.ReadCloser
	*wiretap
}

// Read misses the rare edit whose number straddles two reads.
func (b tappedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	now := time.Now()
	for rest := p[:n]; ; rest = rest[len(editMark):] {
		at := bytes.Index(rest, []byte(editMark))
		if at < 0 {
			return n, err
		}
		rest = rest[at:]
		if edit := editNumber(string(rest[:min(len(rest), len(editMark)+editWidth)])); edit > b.after {
			b.note(edit, now)
		}
	}
}

func (w *wiretap) note(edit int, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, known := w.arrivals[edit]; !known {
		w.arrivals[edit] = now
	}
}

// arrival returns, once, when an edit was first read from a watch.
func (w *wiretap) arrival(edit int) (at time.Time, ok bool) {
	if !w.timing || edit <= w.after {
		return at, false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	at, w.arrivals[edit] = w.arrivals[edit], time.Time{}
	return at, !at.IsZero()
}
