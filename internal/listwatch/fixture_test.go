package listwatch_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/features"
	featurestesting "k8s.io/client-go/features/testing"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/listwatch"
)

// A rig is a Loop between a scripted server and a Sink that takes notes. Requests and the Sink's
// calls go into one transcript, in the order in which they happen.
type rig struct {
	*testing.T
	loop  *listwatch.Loop
	verbs string // that discovery lists, as JSON

	mu         sync.Mutex
	script     map[string][]reply // by the request's first word; the last reply is repeated
	transcript []string
	newest     string
	learnt     time.Time
}

type reply func(*http.Request) (*http.Response, error)

// withPlainLists and withStreamedLists run a test on virtual time. The server has one object, at
// version 5, and its watches stay open until their timeout.
func withPlainLists(t *testing.T, test func(*rig))    { withRig(t, false, test) }
func withStreamedLists(t *testing.T, test func(*rig)) { withRig(t, true, test) }

func withRig(t *testing.T, streamed bool, test func(*rig)) {
	featurestesting.SetFeatureDuringTest(t, features.WatchListClient, streamed)
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, verbs: `["list","watch"]`, script: map[string][]reply{
			"list":   {list("5", object("a", "5"))},
			"stream": {open(event("ADDED", object("a", "5")), endOfList("5"))},
			"watch":  {open()},
			"check":  {list("100")},
		}}
		conn, err := api.Connect(&rest.Config{Host: "http://scripted.invalid", Transport: r})
		if err != nil {
			t.Fatal(err)
		}
		target := api.Target{GroupVersion: corev1.SchemeGroupVersion, Plural: "things"}
		r.loop = &listwatch.Loop{Conn: conn, Target: target, Sink: r}
		test(r)
	})
}

// on sets the replies to the next lists, streams, watches or checks.
func (r *rig) on(request string, replies ...reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.script[request] = replies
}

// start runs the Loop until the test ends.
func (r *rig) start() {
	var running sync.WaitGroup
	running.Go(func() { r.loop.Run(r.Context()) })
	r.Cleanup(running.Wait)
	synctest.Wait()
}

// after lets time pass, and returns the transcript since the last call.
func (r *rig) after(d time.Duration) (lines []string) {
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	lines, r.transcript = r.transcript, nil
	return lines
}

// expect checks the transcript of the coming time. The wanted lines are joined by commas.
func (r *rig) expect(d time.Duration, want string) {
	r.Helper()
	if diff := cmp.Diff(strings.Split(want, ", "), strings.Split(strings.Join(r.after(d), "\n"), "\n")); diff != "" {
		r.Errorf("(-want +got):\n%s", diff)
	}
}

func count(lines []string, prefix string) (n int) {
	for _, line := range lines {
		if strings.HasPrefix(line, prefix) {
			n++
		}
	}
	return n
}

func (r *rig) note(words ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.transcript = append(r.transcript, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
}

func (r *rig) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Path == "/api/v1" {
		return body(`{"groupVersion":"v1","resources":[{"name":"things","kind":"Thing","verbs":` + r.verbs + `}]}`)(req)
	}
	request, query := "list", req.URL.Query()
	switch {
	case query.Has("sendInitialEvents"):
		request = "stream"
	case query.Has("watch"):
		request = "watch"
	case query.Has("fieldSelector"):
		request = "check"
	}
	r.note(request, query.Get("resourceVersion"), query.Get("continue"))
	r.mu.Lock()
	replies := r.script[request]
	if len(replies) > 1 {
		r.script[request] = replies[1:]
	}
	r.mu.Unlock()
	return replies[0](req)
}

func (r *rig) Resolved(*api.Resource) error { return nil }
func (r *rig) BeginList(bool)               {}
func (r *rig) Watching()                    { r.note("OK") }
func (r *rig) Bookmark(version string)      { r.reach("BOOKMARK", version) }
func (r *rig) EndList(version string)       { r.reach("LISTED", version) }
func (r *rig) Restored()                    { r.reach("RESTORED", "1") }

func (r *rig) Item(raw api.Raw) error {
	_, err := raw.Metadata()
	return err
}

func (r *rig) Event(raw api.Raw, _ bool) (string, error) {
	m, err := raw.Metadata()
	if err != nil {
		return "", err
	}
	r.reach("EVENT", m.ResourceVersion)
	return m.ResourceVersion, nil
}

func (r *rig) Failed(err error) listwatch.Recovery {
	if errors.Is(err, listwatch.ErrCannotWatch) {
		r.note("POLLING")
	} else {
		r.note("FAILED")
	}
	return listwatch.Recovery{}
}

func (r *rig) Newest() (string, time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.newest, r.learnt
}

func (r *rig) reach(how, version string) {
	r.note(how, version)
	r.mu.Lock()
	defer r.mu.Unlock()
	if version != r.newest {
		r.newest, r.learnt = version, time.Now()
	}
}

func object(name, version string) string {
	return fmt.Sprintf(`{"metadata":{"name":%q,"resourceVersion":%q}}`, name, version)
}

func event(typ, object string) string { return fmt.Sprintf(`{"type":%q,"object":%s}`, typ, object) }

func endOfList(version string) string {
	return event("BOOKMARK", fmt.Sprintf(`{"metadata":{"resourceVersion":%q,"annotations":{"k8s.io/initial-events-end":"true"}}}`, version))
}

func status(code int) string {
	return fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d}`, code)
}

func respond(code int, body io.Reader) (*http.Response, error) {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(body)}, nil
}

func body(text string) reply {
	return func(*http.Request) (*http.Response, error) { return respond(http.StatusOK, strings.NewReader(text)) }
}

func refuse(code int) reply {
	return func(*http.Request) (*http.Response, error) { return respond(code, strings.NewReader(status(code))) }
}

func breakWith(err error) reply {
	return func(*http.Request) (*http.Response, error) { return nil, err }
}

func list(version string, items ...string) reply {
	return body(fmt.Sprintf(`{"metadata":{"resourceVersion":%q},"items":[%s]}`, version, strings.Join(items, ",")))
}

// lasting sends events, and ends the watch after a time.
func lasting(d time.Duration, events ...string) reply {
	return func(req *http.Request) (*http.Response, error) {
		return respond(http.StatusOK, io.MultiReader(strings.NewReader(strings.Join(events, "")), pause{req.Context(), d}))
	}
}

// open sends events, and ends the watch at its timeout.
func open(events ...string) reply {
	return func(req *http.Request) (*http.Response, error) { return lasting(timeoutOf(req), events...)(req) }
}

func timeoutOf(req *http.Request) time.Duration {
	timeout, _ := time.ParseDuration(req.URL.Query().Get("timeoutSeconds") + "s")
	return timeout
}

// A pause is a reader that ends after a time.
type pause struct {
	ctx    context.Context
	length time.Duration
}

func (p pause) Read([]byte) (int, error) {
	select {
	case <-p.ctx.Done():
		return 0, p.ctx.Err()
	case <-time.After(p.length):
		return 0, io.EOF
	}
}
