package monitor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/ratelog"
	"github.com/reconq/reconq/queue"
)

// The bounds of a report.
const (
	defaultLimit = 100  // keys of each queue, and informers
	maxLimit     = 1000 // what a request may ask for
	maxText      = 2048 // bytes of any one text, such as a key, a cause, an error or a search
)

// A report is what the page shows, and its JSON form.
type report struct {
	Time           time.Time        `json:"time"`
	Ready          bool             `json:"ready"`
	NotReady       string           `json:"notReady,omitempty"` // why
	Synced         bool             `json:"synced"`             // the caches
	Leader         *leaderStatus    `json:"leader,omitempty"`
	Queues         []queueStatus    `json:"queues"`
	Informers      []informerStatus `json:"informers"`
	TotalInformers int              `json:"totalInformers"`
	Search         string           `json:"search,omitempty"`
	Limit          int              `json:"limit"`
}

type queueStatus struct {
	Cluster string `json:"cluster,omitempty"`
	queue.Snapshot
	CachesSynced bool `json:"-"` // those of its cluster
}

type leaderStatus struct {
	Lease   string `json:"lease"`
	Leading bool   `json:"leading"`
	Error   string `json:"error,omitempty"`
}

type informerStatus struct {
	Cluster     string `json:"cluster,omitempty"`
	Resource    string `json:"resource"`
	Filter      string `json:"filter,omitempty"`
	Optional    bool   `json:"optional"`
	Synced      bool   `json:"synced"`
	Objects     int    `json:"objects"`
	Unreadable  int    `json:"unreadable"`
	WatchErrors uint64 `json:"watchErrors"`
	Error       string `json:"error,omitempty"`
	Backlog     int    `json:"backlog"`
	SlowHandler string `json:"slowHandler,omitempty"`
}

// slowHandler is how long a handler's call has lasted when the page and /readyz name it.
const slowHandler = time.Second

// report gathers what the page shows. Searches run one at a time, so that together they take at most one
// core. report fails only if ctx ends while it waits for another search.
func (m *Monitor) report(ctx context.Context, search string, limit int) (report, error) {
	if search != "" {
		select {
		case m.searching <- struct{}{}:
			defer func() { <-m.searching }()
		case <-ctx.Done():
			return report{}, fmt.Errorf("waiting for another search: %w", ctx.Err())
		}
	}
	clusters := append([]*cluster{m.own}, m.others.all()...)
	informers := describeInformers(clusters...)
	r := report{
		Synced:         m.own.synced(),
		Queues:         []queueStatus{},
		Informers:      informers[:min(limit, len(informers))],
		TotalInformers: len(informers),
		Search:         search,
		Limit:          limit,
	}
	reason, err := m.whyNotReady(r.Synced)
	r.Ready, r.NotReady = reason == "", reason
	if err != nil {
		r.NotReady += ": " + errorText(err)
	}
	if l := m.config.Leader; l != nil {
		r.Leader = &leaderStatus{Lease: l.Lease(), Leading: l.IsLeader(), Error: errorText(l.Err())}
	}
	for _, c := range clusters {
		for _, q := range c.queues.all() {
			r.Queues = append(r.Queues, queueStatus{Cluster: clip(c.name), Snapshot: clipSnapshot(q.Search(search, limit)), CachesSynced: c.synced()})
		}
	}
	r.Time = time.Now()
	return r, nil
}

// describeInformers returns the informers' states with the unhealthy informers first, so that a limit does
// not cut them off.
func describeInformers(clusters ...*cluster) []informerStatus {
	described := []informerStatus{}
	for _, c := range clusters {
		for _, s := range c.informers() {
			described = append(described, describeInformer(c.name, s))
		}
	}
	order := []string{"failing", "syncing", "unavailable", "synced"}
	slices.SortStableFunc(described, func(a, b informerStatus) int {
		return cmp.Or(
			cmp.Compare(slices.Index(order, a.State()), slices.Index(order, b.State())),
			cmp.Compare(a.Cluster, b.Cluster),
			cmp.Compare(a.Resource, b.Resource),
			cmp.Compare(a.Filter, b.Filter),
		)
	})
	return described
}

func describeInformer(cluster string, s informer.Status) informerStatus {
	described := informerStatus{
		Cluster: clip(cluster), Resource: s.Resource, Filter: clip(s.Filter), Optional: s.Optional, Synced: s.Synced,
		Objects: s.Objects, Unreadable: s.Unreadable, WatchErrors: s.WatchErrors, Error: errorText(s.Err),
		Backlog: s.Backlog,
	}
	if s.HandlerTime >= slowHandler {
		described.SlowHandler = fmt.Sprintf("the handler added at %s has not returned for %v, and %d events wait",
			s.Handler, s.HandlerTime.Round(time.Second), s.Backlog)
	}
	return described
}

// State is the informer's condition in a word.
func (s informerStatus) State() string {
	switch {
	case s.Error != "" && s.Optional:
		return "unavailable"
	case s.Error != "" || s.SlowHandler != "":
		return "failing"
	case !s.Synced:
		return "syncing"
	}
	return "synced"
}

// A count is the number of a queue's keys in one state.
type count struct {
	State queue.State
	Keys  int
}

func countsOf(s queue.Snapshot) []count {
	return []count{
		{queue.Running, s.Running}, {queue.Retrying, s.Retrying}, {queue.Abandoned, s.Abandoned},
		{queue.WaitingState, s.Waiting}, {queue.Debounced, s.Debounced}, {queue.Ready, s.Ready}, {queue.Scheduled, s.Scheduled}, {queue.Idle, s.Idle},
	}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return clip(err.Error())
}

// clipSnapshot returns a copy of s with every text clipped. It changes nothing that s points
// to, which a type that overrides Search may have kept.
func clipSnapshot(s queue.Snapshot) queue.Snapshot {
	s.Name, s.Keys = clip(s.Name), slices.Clone(s.Keys)
	for i := range s.Keys {
		k := &s.Keys[i]
		k.Key, k.LastError, k.Causes = clip(k.Key), clip(k.LastError), slices.Clone(k.Causes)
		for c := range k.Causes {
			k.Causes[c] = clip(k.Causes[c])
		}
		k.Fetched, k.Tasks = slices.Clone(k.Fetched), slices.Clone(k.Tasks)
		for d := range k.Fetched {
			k.Fetched[d].Name = clip(k.Fetched[d].Name)
		}
		for t := range k.Tasks {
			k.Tasks[t].Name, k.Tasks[t].LastError = clip(k.Tasks[t].Name), clip(k.Tasks[t].LastError)
		}
		if k.Wait != nil {
			k.Wait = &queue.Wait{Reason: clip(k.Wait.Reason), Message: clip(k.Wait.Message)}
		}
		if k.Loop != nil {
			loop := *k.Loop
			loop.Object, loop.Rival = clip(loop.Object), clip(loop.Rival)
			k.Loop = &loop
		}
	}
	return s
}

func clip(text string) string { return ratelog.Clip(text, maxText) }
