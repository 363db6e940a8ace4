package main

const (
	// folderAnnotation holds the -id of the folder that an object was applied from.
	folderAnnotation = "reconq.example.com/applied-from"

	// keyAnnotation holds the object's own key, because labels and annotations get
	// copied: by people, and from a Deployment to its ReplicaSets.
	keyAnnotation = "reconq.example.com/applied-as"
)

func (m *manager) mark(want *object) {
	annotations := with(want.GetAnnotations(), keyAnnotation, keyOf(want).String())
	want.SetAnnotations(with(annotations, folderAnnotation, m.id))
}

// isApplied reports whether an addon manager applied live, from any folder.
func isApplied(live *object) bool {
	return modeOf(live) == reconcileMode && live.GetAnnotations()[keyAnnotation] == keyOf(live).String()
}

// folderOf returns the id of the folder that live was applied from, or "" if it has no such mark.
func folderOf(live *object) string {
	if !isApplied(live) {
		return ""
	}
	return live.GetAnnotations()[folderAnnotation]
}

func with(m map[string]string, name, value string) map[string]string {
	if m == nil {
		m = map[string]string{}
	}
	m[name] = value
	return m
}
