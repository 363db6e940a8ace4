package reconq

import (
	"cmp"
	"os"

	"k8s.io/klog/v2"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/launch"
)

// Main is a controller's whole main function. It parses the command line, finds the
// cluster, and then does as [Run] until SIGTERM or an interrupt. A second signal ends the
// process at once.
//
// Declare your own flags with package flag before the call, and leave the parsing to Main.
// It adds these, but uses any flag of the same name that is declared already:
//
//	-kubeconfig FILE            default: $KUBECONFIG, then ~/.kube/config, then the Pod's ServiceAccount
//	-namespaces A,B             as informer.WithNamespaces; default: the whole cluster
//	-leader-elect               run what is given to App.Add only while holding App.Lease
//	-leader-elect-namespace NS  needs -leader-elect; default: the kubeconfig context's, or the Pod's
//	-listen ADDRESS             serve package monitor's metrics, probes and page; default: nowhere
//	-shadow                     change nothing, and say what would change
//	-v LEVEL                    log more
//
// Main returns after a clean stop. Otherwise it prints the error and exits, with 2 if the
// command line is at fault and with 1 if anything else is.
//
// With -shadow the Client is made [informer.WithShadow]. Once every key has been tried, Main
// prints what would have changed and which keys failed, and exits with 3 if there is either.
// Runners that are not queues have 10 seconds to add their keys. Since no write lands, only
// each key's first step is seen.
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
	ctx := launch.WithSettings(launch.SignalContext(), flags.Settings)
	klog.FromContext(ctx).Info("Starting", "controller", name, "server", cfg.Host)
	if flags.Shadow {
		return runShadow(ctx, os.Stdout, cfg, name, setup, opts)
	}
	return Run(ctx, cfg, name, setup, opts...)
}
