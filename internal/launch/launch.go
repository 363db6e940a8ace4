// Package launch is the command line and the process of a reconq program. reconq.Main is
// built on it, and so are the examples' demos, which take the same flags but bring their
// own server.
package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"
)

// Settings are what reconq.Run does beyond its arguments. The zero value is a plain Run.
type Settings struct {
	Listen         string // where to serve the monitor, if anywhere
	LeaderElect    bool
	LeaseNamespace string
	Namespaces     []string
}

type settingsKey struct{}

// WithSettings returns a context under which reconq.Run follows s.
func WithSettings(ctx context.Context, s Settings) context.Context {
	return context.WithValue(ctx, settingsKey{}, s)
}

// TakeSettings returns ctx's settings, and a context without them, so that a Run which a
// runner starts for another cluster is a plain one.
func TakeSettings(ctx context.Context) (Settings, context.Context) {
	s, _ := ctx.Value(settingsKey{}).(Settings)
	return s, WithSettings(ctx, Settings{})
}

// An exitError ends the program with a code other than 1.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

// WithExitCode returns err as an error for which Finish uses the given code.
func WithExitCode(code int, err error) error { return exitError{err, code} }

// FlagErrorf returns an error for which Finish uses the code 2.
func FlagErrorf(format string, args ...any) error {
	return WithExitCode(2, fmt.Errorf(format, args...))
}

// SignalContext returns a context that SIGTERM or an interrupt ends. A second signal ends
// the process.
func SignalContext() context.Context {
	signalled, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	ctx, cancel := context.WithCancel(context.Background())
	context.AfterFunc(signalled, func() {
		stop() // This comes first, so that no second signal is swallowed once the stop has begun.
		cancel()
	})
	return ctx
}

// Finish flushes the log. If there is an error, it then prints it and ends the process.
func Finish(name string, err error) {
	klog.Flush()
	if err == nil {
		return
	}
	fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
	exit, ok := errors.AsType[exitError](err)
	if ok {
		os.Exit(exit.code)
	}
	os.Exit(1)
}
