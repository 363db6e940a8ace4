// Package children is the engine behind informer.Children.
package children
