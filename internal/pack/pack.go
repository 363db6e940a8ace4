// Package pack compresses many small, similar byte strings, each of which must
// be readable alone and quickly. Alone they hardly compress, so it keeps a few of
// them as a Zstandard dictionary for the rest.
package pack

import (
	"bytes"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"go.uber.org/atomic"
)

const (
	maxDictionary = 64 << 10
	// A sample must be long enough to match, and must not fill the dictionary.
	minSample, maxSample = 16, maxDictionary / 4
)

// A Packer compresses inputs of one kind. The zero value is ready, and safe for
// concurrent use.
//
// The dictionary grows at its start. Compressed data refers to it by distance from
// its end, so the newest decoder reads all that came before, and memory cannot creep
// however long an old Packed lives. Samples are taken ever further apart, so that the
// first inputs, which are neighbours and alike, do not fill it.
type Packer struct {
	decoder atomic.Pointer[zstd.Decoder]

	mu         sync.Mutex
	dictionary []byte
	encoders   *sync.Pool // each takes about a megabyte, which an idle Packer gives back
	seen, next int        // inputs so far, and the first that may be a sample
}

// A Packed is an immutable compressed input.
type Packed struct {
	data   []byte
	packer *Packer // nil if data is not compressed
}

// Pack returns data compressed, or a plain copy if that saves under an eighth.
func (p *Packer) Pack(data []byte) Packed {
	encoders, maySample := p.current()
	encoder := encoders.Get().(*zstd.Encoder)
	packed := encoder.EncodeAll(data, nil)
	encoders.Put(encoder)
	if maySample && len(packed) > len(data)/5 && p.learn(data) {
		return p.Pack(data)
	}
	if len(packed) >= len(data)-len(data)/8 {
		return Packed{data: bytes.Clone(data)}
	}
	return Packed{bytes.Clone(packed), p}
}

func (p *Packer) current() (encoders *sync.Pool, maySample bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.encoders == nil {
		p.use(make([]byte, minSample))
	}
	p.seen++
	return p.encoders, p.seen >= p.next
}

// learn adds sample to the dictionary, if it fits.
func (p *Packer) learn(sample []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(sample) < minSample || len(sample) > min(maxSample, maxDictionary-len(p.dictionary)) {
		return false
	}
	p.use(slices.Concat(sample, p.dictionary))
	p.next = p.seen + p.seen/3 + 2
	return true
}

func (p *Packer) use(dictionary []byte) {
	p.dictionary = dictionary
	p.decoder.Store(must(zstd.NewReader(nil, zstd.WithDecoderDictRaw(0, dictionary), zstd.WithDecoderConcurrency(0))))
	p.encoders = &sync.Pool{New: func() any {
		return must(zstd.NewWriter(nil, zstd.WithEncoderDictRaw(0, dictionary), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(2*maxDictionary), zstd.WithEncoderCRC(false)))
	}}
}

// must is for constructors that fail only if their fixed options are wrong.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Compressed reports whether Pack found the input worth compressing.
func (p Packed) Compressed() bool { return p.packer != nil }

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// Read calls use with the input, which use must neither change nor keep.
func (p Packed) Read(use func([]byte) error) error {
	if !p.Compressed() {
		return use(p.data)
	}
	buffer := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	data, err := p.packer.decoder.Load().DecodeAll(p.data, (*buffer)[:0])
	if err != nil {
		return err
	}
	*buffer = data
	return use(data)
}
