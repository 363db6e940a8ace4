package explore

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconq/reconq/internal/apiserver"
	"github.com/reconq/reconq/internal/probe"
)

var errGone = errors.New("the process has ended")

func isEvents(r schema.GroupResource) bool {
	return r.Resource == "events" && (r.Group == "" || r.Group == "events.k8s.io")
}

// ignored reports whether a resource's writes and objects are left out of every judgement.
func ignored(r schema.GroupResource) bool {
	return isEvents(r) || r == schema.GroupResource{Group: "coordination.k8s.io", Resource: "leases"}
}

// A transport carries the requests of one call of an Actor.
type transport struct {
	run *run
	// role is the rank of its requests. It is script for Always and Finally, whose requests go
	// straight to the server.
	role  rank
	life  context.Context // Once it has ended, requests go nowhere.
	crash func()          // ends the Controller's life
}

// Probe makes t a [probe.Carrier].
func (t *transport) Probe() *probe.Probe { return t.run.Server.Probe() }

func (t *transport) gone() bool { return t.life.Err() != nil || t.run.ctx.Err() != nil }

// RoundTrip sends a request when it is its turn.
func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	r := t.run
	call, req, err := r.Server.Describe(req)
	if err != nil {
		return nil, err
	}
	// Libraries hold a mutex during discovery and while they send Events, so those take no turn.
	if call.Resource.Empty() || isEvents(call.Resource) && call.Write != nil {
		return t.send(req)
	}
	r.turns.take(t.role, call.Text)
	if call.Watches {
		return t.watch(call, req)
	}
	isWrite := call.Write != nil && !call.Write.DryRun
	send := func() (*http.Response, error) {
		if !isWrite {
			return t.send(req)
		}
		defer r.turns.take(reply, call.Text) // The write's events go first.
		return t.write(call, req)
	}
	if recording := r.recording.Load(); recording != nil && t.role == stepRequest {
		return recording.play(req, isWrite, send)
	}
	return send()
}

func (t *transport) send(req *http.Request) (*http.Response, error) {
	if t.gone() {
		return nil, errGone
	}
	return t.run.Server.RoundTrip(req)
}

func (t *transport) watch(call apiserver.Call, req *http.Request) (*http.Response, error) {
	if t.role != controllerRequest {
		req = req.WithContext(apiserver.Spare(req.Context()))
	}
	resp, err := t.send(req)
	if err != nil || resp.StatusCode != http.StatusOK {
		return resp, err
	}
	if t.role == controllerRequest && !isEvents(call.Resource) {
		t.run.locked(func() { t.run.out.watched[call.Resource.Resource] = true })
	}
	// A decoder reads an event in pieces. With the buffer, that takes one turn.
	events := bufio.NewReader(eventReader{t, call.Text, resp.Body})
	resp.Body = struct {
		io.Reader
		io.Closer
	}{events, resp.Body}
	return resp, nil
}

// An eventReader passes on each part of a watch when it is its turn.
type eventReader struct {
	*transport
	name string
	body io.Reader
}

func (e eventReader) Read(p []byte) (int, error) {
	n, err := e.body.Read(p)
	e.run.turns.take(watchEvent, e.name)
	if e.gone() {
		return 0, io.EOF
	}
	return n, err
}
