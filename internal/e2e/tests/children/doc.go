// Package children tests Children, subresources and Evict on a real API server, whose defaults,
// validation, admission and field managers they depend on.
package children
