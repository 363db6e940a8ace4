package harness

import (
	"bytes"
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// A Proxy stands between a client and a server, and makes the network misbehave.
// It serves plain HTTP on loopback, and adds the credentials itself.
type Proxy struct {
	front   *httptest.Server
	forward *httputil.ReverseProxy
	network gate // shut during a partition
	events  gate // shut while watches are held

	mu         sync.Mutex
	delay      time.Duration
	fail       func(*http.Request) int
	watches    context.Context // of the open watches, and replaced when they are cut
	endWatches context.CancelFunc
}

// NewProxy returns a proxy to the server of cfg, as its user. Close it after use.
func NewProxy(cfg *rest.Config) (*Proxy, error) {
	target, err := url.Parse(cfg.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(cfg)
	if err != nil {
		return nil, err
	}
	p := &Proxy{}
	p.watches, p.endWatches = context.WithCancel(context.Background())
	p.forward = &httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:      transport,
		ModifyResponse: p.relayWatch,
		// An unreachable server looks like a broken connection, not a 502.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ErrorLog:     log.New(io.Discard, "", 0),
	}
	p.front = httptest.NewServer(http.HandlerFunc(p.serve))
	return p, nil
}

// Config returns a new config that goes through the proxy, with no rate limit.
// Kubeconfig turns it into a file for a binary.
func (p *Proxy) Config() *rest.Config { return &rest.Config{Host: p.front.URL, QPS: -1} }

// Close breaks every connection and stops listening.
func (p *Proxy) Close() {
	_ = p.front.Config.Close() // Server.Close alone would wait for the watches
	p.front.Close()
}

// DelayWatches makes watch events arrive d late, without slowing their rate.
func (p *Proxy) DelayWatches(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delay = d
}

// HoldWatches keeps back watch events, a streaming list's too, until release.
func (p *Proxy) HoldWatches() (release func()) { return p.events.shut() }

// CutWatches breaks the open watches, and drops the events that they still hold.
func (p *Proxy) CutWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endWatches()
	p.watches, p.endWatches = context.WithCancel(context.Background())
}

// Partition cuts the client off: its requests and watches hang until heal.
// Requests that it has not given up by then go through.
func (p *Proxy) Partition() (heal func()) { return p.network.shut() }

// Fail shows each request to status, which may be called concurrently. A result
// other than 0 is the answer, and the server never sees that request.
// Fail(nil) ends this.
func (p *Proxy) Fail(status func(*http.Request) int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fail = status
}

// IsWatch reports whether r opens a watch or a streaming list.
func IsWatch(r *http.Request) bool {
	watch := r.URL.Query().Get("watch")
	return watch == "true" || watch == "1"
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	// net/http notices that a client has gone only once the body has been read.
	body, err := io.ReadAll(r.Body)
	if err != nil || p.network.pass(r.Context()) != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))

	p.mu.Lock()
	fail, watches := p.fail, p.watches
	p.mu.Unlock()
	if fail != nil {
		if code := fail(r); code != 0 {
			http.Error(w, "injected by the proxy", code)
			return
		}
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	if IsWatch(r) {
		defer context.AfterFunc(watches, cancel)()
	}
	p.forward.ServeHTTP(w, r.WithContext(ctx))
}

// relayWatch passes a watch's bytes on when they are due and the gates are open.
func (p *Proxy) relayWatch(resp *http.Response) error {
	if !IsWatch(resp.Request) || resp.StatusCode != http.StatusOK {
		return nil
	}
	type chunk struct {
		data []byte
		err  error
		due  time.Time
	}
	ctx, upstream := resp.Request.Context(), resp.Body
	chunks := make(chan chunk, 1<<14) // beyond that, the server waits
	out, in := io.Pipe()
	resp.Body = out

	go func() {
		defer upstream.Close()
		buf := make([]byte, 32<<10)
		for err := error(nil); err == nil; {
			var n int
			n, err = upstream.Read(buf)
			p.mu.Lock()
			due := time.Now().Add(p.delay)
			p.mu.Unlock()
			select {
			case chunks <- chunk{bytes.Clone(buf[:n]), err, due}:
			case <-ctx.Done():
			}
		}
		close(chunks)
	}()
	context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
	go func() {
		for c := range chunks {
			time.Sleep(time.Until(c.due))
			if p.events.pass(ctx) != nil || p.network.pass(ctx) != nil {
				return
			}
			if _, err := in.Write(c.data); err != nil || c.err != nil {
				in.CloseWithError(c.err)
				return
			}
		}
	}()
	return nil
}
