package cache

import (
	"maps"
	"math"
	"strings"
	"testing"
)

func FuzzLabelsComeBackFromTheirText(f *testing.F) {
	f.Add("app", "web", "tier", "")
	f.Add("", "\x00\x01", "\x00", strings.Repeat("v", 300))
	f.Fuzz(func(t *testing.T, key, value, otherKey, otherValue string) {
		if max(len(key), len(value), len(otherKey), len(otherValue)) > math.MaxUint16 {
			t.Skip("no server accepts such a label")
		}
		want := map[string]string{key: value, otherKey: otherValue}
		text := internLabels(want)
		if got := maps.Collect(text.All); !maps.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		for _, label := range []string{key, otherKey, value} {
			if wantValue, has := want[label]; text.Has(label) != has || text.Get(label) != wantValue {
				t.Errorf("the label %q of %q is %q", label, want, text.Get(label))
			}
		}
	})
}
