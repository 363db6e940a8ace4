package pack

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
)

func random(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func check(t *testing.T, p Packed, want []byte) {
	t.Helper()
	err := p.Read(func(got []byte) error {
		if !bytes.Equal(got, want) {
			t.Errorf("%d bytes came back as %d others", len(want), len(got))
		}
		return nil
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
		if check(t, packed, input); len(packed.data) > 100 {
			t.Errorf("input %d takes %d bytes", n, len(packed.data))
		}
	}
}

func TestWhatDoesNotCompressIsKeptAsItIs(t *testing.T) {
	var p Packer
	input := random(1, maxSample+1)
	packed := p.Pack(input)
	if check(t, packed, input); packed.Compressed() {
		t.Error("random data counts as compressed")
	}
}

func TestEarlyResultsSurviveTheDictionarysGrowth(t *testing.T) {
	var p Packer
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			var inputs [][]byte
			var results []Packed
			for n := range 200 {
				inputs = append(inputs, append(random(byte(n/10), 6000), random(byte(n), n)...))
				results = append(results, p.Pack(inputs[n]))
			}
			for n := range inputs {
				check(t, results[n], inputs[n])
			}
		})
	}
	wg.Wait()
	if free := maxDictionary - len(p.dictionary); free > 7000 {
		t.Errorf("the dictionary has %d bytes free, so the test did not fill it", free)
	}
}

func TestAnInputLargerThanTheWindowSurvivesTheDictionarysGrowth(t *testing.T) {
	var p Packer
	sample := random(1, 3000)
	p.Pack(sample)
	var large []byte
	for n := range 200 {
		large = slices.Concat(large, sample, random(byte(n), 2000))
	}
	packed, before := p.Pack(large), len(p.dictionary)
	for n := range 50 {
		p.Pack(random(byte(n+2), 3000))
	}
	if check(t, packed, large); !packed.Compressed() || len(p.dictionary) == before {
		t.Errorf("compressed: %v; the dictionary went from %d to %d bytes", packed.Compressed(), before, len(p.dictionary))
	}
}

func FuzzEveryInputComesBack(f *testing.F) {
	f.Add([]byte("a sample that is long enough, a sample"), []byte("a sample that is long"), uint8(3))
	f.Add([]byte{}, random(1, 100), uint8(200))
	f.Fuzz(func(t *testing.T, a, b []byte, repeat uint8) {
		var p Packer
		inputs := [][]byte{a, b, bytes.Join([][]byte{b, a}, nil), bytes.Repeat(a, int(repeat)), b, a}
		var results []Packed
		for _, input := range inputs {
			results = append(results, p.Pack(input))
		}
		for n, input := range inputs {
			check(t, results[n], input)
		}
	})
}
