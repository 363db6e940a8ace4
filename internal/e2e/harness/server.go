// Package harness runs a real kube-apiserver and etcd on loopback, and the
// examples' binaries against them. It never reads the user's kubeconfig, and
// fails rather than skips when the server's binaries are missing.
//
// The server has no controller manager and no kubelet: nothing collects garbage,
// finishes deleting a namespace or ends a scheduled Pod.
package harness

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// A Mode is the way in which a server fills informers' caches.
type Mode string

// The modes. The etcd that these tests run on is too old to stream lists through
// the watch cache, so turning the cache on makes clients fall back to listing.
const (
	Listing   Mode = "listing"   // watch cache on: a list, then a watch
	Streaming Mode = "streaming" // watch cache off: a streaming list
)

// A Server is a kube-apiserver with an etcd of its own.
type Server struct {
	env *envtest.Environment
	dir string
}

// Start launches a server that stops with the test. It takes a few seconds.
func Start(tb testing.TB, mode Mode) *Server {
	tb.Helper()
	s, err := Launch(mode)
	if err != nil {
		tb.Fatal(err)
	}
	atEnd(tb, s.Stop)
	return s
}

// EachMode runs test as a subtest on a new server of each mode.
func EachMode(t *testing.T, test func(*testing.T, *Server)) {
	t.Helper()
	for _, mode := range []Mode{Listing, Streaming} {
		t.Run(string(mode), func(t *testing.T) { test(t, Start(t, mode)) })
	}
}

// Launch is Start for a TestMain or a command, which must call Stop.
func Launch(mode Mode) (*Server, error) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		return nil, errors.New("KUBEBUILDER_ASSETS is not set: run `make e2e`, or name a folder that holds kube-apiserver, etcd and kubectl")
	}
	log.SetLogger(logr.Discard()) // or controller-runtime prints a stack, to say that none was set
	dir, err := os.MkdirTemp("", "reconq-e2e-")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, env: &envtest.Environment{
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: Patience,
		// A graceful stop waits a minute for open watches. With no time for
		// one, envtest kills the process, and reports a timeout that we ignore.
		ControlPlaneStopTimeout: time.Nanosecond,
	}}
	s.env.ControlPlane.Etcd = &envtest.Etcd{DataDir: filepath.Join(dir, "etcd")}
	api := s.env.ControlPlane.GetAPIServer()
	api.CertDir = dir // envtest would discard a folder of its own on Kill
	api.Configure().
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("watch-cache", strconv.FormatBool(mode == Listing))
	if _, err := s.env.Start(); err != nil {
		s.Stop()
		return nil, fmt.Errorf("start the API server: %w", err)
	}
	if err := os.WriteFile(s.adminKubeconfig(), s.env.KubeConfig, 0o600); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Config returns a new config for an administrator, with no rate limit.
func (s *Server) Config() *rest.Config {
	cfg := rest.CopyConfig(s.env.Config)
	cfg.QPS = -1
	return cfg
}

// EtcdURL returns the address of the server's etcd, for compacting it.
func (s *Server) EtcdURL() string { return s.env.ControlPlane.Etcd.URL.String() }

// Kill ends the API server abruptly, and leaves etcd running.
func (s *Server) Kill(tb testing.TB) {
	tb.Helper()
	api := s.env.ControlPlane.APIServer
	_ = api.Stop() // see ControlPlaneStopTimeout
	Eventually(tb, "the API server's port is closed", func() error {
		conn, err := new(net.Dialer).DialContext(tb.Context(), "tcp", api.HostPort())
		if err != nil {
			return nil //nolint:nilerr // refusal is the goal
		}
		return errors.Join(errors.New("it accepts connections"), conn.Close())
	})
}

// Restart starts the API server after Kill, with the same data, port and
// credentials. It returns once the server is healthy.
func (s *Server) Restart(tb testing.TB) {
	tb.Helper()
	if err := s.env.ControlPlane.APIServer.Start(); err != nil {
		tb.Fatalf("restart the API server: %v", err)
	}
}

// Stop kills the API server and etcd, and removes their files.
func (s *Server) Stop() {
	_ = s.env.ControlPlane.APIServer.Stop() // see ControlPlaneStopTimeout
	_ = s.env.ControlPlane.Etcd.Stop()
	// A dying etcd may still add a file.
	_ = wait.PollUntilContextTimeout(context.Background(), pollInterval, time.Second, true,
		func(context.Context) (bool, error) { return os.RemoveAll(s.dir) == nil, nil })
}

func (s *Server) adminKubeconfig() string { return filepath.Join(s.dir, "admin.kubeconfig") }
