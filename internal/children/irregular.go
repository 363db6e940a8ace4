package children

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
)

// An irregularity is a place where Kubernetes needs more than the general rules. Each rule in it may be nil.
type irregularity struct {
	resources []string // as in RBAC; nil for every built-in resource
	anyType   bool     // It applies to custom resources too.

	// complete adds to a body, in place, what the wanted object means but does not say.
	complete func(body mergepatch.Document)
	// carry returns the value to apply at path, which depends on the stored child, or nil to apply none.
	path  []string
	carry func(c *child, s *state) any
	// refresh removes from a child's target, in place, a default that the server derived from a value which is changing.
	// The server then derives the default again.
	refresh func(s *state, stored, target mergepatch.Document)
	// allocated are paths that the cluster fills in. They are never taken over from an earlier controller.
	allocated []fieldpath.Path
}

var irregularities = []irregularity{
	// The server never returns a Secret's stringData, and never removes the data that it made from it.
	{resources: []string{"secrets"}, complete: moveStringData},

	// The server fills a Pod's serviceAccountName and its old alias, serviceAccount, from each other.
	{complete: completeAccount, refresh: refreshAccount},

	// These lists grant access, so an empty one is a denial and an addition to it must be undone.
	{resources: []string{"networkpolicies.networking.k8s.io"}, complete: completePolicy},
	{resources: []string{"roles.rbac.authorization.k8s.io", "clusterroles.rbac.authorization.k8s.io"}, complete: completeRole},
	{resources: []string{"rolebindings.rbac.authorization.k8s.io", "clusterrolebindings.rbac.authorization.k8s.io"}, complete: completeBinding},

	// The list is atomic, but platforms add to it, and add again whatever is removed.
	{resources: []string{"serviceaccounts"}, path: []string{pullSecrets}, carry: mergePullSecrets},

	// To stop setting replicas is how an autoscaler is given them. The default of 1 would stop most of the Pods.
	{anyType: true, path: []string{"spec", "replicas"}, carry: keepReplicas},

	// The server derives a container's imagePullPolicy from its image, but only once.
	{refresh: refreshPullPolicies},

	// The server gives a rolling strategy its parameters, and keeps or refuses them when the strategy changes.
	{resources: []string{"deployments.apps", "daemonsets.apps", "statefulsets.apps"}, refresh: refreshStrategy},

	// A tool that restores a claim also writes its binding to a volume, which can never be removed.
	{resources: []string{"persistentvolumeclaims"}, allocated: []fieldpath.Path{
		fieldpath.MakePathOrDie("spec", "volumeName"), fieldpath.MakePathOrDie("spec", "storageClassName"), fieldpath.MakePathOrDie("metadata", "annotations"),
	}},
}

// irregularities returns the rows of the table that concern the child.
func (c *child) irregularities() (rows []irregularity) {
	for _, row := range irregularities {
		if (row.anyType || c.Type.Form == api.BuiltIn) && (row.resources == nil || slices.Contains(row.resources, c.Resource.String())) {
			rows = append(rows, row)
		}
	}
	return rows
}

// carryOver puts in a state's body the values that depend on the stored child, and returns their paths. The record of
// those paths is dropped from the state's owners, so that no general rule removes them.
func (c *child) carryOver(s *state) *fieldpath.Set {
	carried := fieldpath.NewSet()
	for _, row := range c.irregularities() {
		if row.carry == nil {
			continue
		}
		if value := row.carry(c, s); value != nil || valueAt(s.body, row.path...) != nil {
			s.body = withValue(s.body, value, row.path...)
		}
		var path fieldpath.Path
		for _, name := range row.path {
			path = append(path, fieldpath.FieldNameElement(name))
		}
		carried.Insert(path)
	}
	if !c.keepsReplicas() {
		carried = carried.Difference(fieldpath.NewSet(replicasPath))
	}
	s.owners.recorded.inner = s.owners.recorded.set().RecursiveDifference(carried)
	return carried
}

// withFreshDefaults returns a copy of a child's target, less the defaults that are about to be out of date.
func (c *child) withFreshDefaults(s *state, stored, target mergepatch.Document) mergepatch.Document {
	target = runtime.DeepCopyJSON(target)
	for _, row := range c.irregularities() {
		if row.refresh != nil {
			row.refresh(s, stored, target)
		}
	}
	return target
}

func moveStringData(body mergepatch.Document) {
	for name, text := range objectAt(body, "stringData") {
		body["data"] = orEmpty(objectAt(body, "data"))
		objectAt(body, "data")[name] = base64.StdEncoding.EncodeToString([]byte(text.(string)))
	}
	delete(body, "stringData")
}

func orEmpty(object mergepatch.Document) mergepatch.Document {
	if object == nil {
		return mergepatch.Document{}
	}
	return object
}

// templatePaths lead to the Pod's spec in the built-in kinds that have a template.
var templatePaths = [][]string{{"spec", "template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}, {"template", "spec"}}

func completeAccount(body mergepatch.Document) {
	for _, path := range templatePaths {
		pod := objectAt(body, path...)
		if name := cmp.Or(pod["serviceAccountName"], pod["serviceAccount"]); name != nil {
			pod["serviceAccountName"], pod["serviceAccount"] = name, name
		}
	}
}

// refreshAccount is for a child whose alias is not ours, as when the server filled it in.
func refreshAccount(_ *state, stored, target mergepatch.Document) {
	for _, path := range templatePaths {
		if pod := objectAt(target, path...); pod["serviceAccountName"] == nil && objectAt(stored, path...)["serviceAccountName"] != nil {
			delete(pod, "serviceAccount")
		}
	}
}

func setIfAbsent(object mergepatch.Document, name string, value any) {
	if isHollow(object[name]) {
		object[name] = value
	}
}

// completePolicy also derives policyTypes as the server does, which is only when a policy has none.
func completePolicy(body mergepatch.Document) {
	spec := orEmpty(objectAt(body, "spec"))
	body["spec"] = spec
	types := []any{"Ingress"}
	if !isHollow(spec["egress"]) {
		types = append(types, "Egress")
	}
	setIfAbsent(spec, "policyTypes", types)
	setIfAbsent(spec, "podSelector", mergepatch.Document{})
	setIfAbsent(spec, "ingress", []any{})
	setIfAbsent(spec, "egress", []any{})
}

// completeRole leaves the rules of an aggregated role to the controller that fills them in.
func completeRole(body mergepatch.Document) {
	if body["aggregationRule"] == nil {
		setIfAbsent(body, "rules", []any{})
	} else if isHollow(body["rules"]) {
		delete(body, "rules")
	}
}

func completeBinding(body mergepatch.Document) { setIfAbsent(body, "subjects", []any{}) }

const pullSecrets = "imagePullSecrets"

// mergePullSecrets returns the wanted secrets and those that others have added. It returns nil if the list is already
// that and another manager has it, since to apply it would take it back after each of that manager's writes.
func mergePullSecrets(c *child, s *state) any {
	o, stored := s.owners.member(pullSecrets), listAt(s.doc, pullSecrets)
	merged := listAt(c.body, pullSecrets)
	if s.owners.recorded.exists() || !o.applied.exists() { // Without a record, the last apply set the whole list.
		merged = new(walker).list("", mergepatch.Field{Merges: true, MergeKey: "name"}, owners{recorded: o.recorded}, stored, merged)
	}
	if !o.applied.exists() && slices.EqualFunc(merged, stored, mergepatch.Equal) {
		return nil
	}
	return append([]any{}, merged...)
}

var replicasPath = fieldpath.MakePathOrDie("spec", "replicas")

// keepsReplicas is false if the Go type cannot tell replicas that are not set from zero replicas.
func (c *child) keepsReplicas() bool {
	return c.schema.Member("spec").Schema.Member("replicas").Pointer
}

// keepReplicas goes on applying the stored number until another manager sets it.
func keepReplicas(c *child, s *state) any {
	wanted := valueAt(c.body, "spec", "replicas")
	if wanted == nil && c.keepsReplicas() && s.owners.applied.atPath(replicasPath).exists() {
		return valueAt(s.doc, "spec", "replicas")
	}
	return wanted
}

// refreshPullPolicies leaves a policy that someone has chosen: one that has a manager, and is not the default for the old image.
func refreshPullPolicies(s *state, stored, target mergepatch.Document) {
	keys := listKeys{"name"}
	for _, path := range templatePaths {
		for _, list := range []string{"containers", "initContainers"} {
			path := append(slices.Clip(path), list)
			wanted, was, is := listAt(s.body, path...), listAt(stored, path...), listAt(target, path...)
			inStored, inTarget := keys.find(was, wanted), keys.find(is, wanted)
			for n, container := range wanted {
				if inStored[n] == absent || inTarget[n] == absent || valueAt(container, "imagePullPolicy") != nil {
					continue
				}
				old, now := objectAt(was[inStored[n]]), objectAt(is[inTarget[n]])
				policy, o := old["imagePullPolicy"], s.owners.atPath(path).at(keys.step(container)).member("imagePullPolicy")
				if isDefault := len(o.others()) == 0 || policy == pullPolicyFor(old["image"]); isDefault && policy != pullPolicyFor(now["image"]) {
					delete(now, "imagePullPolicy")
				}
			}
		}
	}
}

// pullPolicyFor returns the server's default: Always for the tag latest, which is also that of an image with no tag or digest.
func pullPolicyFor(image any) string {
	text, _ := image.(string)
	name, _, hasDigest := strings.Cut(text, "@")
	_, tag, hasTag := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if tag == "latest" || !hasTag && !hasDigest {
		return "Always"
	}
	return "IfNotPresent"
}

func refreshStrategy(s *state, stored, target mergepatch.Document) {
	for _, name := range []string{"strategy", "updateStrategy"} {
		typeIn := func(object mergepatch.Document) any {
			return cmp.Or[any](valueAt(object, "spec", name, "type"), "RollingUpdate")
		}
		wanted, strategy := objectAt(s.body, "spec", name), objectAt(target, "spec", name)
		// A StatefulSet is given the parameters only if it names no type.
		isLeftOver := wanted["type"] != nil && mergepatch.Canonical(strategy["rollingUpdate"]) == `{"partition":0}`
		if wanted["rollingUpdate"] == nil && (typeIn(stored) != typeIn(target) || isLeftOver) {
			delete(strategy, "rollingUpdate")
		}
		if wanted["type"] == nil && strategy["type"] == "RollingUpdate" && strategy["rollingUpdate"] == nil {
			delete(strategy, "type")
		}
	}
}

// wantedPaths returns the paths for the record.
func (c *child) wantedPaths(o owners) *fieldpath.Set {
	paths := pathsIn(c.schema, o, c.body).RecursiveDifference(c.marks())
	if c.Resource.String() == "serviceaccounts" {
		for _, secret := range listAt(c.body, pullSecrets) {
			paths.Insert(fieldpath.Path{fieldpath.FieldNameElement(pullSecrets), listKeys{"name"}.step(secret)})
		}
	}
	return paths
}
