package mergepatch

import (
	"reflect"
	"testing"
)

func TestOnlyAZeroThatTheGoTypeLeavesOutIsNoticed(t *testing.T) {
	type item struct {
		On    bool  `json:"on,omitempty"`
		Count int   `json:"count"`
		Flag  *bool `json:"flag,omitempty"`
	}
	type object struct {
		On    bool   `json:"on"`
		Items []item `json:"items,omitempty"`
	}
	for data, want := range map[string]bool{
		`{"on":false,"items":[{"on":true,"count":0,"flag":false}]}`: false,
		`{"items":[{"on":false}]}`:                                  true,
		`{"items": []}`:                                             true,
		`{"items":`:                                                 false,
	} {
		if got := SchemaOf(reflect.TypeFor[*object]()).OmitsZeroOf([]byte(data)); got != want {
			t.Errorf("%s: got %v", data, got)
		}
	}
}
