package cache

import (
	"github.com/reconq/reconq/internal/api"
)

func (b decodedBody) Object() api.Object    { obj, _ := b.Read(); return obj }
func (b *packedBody) Object() api.Object    { obj, _ := b.Read(); return obj }
func (b unreadableBody) Object() api.Object { return nil }
func (noBody) Object() api.Object           { return nil }
