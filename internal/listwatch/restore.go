package listwatch

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/reconq/reconq/internal/store"
)

// This file finds out that the server has been restored from a backup. A restored server
// accepts a watch from a version in its future, and then says nothing.

const (
	// A server's latest version may trail a version that it gave out this recently, as that of
	// k3s on SQL does. kube-apiserver waits as long for its own watch cache.
	maxLag = 3 * time.Second
	// A server that may only be lagging is asked for its version at this interval.
	lagInterval = maxLag / 10
	// The check of the server's version holds up a resumed watch for no longer than this.
	checkLimit = 10 * time.Second
	// A watch that resumes after an outage is followed by a list after this long, or up to twice as long.
	listAfterOutage = 2 * time.Minute
)

// A knownVersion is the newest version that the Sink had before a request was sent.
type knownVersion struct {
	version string
	settled bool // It was already so old that even a lagging server must have had it.
}

func (l *Loop) newest() knownVersion {
	version, learnt := l.Sink.Newest()
	return knownVersion{version: version, settled: time.Since(learnt) >= maxLag}
}

// isOutdated reports whether a list is older than what the Sink knew before the list began.
func (l *Loop) isOutdated(listed string, known knownVersion) bool {
	if !store.After(known.version, listed) {
		return false
	}
	if known.settled {
		l.Sink.Restored()
	} else {
		l.lists.lagged = true
	}
	return true
}

// listSoonAfterOutage brings the next list forward if there has been an outage. The server may have been
// restored meanwhile, and have passed the Sink's version again by other writes, which only a list can
// show. The delay spares a server that has only just come back.
func (l *Loop) listSoonAfterOutage() {
	soon := time.Now().Add(wait.Jitter(listAfterOutage, 1))
	if l.lists.hadOutage && soon.Before(l.lists.due) {
		l.lists.due = soon
	}
}

// checkForRestore asks whether the server has reached the Sink's newest version. The error is
// nil unless the question went unanswered for a reason that may pass.
func (l *Loop) checkForRestore(ctx context.Context) (restored bool, err error) {
	if version, _ := l.Sink.Newest(); version == "" {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkLimit)
	defer cancel()
	_, restored, err = l.latestVersion(ctx)
	if apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		return false, nil
	}
	return restored, err
}

// latestVersion returns the server's latest version, once that is no older than the Sink's newest.
// If the server stays behind for longer than it could lag, it has been restored.
func (l *Loop) latestVersion(ctx context.Context) (latest string, restored bool, err error) {
	known, learnt := l.Sink.Newest()
	for {
		settled := time.Since(learnt) >= maxLag
		latest, err = l.Conn.CurrentVersion(ctx, l.Query)
		if err != nil {
			return "", false, err
		}
		if isBehind := store.After(known, latest); !isBehind || settled {
			return latest, isBehind, nil
		}
		select {
		case <-time.After(lagInterval):
		case <-ctx.Done():
			return "", false, ctx.Err()
		}
	}
}
