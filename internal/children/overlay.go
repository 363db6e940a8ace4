package children

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/reconq/reconq/internal/mergepatch"
)

// An Overlay works out what a forced apply makes of an object, for when the server cannot be asked.
//
// An apply only adds to what others have set, and the server may refuse the sum: a volume with two
// sources, or two ports with one name. Refused then has the paths that it has named, such as
// "spec.ports[1].name".
type Overlay struct {
	Schema         *mergepatch.Schema
	Stored, Wanted mergepatch.Document
	Owners         Owners
	Refused        []string
}

// Result returns Stored with Wanted laid over it. It lacks what only the applier owns and no longer
// wants, and the given suspects.
func (o Overlay) Result(without []string) mergepatch.Document {
	return o.walker(without).object("", o.Schema, o.Owners, o.Stored, o.Wanted)
}

// Suspects returns the paths of what others have set that may be in the way, and none in the
// metadata. named are those that the server has named. all has their siblings too, since of two
// members that exclude each other the server names either.
func (o Overlay) Suspects() (named, all []string) {
	w := o.walker(nil)
	w.object("", o.Schema, o.Owners, o.Stored, o.Wanted)
	slices.Sort(w.named)
	slices.Sort(w.siblings)
	return w.named, slices.Concat(w.named, w.siblings)
}

type walker struct {
	refused         map[string][]string // from an object's pattern to its refused members; "" stands for itself
	without         []string
	named, siblings []string
}

func (o Overlay) walker(without []string) *walker {
	w := &walker{refused: map[string][]string{}, without: without}
	for _, path := range o.Refused {
		path = patternOf(path)
		if strings.HasPrefix(path, "metadata.") {
			continue
		}
		if dot := strings.LastIndex(path, "."); dot >= 0 && !strings.HasSuffix(path, "[]") {
			w.refused[path[:dot]] = append(w.refused[path[:dot]], path[dot+1:])
		}
		w.refused[path] = append(w.refused[path], "")
	}
	return w
}

var (
	subscript = regexp.MustCompile(`\[[^\]]*\]`)

	// The members of a top-level object, a spec or a container have too little to do with each
	// other for one to be suspected because another was refused.
	broad = regexp.MustCompile(`(?i)^[^.]*$|(spec|containers\[\])$`)
)

// patternOf leaves out the subscripts. The server's count in a merged list that the client never sees.
func patternOf(path string) string {
	return subscript.ReplaceAllLiteralString(strings.TrimPrefix(path, "."), "[]")
}

func (w *walker) value(path string, f mergepatch.Field, owners Owners, stored, wanted any) any {
	if owners.isWhole() {
		return wanted
	}
	switch wanted := wanted.(type) {
	case mergepatch.Document:
		stored, _ := stored.(mergepatch.Document)
		return w.object(path, f.Schema, owners, stored, wanted)
	case []any:
		stored, _ := stored.([]any)
		return w.list(path, f, owners, stored, wanted)
	}
	return wanted
}

// remainder returns what others keep of a value that is not wanted.
func remainder(f mergepatch.Field, owners Owners, stored any) any {
	if owners.Applier == nil || owners.isWhole() {
		return stored
	}
	switch stored := stored.(type) {
	case mergepatch.Document:
		return new(walker).object("", f.Schema, owners, stored, nil)
	case []any:
		return new(walker).list("", f, owners, stored, nil)
	}
	return stored
}

func (w *walker) object(path string, s *mergepatch.Schema, owners Owners, stored, wanted mergepatch.Document) mergepatch.Document {
	result, pattern := mergepatch.Document{}, patternOf(path)
	for name, value := range stored {
		inner, place := owners.member(name), path+"."+name
		if hasMember(wanted, name) || inner.Applier != nil && inner.Others == nil || slices.Contains(w.without, place) {
			continue
		}
		result[name] = remainder(s.Member(name), inner, value)
		switch refused := w.refused[pattern]; {
		case slices.Contains(refused, name):
			w.named = append(w.named, place)
		case len(refused) > 0 && !broad.MatchString(pattern):
			w.siblings = append(w.siblings, place)
		}
	}
	for name, value := range wanted {
		result[name] = w.value(path+"."+name, s.Member(name), owners.member(name), stored[name], value)
	}
	return result
}

// list keeps others' items in their places. One is a suspect if it may have taken the place of a
// wanted item that is missing.
func (w *walker) list(path string, f mergepatch.Field, owners Owners, stored, wanted []any) []any {
	byKey, names := owners.items()
	if len(byKey) == 0 { // No manager shows how the list merges.
		if f.MergeKey == "" {
			return wanted
		}
		names = []string{f.MergeKey}
	}
	item, refused := mergepatch.Field{Schema: f.Schema.Item()}, w.refused[patternOf(path)+"[]"]
	matches, merged, missing := matchKeys(stored, wanted, names), slices.Clone(wanted), slices.Clone(wanted)
	for from, to := range matches {
		inner := byKey[mergepatch.Canonical(keyOf(stored[from], names))]
		merged[to], missing[to] = w.value(fmt.Sprintf("%s[%d]", path, from), item, inner, stored[from], wanted[to]), nil
	}

	result, next := []any{}, 0
	for from, value := range stored {
		inner, place := byKey[mergepatch.Canonical(keyOf(value, names))], fmt.Sprintf("%s[%d]", path, from)
		to, isWanted := matches[from]
		if !isWanted {
			to = findClash(value, missing, refused)
		}
		switch {
		case isWanted || slices.Contains(w.without, place):
			for ; next <= to; next++ {
				result = append(result, merged[next])
			}
		case inner.Applier == nil || inner.isShared():
			result = append(result, remainder(item, inner, value))
			if to >= 0 {
				w.named = append(w.named, place)
			}
		}
	}
	return append(result, merged[next:]...)
}

// findClash returns the index of an object that fails to differ from item in a refused member, or -1.
func findClash(item any, others []any, refused []string) int {
	x, _ := item.(mergepatch.Document)
	if len(refused) == 0 {
		return -1
	}
	return slices.IndexFunc(others, func(other any) bool {
		y, ok := other.(mergepatch.Document)
		return ok && slices.ContainsFunc(refused, func(name string) bool {
			return x[name] == nil || y[name] == nil || mergepatch.Equal(x[name], y[name])
		})
	})
}
