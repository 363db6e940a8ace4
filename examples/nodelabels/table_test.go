package main

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
)

func TestASecondaryLabelFollowsItsPrimary(t *testing.T) {
	rules := table{{"zone", "old-zone", true}, {"pool", "old-pool", false}}
	for have, want := range map[string]string{
		"":                              "",
		"zone=a":                        "old-zone=a",
		"zone=":                         "old-zone=",
		"zone=a,old-zone=a":             "",
		"old-zone=a":                    "",
		"pool=web":                      "",
		"pool=web,old-pool=":            "old-pool=web",
		"zone=a,pool=web,old-pool=cron": "old-pool=web,old-zone=a",
	} {
		set, err := labels.ConvertSelectorToLabelsMap(have)
		if got := labels.Set(rules.changes(set)).String(); err != nil || got != want {
			t.Errorf("%q needs %q (%v), want %q", have, got, err, want)
		}
	}
}

func TestRulesAreReadAndBadOnesRefused(t *testing.T) {
	var rules table
	for _, text := range []string{"example.com/a=b", "example.com/a = c, create"} {
		if err := rules.add(text); err != nil {
			t.Fatal(err)
		}
	}
	for text, want := range map[string]string{
		"x":               "want primary=secondary",
		"x=y,always":      "want primary=secondary",
		"x=":              `"" is not a label key`,
		"x y=z":           `"x y" is not a label key`,
		"x=x":             "the same",
		"x=b":             "clashes with example.com/a=b",
		"b=x":             "clashes with example.com/a=b",
		"x=example.com/a": "clashes with example.com/a=b",
	} {
		if err := rules.add(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
	if want := (table{{"example.com/a", "b", false}, {"example.com/a", "c", true}}); !slices.Equal(rules, want) {
		t.Errorf("the table is %v, want %v", rules, want)
	}
}
