package store

// IsOrdered reports whether a resource version can be compared with others. Those of
// kube-apiserver are positive decimal numbers, of any length.
func IsOrdered(version string) bool {
	for _, c := range []byte(version) {
		if c < '0' || c > '9' {
			return false
		}
	}
	return version != "" && version[0] != '0'
}

// After reports whether version a is known to be later than b.
func After(a, b string) bool {
	return (len(a) > len(b) || len(a) == len(b) && a > b) && IsOrdered(a) && IsOrdered(b)
}

// later returns b if it is known to be later than a, and otherwise a.
func later(a, b string) string {
	if After(b, a) {
		return b
	}
	return a
}
