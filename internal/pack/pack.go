// Package pack compresses many small, similar byte strings, each of which must
// be readable alone and quickly. Alone they hardly compress, so it keeps a few of
// them as a dictionary for the rest.
//
// It uses S2, although klauspost/compress has deprecated that encoder. Its successor, MinLZ,
// has no dictionaries. Zstandard has them, and would make a Pod's entry a quarter smaller. But it
// takes four times as long to compress and seven times as long to decompress, which adds a sixth to
// the CPU for each event and each read.
package pack

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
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
	return p.dictionary.Load().Encode(buffer, data) //nolint:staticcheck // See the package's comment.
}

// Pack returns data compressed, or nil if that would not pay. A small input must shrink by an
// eighth. One that is too large to be a sample takes long to compress and to read, and must halve.
func (p *Packer) Pack(data []byte) []byte {
	buffer := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	if len(data) > maxSample {
		return packLarge(buffer, data)
	}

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

// packLarge does without the dictionary, since S2 is then several times as fast. It tries a
// piece from the middle first, so that little time goes on what does not compress.
func packLarge(buffer *[]byte, data []byte) []byte {
	halves := func(data []byte) bool {
		*buffer = s2.Encode((*buffer)[:cap(*buffer)], data) //nolint:staticcheck // See the package's comment.
		return len(*buffer) <= len(data)/2
	}
	if len(data) > 4*maxSample && !halves(data[len(data)/2:][:maxSample]) || !halves(data) {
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
	if len(sample) < minSample || len(sample) > s2.MaxDictSize-len(p.samples) {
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
	decode := s2.Decode
	if size, _ := s2.DecodedLen(packed); size <= maxSample { // decode reports any error.
		decode = p.dictionary.Load().Decode
	}
	data, err := decode(*buffer, packed)
	if err != nil {
		return err
	}
	*buffer = data
	use(data)
	return nil
}
