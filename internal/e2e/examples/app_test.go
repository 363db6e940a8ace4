package examples

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// awaitPage waits until the monitor of p answers path with 200 and with text.
func awaitPage(t *testing.T, p *harness.Process, path, text string) {
	t.Helper()
	p.WaitForLog("Serving the monitor")
	url := regexp.MustCompile(`url="(.*?)"`).FindStringSubmatch(p.Log())[1] + path
	harness.Eventually(t, fmt.Sprintf("%s shows %q", url, text), func() error {
		resp, err := http.Get(url)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		if err == nil && (resp.StatusCode != http.StatusOK || !strings.Contains(string(body), text)) {
			err = fmt.Errorf("%s: %s", resp.Status, body)
		}
		return err
	})
}

func TestEveryDemoEndsWellOrStaysUpWithARetryingKey(t *testing.T) {
	mains, err := filepath.Glob(harness.Path(t, "examples", "*", "main.go"))
	if err != nil || len(mains) == 0 {
		t.Fatalf("found no examples: %v", err)
	}
	for _, main := range mains {
		name := filepath.Base(filepath.Dir(main))
		t.Run(name, func(t *testing.T) {
			binary := harness.Build(t, name)
			if code := harness.Run(t, binary, "-demo").Wait(); code != 0 {
				t.Fatalf("-demo exited with %d", code)
			}

			p := harness.Run(t, binary, "-demo", "-leader-elect", "-listen", "127.0.0.1:0")
			p.WaitForLog("The story is over")
			awaitPage(t, p, "/debug/queues?format=json", `"state":"retrying"`)
			p.Stop()
		})
	}
}

func TestAnExampleThatCannotStartSaysWhyAndFails(t *testing.T) {
	binary := harness.Build(t, "csrsigner")
	s := harness.Start(t, harness.Listing)
	ca, other := newPKI(t, s, "ed25519"), newPKI(t, s, "ed25519")
	admin := harness.Kubeconfig(t, s.Config())
	good := func(more ...string) []string { return append(append(ca.flags(), "-kubeconfig", admin), more...) }

	for name, c := range map[string]struct {
		args []string
		code int
		want string
	}{
		"a stray argument":     {[]string{"demo"}, 2, `unexpected argument "demo"`},
		"a demo on a cluster":  {good("-demo"), 2, "takes no -kubeconfig"},
		"no cluster":           {ca.flags(), 1, "no cluster is configured"},
		"a missing kubeconfig": {good("-kubeconfig", ca.path("absent")), 1, "absent: no such file"},
		"an empty kubeconfig":  {good("-kubeconfig", ca.write("empty", nil)), 1, "empty names no cluster"},
		"no CA":                {[]string{"-kubeconfig", admin}, 1, "-ca-cert: no file is named"},
		"another CA's key":     {good("-ca-key", other.path("ca.key")), 1, "matches no certificate"},
		"a bad address":        {good("-listen", "127.0.0.1"), 1, "-listen: listen tcp: address 127.0.0.1: missing port"},
		"a bad namespace":      {good("-leader-elect", "-leader-elect-namespace", "A_B"), 1, `"A_B"`},
	} {
		t.Run(name, func(t *testing.T) {
			p := harness.Run(t, binary, c.args...)
			if code := p.Wait(); code != c.code || !strings.Contains(p.Log(), c.want) {
				t.Errorf("exit code %d, want %d and %q", code, c.code, c.want)
			}
		})
	}
}
