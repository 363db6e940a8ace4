package launch

import (
	"errors"
	"flag"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// parse runs ParseFlags on a command line of its own, on which declare has put the program's flags.
func parse(t *testing.T, line string, declare ...func()) (Flags, error) {
	flags, args := flag.CommandLine, os.Args
	t.Cleanup(func() { flag.CommandLine, os.Args = flags, args })
	flag.CommandLine, os.Args = flag.NewFlagSet("test", flag.ContinueOnError), strings.Split("test|"+line, "|")
	flag.CommandLine.SetOutput(io.Discard)
	for _, f := range declare {
		f()
	}
	return ParseFlags()
}

func TestEachFlagReachesItsField(t *testing.T) {
	got, err := parse(t, "-kubeconfig=k|-shadow|-listen=:80|-namespaces=a, b|-leader-elect|-leader-elect-id=l|-leader-elect-namespace=n")
	want := Flags{Kubeconfig: "k", Shadow: true, Settings: Settings{
		Listen: ":80", Namespaces: []string{"a", "b"}, LeaderElect: true, LeaseName: "l", LeaseNamespace: "n",
	}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestAProgramsOwnFlagIsReadUnlessTheProgramMustActOnIt(t *testing.T) {
	got, err := parse(t, "-kubeconfig=k|-leader-elect-id=Not A Name", func() {
		flag.String("kubeconfig", "", "")
		flag.String("leader-elect-id", "", "")
	})
	if diff := cmp.Diff(Flags{Kubeconfig: "k"}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestABadCommandLineIsNamedAndExitsWith2(t *testing.T) {
	for line, want := range map[string]string{
		"-namespaces=":              "-namespaces is empty",
		"-namespaces=a,,b":          `"" is not a namespace's name`,
		"-listen=8080":              "-listen: address 8080: missing port",
		"-log-format=xml":           "must be text or json",
		"-leader-elect-id=l":        "needs -leader-elect",
		"-leader-elect-namespace=n": "needs -leader-elect",
		"-leader-elect|true":        `unexpected argument "true"`,
	} {
		_, err := parse(t, line)
		if exit, _ := errors.AsType[exitError](err); exit.code != 2 || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v with the code %d, want %q and 2", line, err, exit.code, want)
		}
	}
}
