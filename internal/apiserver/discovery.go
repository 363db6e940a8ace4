package apiserver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// discover answers a path that names no resource, in the form that predates
// aggregated discovery. Every client falls back to it.
func (c *catalog) discover(path []string) (*http.Response, error) {
	var doc any
	var err error
	switch root := path[0]; {
	case root == "version" && len(path) == 1:
		doc = version.Info{Major: "1", Minor: "34", GitVersion: "v1.34.0+reconq"} // the version that the conformance suite compares with
	case root == "api" && len(path) == 1:
		doc = metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}}
	case root == "api":
		doc, err = c.resourceList(schema.GroupVersion{Version: path[1]})
	case root == "apis" && len(path) == 1:
		doc = metav1.APIGroupList{TypeMeta: v1Kind("APIGroupList"), Groups: c.groups()}
	case root == "apis" && len(path) == 2:
		doc, err = c.group(path[1])
	case root == "apis":
		doc, err = c.resourceList(schema.GroupVersion{Group: path[1], Version: path[2]})
	default:
		err = unsupported("the path /" + strings.Join(path, "/"))
	}
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(doc)
	if err != nil {
		return nil, err
	}
	return response(http.StatusOK, runtime.ContentTypeJSON, io.NopCloser(bytes.NewReader(body))), nil
}

func v1Kind(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }

// groups returns the named groups, each with its preferred version first.
func (c *catalog) groups() []metav1.APIGroup {
	served := c.all(func(r *resource) bool { return r.Group != "" })
	slices.SortFunc(served, func(a, b *resource) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), version.CompareKubeAwareVersionStrings(b.Version, a.Version))
	})
	served = slices.CompactFunc(served, func(a, b *resource) bool { return a.GroupVersion() == b.GroupVersion() })

	var groups []metav1.APIGroup
	for i, r := range served {
		v := metav1.GroupVersionForDiscovery{GroupVersion: r.GroupVersion().String(), Version: r.Version}
		if i == 0 || r.Group != served[i-1].Group {
			groups = append(groups, metav1.APIGroup{Name: r.Group, PreferredVersion: v})
		}
		last := &groups[len(groups)-1]
		last.Versions = append(last.Versions, v)
	}
	return groups
}

func (c *catalog) group(name string) (*metav1.APIGroup, error) {
	for _, group := range c.groups() {
		if group.Name == name {
			group.TypeMeta = v1Kind("APIGroup")
			return &group, nil
		}
	}
	return nil, errNoPage
}

func (c *catalog) resourceList(gv schema.GroupVersion) (*metav1.APIResourceList, error) {
	list := &metav1.APIResourceList{TypeMeta: v1Kind("APIResourceList"), GroupVersion: gv.String()}
	for _, r := range c.all(func(r *resource) bool { return r.GroupVersion() == gv }) {
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name:         r.Resource,
			SingularName: strings.ToLower(r.kind.Kind),
			Namespaced:   r.namespaced,
			Kind:         r.kind.Kind,
			Verbs:        r.verbs(""),
		})
		for _, sub := range subresources {
			kind := r.content(sub).kind
			entry := metav1.APIResource{Name: r.Resource + "/" + sub, Namespaced: r.namespaced, Kind: kind.Kind, Verbs: r.verbs(sub)}
			if kind.GroupVersion() != gv {
				entry.Group, entry.Version = kind.Group, kind.Version
			}
			if entry.Verbs != nil {
				list.APIResources = append(list.APIResources, entry)
			}
		}
	}
	if len(list.APIResources) == 0 {
		return nil, notServed(gv.Group)
	}
	slices.SortFunc(list.APIResources, func(a, b metav1.APIResource) int { return cmp.Compare(a.Name, b.Name) })
	return list, nil
}
