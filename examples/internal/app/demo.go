package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/internal/apiserver"
)

// DemoNode is the node on which a node agent runs in its demo.
const DemoNode = "node-1"

const (
	demoPatience = 30 * time.Second
	maxWrites    = 1000 // a demo that stays up renews its Lease for ever
)

// A Demo is the stage for an example's story. It is for one goroutine.
type Demo struct {
	Server *apiserver.Server    // for faults; it serves a custom resource once its CRD is created
	Config *rest.Config         // for further clients
	Kube   kubernetes.Interface // the user's client
	Dir    string               // for files; removed afterwards

	// StaysUp is set under -listen, where the controller goes on after the story.
	// The story should then leave a key retrying, for the page to show.
	StaysUp bool

	example Example
	flags   flags
	fail    context.CancelCauseFunc // ends the story
	stop    func()                  // nil unless the controller was started

	mu     sync.Mutex
	writes []string
}

func runDemo(ctx context.Context, e Example, f flags) error {
	dir, err := os.MkdirTemp("", e.Name+"-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if e.Node != nil {
		*e.Node = DemoNode
	}
	d := &Demo{Dir: dir, StaysUp: f.listen != "", example: e, flags: f}
	if d.Server, err = apiserver.New(apiserver.Options{Scheme: e.Scheme, OnWrite: d.noteWrite}); err != nil {
		return err
	}
	defer d.Server.Close()
	d.Config = d.Server.Config()
	if d.Kube, err = kubernetes.NewForConfig(d.Config); err != nil {
		return err
	}

	story, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	d.fail = fail
	if err = e.Demo(story, d); err == nil && d.StaysUp {
		d.Say("The story is over. The monitor stays up until you interrupt it.")
		<-story.Done()
	}
	d.Stop()
	if cause := context.Cause(story); cause != nil && ctx.Err() == nil {
		return cause // the controller failed, which explains the story's failure too
	}
	return err
}

// Start calls the example's Setup and runs the controller until Stop, or until
// the demo ends. If the controller fails, so does the story.
func (d *Demo) Start(ctx context.Context) error {
	if d.stop != nil {
		return errors.New("the controller has been started already")
	}
	c, err := assemble(d.example, d.flags, d.Config, metav1.NamespaceDefault)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := c.run(ctx); err != nil {
			d.fail(err)
		}
	}()
	d.stop = func() {
		cancel()
		<-stopped
	}
	return nil
}

// Stop stops the controller and waits for it. Start then begins a new one, with
// empty caches, as a restarted process would.
func (d *Demo) Stop() {
	if d.stop != nil {
		d.stop()
		d.stop = nil
	}
}

// Say prints one line of the story.
func (d *Demo) Say(format string, args ...any) { fmt.Printf(format+"\n", args...) }

// TakeWrites returns the first 1,000 writes that anyone has tried since the last
// call, as lines such as "create pods default/a" or "patch pods/status default/a: 500".
func (d *Demo) TakeWrites() (writes []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	writes, d.writes = d.writes, nil
	return writes
}

func (d *Demo) noteWrite(w apiserver.Write) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.writes) < maxWrites {
		d.writes = append(d.writes, w.String())
	}
}

// Await calls check until it returns nil. After 30s it fails with what was
// awaited and check's last error.
func (d *Demo) Await(ctx context.Context, what string, check func() error) error {
	timeout := time.After(demoPatience)
	for err := check(); err != nil; err = check() {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-timeout:
			return fmt.Errorf("waited %v until %s: %w", demoPatience, what, err)
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}
