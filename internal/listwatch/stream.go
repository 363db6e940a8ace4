package listwatch

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/features"

	"github.com/reconq/reconq/internal/api"
)

// A streamed list that stalls for this long is given up for a plain one.
const streamPatience = time.Minute

var errIgnoresStream = errors.New("the server took a streamed list for a plain watch")

func (l *Loop) mayStream() bool {
	return features.FeatureGates().Enabled(features.WatchListClient) && l.Query.Resource.Allows("watch") &&
		!l.lists.neverStream && !l.lists.lagged && !l.watches.isPolling()
}

// stream opens a watch that starts with the latest state, and reads that state as a list.
func (l *Loop) stream(ctx context.Context) state {
	known := l.newest()
	l.beginList(true)
	opts := watchOptions("", longWatch())
	opts.SendInitialEvents, opts.ResourceVersionMatch = new(true), metav1.ResourceVersionMatchNotOlderThan
	w, err := l.connect(ctx, opts)
	if err != nil {
		return l.streamFailed(err)
	}
	version, err := l.readInitialEvents(w)
	switch {
	case err != nil:
		w.close()
		return l.streamFailed(err)
	case l.isOutdated(version, known):
		w.close()
		return state{phase: waiting}
	}
	l.listed(version)
	l.Sink.EndList(version)
	w.began = time.Now() // A slow list must not make the watch seem to have lasted.
	return state{phase: watching, watch: w}
}

// streamFailed turns to a plain list, unless that is sure to fail in the same way.
func (l *Loop) streamFailed(err error) state {
	if isUnreachable(err) || apierrors.IsNotFound(err) {
		return failed(err)
	}
	l.lists.neverStream = errors.Is(err, errIgnoresStream) || errors.Is(err, api.ErrSilent)
	return state{phase: listing}
}

// readInitialEvents reads up to the bookmark that ends a streamed list.
func (l *Loop) readInitialEvents(w *openWatch) (version string, err error) {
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
