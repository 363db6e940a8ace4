package mergepatch

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Overlay is for an apply that a server has refused. An apply only adds to what others have set,
// and the sum may be invalid: a volume with two sources, or two ports with one name.
//
// It returns stored with wanted laid over it, less what wanted does not set in the places that the
// server has named. Those are paths such as "spec.ports[1].name". It returns nil if there is
// nothing to take out. Metadata is left as it is.
func (s *Schema) Overlay(stored, wanted Document, refused []string) Document {
	o := overlay{refused: map[string][]string{}}
	for _, path := range refused {
		path = subscript.ReplaceAllLiteralString(path, "[]")
		if dot := strings.LastIndex(path, "."); dot >= 0 && !strings.HasSuffix(path, "[]") {
			o.refused[path[:dot]] = append(o.refused[path[:dot]], path[dot+1:])
		}
		o.refused[path] = append(o.refused[path], "")
	}
	result := maps.Clone(stored)
	for name, value := range wanted {
		if name != "metadata" {
			result[name] = o.value(name, s.member(name), stored[name], value)
		}
	}
	if !o.removed {
		return nil
	}
	return result
}

// A subscript counts in the server's merged list, which the client never sees.
var subscript = regexp.MustCompile(`\[[^\]]*\]`)

type overlay struct {
	refused map[string][]string // from an object's path to its refused members; "" stands for itself
	removed bool
}

func (o *overlay) value(path string, f field, stored, wanted any) any {
	switch wanted := wanted.(type) {
	case Document:
		stored, _ := stored.(Document)
		return o.object(path, f.schema, stored, wanted)
	case []any:
		stored, _ := stored.([]any)
		return o.list(path+"[]", f, stored, wanted)
	}
	return wanted
}

// object drops all that others have set in a refused object, since of two members that exclude
// each other the server names either. A spec holds too much else, so it loses only what is named.
func (o *overlay) object(path string, s *Schema, stored, wanted Document) Document {
	result, refused, isNested := Document{}, o.refused[path], strings.Contains(path, ".")
	for name, value := range stored {
		switch {
		case hasMember(wanted, name):
		case isNested && len(refused) > 0 || slices.Contains(refused, name):
			o.removed = true
		default:
			result[name] = value
		}
	}
	for name, value := range wanted {
		result[name] = o.value(path+"."+name, s.member(name), stored[name], value)
	}
	return result
}

// list keeps others' items, unless one may have taken the place of a wanted item that is missing.
func (o *overlay) list(path string, f field, stored, wanted []any) []any {
	origins := match(stored, wanted, f.mergeKey)
	result, isWanted := slices.Clone(wanted), make([]bool, len(stored))
	var missing []any
	for to, from := range origins {
		if from == noOrigin {
			missing = append(missing, wanted[to])
			continue
		}
		result[to], isWanted[from] = o.value(path, field{schema: f.schema.item()}, stored[from], wanted[to]), true
	}
	for from, item := range stored {
		_, hasIdentity := identityOf(item, f.mergeKey)
		switch {
		case isWanted[from] || !hasIdentity: // A list of items with no identity is replaced whole.
		case slices.ContainsFunc(missing, func(other any) bool { return o.clash(path, item, other) }):
			o.removed = true
		default:
			result = append(result, item)
		}
	}
	return result
}

// clash reports whether two items fail to differ in a member that the server has refused.
func (o *overlay) clash(path string, a, b any) bool {
	x, _ := a.(Document)
	y, _ := b.(Document)
	return slices.ContainsFunc(o.refused[path], func(name string) bool {
		return x[name] == nil || y[name] == nil || equal(x[name], y[name])
	})
}
