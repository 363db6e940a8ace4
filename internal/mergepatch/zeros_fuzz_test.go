package mergepatch

import (
	"encoding/json"
	"reflect"
	"testing"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

// The scan must say what a round trip through the Go type shows: whether a stored value is lost.
func FuzzAStoredZeroIsNoticedExactlyIfItIsLost(f *testing.F) {
	type node struct {
		On    bool            `json:"on,omitempty"`
		Count int             `json:"count"`
		Ratio float64         `json:"ratio,omitempty"`
		Text  string          `json:"text,omitempty"`
		Flag  *bool           `json:"flag,omitempty"`
		Items []node          `json:"items,omitempty"`
		Named map[string]node `json:"named,omitempty"`
	}
	f.Add(`{"on":true,"count":0,"flag":false,"text":"\"on\":false","ratio":0.05,"other":{"on":false}}`)
	f.Add(`{"items":[{"count":1},{"ratio":0}],"named":{"on":{"text":""}}}`)
	f.Add(`{"named":{"a\":":{"items":[]},"text":{"named":{}}}}`)

	// lacks reports whether a member that node has a field for is set in stored, and absent from sent.
	var lacks func(stored, sent any) bool
	lacks = func(stored, sent any) (lost bool) {
		was, _ := stored.(map[string]any)
		is, _ := sent.(map[string]any)
		for _, name := range []string{"on", "count", "ratio", "text", "flag", "items", "named"} {
			lost = lost || was[name] != nil && is[name] == nil
		}
		items, _ := was["items"].([]any)
		for i, item := range items {
			lost = lost || lacks(item, is["items"].([]any)[i])
		}
		named, _ := was["named"].(map[string]any)
		for key, item := range named {
			lost = lost || lacks(item, is["named"].(map[string]any)[key])
		}
		return lost
	}
	f.Fuzz(func(t *testing.T, text string) {
		schema := SchemaOf(reflect.TypeFor[*node]())
		schema.OmitsZeroOf([]byte(text)) // Nonsense must not make it panic.

		// A server decodes what it is sent, and again what it has stored.
		var stored, sent any
		var value node
		data := []byte(text)
		for range 2 {
			if stored = nil; kjson.Unmarshal(data, &stored) != nil {
				return
			}
			data, _ = json.Marshal(stored)
		}
		if kjson.Unmarshal(data, &value) != nil {
			return
		}
		encoded, _ := json.Marshal(value)
		if err := json.Unmarshal(encoded, &sent); err != nil {
			t.Fatal(err)
		}
		indented, _ := json.MarshalIndent(stored, "", "  ")
		for _, data := range [][]byte{data, indented} {
			if got := schema.OmitsZeroOf(data); got != lacks(stored, sent) {
				t.Errorf("got %v for %s, which is sent as %s", got, data, encoded)
			}
		}
	})
}
