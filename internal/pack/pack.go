// Package pack compresses many small, similar byte strings, each of which must
// be readable alone and quickly. Alone they hardly compress, so it keeps a few of
// them as a dictionary for the rest.
package pack

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/s2"
)

// maxSample keeps one large input from filling the dictionary.
const maxSample = s2.MaxDictSize / 4

// A Packer compresses inputs of one kind. The zero value is ready, and safe for
// concurrent use.
//
// The dictionary grows from the end of one buffer toward its start, so all its
// generations share that buffer, and memory cannot creep however long an old
// Packed lives. Samples are taken ever further apart, so that the first inputs,
// which are neighbours and alike, do not fill it.
type Packer struct {
	mu         sync.Mutex
	buffer     []byte
	free       int      // buffer[free:] is the dictionary
	encoder    *s2.Dict // builds large tables, so no Packed refers to it
	decoder    *s2.Dict
	seen, next int // inputs so far, and the first that may be a sample
}

// A Packed is an immutable compressed input.
type Packed struct {
	data       []byte
	dictionary *s2.Dict // nil if data is not compressed
}

// Pack returns data compressed, or a plain copy if that saves under an eighth.
func (p *Packer) Pack(data []byte) Packed {
	encoder, decoder, maySample := p.current()
	var packed []byte
	if encoder != nil {
		packed = encoder.EncodeBetter(nil, data)
	} else {
		packed = s2.EncodeBetter(nil, data)
	}
	if maySample && len(packed) > len(data)/5 && p.learn(data) {
		return p.Pack(data)
	}
	if len(packed) > len(data)-len(data)/8 {
		return Packed{data: bytes.Clone(data)}
	}
	return Packed{bytes.Clone(packed), decoder}
}

func (p *Packer) current() (encoder, decoder *s2.Dict, maySample bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.decoder == nil {
		p.decoder = new(s2.Dict) // empty: reads what needs no dictionary
	}
	p.seen++
	return p.encoder, p.decoder, p.seen >= p.next
}

// learn adds sample to the dictionary, if it fits.
func (p *Packer) learn(sample []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(sample) < s2.MinDictSize || len(sample) > maxSample {
		return false
	}
	if p.buffer == nil {
		// Without 16 spare bytes, s2 would copy the dictionary.
		p.free = s2.MaxDictSize - 16
		p.buffer = make([]byte, p.free, s2.MaxDictSize)
	}
	if len(sample) > p.free {
		return false
	}
	p.free -= len(sample)
	copy(p.buffer[p.free:], sample)
	p.encoder = s2.MakeDict(p.buffer[p.free:], nil)
	p.decoder = s2.MakeDict(p.buffer[p.free:], nil)
	p.next = p.seen + p.seen/3 + 2
	return true
}

// Compressed reports whether Pack found the input worth compressing.
func (p Packed) Compressed() bool { return p.dictionary != nil }

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// Read calls use with the input, which use must neither change nor keep.
func (p Packed) Read(use func([]byte) error) error {
	if !p.Compressed() {
		return use(p.data)
	}
	buffer := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	data, err := p.dictionary.Decode(*buffer, p.data)
	if err != nil {
		return err
	}
	*buffer = data
	return use(data)
}
