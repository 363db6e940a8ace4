package randomedit

import (
	"reflect"
	"testing"
)

// The property tests of Modify prove nothing unless Check can fail.
func TestCheckAcceptsOnlyAnEditThatKeepsUnknownFields(t *testing.T) {
	const seeds = 300
	lostEdits, lostFields := 0, 0
	for seed := range uint64(seeds) {
		c := New(seed, Type(seed))
		editedAs := func(goType reflect.Type) any {
			value := reflect.New(goType).Interface()
			convert(c.Stored, value)
			c.Edit(value)
			return value
		}
		if err := c.Check(editedAs(c.complete)); err != nil {
			t.Fatal(err)
		}
		if c.Check(c.Stored) != nil {
			lostEdits++
		}
		if c.Check(editedAs(c.narrow)) != nil {
			lostFields++
		}
	}
	if lostEdits < seeds/4 || lostFields < seeds/4 {
		t.Errorf("of %d cases, %d show a lost edit and %d a lost field; want a quarter of each", seeds, lostEdits, lostFields)
	}
}
