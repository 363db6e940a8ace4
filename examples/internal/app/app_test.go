package app

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/informer"
)

func running(f informer.RunnerFunc) func(*informer.Client) ([]informer.Runner, error) {
	return func(*informer.Client) ([]informer.Runner, error) { return []informer.Runner{f}, nil }
}

func idle(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

func TestADemoFailsIfItsStoryOrItsControllerDoes(t *testing.T) {
	broken := errors.New("broken")
	start := func(ctx context.Context, d *Demo) error { return d.Start(ctx) }
	wait := func(ctx context.Context, d *Demo) error {
		return errors.Join(d.Start(ctx), d.Await(ctx, "pigs fly", func() error { return errors.New("they do not") }))
	}
	for name, c := range map[string]struct {
		example Example
		want    string
	}{
		"all is well":       {Example{Setup: running(idle), Demo: start}, "<nil>"},
		"a wait is in vain": {Example{Setup: running(idle), Demo: wait}, "waited 30s until pigs fly: they do not"},
		"a runner fails":    {Example{Setup: running(func(context.Context) error { return broken }), Demo: wait}, "broken"},
		"the setup fails":   {Example{Setup: func(*informer.Client) ([]informer.Runner, error) { return nil, broken }, Demo: start}, "broken"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if got := fmt.Sprint(runDemo(t.Context(), c.example, flags{})); got != c.want {
					t.Errorf("got %q, want %q", got, c.want)
				}
			})
		})
	}
}

func TestErrDoneEndsTheControllerWellWithOrWithoutElection(t *testing.T) {
	for _, elect := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			ran := false
			e := Example{Name: "once", Setup: running(func(context.Context) error {
				ran = true
				return ErrDone
			})}
			e.Demo = func(ctx context.Context, d *Demo) error {
				c, err := assemble(e, flags{leaderElect: elect}, d.Config, "ns")
				if err != nil {
					return err
				}
				return c.run(ctx)
			}
			if err := runDemo(t.Context(), e, flags{}); err != nil || !ran {
				t.Errorf("with election %v: ran %v, and got %v", elect, ran, err)
			}
		})
	}
}

func TestANodeAgentHoldsItsNodesLeaseAcrossARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var node string
		terms := make(chan string)
		e := Example{Name: "agent", Node: &node, Setup: running(func(ctx context.Context) error {
			terms <- node
			return idle(ctx)
		})}
		e.Demo = func(ctx context.Context, d *Demo) error {
			for range 2 {
				d.Stop()
				if err := d.Start(ctx); err != nil {
					return err
				}
				if got := <-terms; got != DemoNode {
					t.Errorf("ran on the node %q", got)
				}
			}
			_, err := d.Kube.CoordinationV1().Leases("agents").Get(ctx, "agent."+DemoNode, metav1.GetOptions{})
			return err
		}
		if err := runDemo(t.Context(), e, flags{leaderElect: true, leaseNamespace: "agents"}); err != nil {
			t.Error(err)
		}
	})
}

func TestANodeAgentNeedsItsNodesName(t *testing.T) {
	for _, c := range []struct{ env, args, want string }{
		{"", "", "-node or $NODE_NAME is required"},
		{"a", "", "a"},
		{"a", "-node b", "b"},
	} {
		t.Setenv("NODE_NAME", c.env)
		var (
			f   flags
			set flag.FlagSet
			got string
		)
		e := Example{Node: &got}
		f.declare(&set, e)
		if err := errors.Join(set.Parse(strings.Fields(c.args)), f.check(set.Args(), e)); err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestTheKubeconfigFlagComesBeforeTheEnvironment(t *testing.T) {
	write := func(namespace string) string {
		path := filepath.Join(t.TempDir(), "kubeconfig")
		config := fmt.Appendf(nil, `
current-context: c
contexts: [{name: c, context: {cluster: c, namespace: %s}}]
clusters: [{name: c, cluster: {server: "https://127.0.0.1/%[1]s"}}]`, namespace)
		if err := os.WriteFile(path, config, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBECONFIG", write("environment"))
	for path, want := range map[string]string{"": "environment", write("flag"): "flag"} {
		cfg, namespace, err := loadKubeconfig(path)
		if err != nil || namespace != want || !strings.HasSuffix(cfg.Host, want) {
			t.Errorf("got %v, namespace %q and %v; want those of the %s", cfg, namespace, err, want)
		}
	}
}
