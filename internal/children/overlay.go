package children

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/reconq/reconq/internal/mergepatch"
)

// An overlay lays a wanted object over a stored one, as a forced apply does.
type overlay struct {
	schema         *mergepatch.Schema
	stored, wanted mergepatch.Document
	owners         owners
}

// result returns the stored object with the wanted values in it. It lacks the fields that are ours and no longer wanted,
// unless another manager has applied them, and it lacks the given suspects.
func (o overlay) result(without []string) mergepatch.Document {
	return (&walker{without: without}).object("", o.schema, o.owners, o.stored, o.wanted)
}

// applied returns what the server's own apply makes of the stored object. The server knows of no record, keeps a field that
// any other manager has, and removes a list or a map from which the apply takes the last item, even if it is wanted empty.
func (o overlay) applied() mergepatch.Document {
	asServer := owners{applied: o.owners.applied, appliers: o.owners.others()}
	return (&walker{dropsEmptied: true}).object("", o.schema, asServer, o.stored, o.wanted)
}

// suspects is for a result that the server has refused, such as a volume with two sources or two ports with one name.
// refused has the paths that the server named, as in "spec.ports[1].name".
//
// It returns the paths of what others have set that may be in the way, and none in the metadata. named are those that the
// server named. all has their siblings too, since of two members that exclude each other the server may name either.
func (o overlay) suspects(refused []string) (named, all []string) {
	w := &walker{refused: map[string][]string{}}
	for _, path := range refused {
		path = patternOf(path)
		if strings.HasPrefix(path, "metadata.") {
			continue
		}
		if dot := strings.LastIndex(path, "."); dot >= 0 && !strings.HasSuffix(path, "[]") {
			w.refused[path[:dot]] = append(w.refused[path[:dot]], path[dot+1:])
		}
		w.refused[path] = append(w.refused[path], "")
	}
	w.object("", o.schema, o.owners, o.stored, o.wanted)
	slices.Sort(w.named)
	slices.Sort(w.siblings)
	return w.named, slices.Concat(w.named, w.siblings)
}

// A walker makes an overlay's result, and collects its suspects on the way.
type walker struct {
	refused         map[string][]string // from an object's pattern to its refused members; "" stands for the object itself
	without         []string
	dropsEmptied    bool
	named, siblings []string
}

var (
	subscript = regexp.MustCompile(`\[[^\]]*\]`)

	// The members of a top-level object, a spec or a container have too little to do with each
	// other for one to be suspected because another was refused.
	broad = regexp.MustCompile(`(?i)^[^.]*$|(spec|containers\[\])$`)
)

// patternOf drops a path's indexes, because the server's indexes refer to a merged list that the client never sees.
func patternOf(path string) string {
	return subscript.ReplaceAllLiteralString(strings.TrimPrefix(path, "."), "[]")
}

// refusedIn returns the refused members of the object at a path.
func (w *walker) refusedIn(path string) []string {
	if len(w.refused) == 0 {
		return nil
	}
	return w.refused[patternOf(path)]
}

func (w *walker) value(path string, f mergepatch.Field, o owners, stored, wanted any) any {
	if o.isAtomic() {
		return wanted
	}
	if w.dropsEmptied && isHollow(wanted) && o.applied.inner != nil {
		return nil
	}
	switch wanted := wanted.(type) {
	case mergepatch.Document:
		return w.object(path, f.Schema, o, objectAt(stored), wanted)
	case []any:
		return w.list(path, f, o, listAt(stored), wanted)
	}
	return wanted
}

// remainder returns what is left of a stored value that is not wanted. isLeft is false if nothing is.
func remainder(f mergepatch.Field, o owners, stored any) (rest any, isLeft bool) {
	switch {
	case !o.isOurs():
		return stored, true
	case o.isAtomic():
		return stored, o.isKept()
	case o.applied.exists() && len(o.others()) == 0, f.IsPointerStruct() && !o.hasAdditions():
		return nil, false // The server's defaults inside the value go with it.
	}
	switch stored := stored.(type) {
	case mergepatch.Document:
		rest = new(walker).object("", f.Schema, o, stored, nil)
	case []any:
		rest = new(walker).list("", f, o, stored, nil)
	default:
		return stored, o.isKept()
	}
	return rest, !isHollow(rest) || o.isKept()
}

func (w *walker) object(path string, s *mergepatch.Schema, o owners, stored, wanted mergepatch.Document) mergepatch.Document {
	result, refused := mergepatch.Document{}, w.refusedIn(path)
	for name, value := range stored {
		place := path + "." + name
		if hasMember(wanted, name) || slices.Contains(w.without, place) {
			continue
		}
		rest, isLeft := remainder(s.Member(name), o.member(name), value)
		if !isLeft {
			continue
		}
		result[name] = rest
		switch {
		case slices.Contains(refused, name):
			w.named = append(w.named, place)
		case len(refused) > 0 && !broad.MatchString(patternOf(path)):
			w.siblings = append(w.siblings, place)
		}
	}
	for name, value := range wanted {
		result[name] = w.value(path+"."+name, s.Member(name), o.member(name), stored[name], value)
	}
	return result
}

// list puts the wanted items in the wanted order, and keeps others' items in their places. Another's item is a suspect if it
// may have taken the place of a wanted item that is missing.
func (w *walker) list(path string, f mergepatch.Field, o owners, stored, wanted []any) []any {
	keys, merges := keysOf(f, o)
	if !merges {
		return wanted
	}
	byKey, item, refused := o.items(), mergepatch.Field{Schema: f.Schema.Item()}, w.refusedIn(path+"[]")
	merged, missing, wantedAt := slices.Clone(wanted), slices.Clone(wanted), map[int]int{}
	for to, from := range keys.find(stored, wanted) {
		if from != absent {
			merged[to] = w.value(fmt.Sprintf("%s[%d]", path, from), item, byKey[keys.text(stored[from])], stored[from], wanted[to])
			missing[to], wantedAt[from] = nil, to
		}
	}

	result, next := []any{}, 0
	for from, value := range stored {
		inner, place := byKey[keys.text(value)], fmt.Sprintf("%s[%d]", path, from)
		to, isWanted := wantedAt[from]
		isObstacle := !isWanted && slices.Contains(w.without, place)
		if isObstacle { // A missing item takes its place.
			to = next + slices.IndexFunc(missing[next:], func(item any) bool { return item != nil })
		}
		switch {
		case isWanted || isObstacle:
			for ; next <= to; next++ {
				result = append(result, merged[next])
			}
		case !inner.isOurs() || inner.isKept():
			rest, _ := remainder(item, inner, value)
			result = append(result, rest)
			if clashes(value, missing, refused) {
				w.named = append(w.named, place)
			}
		}
	}
	return append(result, merged[next:]...)
}

// clashes reports whether one of the other objects fails to differ from item in a refused member.
func clashes(item any, others []any, refused []string) bool {
	return len(refused) > 0 && slices.ContainsFunc(others, func(other any) bool {
		x, y := objectAt(item), objectAt(other)
		return y != nil && slices.ContainsFunc(refused, func(name string) bool {
			return x[name] == nil || y[name] == nil || mergepatch.Equal(x[name], y[name])
		})
	})
}
