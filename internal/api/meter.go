package api

import (
	"net/http"
	"sync"
	"time"

	"github.com/reconq/reconq/internal/meter"
)

// count counts a request that was sent at start and has been answered with resp, which is
// nil if it failed. The caller calls finished when the response is over, to count its
// duration. As in client-go, a watch has none: it lasts for as long as the server allows.
func (t *transport) count(req *http.Request, resp *http.Response, start time.Time) (finished func()) {
	result := meter.Result{Method: req.Method}
	if resp != nil {
		result.Code = resp.StatusCode
	}
	t.totals.Count(result)
	if req.URL.Query().Get("watch") == "true" {
		return func() {}
	}
	return sync.OnceFunc(func() { t.totals.Observe(result.Method, time.Since(start)) })
}
