package listwatch

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/internal/api"
)

const (
	pageSize = 500
	// A list is repeated after this long, give or take a tenth. Nothing else finds the damage
	// that no request reveals, such as an event that the server's watch cache has lost.
	relistInterval = 12 * time.Hour
)

// A listHistory is what a Loop has learnt about how to list.
type listHistory struct {
	due         time.Time // when to list again, however well the watches work
	needsLatest bool      // The next list must name no version.
	lagged      bool      // The last list was older than the Sink, so the next should name a version.
	neverStream bool      // The server ignored a request to stream.
	paged       bool      // A whole list timed out or broke off.
	hadOutage   bool      // Since the last list, a request has failed for another reason than a 429.
}

// errAbandoned ends a list that the Sink has dropped, after a failure that it already knows of.
var errAbandoned = errors.New("the list was abandoned")

// list asks for the objects in one response. That is what a server's watch cache can
// answer: before Kubernetes 1.34 it sends pages to etcd. A relist names the newest
// version that the Sink has, so that the watch cache answers it on older servers too.
func (l *Loop) list(ctx context.Context) state {
	var opts metav1.ListOptions
	known := l.newest()
	switch h := l.lists; {
	case h.paged:
		opts.Limit = pageSize
	case known.version != "" && !h.needsLatest:
		opts.ResourceVersion, opts.ResourceVersionMatch = known.version, metav1.ResourceVersionMatchNotOlderThan
	}
	l.beginList(opts.ResourceVersion == "")
	version, err := l.Conn.ListPages(ctx, l.Query, opts, l.Sink.Item, func(busy error) error {
		if !l.backOff(ctx, busy) {
			return errAbandoned
		}
		return nil
	})
	switch {
	case err != nil:
		return l.listFailed(err, opts)
	case l.isOutdated(version, known):
		return state{phase: waiting}
	}
	l.listed(version)
	return state{phase: opening}
}

// listFailed chooses how to ask for the next list.
func (l *Loop) listFailed(err error, opts metav1.ListOptions) state {
	h, namedVersion := &l.lists, opts.ResourceVersion != ""
	if namedVersion && api.IsAnswer(err) && !isUnreachable(err) {
		h.needsLatest = true // The server may never be able to list from that version.
	}
	switch {
	case errors.Is(err, errAbandoned):
		return state{phase: discovering}
	case api.IsExpired(err) && namedVersion:
		return state{phase: listing}
	case api.IsExpired(err):
		h.paged = false // Pages may take longer than the server keeps its history.
	case apierrors.IsTimeout(err), apierrors.IsServerTimeout(err), errors.Is(err, api.ErrSilent), errors.Is(err, io.ErrUnexpectedEOF):
		h.paged = true
	case apierrors.IsBadRequest(err) && l.Query.FieldSelector != "" && !namedVersion:
		err = api.Misusef("field selector %q: %w", l.Query.FieldSelector, err)
	}
	return failed(err)
}

func (l *Loop) recheck(ctx context.Context) state {
	l.beginList(true)
	version, restored, err := l.latestVersion(ctx)
	if restored {
		l.Sink.Restored()
		return state{phase: waiting}
	}
	if err == nil {
		err = l.Recheck(ctx, version)
	}
	if err != nil {
		return failed(err)
	}
	l.listed(version)
	return state{phase: opening}
}

func (l *Loop) beginList(latest bool) {
	l.backoff.recent = false
	l.Sink.BeginList(latest)
}

// listed notes that a list has been read whole.
func (l *Loop) listed(version string) {
	l.cursor = version
	l.lists = listHistory{
		due:         time.Now().Add(relistInterval - relistInterval/10 + rand.N(relistInterval/5)),
		neverStream: l.lists.neverStream,
	}
}
