package lease

import (
	"context"
	"errors"
	"time"
)

var errTaken = errors.New("the Lease no longer names this replica")

// keepRenewing extends the term with each renewal until ctx ends. The caller must end ctx when the term
// ends. sent is the time at which the claim was sent.
func (l *Leader) keepRenewing(ctx context.Context, term *deadline, sent time.Time) {
	for {
		sleep(ctx, time.Until(sent.Add(l.config.RetryPeriod)))
		err := term.check()
		if err != nil || ctx.Err() != nil {
			return
		}
		sent, err = l.renew(ctx)
		switch {
		case err == nil:
			term.extend(sent.Add(l.config.holdsFor()))
		case errors.Is(err, errTaken):
			term.end()
		}
	}
}

// renew renews the Lease, or creates it again if it was deleted. It returns the time at which it sent its
// last write.
func (l *Leader) renew(ctx context.Context) (time.Time, error) {
	sent, err := l.lock.claim(ctx)
	if err == nil {
		return sent, nil
	}
	// The version may be out of date, as it is after a write that landed unanswered.
	err = l.lock.read(ctx)
	if err != nil {
		return sent, err
	}
	if l.lock.seen.lease != nil && !l.lock.namesUs() {
		return sent, errTaken
	}
	return l.lock.claim(ctx)
}
