package main

import (
	"fmt"
	"strconv"
	"strings"
)

// Every object has an edit annotation, whose value is new after each change. That
// is how a controller's process tells which changes it has seen, and when.
const (
	editKey   = "example.com/edit"
	answerKey = "example.com/answer" // where the reconciler copies an edit that asks
	editMark  = "edit#"
	editWidth = 9 // digits, so that a source can overwrite one in place
)

// serial is the last number given to an edit. A source also uses it as the
// resourceVersion.
var serial = 100_000_000

func nextEdit() string {
	serial++
	return fmt.Sprint(editMark, serial)
}

// editNumber returns 0 if text does not start with an edit.
func editNumber(text string) int {
	digits, ok := strings.CutPrefix(text, editMark)
	if !ok || len(digits) < editWidth {
		return 0
	}
	n, _ := strconv.Atoi(digits[:editWidth])
	return n
}

func asks(edit string) bool { return strings.HasSuffix(edit, "?") }
