package monitor

import (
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

func (m *Monitor) ready() bool {
	return m.config.Client == nil || m.config.Client.HasSynced()
}

func (m *Monitor) serveReadiness(w http.ResponseWriter, r *http.Request) {
	if m.ready() {
		serveLiveness(w, r)
		return
	}
	lines := []string{"not ready: the caches have not synced"}
	for _, i := range describeInformers(m.informers()) {
		if i.Synced || i.Optional && i.Error != "" || len(lines) > defaultLimit {
			continue
		}
		name, cause := i.Resource, i.Error
		if i.Filter != "" {
			name += " (" + i.Filter + ")"
		}
		if cause == "" {
			cause = "waiting for its first list"
		}
		lines = append(lines, name+": "+cause)
	}
	http.Error(w, strings.Join(lines, "\n"), http.StatusServiceUnavailable)
}
