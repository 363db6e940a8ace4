// Package examples tests each example's binary on a real API server, with only
// the rights that its folder ships.
package examples
