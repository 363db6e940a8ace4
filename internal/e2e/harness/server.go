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
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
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

// The modes.
const (
	// Listing refuses streamed lists. It has the watch cache, and the packaged etcd, which
	// may be too old for that to answer a list of the latest state.
	Listing Mode = "listing"
	// Streaming streams lists from the watch cache, as current clusters do.
	Streaming Mode = "streaming"
	// Uncached has no watch cache, and streams lists from etcd.
	Uncached Mode = "uncached"
)

// etcdVariable names an etcd that is new enough for Streaming.
const etcdVariable = "RECONQ_ETCD"

// A Server is a kube-apiserver with an etcd of its own.
type Server struct {
	env *envtest.Environment
	dir string
}

// Start launches a server that stops with the test. It takes a few seconds. flags are
// more of kube-apiserver's, as "name=value".
func Start(tb testing.TB, mode Mode, flags ...string) *Server {
	tb.Helper()
	s, err := Launch(mode, flags...)
	if err != nil {
		tb.Fatal(err)
	}
	atEnd(tb, s.Stop)
	return s
}

// EachMode runs test as a subtest on a new server that lists, and on one that streams.
func EachMode(t *testing.T, test func(*testing.T, *Server)) {
	t.Helper()
	for _, mode := range []Mode{Listing, Streaming} {
		t.Run(string(mode), func(t *testing.T) { test(t, Start(t, mode)) })
	}
}

// Share launches a server for all the tests of a package, and panics if it cannot. TestMain
// must call stop after the tests. The server also stops just before they time out.
func Share(mode Mode) (s *Server, stop func()) {
	s, err := Launch(mode)
	if err != nil {
		panic(err)
	}
	stop = sync.OnceFunc(s.Stop)
	flag.Parse()
	if timeout := flag.Lookup("test.timeout").Value.(flag.Getter).Get().(time.Duration); timeout > 0 {
		time.AfterFunc(timeout-time.Second, stop) // A timeout runs no deferred calls.
	}
	return s, stop
}

// Launch is Start for a command, which must call Stop.
func Launch(mode Mode, flags ...string) (*Server, error) {
	minor, err := minorVersion()
	if err != nil {
		return nil, err
	}
	if os.Getenv(etcdVariable) == "" {
		return nil, errors.New(etcdVariable + " is not set: run `make e2e`, or name an etcd of v3.5.13 or later")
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
		Set("watch-cache", strconv.FormatBool(mode != Uncached))
	// The gate's default varies: it is on in 1.32, off in 1.33 and on again in 1.34.
	api.Configure().Append("feature-gates", fmt.Sprint("WatchList=", mode != Listing && minor >= StreamsSince))
	if mode != Listing {
		s.env.ControlPlane.Etcd.Path = os.Getenv(etcdVariable)
	}
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		api.Configure().Append(name, value)
	}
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
	awaitClosed(tb, api.HostPort())
}

func awaitClosed(tb testing.TB, address string) {
	tb.Helper()
	Eventually(tb, address+" is closed", func() error {
		conn, err := new(net.Dialer).DialContext(tb.Context(), "tcp", address)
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

// Backup copies etcd's files. restore kills the API server and etcd, and starts both from
// that copy, so that resource versions go back.
func (s *Server) Backup(tb testing.TB) (restore func()) {
	tb.Helper()
	etcd, backup := s.env.ControlPlane.Etcd, filepath.Join(s.dir, "backup")
	// The database is copied before the log, so the copy is as a crash would leave it.
	if err := os.CopyFS(backup, os.DirFS(etcd.DataDir)); err != nil {
		tb.Fatalf("back up etcd: %v", err)
	}
	return func() {
		tb.Helper()
		s.Kill(tb)
		_ = etcd.Stop() // see ControlPlaneStopTimeout
		awaitClosed(tb, etcd.URL.Host)
		restored := &envtest.Etcd{Path: etcd.Path, URL: etcd.URL, DataDir: backup, StartTimeout: Patience, StopTimeout: time.Nanosecond}
		s.env.ControlPlane.Etcd = restored
		if err := restored.Start(); err != nil {
			tb.Fatalf("restore etcd: %v", err)
		}
		s.Restart(tb)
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
