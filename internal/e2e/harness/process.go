package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Exec runs a command to its end, and returns its trimmed standard output.
// It fails the test if the command fails.
func Exec(tb testing.TB, name string, args ...string) string {
	tb.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(tb.Context(), name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%v: %v\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// Path returns the absolute path of a file in the repository.
func Path(tb testing.TB, elem ...string) string {
	tb.Helper()
	root := Exec(tb, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/reconq/reconq")
	return filepath.Join(root, filepath.Join(elem...))
}

// Examples returns the examples' names.
func Examples(tb testing.TB) (names []string) {
	tb.Helper()
	mains, err := filepath.Glob(Path(tb, "examples", "*", "main.go"))
	if err != nil || len(mains) == 0 {
		tb.Fatalf("found no examples: %v", err)
	}
	for _, main := range mains {
		names = append(names, filepath.Base(filepath.Dir(main)))
	}
	return names
}

// Build compiles an example, and returns the path of its binary.
func Build(tb testing.TB, example string) string {
	tb.Helper()
	return BuildFolder(tb, Path(tb, "examples", example))
}

// BuildFolder compiles the program in a folder, and returns the path of its binary. The binary
// is kept under .tools by the folder's name, so that it is linked again only after a change.
func BuildFolder(tb testing.TB, folder string) string {
	tb.Helper()
	building.Lock()
	defer building.Unlock()
	binary := Path(tb, ".tools", "examples"+raceFlag(), filepath.Base(folder))
	Compile(tb, "build", folder, "-ldflags=-w", "-o", binary, ".")
	return binary
}

// building keeps a test from writing a binary that a parallel test has just built and is about to run.
var building sync.Mutex

// Compile runs a go command that compiles, such as build, in a folder, and returns its output.
//
// If RECONQ_RACE is set, as `make e2e` sets it, code outside this module is compiled with the race
// detector. That reuses the packages that `make test` has compiled, but distorts measurements.
func Compile(tb testing.TB, command, folder string, args ...string) string {
	tb.Helper()
	flags := []string{command, "-C", folder, "-buildvcs=false"}
	if race := raceFlag(); race != "" && !strings.HasPrefix(folder, Path(tb, "internal", "e2e")) {
		flags = append(flags, race)
	}
	return Exec(tb, "go", append(flags, args...)...)
}

func raceFlag() string {
	if os.Getenv("RECONQ_RACE") == "" {
		return ""
	}
	return "-race"
}

// RunExample builds an example and runs it with only the rights in its rbac.yaml.
func (s *Server) RunExample(tb testing.TB, example string, args ...string) *Process {
	tb.Helper()
	kubeconfig := Kubeconfig(tb, s.ExampleAccount(tb, example))
	return Run(tb, Build(tb, example), append([]string{"-kubeconfig", kubeconfig}, args...)...)
}

// A Process is a program that runs beside a test.
type Process struct {
	tb     testing.TB
	cmd    *exec.Cmd
	log    string // the path of its standard output and error
	exited chan struct{}
}

// Run starts a program that can find no cluster but the one its arguments name.
// When the test ends the program is killed, and its log shown if the test failed.
func Run(tb testing.TB, binary string, args ...string) *Process {
	tb.Helper()
	log, err := os.Create(filepath.Join(tb.TempDir(), "log"))
	if err != nil {
		tb.Fatal(err)
	}
	defer log.Close()
	cmd := exec.CommandContext(tb.Context(), binary, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull, "KUBERNETES_SERVICE_HOST=")
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	p := &Process{tb: tb, cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
	}()
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Logf("log of %v:\n%s", cmd, p.Log())
		}
	})
	atEnd(tb, p.Kill)
	return p
}

// Log returns what the process has written so far.
func (p *Process) Log() string {
	p.tb.Helper()
	log, err := os.ReadFile(p.log)
	if err != nil {
		p.tb.Error(err)
	}
	return string(log)
}

// WaitForLog waits until the log contains text.
func (p *Process) WaitForLog(text string) {
	p.tb.Helper()
	Eventually(p.tb, fmt.Sprintf("the log says %q", text), func() error {
		exited := p.Exited() // before the log is read, so that its last line counts
		if strings.Contains(p.Log(), text) {
			return nil
		}
		if exited {
			p.tb.Fatalf("the process ended (%v) without logging %q", p.cmd.ProcessState, text)
		}
		return errors.New("it does not")
	})
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait waits for the process to end, and returns its exit code: -1 after a
// fatal signal.
func (p *Process) Wait() int {
	p.tb.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.tb.Fatalf("%v is still running after %v", p.cmd, Patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Signal sends a signal, and fails the test if the process has already ended.
func (p *Process) Signal(sig os.Signal) {
	p.tb.Helper()
	if err := p.cmd.Process.Signal(sig); err != nil {
		p.tb.Fatalf("signal %v: %v", p.cmd, err)
	}
}

// Stop sends SIGTERM, and fails the test unless the process then exits with 0.
func (p *Process) Stop() {
	p.tb.Helper()
	p.Signal(syscall.SIGTERM)
	if p.Wait() != 0 {
		p.tb.Fatalf("%v after SIGTERM: %v", p.cmd, p.cmd.ProcessState)
	}
}

// Kill ends the process abruptly, if it is running, and waits for it.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended
	<-p.exited
}
