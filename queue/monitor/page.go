package monitor

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/reconq/reconq/queue"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string

	page = template.Must(template.New("page").Funcs(template.FuncMap{
		"style":  func() template.CSS { return template.CSS(pageCSS) },
		"counts": countsOf,
		"total":  total,
		"number": number,
		"when":   when,
		"since":  func(now, start time.Time) string { return roughly(now.Sub(start)) },
		"isSlow": func(now time.Time, k queue.KeyStatus) bool {
			return k.State == queue.Running && now.Sub(k.Started) >= slowRun
		},
		"unlisted": func(k queue.KeyStatus) int { return max(k.Dependencies-len(k.Fetched), 0) },
	}).Parse(pageHTML))
)

// slowRun is the age at which a queue first logs a run.
const slowRun = time.Minute

// The page has no script and loads nothing, and the browser is told to allow neither.
const pagePolicy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; base-uri 'none'"

func (m *Monitor) servePage(w http.ResponseWriter, r *http.Request) {
	q, err := parseQuery(r.URL.RawQuery)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	report, err := m.report(r.Context(), q.key, q.limit)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}

	if q.format == "json" || q.format == "" && strings.HasPrefix(r.Header.Get("Accept"), "application/json") {
		w.Header().Set("Content-Type", "application/json")
		err = json.NewEncoder(w).Encode(report)
	} else {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", pagePolicy)
		err = page.Execute(w, report)
	}
	if err != nil {
		klog.FromContext(r.Context()).V(2).Info("Could not send the page", "err", err)
	}
}

type query struct {
	key, format string
	limit       int
}

func parseQuery(raw string) (query, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return query{}, fmt.Errorf("bad query: %w", err)
	}
	q := query{key: strings.TrimSpace(values.Get("key")), format: values.Get("format")}
	q.limit, err = strconv.Atoi(cmp.Or(values.Get("limit"), strconv.Itoa(defaultLimit)))
	switch {
	case err != nil || q.limit < 1 || q.limit > maxLimit:
		return query{}, fmt.Errorf("limit must be a number from 1 to %d", maxLimit)
	case len(q.key) > maxText:
		return query{}, fmt.Errorf("key must be at most %d bytes", maxText)
	case q.format != "" && q.format != "html" && q.format != "json":
		return query{}, errors.New("format must be html or json")
	}
	return q, nil
}

func total(s queue.Snapshot) (keys int) {
	for _, c := range countsOf(s) {
		keys += c.Keys
	}
	return keys
}

// number groups the digits of n, which is not negative, in threes.
func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

// when says how long k has run, or what it waits for.
func when(now time.Time, s queue.Snapshot, k queue.KeyStatus) string {
	switch {
	case k.State == queue.Running:
		return "for " + roughly(now.Sub(k.Started))
	case k.State == queue.WaitingState && k.NextRun.IsZero() && slices.ContainsFunc(k.Tasks, isUnfinished):
		return "after its task"
	case k.State == queue.Abandoned, k.State == queue.Idle, k.State == queue.WaitingState && k.NextRun.IsZero():
		return "on a change"
	case k.NextRun.After(now):
		return "in " + roughly(k.NextRun.Sub(now))
	case !s.Active:
		return "when the queue runs"
	case k.State == queue.Debounced && k.NextRun.IsZero():
		return "when the budget for loops allows"
	case k.State == queue.Retrying && k.NextRun.IsZero():
		return "when the retry budget allows"
	}
	return "when a worker is free"
}

func isUnfinished(t queue.TaskStatus) bool { return t.State == "queued" || !t.Started.IsZero() }

func roughly(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
