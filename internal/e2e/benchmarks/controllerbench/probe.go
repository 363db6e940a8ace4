package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/rpc"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

const (
	jobVariable = "CONTROLLERBENCH_JOB"
	patience    = 10 * time.Minute
)

// A job tells a new process which controller to run.
type job struct {
	contender
	Host             string
	TLS              rest.TLSClientConfig
	Resource         string // one of kinds
	Unstructured     bool
	Index            string // one of indexes, or ""
	Children         bool   // also cache Deployments
	Trim             bool   // drop Secrets' data
	Serial, MaxEdits int    // the edits that count are those after Serial
	TimeEdits        bool
	TrackPeak        bool
	Profile          string // the start of the profiles' paths
}

// Counts are what a controller has done since it started.
type Counts struct {
	Runs  int // reconciles
	Edits int // edits seen, and answered if they ask
	Gone  int // reconciles that found no object
}

// A Probe runs a controller in a process of its own, and answers the benchmark's
// calls about it.
type Probe struct {
	job
	controller controller
	wiretap    wiretap
	peak       peakTracker
	start      time.Time
	idleHeap   uint64
	idleCPU    float64

	mu       sync.Mutex
	counts   Counts
	want     Counts
	reached  chan struct{} // closed when counts reach want
	firstRun time.Duration
	seen     []bool // by edit
	delays   []float64
}

// serveProbe serves calls on standard input until that ends.
func serveProbe(encodedJob string) {
	p := new(Probe)
	check(json.Unmarshal([]byte(encodedJob), &p.job))
	klog.LogToStderr(false) // client-go warns of each watch that ends
	klog.SetOutput(io.Discard)
	check(rpc.Register(p))
	defer profile(p.Profile)()

	p.seen = make([]bool, p.MaxEdits)
	p.idleHeap = liveHeap()
	if p.TrackPeak {
		debug.SetGCPercent(peakGCPercent)
		p.peak.follow()
	}
	p.wiretap.timing, p.wiretap.after, p.wiretap.arrivals = p.TimeEdits, p.Serial, map[int]time.Time{}
	p.start, p.idleCPU = time.Now(), cpuSeconds()
	cfg := &rest.Config{Host: p.Host, TLSClientConfig: p.TLS, QPS: -1, WrapTransport: p.wiretap.wrap}
	p.controller = libraries[p.Library](cfg, p.job, p.reconcile)
	go func() { check(p.controller.run(context.Background())) }()
	rpc.ServeConn(pipes{os.Stdin, os.Stdout})
}

// reconcile is the same on every library. It reads the object, and answers its
// edit if that asks.
func (p *Probe) reconcile(ctx context.Context, key types.NamespacedName) error {
	began := time.Now()
	obj, err := p.controller.get(ctx, key)
	if err != nil {
		return err
	}
	var edit string
	if obj != nil {
		edit = obj.GetAnnotations()[editKey]
	}
	if arrived, ok := p.wiretap.arrival(editNumber(edit)); ok {
		p.record(func() { p.delays = append(p.delays, time.Since(arrived).Seconds()) })
	}
	if asks(edit) && obj.GetAnnotations()[answerKey] != edit {
		pod := obj.(*corev1.Pod)
		if !p.controller.copies {
			pod = pod.DeepCopy()
		}
		pod.Annotations[answerKey] = edit
		return p.controller.update(ctx, pod)
	}
	p.record(func() {
		if p.counts.Runs++; p.counts.Runs == 1 {
			p.firstRun = began.Sub(p.start)
		}
		if obj == nil {
			p.counts.Gone++
		} else if n := editNumber(edit) - p.Serial - 1; n >= 0 && !p.seen[n] {
			p.seen[n] = true
			p.counts.Edits++
		}
	})
	return nil
}

func (p *Probe) record(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	if p.reached != nil && p.counts.Runs >= p.want.Runs && p.counts.Edits >= p.want.Edits && p.counts.Gone >= p.want.Gone {
		close(p.reached)
		p.reached = nil
	}
}

// A Reading is a process's totals so far, in seconds and bytes.
type Reading struct {
	FirstRun, Elapsed, CPU float64
	PeakRSS                float64
	Requests               float64
	Delays                 []float64 // from an edit's arrival until the reconciler has read it
}

// Await takes a reading once the controller has done this much.
func (p *Probe) Await(want Counts, r *Reading) error {
	reached := make(chan struct{})
	p.record(func() { p.want, p.reached = want, reached })
	select {
	case <-reached:
	case <-time.After(patience):
		return errors.New(p.Name + " has stalled")
	}
	p.record(func() {
		*r = Reading{p.firstRun.Seconds(), time.Since(p.start).Seconds(), cpuSeconds() - p.idleCPU, peakRSS(), float64(p.wiretap.requests.Load()), p.delays}
	})
	return nil
}

// A Heap is in bytes, above the idle process's.
type Heap struct {
	Settled float64
	Peak    float64 // since the last call, if the job tracks it
	GCCost  float64 // the CPU seconds of one collection
}

// Settle measures the heap, and the given number of collections.
func (p *Probe) Settle(collections int, h *Heap) error {
	time.Sleep(50 * time.Millisecond) // for the last runs to return
	idle := float64(p.idleHeap)
	h.Settled = float64(liveHeap()) - idle
	h.Peak = max(float64(p.peak.bytes.Swap(0))-idle, h.Settled)
	var costs []float64
	for range collections {
		before := cpuSeconds()
		runtime.GC()
		costs = append(costs, cpuSeconds()-before)
	}
	h.GCCost = median(costs)
	return nil
}

// Calls are one call for each of some objects.
type Calls struct {
	Name string
	Keys []types.NamespacedName
}

// Time makes the calls several times over, and gives the seconds of CPU that each took. That
// includes collecting its garbage.
func (p *Probe) Time(c Calls, seconds *float64) error {
	const callsInARun, enough = 50, 0.4
	var prepared []timedCall
	for _, key := range c.Keys {
		prepared = append(prepared, p.controller.calls[c.Name](must(p.controller.get(context.Background(), key))))
	}
	runtime.GC()
	start, made := cpuSeconds(), 0
	for ; cpuSeconds()-start < enough; made += len(prepared) {
		for calls := range slices.Chunk(prepared, callsInARun) {
			p.controller.inRun(func(ctx context.Context) {
				for _, do := range calls {
					check(do(ctx))
				}
			})
		}
	}
	*seconds = (cpuSeconds() - start) / float64(made)
	return nil
}
