package apiserver

import (
	"fmt"
	"net/http"
	"path"
)

// A Write describes a request to write, and how it ended.
type Write struct {
	// Arrival rises from one request to the next. Unlike the order in which they
	// end, it puts a write before any reaction to it.
	Arrival uint64

	Verb     string
	Resource string // "pods" or "pods/status"
	Object   string // "namespace/name" or "name"
	DryRun   bool
	Code     int // the HTTP status; 0 if there was no response
}

func describeWrite(arrival uint64, req *request, resp *http.Response) Write {
	w := Write{
		Arrival:  arrival,
		Verb:     req.verb,
		Resource: path.Join(req.plural, req.subresource),
		Object:   path.Join(req.namespace, req.name),
		DryRun:   req.dryRun(),
	}
	if resp != nil {
		w.Code = resp.StatusCode
	}
	return w
}

// Request returns a text such as "update pods/status default/web".
func (w Write) Request() string {
	s := w.Verb + " " + w.Resource
	if w.Object != "" {
		s += " " + w.Object
	}
	if w.DryRun {
		s += " (dry run)"
	}
	return s
}

// String returns a line such as "update pods/status default/web: 409". A write
// that succeeded has no code.
func (w Write) String() string {
	switch s := w.Request(); {
	case w.Code == 0:
		return s + ": no response"
	case w.Code >= http.StatusBadRequest:
		return fmt.Sprintf("%s: %d", s, w.Code)
	default:
		return s
	}
}
