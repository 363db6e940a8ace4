package main

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

func cpuSeconds() float64 {
	var u syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &u))
	return time.Duration(u.Utime.Nano() + u.Stime.Nano()).Seconds()
}

// peakRSS does not use getrusage, whose figure is inherited from the parent.
func peakRSS() float64 {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kB float64
	if _, err := fmt.Sscan(rest, &kB); err != nil {
		return math.NaN()
	}
	return kB * 1024
}

// liveHeap collects twice, since pools and interned values outlast one collection.
func liveHeap() uint64 {
	runtime.GC()
	runtime.GC()
	return lastMarked()
}

func lastMarked() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// The live heap is known only after a collection, so a peak is seen to within the
// growth that starts one.
const peakGCPercent = 10

// A peakTracker keeps the largest live heap that any collection has found.
type peakTracker struct{ bytes atomic.Uint64 }

// follow looks after each collection, when that frees a bait object.
func (t *peakTracker) follow() {
	runtime.AddCleanup(new([32]byte), func(t *peakTracker) {
		if live := lastMarked(); live > t.bytes.Load() {
			t.bytes.Store(live)
		}
		t.follow()
	}, t)
}

// profile does nothing for an empty path.
func profile(path string) (stop func()) {
	if path == "" {
		return func() {}
	}
	cpu, heap := must(os.Create(path+".cpu")), must(os.Create(path+".heap"))
	check(pprof.StartCPUProfile(cpu))
	return func() {
		pprof.StopCPUProfile()
		runtime.GC()
		check(pprof.WriteHeapProfile(heap))
		check(cpu.Close())
		check(heap.Close())
	}
}
