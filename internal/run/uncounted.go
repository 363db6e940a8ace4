package run

// An UncountedError is a failure that is no fault of the run's, such as a write that was held back
// because the run had not seen the object. A run whose failures are all uncounted is retried after
// the backoff like any other, but uses up no attempt.
type UncountedError struct{ error }

// Uncounted marks err, which is not nil, as an UncountedError.
func Uncounted(err error) error { return &UncountedError{err} }

func (e *UncountedError) Unwrap() error { return e.error }
