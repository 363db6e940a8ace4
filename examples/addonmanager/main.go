// Addonmanager keeps a folder of manifests applied. It shows informers for kinds
// that are known only at run time, one queue for all of them, server-side apply,
// and how to delete with care.
//
//	addonmanager -dir /etc/kubernetes/addons
//	addonmanager -dir addons -once -dry-run
//	addonmanager -demo
//
// A manifest's label addonmanager.kubernetes.io/mode says what to do with it:
//
//   - Reconcile: the object is applied, repaired when it changes and every -period,
//     and pruned once its manifest has gone. Fields that the manifest omits, such
//     as replicas, are left alone. The label kubernetes.io/cluster-service: "true"
//     means the same, and the object then gets the mode label too.
//   - EnsureExists: the object is created if it is missing, and never changed or pruned.
//   - Anything else, or none: the object is logged, and neither applied nor pruned.
//
// A live RBAC object annotated rbac.authorization.kubernetes.io/autoupdate: "false"
// is left alone. The default namespace is "default".
//
// # Applying
//
// It uses server-side apply, as the field manager "addonmanager", and aims at the
// result of kubectl apply. So it takes over the fields that kubectl apply set, and
// removes any that the manifest lacks. Four things differ from kubectl apply:
//
//   - It does the same to the fields that kubectl create or EnsureExists set in an addon.
//   - A binding whose roleRef changes is deleted and created again, as kubectl auth
//     reconcile does, once the server has checked the new one.
//   - The rules of an aggregated ClusterRole are left to Kubernetes.
//   - A list that gives a variable or a port twice is stored exactly as it is written,
//     without the items that others have added to it.
//
// -dry-run does not check the apply that would follow a takeover of fields or a
// change of update strategy.
//
// # Files
//
// It reads .yaml, .yml and .json files with kubectl's decoder, in UTF-8 or, with a
// byte-order mark, UTF-16. It follows subfolders and links, and skips names that
// begin with a dot, so the folder may be a mounted ConfigMap. A file with a mistake
// is skipped whole, as is an object that is defined twice. The message names the
// file and the document, not counting empty ones, and never quotes the file.
//
// Of a repeated key the last counts, as in kubectl. But two lines that begin with
// "kind:" in one document are a mistake, since kubectl would drop an object there.
// A file may have 16 MiB, and 500,000 of the characters ,:-?[{<>& in all. Its
// aliases may add 4 MiB.
//
// The folder counts only once it has stayed the same for -settle. A writer that
// stalls for longer at a point where the file is valid cannot be told from one that
// has finished: write under another name, and rename.
//
// # Pruning
//
// It marks what it applies with two annotations: a JSON list with the -id of each
// folder that applies the object, and the object's own kind, group, namespace and name.
//
//	reconq.example.com/applied-from: '["/etc/kubernetes/addons"]'
//	reconq.example.com/applied-as: Deployment.apps kube-system/coredns
//
// It prunes only objects that have both, with its own id, and only of the kinds that
// -help lists and -prune adds. An object that lacks the mark is taken over if it has a
// manifest here. If not, it is logged and left alone.
//
// Several folders may define one object, such as a Namespace. Each adds its id to the
// list, and pruning removes only that id: the last folder deletes the object. So the id of
// a folder that no longer runs keeps the object, until you remove it from the list.
//
// The first of those folders decides what the object is, for as long as it is in the list.
// The annotation reconq.example.com/defined-by has a digest of its manifest, and its id.
// Another folder whose manifest differs reports the clash, and leaves the object as it is.
//
// The id defaults to the folder's absolute path. Give an -id to a folder whose path
// varies, and to folders that have the same path on different machines.
//
// Nothing is pruned while the folder, or anything in it, is missing, unreadable,
// invalid or empty, since that part may define any object, or be a mount point
// without its volume. To prune everything, leave a file that holds only a comment.
// An object also stays until each manifest with a mode and the same name has an object
// of its own, in case one has a mistyped kind or namespace. A Namespace or a CRD stays
// while any manifest, even one with no mode, defines an object that would go with it.
//
// -namespaces confines what is watched and pruned, but not what is applied.
package main

import (
	"flag"
	"time"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/examples/internal/demo"
)

func main() {
	var o options
	flag.StringVar(&o.dir, "dir", "", "the `folder` of manifests")
	flag.StringVar(&o.id, "id", "", "the folder's `name` in the mark on its objects (default: its absolute path)")
	flag.DurationVar(&o.period, "period", time.Minute, "how often to apply everything, even if nothing seems to have changed")
	flag.DurationVar(&o.settle, "settle", 3*time.Second, "how long the folder must stay the same before it counts, and how often it is read")
	flag.Var(&o.prune, "prune", "also prune this `apiVersion/Kind`; may be repeated (always: "+alwaysPrunable.String()+")")
	flag.BoolVar(&o.dryRun, "dry-run", false, "say what would be done, and have the server check it but store nothing")
	flag.BoolVar(&o.once, "once", false, "do the work once and exit, with 1 if anything failed")
	demo.Main("addonmanager", o.setup, o.story)
	reconq.Main("addonmanager", o.setup)
}
