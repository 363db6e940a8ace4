// Package upgrade checks the working tree against the release: that the release's programs still
// compile and print the same, and that its replicas share a Lease with new ones. It needs the
// release's commit, so its tests run only under `make upgrade`.
package upgrade
