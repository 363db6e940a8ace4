// Addonmanager keeps a folder of manifests applied. It shows informers for kinds
// that are known only at run time, one queue for all of them, server-side apply,
// and how to delete with care.
//
//	addonmanager -dir /etc/kubernetes/addons
//	addonmanager -dir addons -once -dry-run
//	addonmanager -demo
//
// Every manifest has the label addonmanager.kubernetes.io/mode:
//
//   - Reconcile: the object is applied, repaired when it changes and every -period,
//     and pruned once its manifest has gone. Fields that the manifest omits, such
//     as replicas, are left alone.
//   - EnsureExists: the object is created if it is missing, and never changed or pruned.
//
// A live RBAC object annotated rbac.authorization.kubernetes.io/autoupdate: "false"
// is left alone. The default namespace is "default".
//
// # Files
//
// It reads .yaml, .yml and .json files of up to 16 MiB, in UTF-8 or, with a
// byte-order mark, UTF-16. It follows subfolders and links, and skips names that
// begin with a dot, so the folder may be a mounted ConfigMap. A file with a mistake
// is reported and skipped whole, as is an object that is defined twice.
//
// The folder counts only once it has stayed the same for -settle. A writer that
// stalls for longer at a point where the file is valid cannot be told from one that
// has finished: write under another name, and rename.
//
// # Pruning
//
// Only objects that it applied itself are pruned, and only of the kinds that -help
// lists and -prune adds. It takes all such objects for its folder's, so give a
// cluster one folder.
//
// Nothing is pruned while the folder, or anything in it, is missing, unreadable,
// invalid or blank, since that part may define any object. Nor is anything if the
// folder appears with no files, like a mount point without its volume: to prune
// everything, leave a file that holds only a comment. An object also stays until
// each manifest with the same name has an object of its own, in case one has a
// mistyped kind or namespace.
package main

import (
	"flag"
	"time"

	"github.com/reconq/reconq/examples/internal/app"
)

func main() {
	var o options
	flag.StringVar(&o.dir, "dir", "", "the `folder` of manifests")
	flag.DurationVar(&o.period, "period", time.Minute, "how often to apply everything, even if nothing seems to have changed")
	flag.DurationVar(&o.settle, "settle", 3*time.Second, "how long the folder must stay the same before it counts, and how often it is read")
	flag.Var(&o.prune, "prune", "also prune this `apiVersion/Kind`; may be repeated (always: "+alwaysPrunable.String()+")")
	flag.BoolVar(&o.dryRun, "dry-run", false, "say what would be done, and have the server check it but store nothing")
	flag.BoolVar(&o.once, "once", false, "do the work once and exit, with 1 if anything failed")
	app.Main(app.Example{Name: "addonmanager", Setup: o.setup, Demo: o.demo})
}
