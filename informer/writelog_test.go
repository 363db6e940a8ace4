package informer_test

import (
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/reconq/reconq/informer"
)

func TestVerbosityTwoLogsThePathsOfEachWriteAndNoValue(t *testing.T) {
	inOneMode(t, func(w *world) {
		cached := watch(w, filter{LabelSelector: "cached"})
		w.start()
		for verbosity, want := range map[int][]string{
			1: nil,
			2: {
				`"Created an object" kind="ConfigMap" object="ns/a"`,
				`"Wrote an object" kind="ConfigMap" object="ns/a" sent=["data.v","metadata.labels.cached"]`,
				`"Wrote an object" kind="ConfigMap" object="ns/a" changed=["data.v","data[tls.key]"]`,
				`"Deleted an object" kind="ConfigMap" object="ns/a"`,
			},
		} {
			var log journal
			ctx := klog.NewContext(w.Context(), textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&log), textlogger.Verbosity(verbosity))))
			maps := informer.NewWriter[configMap](w.client)
			must(maps.Create(ctx, newMap("a", "hunter1")))
			cm := must(maps.Patch(ctx, newMap("a", ""), types.MergePatchType, []byte(`{"data":{"v":"hunter2"},"metadata":{"labels":{"cached":"yes"}}}`)))
			cm = must(cached.Modify(ctx, cm, func(cm configMap) { cm.Data = map[string]string{"tls.key": "hunter3"} }))
			w.ok(maps.Delete(ctx, cm))

			var got []string
			for _, line := range log.take() {
				got = append(got, strings.TrimSpace(regexp.MustCompile(`^.*?\] `).ReplaceAllString(line, "")))
			}
			w.equal(got, want)
		}
	})
}
