// Package children is the engine behind informer.Children. It knows the user's Go type only as an api.Type.
//
// After Ensure, a child equals what a first Ensure of the same wanted object would create, apart from what
// the server allocated and what others have added. One call goes this way:
//
//	memory.go     returns at once if the child and the wanted object are as they were at the last call
//	wanted.go     turns the wanted object into a body: the JSON of the fields that it sets
//	current.go    says whether the stored child already has that body
//	seen.go       refuses to overwrite a child that the run has not read
//	create.go     creates a child, for an owner that exists
//	adopt.go      makes an existing object the owner's child
//	repair.go     applies the body, after a patch if an apply alone would leave something behind
//
// Two records say which fields are ours: our entry in managedFields, and an annotation (record.go) that
// outlasts a restore. owners.go reads both, and overlay.go works out from them what a child should become.
// irregular.go has the kinds for which the general rules are not enough.
package children
