// Package demo gives each example its -demo flag, which tells a short story on an in-process
// server. An example calls it in one line, which a copy of the example leaves out:
//
//	demo.Main("labeller", o.setup, o.story)
//	reconq.Main("labeller", o.setup)
package demo

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/apiserver"
	"github.com/reconq/reconq/internal/launch"
)

// Node is the name that a node agent's story gives its node.
const Node = "node-1"

const (
	patience  = 30 * time.Second
	maxWrites = 1000 // A demo that stays up renews its Lease for ever.
)

// A Story prepares what the example's setup needs, calls Start, and then acts as a user
// would. As a test does at Fatal, it ends at the first method of the Demo that fails.
type Story func(context.Context, *Demo)

// Main parses the command line. With -demo it tells the story and ends the process, and
// without it returns. Its other arguments are those of reconq.Main.
func Main(name string, setup func(*reconq.App) error, story Story, opts ...informer.ClientOption) {
	wanted := flag.Bool("demo", false, "tell a short story on an in-process server and exit; with -listen, stay up")
	flags, err := launch.ParseFlags()
	switch {
	case err != nil:
	case !*wanted:
		return
	case flags.Kubeconfig != "":
		err = reconq.FlagErrorf("-demo runs on a server of its own, and takes no -kubeconfig")
	case flags.Shadow:
		err = reconq.FlagErrorf("-demo needs its writes to land, and takes no -shadow")
	default:
		flags.LeaseNamespace = cmp.Or(flags.LeaseNamespace, metav1.NamespaceDefault)
		d := &Demo{StaysUp: flags.Listen != "", name: name, setup: setup, options: opts, settings: flags.Settings}
		err = d.tell(launch.SignalContext(), story)
	}
	launch.Finish(name, err)
	os.Exit(0)
}

// A Demo is what a story works with. Call its methods on the story's goroutine.
type Demo struct {
	Server *apiserver.Server    // serves a custom resource once its CRD is created
	Config *rest.Config         // for further clients
	Kube   kubernetes.Interface // the user's client
	Dir    string               // for files; removed afterwards

	// StaysUp is set under -listen, where the controller goes on after the story.
	// The story should then leave a key retrying, for the page to show.
	StaysUp bool

	name     string
	setup    func(*reconq.App) error
	options  []informer.ClientOption
	settings launch.Settings

	err  error                   // why the story ended early
	fail context.CancelCauseFunc // ends the story's context, with the controller's error
	stop func()                  // nil unless the controller was started

	mu     sync.Mutex
	writes []string
}

func (d *Demo) tell(ctx context.Context, story Story) (err error) {
	d.Dir, err = os.MkdirTemp("", "reconq-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(d.Dir)
	d.Server, err = apiserver.New(apiserver.Options{OnWrite: d.noteWrite})
	if err != nil {
		return err
	}
	defer d.Server.Close()
	d.Config = d.Server.Config()
	d.Kube, err = kubernetes.NewForConfig(d.Config)
	if err != nil {
		return err
	}

	telling, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	d.fail = fail
	var told sync.WaitGroup
	told.Go(func() { story(telling, d) })
	told.Wait()
	if d.err == nil && d.StaysUp {
		d.Say("The story is over. The monitor stays up until you interrupt it.")
		<-telling.Done()
	}
	d.Stop()
	if cause := context.Cause(telling); cause != nil && ctx.Err() == nil {
		return cause // The controller failed, which explains the story's failure too.
	}
	return d.err
}

// Check ends the story unless err is nil.
func (d *Demo) Check(err error) {
	if err != nil {
		d.err = err
		runtime.Goexit()
	}
}

// Must is Check for a call whose result is not needed.
func (d *Demo) Must(_ any, err error) { d.Check(err) }

// Fail makes the server fail the requests that match f.
func (d *Demo) Fail(f apiserver.Fault) { d.Must(d.Server.Fail(f)) }

// Start calls the example's setup and runs the controller until Stop, or until
// the demo ends. If the controller fails, so does the story.
func (d *Demo) Start(ctx context.Context) {
	if d.stop != nil {
		d.Check(errors.New("the controller has been started already"))
	}
	ctx, cancel := context.WithCancel(ctx)
	setUp, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		setup, options := launch.Apply(d.settings, d.setup, d.options)
		err := reconq.Run(ctx, d.Config, d.name, func(app *reconq.App) error {
			err := setup(app)
			if err == nil {
				close(setUp)
			}
			return err
		}, options...)
		if err != nil {
			d.fail(err)
		}
	}()
	d.stop = func() {
		cancel()
		<-stopped
	}
	select {
	case <-setUp:
	case <-stopped:
		d.Check(context.Cause(ctx))
	}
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

// Await calls check until it returns nil. After 30s it ends the story with what was
// awaited and check's last error.
func (d *Demo) Await(ctx context.Context, what string, check func() error) {
	timeout := time.After(patience)
	for err := check(); err != nil; err = check() {
		select {
		case <-ctx.Done():
			d.Check(context.Cause(ctx))
		case <-timeout:
			d.Check(fmt.Errorf("waited %v until %s: %w", patience, what, err))
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Expect waits until describe returns want, and then says so in a line that begins with subject.
func (d *Demo) Expect(ctx context.Context, subject, want string, describe func() (string, error)) {
	d.Await(ctx, subject+" "+want, func() error {
		got, err := describe()
		if err == nil && got != want {
			return fmt.Errorf("%s %s", subject, got)
		}
		return err
	})
	d.Say("  %s %s", subject, want)
}
