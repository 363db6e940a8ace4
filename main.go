package reconq

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"k8s.io/klog/v2"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/launch"
)

// Main is a controller's whole main function. It parses the command line, finds the
// cluster, and then does as [Run] until SIGTERM or an interrupt. A second signal ends the
// process at once, and the first does if setup has not returned 2 seconds later.
//
// Declare your own flags with package flag before the call, and leave the parsing to Main.
// It adds these, but uses any flag of the same name that is declared already:
//
//	-kubeconfig FILE            default: $KUBECONFIG, then ~/.kube/config, then the Pod's ServiceAccount
//	-namespaces A,B             as informer.WithNamespaces; default: the whole cluster
//	-leader-elect               run what is given to App.Add only while holding App.Lease
//	-leader-elect-id NAME       the Lease's name; needs -leader-elect; default: the program's
//	-leader-elect-namespace NS  needs -leader-elect; default: the kubeconfig context's, or the Pod's
//	-listen ADDRESS             serve package monitor's routes; default: nowhere
//	-log-format text|json       default: text
//	-shadow                     change nothing, and say what would change
//	-v LEVEL                    log more
//
// A program that declares -leader-elect-id or -log-format itself must also act on it itself.
//
// Main returns after a clean stop. Otherwise it prints the error and exits, with 2 if the
// command line is at fault and with 1 if anything else is.
//
// With -shadow the Client is a shadow, as with [informer.WithShadow]. Once every key has been tried, Main
// prints what would have changed, which keys failed and what it could not try, and exits with 3 if
// there is any of those. Runners that are not queues have 10 seconds to add their keys. Since no write
// lands, only each key's first step is seen.
//
// A key has failed if its last run did. A shadow does not try an object that cannot be read, a
// queue.Task, or a key that only AddAfter has queued. Nor does it try the keys that are left when one
// run has taken 5 minutes, or when the queues are still busy 5 minutes after their first keys. If it is
// interrupted, it prints what it has found and exits with 1.
//
// An empty -namespaces or -leader-elect-namespace is refused. A stop takes at most the queues' grace
// period and 17 seconds: 5 for cancelled reconciles to return, 5 to release the Lease, 5 for handlers
// and 2 to send Events.
func Main(name string, setup func(*App) error, opts ...informer.ClientOption) {
	launch.Finish(name, runCommand(name, setup, opts))
}

// FlagErrorf returns an error by which a setup function says that one of the program's own
// flags is missing or wrong, so that [Main] exits with 2. It formats as [fmt.Errorf] does.
func FlagErrorf(format string, args ...any) error { return launch.FlagErrorf(format, args...) }

func runCommand(name string, setup func(*App) error, opts []informer.ClientOption) error {
	flags, err := launch.ParseFlags()
	if err != nil {
		return err
	}
	cfg, namespace, err := loadKubeconfig(flags.Kubeconfig)
	if err != nil {
		return err
	}
	flags.LeaseNamespace = cmp.Or(flags.LeaseNamespace, namespace)
	ctx := launch.SignalContext()
	if setup != nil {
		setup = exitIfStuck(ctx, name, setup)
	}
	setup, opts = launch.Apply(flags.Settings, setup, opts)
	klog.FromContext(ctx).Info("Starting", "controller", name, "server", cfg.Host)
	if flags.Shadow {
		return runShadow(ctx, os.Stdout, cfg, name, setup, opts)
	}
	return Run(ctx, cfg, name, setup, opts...)
}

// setupGrace is how long setup may go on after a signal.
const setupGrace = 2 * time.Second

// exitIfStuck returns a setup function that ends the process if it outlasts ctx by the grace period.
// setup has no context, so nothing else can stop it.
func exitIfStuck(ctx context.Context, name string, setup func(*App) error) func(*App) error {
	return func(app *App) error {
		returned := make(chan struct{})
		defer close(returned)
		defer context.AfterFunc(ctx, func() {
			select {
			case <-returned:
			case <-time.After(setupGrace):
				launch.Finish(name, fmt.Errorf("setup has not returned %v after the signal to stop", setupGrace))
			}
		})()
		return setup(app)
	}
}
