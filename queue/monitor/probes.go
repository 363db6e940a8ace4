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

func (m *Monitor) ready() bool {
	return m.config.Client == nil || m.config.Client.HasSynced()
}

// serveReadiness names a stuck handler even when it answers 200. That does not make a
// replica unready, since its successor would stick at the same object.
func (m *Monitor) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	ready := m.ready()
	code, lines := http.StatusOK, []string{"ok"}
	if !ready {
		code, lines = http.StatusServiceUnavailable, []string{"not ready: the caches have not synced"}
	}
	for _, i := range describeInformers(m.informers()) {
		cause := i.SlowHandler
		if !ready && !i.Synced && (!i.Optional || i.Error == "") {
			cause = cmp.Or(i.Error, cause, "waiting for its first list")
		}
		if cause == "" || len(lines) > defaultLimit {
			continue
		}
		name := i.Resource
		if i.Filter != "" {
			name += " (" + i.Filter + ")"
		}
		lines = append(lines, name+": "+cause)
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(code)
	fmt.Fprintln(w, strings.Join(lines, "\n"))
}
