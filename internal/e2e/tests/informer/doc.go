// Package informer tests, on a real API server, what package informer promises
// and what it assumes of the server. Run it with -v to see the measured figures.
package informer
