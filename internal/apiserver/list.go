package apiserver

import (
	"encoding/base64"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A page is the answer to a list.
type page struct {
	items     []*object
	version   string
	next      string // the continue token
	remaining int64  // 0 if not known
}

// object returns the page as a list of the resource's kind.
func (p *page) object(res *resource) *object {
	items := make([]any, len(p.items))
	for i, obj := range p.items {
		if res.typed { // A built-in resource's items do not name their kind.
			obj = editable(obj)
			delete(obj.Object, "apiVersion")
			delete(obj.Object, "kind")
		} else {
			obj = res.view(obj)
		}
		items[i] = obj.Object
	}
	list := &object{Object: map[string]any{"items": items}}
	list.SetGroupVersionKind(res.GroupVersion().WithKind(res.listKind))
	list.SetResourceVersion(p.version)
	list.SetContinue(p.next)
	if p.remaining > 0 {
		list.SetRemainingItemCount(&p.remaining)
	}
	return list
}

// A cursor is a place in the list as it was at one version.
type cursor struct {
	Version uint64
	After   key
}

func (s *store) list(req *request) (*page, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkSupported(req); err != nil {
		return nil, err
	}
	at, err := s.cursor(&req.listOptions)
	if err != nil {
		return nil, err
	}
	items, err := s.table(req.res).selectAt(at.Version, req.selector)
	if err != nil {
		return nil, err
	}
	first, found := slices.BinarySearchFunc(items, at.After, func(obj *object, k key) int { return compareKeys(keyOf(obj), k) })
	if found {
		first++
	}
	if at.After == (key{}) {
		first = 0
	}
	p := &page{items: items[first:], version: s.formatVersion(at.Version)}

	if limit := req.listOptions.Limit; limit > 0 && limit < int64(len(p.items)) {
		if req.selector.labels.Empty() && req.selector.fields.Empty() {
			p.remaining = int64(len(p.items)) - limit
		}
		p.items = p.items[:limit]
		token, err := json.Marshal(cursor{Version: at.Version, After: keyOf(p.items[limit-1])})
		if err != nil {
			return nil, err
		}
		p.next = base64.RawURLEncoding.EncodeToString(token)
	}
	return p, nil
}

// cursor returns where a list starts.
func (s *store) cursor(opts *metav1.ListOptions) (at cursor, err error) {
	asked, err := s.parseVersion(opts.ResourceVersion)
	switch {
	case err != nil:
		return at, err
	case opts.Continue != "" && asked != 0:
		return at, badRequest("specifying resource version is not allowed when using continue")
	case opts.Continue != "":
		token, err := base64.RawURLEncoding.DecodeString(opts.Continue)
		if err != nil || json.Unmarshal(token, &at) != nil || at.Version == 0 || at.Version > s.version {
			return at, badRequest("invalid continue token")
		}
		return at, nil
	case asked > s.version:
		return at, tooNew(asked, s.version)
	case opts.ResourceVersionMatch == metav1.ResourceVersionMatchExact,
		opts.ResourceVersionMatch == "" && asked != 0 && opts.Limit > 0:
		return cursor{Version: asked}, nil
	default:
		return cursor{Version: s.version}, nil
	}
}
