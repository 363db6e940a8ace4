package page_test

import (
	"context"
	"os/exec"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// A browser is one tab of headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// openBrowser starts a Chromium that can reach only loopback. chromedp passes
// --no-sandbox only as root, where Chromium does not start without it.
func openBrowser(t *testing.T, url string) browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("this test needs Chromium on the PATH: %v", err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), harness.Patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	b := browser{t, ctx}
	run(b, chromedp.EmulateViewport(1200, 400))
	run(b, chromedp.Navigate(url))
	return b
}

func run[T any](b browser, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// click follows a link or submits a form, and waits for the next page.
func (b browser) click(selector chromedp.CSS) {
	b.t.Helper()
	if _, err := chromedp.RunResponse(b.ctx, chromedp.Click(selector)); err != nil {
		b.t.Fatal(err)
	}
}

func (b browser) search(text string) {
	b.t.Helper()
	run(b, chromedp.SendKeys(chromedp.CSS("input[name=key]"), text))
	b.click("button")
}

// texts returns what the user sees of each element that selector matches.
func (b browser) texts(selector string) []string {
	b.t.Helper()
	return run(b, chromedp.Evaluate[[]string](
		`[...document.querySelectorAll("`+selector+`")].map(e => e.innerText.replace(/\s+/g, " ").trim())`))
}
