package run

import "fmt"

// A WaitingError is the result of a run that did what it could, and whose remaining work depends
// on something else. The queue takes it for a success. queue.Waiting documents what follows.
type WaitingError struct {
	Reason  string // a CamelCase word, as in a condition
	Message string
}

// Waiting returns a WaitingError. The message is formatted as by fmt.Errorf, but wraps nothing.
func Waiting(reason, format string, args ...any) error {
	return &WaitingError{Reason: reason, Message: fmt.Errorf(format, args...).Error()}
}

func (e *WaitingError) Error() string {
	if e.Message == "" {
		return e.Reason
	}
	return e.Message
}
