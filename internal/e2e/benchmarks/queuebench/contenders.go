package main

import (
	"context"
	"log"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/reconq/reconq/queue"
)

type key = types.NamespacedName

// A subject is one queue under measurement.
type subject interface {
	Add(key)
	AddAfter(key, time.Duration)
	// Len also makes the priority queue take in the adds that it has buffered.
	Len() int

	start()
	// stop ends every goroutine of the queue, started or not.
	stop()
}

// A contender makes a queue whose workers, once started, call ran for each run.
type contender func(workers int, ran func()) subject

// contenders are in the order of the table's columns. The peers have no name, which
// turns their metrics off.
var contenders = [...]contender{
	func(workers int, ran func()) subject {
		reconcile := func(context.Context, key) error { ran(); return nil }
		return &ours{Queue: queue.New("bench", queue.WithReconciler(reconcile), queue.WithWorkers(workers))}
	},
	func(workers int, ran func()) subject {
		q := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[key]())
		return &peer{TypedRateLimitingInterface: q, workers: workers, ran: ran}
	},
	func(workers int, ran func()) subject {
		return &peer{TypedRateLimitingInterface: priorityqueue.New[key](""), workers: workers, ran: ran}
	},
}

type ours struct {
	*queue.Queue[key]
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (o *ours) start() {
	ctx, cancel := context.WithCancel(context.Background())
	o.cancel = cancel
	o.running.Go(func() {
		if err := o.Run(ctx); err != nil {
			log.Fatal(err)
		}
	})
}

func (o *ours) stop() {
	if o.cancel != nil {
		o.cancel()
	}
	o.running.Wait()
}

// A peer has the worker loop that a controller writes around it.
type peer struct {
	workqueue.TypedRateLimitingInterface[key]
	workers int
	ran     func()
	running sync.WaitGroup
}

func (p *peer) start() {
	for range p.workers {
		p.running.Go(func() {
			for {
				k, shutDown := p.Get()
				if shutDown {
					return
				}
				p.ran()
				p.Forget(k)
				p.Done(k)
			}
		})
	}
}

func (p *peer) stop() {
	p.ShutDown()
	p.running.Wait()
}
