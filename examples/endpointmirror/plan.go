package main

import (
	"encoding/json"
	"slices"
	"strings"
)

// A plan turns the existing slices into the wanted ones.
type plan struct {
	create []*slice
	update []update
	delete []*slice
}

// An update pairs an existing slice with what it should hold. It may change nothing.
type update struct{ existing, wanted *slice }

func planFor(wanted, existing []*slice) plan {
	p := plan{create: wanted, delete: existing}
	p.pair(func(s *slice) string { return string(s.AddressType) + unordered(s.Ports) })
	// One update can replace a delete and a create, unless the address types differ, because a slice's address
	// type cannot change.
	p.pair(func(s *slice) string { return string(s.AddressType) })
	return p
}

// pair replaces each create and delete that have the same key with an update.
func (p *plan) pair(key func(*slice) string) {
	spare := map[string][]*slice{}
	for _, s := range p.delete {
		spare[key(s)] = append(spare[key(s)], s)
	}
	taken := map[*slice]bool{}
	for _, wanted := range p.create {
		if k := key(wanted); len(spare[k]) > 0 {
			existing := spare[k][0]
			spare[k], taken[existing], taken[wanted] = spare[k][1:], true, true
			p.update = append(p.update, update{existing, wanted})
		}
	}
	isTaken := func(s *slice) bool { return taken[s] }
	p.create, p.delete = slices.DeleteFunc(p.create, isTaken), slices.DeleteFunc(p.delete, isTaken)
}

// apply leaves a list alone if only its order differs, so that Modify sends nothing.
func (u update) apply(s *slice) {
	s.Labels, s.Annotations, s.OwnerReferences = u.wanted.Labels, u.wanted.Annotations, u.wanted.OwnerReferences
	if unordered(s.Ports) != unordered(u.wanted.Ports) {
		s.Ports = u.wanted.Ports
	}
	if unordered(s.Endpoints) != unordered(u.wanted.Endpoints) {
		s.Endpoints = u.wanted.Endpoints
	}
}

// unordered returns a text that is the same for lists with the same items in any order.
func unordered[T any](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		data, _ := json.Marshal(item) // API types always encode.
		texts[i] = string(data)
	}
	slices.Sort(texts)
	return strings.Join(texts, ",")
}
