package api

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"
	kubejson "sigs.k8s.io/json"

	"github.com/reconq/reconq/internal/randomedit"
)

// An assorted has what randomedit's types lack.
type assorted struct {
	metav1.ObjectMeta `json:"metadata"`
	*randomedit.Embedded
	Named     struct{ A int } `json:"named,inline"`
	Skipped   string          `json:"-"`
	Dash      string          `json:"-,"` //nolint:staticcheck // The name is meant to be a dash.
	Quoted    *bool           `json:"quoted,string"`
	Text      string          `json:"text,string"`
	Bytes     [2]byte
	When      time.Time
	Micro     *metav1.MicroTime
	Span      time.Duration
	Port      intstr.IntOrString
	Resources corev1.ResourceList
	Extension runtime.RawExtension
}

type namedAny any

// jsonTypes ends with those that json/v2 would decode in its own way.
var jsonTypes = []reflect.Type{
	reflect.TypeFor[map[string]any](), reflect.TypeFor[randomedit.Spec](), reflect.TypeFor[assorted](), reflect.TypeFor[corev1.Pod](),
	reflect.TypeFor[struct{ Span namedAny }](), reflect.TypeFor[struct{ When json.Number }](),
	reflect.TypeFor[struct {
		Text string `json:"TEXT,case:ignore"`
	}](),
}

var jsonSamples = []string{
	`{"Span":1,"When":"soon","text":"a"}`,
	`{"a":[1,-0,1.0,1e2,9223372036854775807,9223372036854775808,"\ud800é\/",null,true,{},[]],"a":{"b":1},"anything":{"c":2},"anything":{"d":3}}`,
	`{"metadata":{"name":"a","Name":"b","creationTimestamp":"2030-01-01T00:00:00+01:00","deletionTimestamp":null,"labels":{"k":"v","n":null},"labels":{"l":""}},
	"large":1,"named":{"A":1},"-":"d","quoted":"true","text":"\"t\"","Bytes":[1,2,3],"When":"2030-01-01T00:00:00.5Z","Micro":"2030-01-01T00:00:00.000001Z",
	"Span":5,"Port":"http","Resources":{"cpu":"1.5Gi","memory":2},"Extension":{"a": [1]}}`,
	`{"metadata":{"managedFields":[{"time":"2030-01-01T00:00:00Z","fieldsV1":{"f:a":{}}}]},
	"spec":{"containers":[{"name":"a","args":["x",null],"ports":[{"containerPort":80}]}],"containers":[{"image":"i"},{}],"priority":null},"status":{}}`,
}

// compareDecoders returns whether the data fits the type.
func compareDecoders(t *testing.T, goType reflect.Type, data []byte) (fits bool) {
	t.Helper()
	got, want := reflect.New(goType).Interface(), reflect.New(goType).Interface()
	unknown, wantErr := kubejson.UnmarshalStrict(data, want, kubejson.DisallowUnknownFields)
	hasUnknown, err := unmarshal(data, got)
	if !reflect.DeepEqual(err, wantErr) || err == nil && (hasUnknown != (len(unknown) > 0) || !reflect.DeepEqual(got, want)) {
		t.Errorf("got %v, %v; want %v, %v\n%s\ngot  %#v\nwant %#v", hasUnknown, err, unknown, wantErr, data, got, want)
	}
	return err == nil
}

func FuzzJSONDecodesAsInKubernetes(f *testing.F) {
	for seed, sample := range jsonSamples {
		f.Add([]byte(sample), uint64(seed))
		f.Add([]byte(randomedit.New(uint64(seed), jsonTypes[1]).Stored), uint64(seed))
		f.Add([]byte(randomedit.New(uint64(seed), randomedit.Type(uint64(seed))).Stored), uint64(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte, seed uint64) {
		for _, goType := range append(slices.Clip(jsonTypes), randomedit.Type(seed%64)) {
			compareDecoders(t, goType, data)
		}
	})
}

var scalar = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[\w.+-]+|\{\}|\[\]`)

// mutate replaces one name or value, with an awkward one or with another from the document.
func mutate(r *rand.Rand, data []byte) []byte {
	awkward := []string{
		`null`, `""`, `"null"`, `"1"`, `" 1"`, `"+1"`, `"0x1"`, `"1e2"`, `"true"`, `"YQ"`, `"Y\nQ=="`, `"\u0031"`, "\"\xff\"", `"NAME"`, `"na_me"`,
		`0`, `-1`, `256`, `1.0`, `1e2`, `1e39`, `1e999`, `true`, `{}`, `[]`, `[null]`, `[1,2,3]`, `{"a":1,"a":{}}`, `"2030-01-01T0:00:00,5Z"`,
	}
	places := scalar.FindAllIndex(data, -1)
	at, from := places[r.IntN(len(places))], places[r.IntN(len(places))]
	with := data[from[0]:from[1]]
	if r.IntN(3) > 0 {
		with = []byte(awkward[r.IntN(len(awkward))])
	}
	return slices.Concat(data[:at[0]], with, data[at[1]:])
}

func TestMutatedJSONDecodesAsInKubernetes(t *testing.T) {
	r, fitted := rand.New(rand.NewPCG(1, 1)), 0
	try := func(goType reflect.Type, data []byte, times int) {
		compareDecoders(t, goType, data)
		for range times {
			if compareDecoders(t, goType, mutate(r, data)) {
				fitted++
			}
		}
	}
	for seed := range uint64(300) {
		for _, goType := range []reflect.Type{randomedit.Type(seed), jsonTypes[1]} {
			try(goType, randomedit.New(seed, goType).Stored, 10)
		}
	}
	for _, goType := range jsonTypes {
		for _, sample := range jsonSamples {
			try(goType, []byte(sample), 500)
		}
	}
	if fitted < 3000 {
		t.Errorf("only %d inputs fitted their types", fitted)
	}
}

func TestEveryBuiltInTypeGoesToTheFastDecoder(t *testing.T) {
	for _, goType := range jsonTypes[:4] {
		if optionsFor(goType) == nil {
			t.Errorf("a %v is decoded slowly", goType)
		}
	}
	for _, goType := range scheme.Scheme.AllKnownTypes() {
		empty := reflect.New(goType).Interface()
		if err := jsonv2.Unmarshal(must(json.Marshal(empty)), empty, likeKubernetes); isBuiltIn(goType) && (err != nil || optionsFor(goType) == nil) {
			t.Errorf("a %v is decoded slowly: %v", goType, err)
		}
	}
}
