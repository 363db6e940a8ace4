package ratelog

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
)

func TestLogWritesABurstAndThenCountsWhatItSuppressed(t *testing.T) {
	for verbosity, wantLines := range map[int]int{0: burst + 1, quietLevel: 101} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			ctx := klog.NewContext(t.Context(), textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&out), textlogger.Verbosity(verbosity))))
			l := New()
			for range 100 {
				l.Error(ctx, errors.New("early"), "Failed")
			}
			time.Sleep(time.Second)
			l.Error(ctx, errors.New(strings.Repeat("x", 10*maxError)), "Failed")

			lines := strings.Split(strings.TrimSpace(out.String()), "\n")
			last := lines[len(lines)-1]
			if len(lines) != wantLines || !strings.HasSuffix(last, `x…" suppressed=80`) || len(last) > 2*maxError {
				t.Errorf("verbosity %d: got %d lines, the last of %d bytes and ending in %q", verbosity, len(lines), len(last), last[len(last)-30:])
			}
		})
	}
}

func FuzzClipKeepsTheLongestStartOfWholeCharacters(f *testing.F) {
	f.Add("short", uint8(5))
	f.Add("größer", uint8(3))
	f.Add("\xff\xfe raw", uint8(4))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		limit := int(size)
		got := Clip(text, limit)
		start, isCut := strings.CutSuffix(got, "…")
		switch {
		case len(text) <= limit:
			if got != text {
				t.Errorf("got %q for a text that fits", got)
			}
		case !isCut || len(start) > limit || !utf8.ValidString(got):
			t.Errorf("got %q, want valid text of at most %d bytes and an ellipsis", got, limit)
		case utf8.ValidString(text) && (!strings.HasPrefix(text, start) || len(start) <= limit-utf8.UTFMax):
			t.Errorf("got %q, which is not the longest start that fits in %d bytes", got, limit)
		}
	})
}
