package api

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
		Items []item `json:"items,omitempty"`
	}
	for data, want := range map[string]bool{
		`{"items":[{"on":true,"count":0,"flag":false}]}`: false,
		`{"items":[{"on":false}]}`:                       true,
		`{"items": []}`:                                  true,
		`{"items":`:                                      false,
	} {
		if got := (Type{Go: reflect.TypeFor[*object]()}).mayOmitZero([]byte(data)); got != want {
			t.Errorf("%s: got %v", data, got)
		}
	}
}
