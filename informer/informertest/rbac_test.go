package informertest_test

import (
	"testing"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

func TestAControllerRunsOnTheRightsOfItsManifest(t *testing.T) {
	onBothClocks(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t, informertest.WithFiles("testdata/kustomize.yaml"), informertest.WithObjects(configMap("a")))
		client := must(informer.NewClient(cluster.ConfigAs("mirror-system", "mirror")))
		cluster.Run(client, newMirror(client))
		cluster.Settle()
		lines(t, cluster.TakeWrites(), "create secrets default/a")
	})
}
