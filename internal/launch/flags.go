package launch

import (
	"errors"
	"flag"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"
)

// Flags are the flags that every program has.
type Flags struct {
	Settings
	Kubeconfig string
	Shadow     bool
}

// ParseFlags adds the common flags to flag.CommandLine, and parses the command line unless it has been
// parsed already. If another package has declared a flag with one of the names, ParseFlags reads that
// package's flag, except as ownFlag says. It also sets the log's format.
func ParseFlags() (Flags, error) {
	commonFlags().VisitAll(func(f *flag.Flag) {
		if flag.Lookup(f.Name) == nil {
			flag.Var(f.Value, f.Name, f.Usage)
		}
	})
	if !flag.Parsed() {
		err := flag.CommandLine.Parse(os.Args[1:])
		if err != nil {
			return Flags{}, FlagErrorf("%w", err)
		}
	}
	startLog()
	if flag.NArg() > 0 {
		return Flags{}, FlagErrorf("unexpected argument %q: there are only flags, which -help lists", flag.Arg(0))
	}
	return readFlags()
}

func commonFlags() *flag.FlagSet {
	var set, logging flag.FlagSet
	set.String("kubeconfig", "", "kubeconfig `file` (default: $KUBECONFIG, then ~/.kube/config, then the Pod's ServiceAccount)")
	set.Bool("leader-elect", false, "work only while holding a Lease, and otherwise stand by")
	set.Var(new(leaseName), "leader-elect-id", "the Lease's `name` (default: the program's)")
	set.String("leader-elect-namespace", "", "the Lease's `namespace` (default: the kubeconfig context's, or the Pod's)")
	set.String("listen", "", "serve metrics and probes to anyone, and /debug/queues and /debug/pprof/ to loopback peers, at this `address`, such as 127.0.0.1:8080")
	set.Var(new(logFormat("text")), "log-format", "the log's `format`: text, the default, or json")
	set.String("namespaces", "", "watch only these `namespaces`, separated by commas (default: all)")
	set.Bool("shadow", false, "change nothing: try every key once, print what would change, and exit with 3 if anything would, fails or is not tried")
	klog.InitFlags(&logging) // Its other flags are about log files.
	set.Var(logging.Lookup("v").Value, "v", "log `level`: the higher, the more is logged")
	return &set
}

func readFlags() (f Flags, err error) {
	f.Kubeconfig, f.Listen, f.LeaseNamespace = text("kubeconfig"), text("listen"), text("leader-elect-namespace")
	f.LeaseName = ownFlag[*leaseName]("leader-elect-id")
	if err := refuseEmpty("namespaces", "leader-elect-namespace"); err != nil {
		return f, err
	}
	f.LeaderElect, err = isOn("leader-elect")
	if err != nil {
		return f, err
	}
	f.Shadow, err = isOn("shadow")
	if err != nil {
		return f, err
	}
	f.Namespaces, err = splitNamespaces(text("namespaces"))
	if err != nil {
		return f, err
	}
	return f, f.check()
}

func text(name string) string { return flag.Lookup(name).Value.String() }

// ownFlag returns a flag's value if the flag has this package's type V, and otherwise "". A program that
// declares its own -leader-elect-id or -log-format is expected to act on that flag itself.
func ownFlag[V flag.Value](name string) string {
	if f := flag.Lookup(name); f != nil {
		if value, ok := f.Value.(V); ok {
			return value.String()
		}
	}
	return ""
}

// A leaseName is the value of -leader-elect-id.
type leaseName string

func (n *leaseName) String() string { return string(*n) }

func (n *leaseName) Set(value string) error {
	if problems := validation.IsDNS1123Subdomain(value); len(problems) > 0 {
		return errors.New(problems[0])
	}
	*n = leaseName(value)
	return nil
}

// refuseEmpty fails if one of the flags was given with no value, as happens when a variable is not set.
// The default in its place could be the whole cluster, or another Lease.
func refuseEmpty(names ...string) (err error) {
	flag.Visit(func(f *flag.Flag) {
		if slices.Contains(names, f.Name) && f.Value.String() == "" {
			err = FlagErrorf("-%s is empty: give it a value, or leave it out", f.Name)
		}
	})
	return err
}

func isOn(name string) (bool, error) {
	on, err := strconv.ParseBool(text(name))
	if err != nil {
		return false, FlagErrorf("-%s: %q is neither true nor false", name, text(name))
	}
	return on, nil
}

func splitNamespaces(list string) (names []string, err error) {
	if list == "" {
		return nil, nil
	}
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if err := checkNamespace("namespaces", name); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

func (f Flags) check() error {
	if f.Listen != "" {
		_, port, err := net.SplitHostPort(f.Listen)
		if err == nil {
			_, err = net.LookupPort("tcp", port)
		}
		if err != nil {
			return FlagErrorf("-listen: %w", err)
		}
	}
	switch {
	case f.LeaseName != "" && !f.LeaderElect:
		return FlagErrorf("-leader-elect-id needs -leader-elect")
	case f.LeaseNamespace == "":
		return nil
	case !f.LeaderElect:
		return FlagErrorf("-leader-elect-namespace needs -leader-elect")
	}
	return checkNamespace("leader-elect-namespace", f.LeaseNamespace)
}

func checkNamespace(flagName, namespace string) error {
	if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
		return FlagErrorf("-%s: %q is not a namespace's name: %s", flagName, namespace, problems[0])
	}
	return nil
}
