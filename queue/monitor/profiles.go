package monitor

import (
	"cmp"
	"fmt"
	"net/http"
	"runtime/pprof"
	"strconv"
	"time"

	"k8s.io/klog/v2"
)

// This file serves what go tool pprof asks for. net/http/pprof is not imported, because it registers
// itself on the default mux of every program that links it.

const maxProfileSeconds = 600

func serveProfileList(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprint(w, "Give go tool pprof this URL and one of these names, or add ?debug=1 to read one as text.\n\nprofile?seconds=30 (the CPU)\n")
	for _, p := range pprof.Profiles() {
		fmt.Fprintln(w, p.Name())
	}
}

func serveProfile(w http.ResponseWriter, r *http.Request) {
	profile := pprof.Lookup(r.PathValue("name"))
	debug, err := strconv.Atoi(cmp.Or(r.FormValue("debug"), "0"))
	switch {
	case profile == nil:
		http.Error(w, "there is no such profile: /debug/pprof/ lists them", http.StatusNotFound)
		return
	case err != nil || debug < 0:
		http.Error(w, "debug must be 0, 1 or 2", http.StatusBadRequest)
		return
	case r.FormValue("seconds") != "":
		http.Error(w, "only the CPU's profile takes seconds: fetch this one twice, and compare with -base", http.StatusBadRequest)
		return
	case debug > 0:
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	default:
		w.Header().Set("Content-Type", "application/octet-stream")
	}
	if err := profile.WriteTo(w, debug); err != nil {
		klog.FromContext(r.Context()).V(2).Info("Could not send a profile", "err", err)
	}
}

func serveCPUProfile(w http.ResponseWriter, r *http.Request) {
	seconds, err := strconv.Atoi(cmp.Or(r.FormValue("seconds"), "30"))
	if err != nil || seconds < 1 || seconds > maxProfileSeconds {
		http.Error(w, fmt.Sprintf("seconds must be a number from 1 to %d", maxProfileSeconds), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	if err := pprof.StartCPUProfile(w); err != nil { // Another is being taken.
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	defer pprof.StopCPUProfile()
	select {
	case <-time.After(time.Duration(seconds) * time.Second):
	case <-r.Context().Done():
	}
}
