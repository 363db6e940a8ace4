package listwatch

import (
	"context"
	"errors"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/features"

	"github.com/reconq/reconq/internal/api"
)

const (
	pageSize = 500
	// A streamed list that stalls for this long is given up for a plain one.
	streamPatience = time.Minute
)

// A listStrategy is what a Loop has learnt about how to list.
type listStrategy struct {
	needsLatest bool // The next list must name no version.
	neverStream bool // The server ignored a request to stream.
	paged       bool // A whole list timed out or broke off.
}

var (
	errCannotStream  = errors.New("the server cannot stream this list")
	errIgnoresStream = errors.New("the server took a streamed list for a plain watch")
)

func (l *Loop) listAndWatch(ctx context.Context) error {
	if l.cursor != "" {
		return l.watch(ctx, true)
	}
	if features.FeatureGates().Enabled(features.WatchListClient) && !l.lists.neverStream {
		if err := l.streamAndWatch(ctx); !errors.Is(err, errCannotStream) {
			return err
		}
	}
	if err := l.checkWatchable(ctx); err != nil {
		return err
	}
	if err := l.list(ctx); err != nil {
		return err
	}
	return l.watch(ctx, false)
}

// list asks for the objects in one response. That is what a server's watch cache can
// answer: before Kubernetes 1.34 it sends pages to etcd. A relist names the newest
// version that the Sink has, so that the watch cache answers it on older servers too.
func (l *Loop) list(ctx context.Context) error {
	newest := l.Sink.Newest()
	if newest != "" && !l.lists.needsLatest && !l.lists.paged {
		l.Sink.BeginList(false)
		version, err := l.readPages(ctx, metav1.ListOptions{ResourceVersion: newest, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan})
		if err == nil {
			return l.endList(newest, version)
		}
		if !api.IsExpired(err) {
			return err
		}
	}

	var opts metav1.ListOptions
	if l.lists.paged {
		opts.Limit = pageSize
	}
	l.Sink.BeginList(true)
	version, err := l.readPages(ctx, opts)
	if err != nil {
		return err
	}
	return l.endList(newest, version)
}

func (l *Loop) readPages(ctx context.Context, opts metav1.ListOptions) (version string, err error) {
	for {
		page, err := l.Conn.List(ctx, l.Query, opts, l.Sink.Item)
		switch {
		case err == nil && page.Continue == "":
			return page.ResourceVersion, nil
		case err == nil:
			opts = metav1.ListOptions{Limit: opts.Limit, Continue: page.Continue}
		case apierrors.IsTooManyRequests(err) && ctx.Err() == nil:
			if !l.fail(ctx, err) { // Otherwise the same page is asked for again.
				return "", errTryAgain
			}
		default:
			return "", l.listFailed(err)
		}
	}
}

// listFailed chooses between a whole list and pages for the next attempt.
func (l *Loop) listFailed(err error) error {
	switch {
	case api.IsExpired(err):
		l.lists.paged = false // Pages may take longer than the server keeps its history.
	case apierrors.IsTimeout(err), apierrors.IsServerTimeout(err), errors.Is(err, api.ErrSilent), errors.Is(err, io.ErrUnexpectedEOF):
		l.lists.paged = true
	case apierrors.IsBadRequest(err) && l.Query.FieldSelector != "":
		return api.Misusef("field selector %q: %w", l.Query.FieldSelector, err)
	}
	return err
}

// endList hands over a list, unless it is older than what the Sink knew before.
func (l *Loop) endList(newest, version string) error {
	if l.Sink.CheckRestore(newest, version) {
		return errTryAgain
	}
	l.cursor = version
	l.lists.needsLatest, l.lists.paged = false, false
	l.Sink.EndList(version)
	return nil
}

// streamAndWatch opens a watch that starts with the latest state. The error is
// errCannotStream if a plain list may fare better.
func (l *Loop) streamAndWatch(ctx context.Context) error {
	newest := l.Sink.Newest()
	l.Sink.BeginList(true)
	timeout := longWatch()
	opts := watchOptions("", timeout)
	opts.SendInitialEvents, opts.ResourceVersionMatch = new(true), metav1.ResourceVersionMatchNotOlderThan
	w, err := l.open(ctx, opts)
	if err != nil {
		if api.IsAnswer(err) && !refusesAnyList(err) {
			return errCannotStream
		}
		return err
	}
	defer l.close(w)

	version, err := l.readInitialEvents(w)
	switch {
	case err == nil:
	case ctx.Err() != nil || refusesAnyList(err):
		return err
	default:
		l.lists.neverStream = errors.Is(err, errIgnoresStream) || errors.Is(err, api.ErrSilent)
		return errCannotStream
	}
	if err := l.endList(newest, version); err != nil {
		return err
	}
	return l.follow(ctx, w, timeout)
}

func refusesAnyList(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsTooManyRequests(err) || apierrors.IsNotFound(err)
}

// readInitialEvents reads up to the bookmark that ends a streamed list.
func (l *Loop) readInitialEvents(w *api.Watch) (version string, err error) {
	for {
		event, err := w.Next(streamPatience)
		if err != nil {
			return "", err
		}
		if event.Type == watch.Added {
			if err := l.Sink.Item(event.Object); err != nil {
				return "", err
			}
			continue
		}
		m, err := event.Object.Metadata()
		if err != nil {
			return "", err
		}
		if event.Type != watch.Bookmark || m.Annotations[metav1.InitialEventsAnnotationKey] != "true" {
			return "", errIgnoresStream
		}
		return m.ResourceVersion, nil
	}
}
