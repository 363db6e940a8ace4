package pack

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/klauspost/compress/s2"
)

func random(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// check accepts an input that did not compress.
func check(t *testing.T, p *Packer, packed, want []byte) {
	t.Helper()
	if packed == nil {
		return
	}
	err := p.Read(packed, func(got []byte) {
		if !bytes.Equal(got, want) {
			t.Errorf("%d bytes came back as %d others", len(want), len(got))
		}
	})
	if err != nil {
		t.Error(err)
	}
}

func TestSimilarInputsShrinkToTheirDifference(t *testing.T) {
	var p Packer
	for n := range 100 {
		input := fmt.Appendf(random(1, 3000), "number %d", n)
		packed := p.Pack(input)
		check(t, &p, packed, input)
		if packed == nil || len(packed) > 100 {
			t.Errorf("input %d takes %d bytes", n, len(packed))
		}
	}
}

func TestWhatDoesNotCompressIsRefused(t *testing.T) {
	if packed := new(Packer).Pack(random(1, maxSample+1)); packed != nil {
		t.Errorf("random data was packed into %d bytes", len(packed))
	}
}

func TestEarlyResultsSurviveTheDictionarysGrowth(t *testing.T) {
	var p Packer
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			var inputs [][]byte
			var results [][]byte
			for n := range 200 {
				inputs = append(inputs, append(random(byte(n/10), 6000), random(byte(n), n)...))
				results = append(results, p.Pack(inputs[n]))
			}
			for n := range inputs {
				check(t, &p, results[n], inputs[n])
			}
		})
	}
	wg.Wait()
	if free := s2.MaxDictSize - len(p.samples); free > 7000 {
		t.Errorf("the dictionary has %d bytes free, so the test did not fill it", free)
	}
}

func TestALargeInputIsPackedOnlyIfItHalves(t *testing.T) {
	for _, size := range []int{maxSample + 1, 50 * maxSample} {
		for repeated, want := range map[int]bool{200: false, 800: true} {
			var p Packer
			var large []byte
			for n := 0; len(large) < size; n++ {
				large = slices.Concat(large, random(0, repeated), random(byte(n+1), 1000-repeated))
			}
			packed := p.Pack(large[:size])
			p.Pack(random(1, 3000)) // The dictionary changes.
			if check(t, &p, packed, large[:size]); (packed != nil) != want {
				t.Errorf("%d bytes, of which %d in 1,000 repeat, were packed into %d", size, repeated, len(packed))
			}
		}
	}
}

func FuzzEveryInputComesBack(f *testing.F) {
	f.Add([]byte("a sample that is long enough, a sample"), []byte("a sample that is long"), uint8(3))
	f.Add([]byte{}, random(1, 100), uint8(200))
	f.Fuzz(func(t *testing.T, a, b []byte, repeat uint8) {
		var p Packer
		inputs := [][]byte{a, b, bytes.Join([][]byte{b, a}, nil), bytes.Repeat(a, int(repeat)), b, a}
		var results [][]byte
		for _, input := range inputs {
			results = append(results, p.Pack(input))
		}
		for n, input := range inputs {
			check(t, &p, results[n], input)
		}
	})
}
