package cache

import (
	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/store"
)

type spare struct{}

func (s *Source) read(raw api.Raw) (*store.Entry, spare, error) {
	e, err := s.entryOf(raw)
	return e, spare{}, err
}

func (b decodedBody) Object() api.Object    { obj, _ := b.Read(); return obj }
func (b *packedBody) Object() api.Object    { obj, _ := b.Read(); return obj }
func (b unreadableBody) Object() api.Object { return nil }
func (noBody) Object() api.Object           { return nil }
