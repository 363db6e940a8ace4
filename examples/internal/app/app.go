// Package app is the wiring that the examples share: common flags, the
// connection, signals, leader election, the monitor and -demo.
//
// An example declares its own flags with package flag, and calls Main:
//
//	func main() {
//		var o options
//		flag.StringVar(&o.label, "label", "", "...")
//		app.Main(app.Example{Name: "labeller", Setup: o.setup, Demo: o.demo})
//	}
//
// Its unit tests call the same setup, with a client from informertest.
package app

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/informer"
)

// An Example is one controller.
type Example struct {
	// Name is the name of its folder, its ServiceAccount and its Lease.
	Name string

	// Setup checks the example's flags, makes its informers and queues, and
	// returns what is to run once the caches are full. Under -leader-elect the
	// runners run only on the leader, once in each term. The queues among them
	// appear on the monitor.
	Setup func(*informer.Client) ([]informer.Runner, error)

	// Demo tells a short story on an in-process server, and fails if the
	// controller does not play its part. It prepares what Setup needs, calls
	// Start, and then acts as a user would.
	Demo func(context.Context, *Demo) error

	// Scheme holds the Go types of the example's custom resources, if it has any.
	Scheme *runtime.Scheme

	// Node makes the example a node agent, and receives its node's name before
	// Setup: from -node, which defaults to $NODE_NAME, or DemoNode in a demo.
	// Each node has a Lease of its own, named Name.Node.
	Node *string
}

// ErrDone is what a runner returns to end the program successfully.
var ErrDone = errors.New("done")

// Main parses the command line and runs e until SIGTERM or an interrupt.
// A second signal ends the program at once. After an error, Main prints it and
// exits with 1, or with 2 if the command line is at fault.
func Main(e Example) {
	var f flags
	f.declare(flag.CommandLine, e)
	flag.Parse()
	if err := f.check(flag.Args(), e); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", e.Name, err)
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop)
	run := runOnCluster
	if f.demo {
		run = runDemo
	}
	err := run(ctx, e, f)
	klog.Flush()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", e.Name, err)
		os.Exit(1)
	}
}

func runOnCluster(ctx context.Context, e Example, f flags) error {
	cfg, namespace, err := loadKubeconfig(f.kubeconfig)
	if err != nil {
		return err
	}
	c, err := assemble(e, f, cfg, namespace)
	if err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Starting", "controller", e.Name, "server", cfg.Host)
	return c.run(ctx)
}
