package cache

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"unique"

	"k8s.io/apimachinery/pkg/labels"
)

// A labelMap is a decoded object's labels.
type labelMap struct{ labels.Set }

func (m labelMap) All(yield func(key, value string) bool) { maps.All(m.Set)(yield) }

// A labelText is labels in one string, which objects with equal labels share. Each key
// and each value is preceded by its length, in two bytes.
type labelText struct{ text unique.Handle[string] }

func internLabels(set map[string]string) labelText {
	keys := slices.AppendSeq(make([]string, 0, len(set)), maps.Keys(set))
	slices.Sort(keys)
	text := make([]byte, 0, 512)
	for _, key := range keys {
		text = appendLabel(text, key, set[key])
	}
	return internLabelText(text)
}

func appendLabel[S string | []byte](text []byte, key, value S) []byte {
	for _, s := range [...]S{key, value} {
		s = s[:min(len(s), math.MaxUint16)] // Valid labels are far shorter.
		text = binary.BigEndian.AppendUint16(text, uint16(len(s)))
		text = append(text, s...)
	}
	return text
}

func internLabelText(text []byte) labelText { return labelText{text: unique.Make(string(text))} }

func (l labelText) All(yield func(key, value string) bool) {
	rest := l.text.Value()
	next := func() (s string) {
		end := 2 + (int(rest[0])<<8 | int(rest[1]))
		s, rest = rest[2:end], rest[end:]
		return s
	}
	for rest != "" {
		key := next()
		if !yield(key, next()) {
			return
		}
	}
}

func (l labelText) Lookup(label string) (string, bool) {
	for key, value := range l.All {
		if key == label {
			return value, true
		}
	}
	return "", false
}

func (l labelText) Has(label string) bool {
	_, ok := l.Lookup(label)
	return ok
}

func (l labelText) Get(label string) string {
	value, _ := l.Lookup(label)
	return value
}
