// Package page_test uses the monitor's page in headless Chromium.
package page_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	reconqrun "github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/monitor"
)

const refreshLink, allKeysLink = "footer a:first-of-type", "footer a:nth-of-type(2)"

var screenshot = flag.String("screenshot", "", "save a picture of the page in this PNG `file`, as for docs/queues.png")

func (b browser) want(selector string, patterns ...string) {
	b.t.Helper()
	got := b.texts(selector)
	if !slices.EqualFunc(got, patterns, func(text, pattern string) bool { return regexp.MustCompile(pattern).MatchString(text) }) {
		b.t.Errorf("%s shows\n\t%s\nwant\n\t%s", selector, strings.Join(got, "\n\t"), strings.Join(patterns, "\n\t"))
	}
}

func TestAnOperatorFindsWhyAKeyIsStuck(t *testing.T) {
	b := openBrowser(t, serveScene(t))
	if *screenshot != "" {
		if err := os.WriteFile(*screenshot, run(b, chromedp.FullScreenshot(100)), 0o644); err != nil {
			t.Fatal(err)
		}
	}

	b.want("header .tag", "^ready$", "^leader$")
	b.want(".queue dl", "^running 1 retrying 1 abandoned 1 waiting 2 debounced 0 ready 0 scheduled 1 idle 0$")
	b.want(".queue tbody tr",
		`^shop/cart running slow for 1[23]m\S+ 1 dependency on \S+ shop/cart-key Secret shop/cart-key$`,
		`^shop/checkout retrying in [345]m\d+s 7 .*retry ask the issuer: 429 Too Many Requests$`,
		`^shop/legacy abandoned on a change 1 event on ConfigMap shop/legacy 512-bit RSA keys are too weak$`,
		`^shop/(blog waiting on a change|orders waiting after its task)`,
		`^shop/(blog waiting on a change|orders waiting after its task)`,
		`^shop/search scheduled in 1[12]h\S+ timer$`,
	)
	b.want(".informers tbody tr", `^routes.example.com optional unavailable .*not served`, `^configmaps .*shop.* synced 6 0 0$`, `^secrets synced 1 0 0$`)

	b.search("blog")
	b.want(".queue td.needs, .queue td.error", "^Secret shop/blog-kye absent$", "^SecretMissing: the private key does not exist yet$")
	b.click(allKeysLink)
	b.search("orders")
	b.want(".queue td.needs, .queue td.error", `^task dns-challenge running for \S+$`, `^TaskRunning: the task "dns-challenge" has not finished$`)
	b.click(allKeysLink)

	b.search("check")
	b.want(".queue tbody .key", "^shop/checkout$")
	b.click(refreshLink)
	b.want(".queue tbody .key", "^shop/checkout$")

	b.click("a[href$=json]")
	var report struct{ Queues []queue.Snapshot }
	if err := json.Unmarshal([]byte(b.texts("pre")[0]), &report); err != nil {
		t.Fatal(err)
	}
	if keys := report.Queues[0].Keys; len(keys) != 1 || keys[0].Key != "shop/checkout" {
		t.Errorf("the JSON form of the search has %+v", keys)
	}
}

// absent is a dependency with any name.
type absent string

func (absent) Unsubscribe(reconqrun.Subscriber) {}

func (a absent) Describe() reconqrun.Dependency {
	return reconqrun.Dependency{Name: string(a), Absent: true}
}

func TestOddTextStaysTextAndFitsAPhoneUnderAPathPrefix(t *testing.T) {
	odd := `"><i>a&b</i><script>document.title='ran'</script>` + strings.Repeat("w", 200)
	q := queue.New(odd, queue.WithReconciler(func(ctx context.Context, key string) error {
		if key == odd {
			return queue.Permanent(errors.New(odd))
		}
		reconqrun.From(ctx).Depend(func(reconqrun.Subscriber) reconqrun.Topic { return absent(odd) })
		_, _ = queue.Task(ctx, odd, 1, func(ctx context.Context) (int, error) { <-ctx.Done(); return 0, nil })
		return queue.Waiting("Odd", "%s", odd)
	}))
	q.Add(odd)
	q.Add(odd + "2")
	front := httptest.NewServer(http.StripPrefix("/ops", monitor.New(monitor.Config{Queues: []monitor.Queue{q}})))
	t.Cleanup(front.Close)
	background(t, q.Run)
	if err := q.WaitIdle(t.Context()); err != nil {
		t.Fatal(err)
	}

	b := openBrowser(t, front.URL+"/ops/")
	b.search(odd)
	b.click(refreshLink)
	exactly := "^" + regexp.QuoteMeta(odd) + "$"
	b.want("h2, tr:first-child :is(td.key, td.error)", exactly, exactly, exactly)
	b.want("td.needs > div, div.waiting:has(strong)", "^"+regexp.QuoteMeta(odd)+" absent$", "^task "+regexp.QuoteMeta(odd)+" running", "^Odd: "+exactly[1:])
	b.want("i, script")
	if got := run(b, chromedp.Evaluate[string](`document.querySelector("input").value`)); got != odd {
		t.Errorf("the search box holds %q", got)
	}
	if loaded := run(b, chromedp.Evaluate[[]string](`performance.getEntriesByType("resource").map(r => r.name)`)); len(loaded) > 0 {
		t.Errorf("the page loaded %q", loaded)
	}
	run(b, chromedp.EmulateViewport(390, 800))
	if width := run(b, chromedp.Evaluate[int](`document.documentElement.scrollWidth`)); width > 390 {
		t.Errorf("the page is %dpx wide on a screen of 390px", width)
	}

	b.click("a[href$=metrics]")
	b.want("pre", "workqueue_depth")
}
