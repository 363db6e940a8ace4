package informer_test

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
)

type sender = func() (*http.Response, error)

func isWatch(req *http.Request) bool { return req.URL.Query().Has("watch") }

func isDiscovery(req *http.Request) bool {
	depth := strings.Count(req.URL.Path, "/")
	return depth <= 2 || depth == 3 && strings.HasPrefix(req.URL.Path, "/apis/")
}

// isList is true for a request, as the world's journal has it, for all of a resource's objects.
func isList(request string) bool {
	path, query, _ := strings.Cut(request, "?")
	return strings.HasPrefix(path, "GET ") && strings.HasSuffix(path, "s") && !strings.HasSuffix(path, "/apis") &&
		!strings.Contains(query, "version-check") && (!strings.Contains(query, "watch=") || strings.Contains(query, "sendInitialEvents"))
}

// lists takes the requests so far, and returns those that are lists.
func (w *world) lists() []string {
	return slices.DeleteFunc(w.requests.take(), func(request string) bool { return !isList(request) })
}

// answer has reply answer the requests that match, in the server's place.
func (w *world) answer(match func(*http.Request) bool, reply roundTripper) {
	w.setIntercept(func(req *http.Request, send sender) (*http.Response, error) {
		if match(req) {
			return reply(req)
		}
		return send()
	})
}

func respond(code int, contentType string, body io.Reader) (*http.Response, error) {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {contentType}}, Body: io.NopCloser(body)}, nil
}

func plainText(code int, text string) roundTripper {
	return func(*http.Request) (*http.Response, error) {
		return respond(code, "text/plain", strings.NewReader(text))
	}
}

func jsonText(text string) roundTripper {
	return func(*http.Request) (*http.Response, error) {
		return respond(http.StatusOK, "application/json", strings.NewReader(text))
	}
}

// neverAnswer sends not even headers.
func neverAnswer(req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}

// staySilent sends headers, and then nothing.
func staySilent(req *http.Request) (*http.Response, error) {
	return respond(http.StatusOK, "application/json", silence{req.Context()})
}

type silence struct{ ctx context.Context }

func (s silence) Read([]byte) (int, error) {
	<-s.ctx.Done()
	return 0, s.ctx.Err()
}

// within lets time pass, with no backoff skipped, until done. It fails the test at the limit.
func (w *world) within(limit time.Duration, what string, done func() bool) {
	w.Helper()
	for start := time.Now(); !done(); time.Sleep(min(limit/20, time.Second)) {
		if time.Since(start) > limit {
			w.Fatalf("waited %v until %s; the log is:\n%s", limit, what, w.log.text())
		}
	}
}
