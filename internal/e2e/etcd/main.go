// Etcd is the store of the tests' API server. It is built from source because the
// packaged versions are too old for a server to stream lists from its watch cache.
// It is a module of its own, so that its dependencies are nobody else's.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() { etcdmain.Main(os.Args) }
