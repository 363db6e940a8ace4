package main

import (
	"encoding/json"
	"io"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// A process is this program again, serving a Probe. It ends when its input does,
// so it cannot outlive the benchmark.
type process struct {
	cmd *exec.Cmd
	rpc *rpc.Client
}

type pipes struct {
	io.Reader
	io.WriteCloser
}

func launch(j job) process {
	j.Serial = serial
	if *profiles != "" {
		j.Profile = filepath.Join(*profiles, strings.ReplaceAll(j.Name, " ", "-"))
	}
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = append(os.Environ(), jobVariable+"="+string(must(json.Marshal(j))))
	cmd.Stderr = os.Stderr
	conn := pipes{must(cmd.StdoutPipe()), must(cmd.StdinPipe())}
	check(cmd.Start())
	return process{cmd, rpc.NewClient(conn)}
}

func call[Result any](p process, method string, argument any) (r Result) {
	check(p.rpc.Call("Probe."+method, argument, &r))
	return r
}

func (p process) await(c Counts) Reading { return call[Reading](p, "Await", c) }
func (p process) settle() Heap           { return call[Heap](p, "Settle", 0) }

// time returns the microseconds of CPU that one call takes.
func (p process) time(name string, keys []types.NamespacedName) float64 {
	return call[float64](p, "Time", Calls{Name: name, Keys: keys}) / us
}

func (p process) stop() {
	check(p.rpc.Close())
	check(p.cmd.Wait())
}
