package write

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"strings"
	"time"

	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/run"
)

var digestSeed = maphash.MakeSeed()

// fields returns what a write changed, for the queue to tell a loop from progress.
func (c comparison) fields() (fields []run.Field, known bool) {
	for _, change := range mergepatch.Changes(c.before, c.after) {
		fields = append(fields, run.Field{
			Path: change.Path, Digest: uint32(maphash.String(digestSeed, fmt.Sprint(change.After))),
			IsTime: isTime(change.After), WasTime: isTime(change.Before),
		})
	}
	return fields, c.before != nil
}

func isTime(value any) bool {
	text, _ := value.(string)
	_, err := time.Parse(time.RFC3339, text)
	return err == nil
}

// maySetTime reports whether the request may hold an RFC 3339 time. It is false only for JSON or YAML with
// nothing like the middle of a time. The scan is several times quicker than a regular expression.
func (p payload) maySetTime() bool {
	if len(p.data) == 0 || !strings.Contains(p.contentType, "json") && !strings.Contains(p.contentType, "yaml") {
		return true
	}
	for from := 0; ; {
		i := bytes.IndexByte(p.data[from:], ':')
		if i < 0 {
			return false
		}
		if i += from; i >= 6 && p.data[i-3] == 'T' && p.data[i-6] == '-' { // as in "-02T15:"
			return true
		}
		from = i + 1
	}
}
