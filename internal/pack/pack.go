// Package pack compresses many small, similar byte strings, each of which must
// be readable alone and quickly. Alone they hardly compress, so it keeps a few of
// them as a dictionary for the rest.
//
// It uses S2. Zstandard would save about a third more, but takes four times as long to
// compress and makes each read of a Pod a fifth slower.
package pack

import (
	"bytes"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"go.uber.org/atomic"
)

// A sample must be long enough to match, and must not fill the dictionary.
const minSample, maxSample = s2.MinDictSize, s2.MaxDictSize / 4

// A Packer compresses inputs of one kind. The zero value is ready, and safe for
// concurrent use.
//
// The dictionary grows at its start. Compressed data refers to it by distance from
// its end, so the newest dictionary reads all that came before, and memory cannot creep
// however long an old result lives. Samples are taken ever further apart, so that the
// first inputs, which are neighbours and alike, do not fill it.
type Packer struct {
	dictionary atomic.Pointer[s2.Dict]

	mu         sync.Mutex
	samples    []byte // the dictionary's contents
	seen, next int    // inputs so far, and the first that may be a sample
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

func (p *Packer) encode(buffer, data []byte) []byte {
	return p.dictionary.Load().Encode(buffer, data) //nolint:staticcheck // S2's successor, MinLZ, has no dictionaries.
}

// Pack returns data compressed, or nil if that would save under an eighth.
func (p *Packer) Pack(data []byte) []byte {
	buffer := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)

	maySample := p.count()
	*buffer = p.encode(*buffer, data)
	if maySample && len(*buffer) > len(data)/5 && p.learn(data) {
		*buffer = p.encode(*buffer, data)
	}
	if len(*buffer) >= len(data)-len(data)/8 {
		return nil
	}
	return bytes.Clone(*buffer)
}

// count notes one more input, and reports whether it may be a sample.
func (p *Packer) count() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.samples == nil {
		p.prependLocked(make([]byte, minSample))
	}
	p.seen++
	return p.seen >= p.next
}

// learn adds sample to the dictionary, if it fits.
func (p *Packer) learn(sample []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(sample) < minSample || len(sample) > min(maxSample, s2.MaxDictSize-len(p.samples)) {
		return false
	}
	p.prependLocked(sample)
	p.next = p.seen + p.seen/3 + 2
	return true
}

func (p *Packer) prependLocked(sample []byte) {
	// With this spare capacity S2 uses the slice, and does not copy it.
	p.samples = slices.Grow(slices.Concat(sample, p.samples), s2.MinDictSize)
	// The place of a block's first match must also keep its distance from the end.
	p.dictionary.Store(s2.MakeDictManual(p.samples, uint16(len(p.samples)-minSample)))
}

// Read calls use with the input from which Pack made packed. use must neither change
// nor keep it.
func (p *Packer) Read(packed []byte, use func([]byte)) error {
	buffer := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	data, err := p.dictionary.Load().Decode(*buffer, packed)
	if err != nil {
		return err
	}
	*buffer = data
	use(data)
	return nil
}
