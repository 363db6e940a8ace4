package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/klog/v2"
	strictjson "sigs.k8s.io/json"
)

const (
	stateVersion  = 1
	maxStateBytes = 16 << 20
)

// state is the file's content, which the package comment describes.
type state struct {
	Version int         `json:"version"`
	Pods    []enrolment `json:"pods"`
}

// A stateFile is a dataPlane in the file at this path. A node has few Pods, so each
// call reads the file: there is no copy in memory to go stale on a standby, or to
// run ahead of a write that failed.
type stateFile string

// openStateFile checks that the file can be used, and writes nothing.
func openStateFile(path string) (stateFile, error) {
	// A missing folder is more likely a volume that was not mounted than a first start.
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return "", fmt.Errorf("the state file's folder: %w", err)
	}
	_, err := stateFile(path).List(context.Background())
	return stateFile(path), err
}

func (f stateFile) List(context.Context) (enrolments, error) {
	file, err := os.Open(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return enrolments{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("the state file: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxStateBytes+1))
	if err != nil {
		return nil, fmt.Errorf("the state file: %w", err)
	}
	enrolled, err := parseState(data)
	if err != nil {
		return nil, fmt.Errorf("the state file %s is damaged or is not this agent's: %w; restore it, or remove it and restart to enrol every Pod afresh", f, err)
	}
	return enrolled, nil
}

func (f stateFile) Add(ctx context.Context, e enrolment) error {
	enrolled, err := f.List(ctx)
	if old := enrolled[e.key()]; err != nil || old.UID == e.UID && slices.Equal(old.IPs, e.IPs) {
		return err
	}
	enrolled[e.key()] = e
	if err := f.save(enrolled); err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Enrolled a Pod", "uid", e.UID)
	return nil
}

func (f stateFile) Remove(ctx context.Context, e enrolment) error {
	enrolled, err := f.List(ctx)
	if err != nil {
		return err
	}
	delete(enrolled, e.key())
	if err := f.save(enrolled); err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Removed a Pod", "uid", e.UID)
	return nil
}

func (f stateFile) save(enrolled enrolments) error {
	pods := slices.AppendSeq([]enrolment{}, maps.Values(enrolled)) // A nil slice would be written as null.
	slices.SortFunc(pods, func(a, b enrolment) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	data, err := json.MarshalIndent(state{stateVersion, pods}, "", "  ")
	if err == nil {
		err = replaceFile(string(f), append(data, '\n'))
	}
	if err != nil {
		return fmt.Errorf("write the state file: %w", err)
	}
	return nil
}

// parseState refuses whatever it does not understand, since the next write would lose it.
func parseState(data []byte) (enrolments, error) {
	if len(data) > maxStateBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", maxStateBytes>>20)
	}
	var s state
	strays, err := strictjson.UnmarshalStrict(data, &s)
	switch {
	case s.Version != 0 && s.Version != stateVersion:
		return nil, fmt.Errorf("it has version %d, and only %d is known", s.Version, stateVersion)
	case err != nil:
		return nil, err
	case len(strays) > 0:
		return nil, strays[0]
	case s.Version == 0 || s.Pods == nil:
		return nil, errors.New(`it lacks "version" or "pods"`)
	}
	enrolled := enrolments{}
	for i, e := range s.Pods {
		if e.Namespace == "" || e.Name == "" || e.UID == "" {
			return nil, fmt.Errorf("pods[%d] lacks a namespace, a name or a uid", i)
		}
		if _, ok := enrolled[e.key()]; ok {
			return nil, fmt.Errorf("pods[%d] repeats %q", i, e.key())
		}
		enrolled[e.key()] = e
	}
	return enrolled, nil
}
