package app

import (
	"errors"
	"flag"
	"fmt"
	"os"

	"k8s.io/klog/v2"
)

// flags are those that every example has.
type flags struct {
	kubeconfig     string
	leaderElect    bool
	leaseNamespace string
	listen         string
	demo           bool
}

func (f *flags) declare(set *flag.FlagSet, e Example) {
	set.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: $KUBECONFIG, then ~/.kube/config, then the Pod's ServiceAccount)")
	set.BoolVar(&f.leaderElect, "leader-elect", false, "work only while holding a Lease, and otherwise stand by")
	set.StringVar(&f.leaseNamespace, "leader-elect-namespace", "", "the Lease's `namespace` (default: the kubeconfig context's, or the Pod's)")
	set.StringVar(&f.listen, "listen", "", "serve metrics and probes to anyone, and /debug/queues to loopback peers, at this `address`, such as 127.0.0.1:8080")
	set.BoolVar(&f.demo, "demo", false, "tell a short story on an in-process server and exit; with -listen, stay up")
	if e.Node != nil {
		set.StringVar(e.Node, "node", os.Getenv("NODE_NAME"), "`name` of the node to work on (default: $NODE_NAME)")
	}
	var logging flag.FlagSet // klog's other flags are about log files
	klog.InitFlags(&logging)
	set.Var(logging.Lookup("v").Value, "v", "log `level`: the higher, the more is logged")
}

func (f *flags) check(args []string, e Example) error {
	switch {
	case len(args) > 0:
		return fmt.Errorf("unexpected argument %q: there are only flags, which -help lists", args[0])
	case f.demo && f.kubeconfig != "":
		return errors.New("-demo runs on a server of its own, and takes no -kubeconfig")
	case f.leaseNamespace != "" && !f.leaderElect:
		return errors.New("-leader-elect-namespace needs -leader-elect")
	case e.Node != nil && *e.Node == "" && !f.demo:
		return errors.New("-node or $NODE_NAME is required")
	}
	return nil
}
