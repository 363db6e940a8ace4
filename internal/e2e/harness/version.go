package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// StreamsSince is the first minor version of Kubernetes on which the harness has a server
// stream lists. An older server refuses them in every Mode, as its clusters do.
const StreamsSince = 32

// minorVersion returns the x of the version, 1.x, of the kube-apiserver under test.
func minorVersion() (int, error) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		return 0, errors.New("KUBEBUILDER_ASSETS is not set: run `make e2e`, or name a folder that holds kube-apiserver, etcd and kubectl")
	}
	return askMinorVersion()
}

var askMinorVersion = sync.OnceValues(func() (minor int, err error) {
	binary := filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kube-apiserver")
	out, err := exec.CommandContext(context.Background(), binary, "--version").Output()
	if err == nil {
		_, err = fmt.Sscanf(string(out), "Kubernetes v1.%d", &minor)
	}
	if err != nil {
		return 0, fmt.Errorf("read the version of %s: %w", binary, err)
	}
	return minor, nil
})

// AtLeast reports whether the Kubernetes under test is 1.minor or later.
func AtLeast(tb testing.TB, minor int) bool {
	tb.Helper()
	have, err := minorVersion()
	if err != nil {
		tb.Fatal(err)
	}
	return have >= minor
}

// Require skips a test of a feature that Kubernetes gained in 1.minor, on an older server.
func Require(tb testing.TB, minor int, feature string) {
	tb.Helper()
	if !AtLeast(tb, minor) {
		tb.Skipf("Kubernetes has %s from 1.%d", feature, minor)
	}
}
