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
	switch {
	case err == nil:
		return
	case logsJSON():
		klog.Background().Error(err, "Exiting", "controller", name)
	default:
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
	}
	exit, ok := errors.AsType[exitError](err)
	if ok {
		os.Exit(exit.code)
	}
	os.Exit(1)
}
