package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/reconq/reconq/internal/meter"
	"github.com/reconq/reconq/internal/run"
)

// patience is how long a request may make no progress, unless it is a watch.
const patience = 2 * time.Minute

// ErrSilent means that the server stopped answering, but kept the connection open.
var ErrSilent = errors.New("the server was silent")

// A transport ends each request whose response makes no progress or is too large, and keeps
// client-go from repeating a write that may have landed. It also counts the requests.
type transport struct {
	next     http.RoundTripper
	patience time.Duration
	limit    int64 // on a response's size; zero for none
	totals   *meter.Requests
}

// CheckDeadline returns an error if req is a write by a leader that is past its deadline. A transport
// calls it, so that the check comes after any wait for the rate limiter or for a Retry-After.
func CheckDeadline(req *http.Request) error {
	if check := run.DeadlineCheck(req.Context()); check != nil && req.Method != http.MethodGet {
		return check()
	}
	return nil
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := CheckDeadline(req); err != nil {
		if req.Body != nil {
			req.Body.Close() // A RoundTripper must close the body even when it sends nothing.
		}
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(req.Context())
	b := &body{ctx: ctx, cancel: cancel, patience: t.patience}
	if longer, ok := ctx.Value(headerPatienceKey{}).(time.Duration); ok {
		b.patience = longer
	}
	b.timer = time.AfterFunc(b.patience, func() { cancel(ErrSilent) })
	start := time.Now()
	resp, err := t.next.RoundTrip(req.WithContext(ctx))
	b.timer.Stop()
	b.finished = t.count(req, resp, start)
	if err != nil {
		defer cancel(nil)
		b.finished()
		return nil, b.explain(err)
	}
	b.ReadCloser, b.contentType = resp.Body, resp.Header.Get("Content-Type")
	if resp.Body == nil { // A transport of the user's may leave it out.
		b.ReadCloser = http.NoBody
	}
	if t.limit > 0 {
		b.ReadCloser = http.MaxBytesReader(nil, b.ReadCloser, t.limit)
	}
	resp.Body = b
	if req.Method != http.MethodGet && resp.StatusCode >= http.StatusInternalServerError {
		resp.Header.Del("Retry-After")
	}
	return resp, nil
}

// count counts a request that was sent at start and has been answered with resp, which is
// nil if it failed. The caller calls finished when the response is over, to count its
// duration. As in client-go, a watch has none: it lasts for as long as the server allows.
func (t *transport) count(req *http.Request, resp *http.Response, start time.Time) (finished func()) {
	result := meter.Result{Method: req.Method}
	if resp != nil {
		result.Code = resp.StatusCode
	}
	t.totals.Count(result)
	if req.URL.Query().Get("watch") == "true" {
		return func() {}
	}
	return sync.OnceFunc(func() { t.totals.Observe(result.Method, time.Since(start)) })
}

// A body is a response's body, with what client-go's Stream does not pass on.
type body struct {
	io.ReadCloser
	contentType string

	ctx      context.Context
	cancel   context.CancelCauseFunc
	timer    *time.Timer // runs only during Read, so that a slow reader is not taken for a silent server
	patience time.Duration
	ended    error  // what Read returned when the response ended or broke off
	finished func() // counts the request's duration, once
}

func (b *body) Read(p []byte) (int, error) {
	b.timer.Reset(b.patience)
	n, err := b.ReadCloser.Read(p)
	b.timer.Stop()
	if err != nil {
		b.ended = b.explain(err)
	}
	return n, b.ended
}

func (b *body) Close() error {
	defer b.cancel(nil)
	b.finished()
	return b.ReadCloser.Close()
}

func (b *body) explain(err error) error {
	if errors.Is(context.Cause(b.ctx), ErrSilent) {
		return fmt.Errorf("%w for %v", ErrSilent, b.patience)
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return errTooLarge
	}
	return err
}
