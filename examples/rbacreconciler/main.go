// Rbacreconciler is kubectl auth reconcile as a controller: it keeps the roles and
// bindings of some manifests in force, and leaves alone what others have added to them.
//
//	rbacreconciler -f rbac/
//	rbacreconciler -f roles.yaml -once -dry-run -remove-extra-permissions
//	rbacreconciler -demo
//
// It prints each write, with what was missing and extra. Nothing is ever pruned.
//
//   - An absent object is created, and so is its namespace.
//   - Rules are compared by meaning. Missing rules, aggregation selectors and subjects
//     are added. Extra ones stay, unless a -remove-extra flag is given.
//   - Missing labels and annotations are added. A live value wins.
//   - A role loses its aggregationRule if the manifest has none. If it has one, its rules
//     are ignored, as the aggregation controller's. Only -once writes them, as kubectl does.
//   - A binding to another role is deleted and created again, without its old subjects.
//   - A live object annotated rbac.authorization.kubernetes.io/autoupdate: "false" is
//     reported, and never written.
//
// Its account needs the verbs escalate and bind, or every right that it grants. With
// rbac.yaml, whoever can edit the manifests can become the cluster's administrator.
// -namespaces limits what is watched, and not what is written.
//
// # Files
//
// A file is YAML or JSON of up to 4 MiB, in UTF-8 or, with a byte-order mark, UTF-16.
// A folder stands for the .yaml, .yml and .json files directly in it, less those whose
// names begin with a dot, so it may be a mounted ConfigMap. Objects of other kinds are
// skipped. Unlike kubectl, it refuses an unknown field, two different definitions of one
// object, a YAML key that is given twice, two YAML objects with no --- between them, and
// a file whose aliases add over 4 MiB.
//
// The files are read every -period, and a change counts once two readings agree. A
// mistake in any of them is fatal at the start; later it is logged, and the last valid
// manifests stay in force.
//
// It teaches a controller that decides on live reads: informers of metadata only say when
// to look, so -once is the same reconciler with no watch, ended by reconq.ErrDone.
package main

import (
	"flag"
	"os"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/examples/internal/demo"
)

func main() {
	o := options{out: os.Stdout}
	flag.Func("f", "a `file` or folder of manifests; may be repeated", func(path string) error {
		o.paths = append(o.paths, path)
		return nil
	})
	flag.StringVar(&o.namespace, "default-namespace", "default", "the `namespace` of a Role or RoleBinding that names none")
	flag.DurationVar(&o.period, "period", defaultPeriod, "how often the files are read")
	flag.BoolVar(&o.once, "once", false, "reconcile and print every object once, and exit, with 1 if any failed")
	flag.BoolVar(&o.dryRun, "dry-run", false, "print what would be done, and write nothing")
	flag.BoolVar(&o.removeExtraPermissions, "remove-extra-permissions", false, "remove rules and selectors that a role's manifest lacks")
	flag.BoolVar(&o.removeExtraSubjects, "remove-extra-subjects", false, "remove subjects that a binding's manifest lacks")
	demo.Main("rbacreconciler", o.setup, o.story)
	reconq.Main("rbacreconciler", o.setup)
}
