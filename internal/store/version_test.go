package store_test

import (
	"math/big"
	"testing"

	"github.com/reconq/reconq/internal/store"
)

func FuzzVersionsAreOrderedAsNumbers(f *testing.F) {
	for _, pair := range [][2]string{{"10", "9"}, {"9", "9"}, {"010", "9"}, {"1", "0"}, {"+2", "1"}, {"b", "a"}, {"1", ""}, {"18446744073709551616", "7"}} {
		f.Add(pair[0], pair[1])
	}
	parse := func(version string) (*big.Int, bool) {
		n, ok := new(big.Int).SetString(version, 10)
		return n, ok && n.Sign() > 0 && n.String() == version
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		x, isNumberA := parse(a)
		y, isNumberB := parse(b)
		if got := store.IsOrdered(a); got != isNumberA {
			t.Errorf("IsOrdered(%q) is %v", a, got)
		}
		if got, want := store.After(a, b), isNumberA && isNumberB && x.Cmp(y) > 0; got != want {
			t.Errorf("After(%q, %q) is %v", a, b, got)
		}
	})
}
