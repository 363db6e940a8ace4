package harness

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
)

// AwaitPage waits until the monitor of a program that was given -listen answers path with 200
// and with text.
func (p *Process) AwaitPage(path, text string) {
	p.tb.Helper()
	p.WaitForLog("Serving the monitor")
	announcement := regexp.MustCompile(`"Serving the monitor" url="(.*?)"`)
	Eventually(p.tb, fmt.Sprintf("%s shows %q", path, text), func() error {
		if p.Exited() {
			p.tb.Fatalf("the process ended (%v) before %s showed %q", p.cmd.ProcessState, path, text)
		}
		urls := announcement.FindAllStringSubmatch(p.Log(), -1) // A demo that restarts its controller gets a new port.
		req, err := http.NewRequestWithContext(p.tb.Context(), http.MethodGet, urls[len(urls)-1][1]+path, nil)
		if err != nil {
			return err
		}
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		if err == nil && (resp.StatusCode != http.StatusOK || !strings.Contains(string(body), text)) {
			err = fmt.Errorf("%s: %.2000s", resp.Status, body)
		}
		return err
	})
}
