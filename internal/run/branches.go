package run

// Branches returns the errors that err directly wraps or joins, none of which is nil. Code that
// must judge every branch of an error walks it with Branches, because errors.Is and errors.As
// stop at the first branch that matches, and would let that branch speak for the others.
func Branches(err error) []error {
	var all, branches []error
	switch e := err.(type) { //nolint:errorlint // This is the unwrapping.
	case interface{ Unwrap() error }:
		all = []error{e.Unwrap()}
	case interface{ Unwrap() []error }:
		all = e.Unwrap()
	case interface{ Errors() []error }: // apimachinery's Aggregate
		all = e.Errors()
	}
	for _, branch := range all {
		if branch != nil {
			branches = append(branches, branch)
		}
	}
	return branches
}
