package listwatch

import (
	"context"
	"fmt"

	"github.com/reconq/reconq/internal/api"
)

// resolve finds the resource. Loops that wait for resources of one group version share
// their requests.
func (l *Loop) resolve(ctx context.Context) (err error) {
	old := l.Query.Resource
	if old != nil && !old.IsBuiltIn() && l.watches.endedEarly {
		// Deleting a CRD ends its watches, and the CRD may have returned with another scope.
		l.watches.endedEarly = false
		l.discovery = l.Conn.Discover(ctx, l.Target) // If the request fails, what is known stands.
	}
	var r *api.Resource
	r, l.discovery, err = l.Conn.Poll(ctx, l.Target, l.discovery)
	if err != nil {
		return err
	}
	if !r.Allows("list") {
		return api.Misusef("the server's discovery says that the resource has no list")
	}
	if old != nil && old.Namespaced != r.Namespaced {
		l.cursor = ""
	}
	l.Query.Resource = r
	return l.Sink.Resolved(r)
}

// explainNotFound asks discovery about a 404, which alone proves nothing: a gateway may have
// sent it. The result never wraps the 404, and is nil if the resource has only changed its scope.
func (l *Loop) explainNotFound(ctx context.Context) error {
	l.discovery = l.Conn.Discover(ctx, l.Target)
	r, err := l.discovery.Find(l.Target)
	if err != nil || r.Namespaced != l.Query.Resource.Namespaced {
		return err
	}
	return fmt.Errorf("the answer was 404, although discovery lists %s", r.Plural)
}
