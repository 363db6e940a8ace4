package monitor

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
)

// serveLiveness looks at nothing: a restart cures neither an outage of the API
// server nor a missing right, and it throws away the caches.
func serveLiveness(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintln(w, "ok")
}

// whyNotReady returns an empty reason if the replica is ready. The reason is a fixed text
// that anyone may read. The error, if there is one, is only for those who may see the page.
func (m *Monitor) whyNotReady(synced bool) (reason string, err error) {
	if m.config.Ready != nil {
		if err := m.config.Ready(); err != nil {
			return "the program's own check failed", err
		}
		return "", nil
	}
	if !synced {
		return "the caches have not synced", nil
	}
	if m.config.Leader != nil {
		if err := m.config.Leader.Ready(); err != nil {
			return "this replica cannot lead", err
		}
	}
	return "", nil
}

// serveReadiness gives everyone the verdict and its reason. The details hold errors' text,
// namespaces and selectors, so they go only to those who may see the page.
func (m *Monitor) serveReadiness(w http.ResponseWriter, r *http.Request) {
	synced := m.own.synced()
	reason, err := m.whyNotReady(synced)
	code, lines := http.StatusOK, []string{"ok"}
	if reason != "" {
		code, lines = http.StatusServiceUnavailable, []string{"not ready: " + reason}
	}
	var details []string
	if err != nil {
		details = append(details, errorText(err))
	}
	details = append(details, m.holdups(reason != "" && !synced)...)
	if len(details) > 0 && m.config.AllowPage(r) {
		lines = append(lines, details...)
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(code)
	fmt.Fprintln(w, strings.Join(lines, "\n"))
}

// holdups names each stuck handler and, while starting, each informer that holds up the start. A stuck
// handler does not make a replica unready, because the handler of a replacement replica would get stuck on
// the same object.
func (m *Monitor) holdups(starting bool) (lines []string) {
	for _, i := range describeInformers(m.own) {
		cause := i.SlowHandler
		if starting && !i.Synced && (!i.Optional || i.Error == "") {
			cause = cmp.Or(i.Error, cause, "waiting for its first list")
		}
		if cause == "" || len(lines) >= defaultLimit {
			continue
		}
		name := i.Resource
		if i.Filter != "" {
			name += " (" + i.Filter + ")"
		}
		lines = append(lines, name+": "+cause)
	}
	return lines
}
