package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// An Intercepted is a write that a transport has taken from some client, with its body read, so
// that it can be examined and sent more than once.
type Intercepted struct {
	Route
	Request *http.Request // a copy, which may be changed
	Body    []byte
}

// Intercept reads and closes the request's body.
func Intercept(route Route, req *http.Request) (w *Intercepted, err error) {
	w = &Intercepted{Route: route, Request: req.Clone(req.Context())}
	if req.Body != nil {
		defer req.Body.Close()
		w.Body, err = io.ReadAll(req.Body)
	}
	return w, err
}

// Send sends the request as it now stands.
func (w *Intercepted) Send(next http.RoundTripper) (*http.Response, error) {
	req, body := w.Request.Clone(w.Request.Context()), w.Body
	req.Body, req.GetBody, req.ContentLength = nil, nil, int64(len(body))
	if len(body) > 0 {
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body, _ = req.GetBody()
	}
	return next.RoundTrip(req)
}

// ContentType returns the body's media type, without parameters.
func (w *Intercepted) ContentType() string {
	mediaType, _, _ := strings.Cut(w.Request.Header.Get("Content-Type"), ";")
	return strings.TrimSpace(mediaType)
}

// Object returns the body, if that is JSON or protobuf.
func (w *Intercepted) Object() (raw Raw, err error) {
	switch w.ContentType() {
	case runtime.ContentTypeProtobuf:
		raw, _, err = openEnvelope(w.Body)
		if errors.Is(err, errNoObject) { // Options that set nothing take no bytes.
			return Raw{Proto: true}, nil
		}
		return raw, err
	case runtime.ContentTypeJSON, "":
		return Raw{Data: w.Body}, nil
	}
	return raw, errors.New("the body is neither JSON nor protobuf")
}

// DeleteOptions returns those of a delete or an eviction. They are empty if there is no body.
func (w *Intercepted) DeleteOptions() (*metav1.DeleteOptions, error) {
	eviction := policyv1.Eviction{DeleteOptions: new(metav1.DeleteOptions)}
	if len(w.Body) == 0 {
		return eviction.DeleteOptions, nil
	}
	var into any = eviction.DeleteOptions
	if w.Request.Method != http.MethodDelete {
		into = &eviction
	}
	raw, err := w.Object()
	if err != nil || raw.Decode(into) != nil || eviction.DeleteOptions == nil {
		return new(metav1.DeleteOptions), errors.New("its body is not DeleteOptions in JSON or protobuf")
	}
	return eviction.DeleteOptions, nil
}

// IsDryRun reports whether the server will store nothing. If a delete has a body, only the body counts,
// because the server then ignores the options in the URL.
func (w *Intercepted) IsDryRun() bool {
	inURL := w.Request.URL.Query().Has("dryRun")
	switch {
	case w.Request.Method == http.MethodDelete && len(w.Body) > 0:
		inURL = false
	case w.Subresource != "eviction":
		return inURL
	}
	options, _ := w.DeleteOptions() // They are empty if they cannot be read.
	return inURL || len(options.DryRun) > 0
}

// SetDryRun makes the write a dry run. It fails for a delete whose body it cannot read.
func (w *Intercepted) SetDryRun() error {
	query := w.Request.URL.Query()
	query.Set("dryRun", metav1.DryRunAll)
	w.Request.URL.RawQuery = query.Encode()
	if w.Request.Method != http.MethodDelete || len(w.Body) == 0 {
		return nil
	}
	options, err := w.DeleteOptions()
	if err != nil {
		return err
	}
	options.APIVersion, options.Kind, options.DryRun = "v1", "DeleteOptions", []string{metav1.DryRunAll}
	w.Request.Header.Set("Content-Type", runtime.ContentTypeJSON)
	w.Body, err = json.Marshal(options)
	return err
}

// ErrUnreadable means that a response is a success, but is not an object in JSON or protobuf.
var ErrUnreadable = errors.New("the server's answer cannot be read")

// Peek returns what a response says, and leaves its body to be read again. A refusal is a
// StatusError, or ErrNotServed.
func Peek(resp *http.Response) (reply Reply, err error) {
	if resp.Body == nil { // A transport of the user's may leave it out.
		resp.Body = http.NoBody
	}
	body, readErr := io.ReadAll(io.LimitReader(resp.Body, maxObjectSize))
	var rest io.Reader = resp.Body
	if readErr != nil {
		rest = failedReader{readErr}
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(body), rest), resp.Body}

	reply, err = parseReply(body, resp.Header.Get("Content-Type"))
	reply.Created = resp.StatusCode == http.StatusCreated
	switch {
	case isResourceNotFound(err):
		return reply, ErrNotServed
	case IsAnswer(err):
		return reply, err
	case resp.StatusCode >= http.StatusMultipleChoices:
		return reply, apierrors.NewInternalError(errors.New(resp.Status))
	case err != nil || readErr != nil:
		return reply, ErrUnreadable
	}
	return reply, nil
}

// A failedReader repeats the error with which a body broke off.
type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }
