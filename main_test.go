package reconq_test

import (
	"bufio"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

// programVariable names one of the programs, for the test binary to be in place of the tests.
const programVariable = "RECONQ_TEST_PROGRAM"

var programs = map[string]func(){
	"lister": func() { reconq.Main("lister", listAndEnd) },
	"lister with flags of the same names": func() {
		flag.String("kubeconfig", "", "")
		flag.String("leader-elect", "false", "")
		klog.InitFlags(nil)
		reconq.Main("lister", listAndEnd)
	},
	"own flag": func() {
		reconq.Main("own", func(*reconq.App) error { return fmt.Errorf("check: %w", reconq.FlagErrorf("-node is required")) })
	},
	"no lease": func() {
		reconq.Main("free", func(app *reconq.App) error {
			app.Lease.Name = ""
			return nil
		})
	},
	"lister with a log format of its own": func() {
		flag.String("log-format", "console", "")
		flag.String("leader-elect-id", "own", "")
		reconq.Main("lister", listAndEnd)
	},
	"stuck": func() {
		reconq.Main("stuck", func(*reconq.App) error {
			fmt.Println("setting up")
			select {}
		})
	},
	"obedient":     func() { reconq.Main("obedient", obeyNames) },
	"slow to stop": func() { reconq.Main("slow", hangAtTheStop) },
}

func TestMain(m *testing.M) {
	if program := programs[os.Getenv(programVariable)]; program != nil {
		program()
		return
	}
	m.Run()
}

func listAndEnd(app *reconq.App) error {
	maps := informer.New[*corev1.ConfigMap](app.Client)
	app.Add(informer.RunnerFunc(func(context.Context) error {
		all, err := maps.List("", labels.Everything())
		fmt.Printf("%d ConfigMaps, and the Lease %s/%s\n", len(all), app.Lease.Namespace, app.Lease.Name)
		return errors.Join(err, reconq.ErrDone)
	}))
	return nil
}

func hangAtTheStop(app *reconq.App) error {
	app.Metrics.MustRegister(prometheus.NewCounter(prometheus.CounterOpts{Name: "own_total"}))
	app.Ready = func() error { return errors.New("no certificate") }
	app.Add(queue.New("things", queue.WithReconciler(func(context.Context, types.NamespacedName) error { return nil })))
	app.Add(informer.RunnerFunc(func(ctx context.Context) error {
		fmt.Println("working")
		<-ctx.Done()
		fmt.Println("stopping")
		select {}
	}))
	return nil
}

// command returns a program that can find no cluster but the one that it is given.
func command(t *testing.T, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Args[0], args...)
	cmd.Env = append(os.Environ(), programVariable+"="+program, "KUBECONFIG="+os.DevNull, "KUBERNETES_SERVICE_HOST=", "GORACE=atexit_sleep_ms=0")
	return cmd
}

func expectExit(t *testing.T, cmd *exec.Cmd, code int, text string) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code || !strings.Contains(string(out), text) {
		t.Errorf("%q ended with %v, want the code %d and %q. It printed:\n%s", cmd.Args[1:], err, code, text, out)
	}
}

// serve puts the cluster on a loopback port, and returns its URL.
func serve(t *testing.T, cluster *informertest.Cluster) string {
	server := httptest.NewServer(proxyTo(t, cluster))
	t.Cleanup(server.Close)
	return server.URL
}

func proxyTo(t *testing.T, cluster *informertest.Cluster) http.Handler {
	cfg := cluster.Config()
	target, err := url.Parse(cfg.Host)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, proxy.FlushInterval = cfg.Transport, -1
	return proxy
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func kubeconfig(t *testing.T, server, namespace string) string {
	return writeFile(t, fmt.Sprintf(`
current-context: c
contexts: [{name: c, context: {cluster: c, namespace: %s}}]
clusters: [{name: c, cluster: {server: %q}}]`, namespace, server))
}

func TestMainExitsWithACodeAndTheCause(t *testing.T) {
	server := serve(t, informertest.NewCluster(t, informertest.WithObjects(configMap("a", "x"), configMap("b", "x"), configMap("c", "x"))))
	good := "-kubeconfig=" + kubeconfig(t, server, "default")
	for _, c := range []struct {
		program string
		args    []string
		code    int
		want    string
	}{
		{"lister", []string{good}, 0, "3 ConfigMaps, and the Lease default/lister"},
		{"lister", []string{good, "-namespaces=a, b", "-leader-elect", "-leader-elect-namespace=a"}, 0, "2 ConfigMaps, and the Lease a/lister"},
		{"lister with flags of the same names", []string{good, "-leader-elect=true", "-v=1"}, 0, "acquired lease"},
		{"lister", []string{good, "-leader-elect", "-leader-elect-id=second"}, 0, "the Lease default/second"},
		{"lister with a log format of its own", []string{good, "-log-format=logfmt"}, 0, "the Lease default/lister"},
		{"lister", []string{"-help"}, 0, "-namespaces"},

		{"lister", []string{"-nonsense"}, 2, "-nonsense"},
		{"lister", []string{"stray"}, 2, `lister: unexpected argument "stray"`},
		{"lister", []string{"-v=loud"}, 2, "flag -v"},
		{"lister", []string{"-listen=8080"}, 2, "-listen: address 8080: missing port"},
		{"lister", []string{"-listen=127.0.0.1:80800"}, 2, "-listen: address 80800: invalid port"},
		{"lister", []string{"-namespaces=a,,b"}, 2, `-namespaces: "" is not`},
		{"lister", []string{good, "-namespaces="}, 2, "-namespaces is empty"},
		{"lister", []string{good, "-leader-elect", "-leader-elect-namespace="}, 2, "-leader-elect-namespace is empty"},
		{"lister", []string{good, "-leader-elect", "-leader-elect-id="}, 2, `invalid value "" for flag -leader-elect-id`},
		{"lister", []string{"-leader-elect-id=a"}, 2, "-leader-elect-id needs -leader-elect"},
		{"lister", []string{"-log-format=xml"}, 2, "text or json"},
		{"lister", []string{"-leader-elect-namespace=a"}, 2, "-leader-elect-namespace needs -leader-elect"},
		{"lister", []string{"-leader-elect", "-leader-elect-namespace=A_B"}, 2, `-leader-elect-namespace: "A_B"`},
		{"lister with flags of the same names", []string{"-leader-elect=maybe"}, 2, `-leader-elect: "maybe"`},
		{"own flag", []string{good}, 2, "own: check: -node is required"},
		{"no lease", []string{good, "-leader-elect"}, 2, "-leader-elect: this program works on every replica"},

		{"lister", nil, 1, "no cluster is configured"},
		{"lister", []string{"-kubeconfig", filepath.Join(t.TempDir(), "absent")}, 1, "absent: no such file"},
		{"lister", []string{"-kubeconfig", writeFile(t, "")}, 1, "kubeconfig names no cluster"},
		{"lister", []string{good, "-listen", strings.TrimPrefix(server, "http://")}, 1, "address already in use"},
	} {
		expectExit(t, command(t, c.program, c.args...), c.code, c.want)
	}
}

func TestTheKubeconfigFlagComesBeforeTheEnvironment(t *testing.T) {
	server := serve(t, informertest.NewCluster(t))
	absent := filepath.Join(t.TempDir(), "absent")
	for _, c := range []struct {
		variable, flag string
		code           int
		want           string
	}{
		{kubeconfig(t, server, "variable"), "", 0, "Lease variable/"},
		{kubeconfig(t, server, "variable"), kubeconfig(t, server, "flag"), 0, "Lease flag/"},
		{absent, "", 1, absent},
	} {
		cmd := command(t, "lister", "-kubeconfig="+c.flag)
		cmd.Env = append(cmd.Env, "KUBECONFIG="+c.variable)
		expectExit(t, cmd, c.code, c.want)
	}
}

func TestAKubeconfigMayUseTheOIDCProvider(t *testing.T) {
	token := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp": 99999999999}`)) + ".signature"
	proxy := proxyTo(t, informertest.NewCluster(t))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "Bearer "+token {
			t.Errorf("a request has the authorization %q", got)
		}
		r.Header.Del("Authorization")
		proxy.ServeHTTP(w, r)
	}))
	defer server.Close()
	config := writeFile(t, fmt.Sprintf(`
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: %[1]q, insecure-skip-tls-verify: true}}]
users: [{name: u, user: {auth-provider: {name: oidc, config: {idp-issuer-url: %[1]q, client-id: c, id-token: %q}}}}]`, server.URL, token))
	expectExit(t, command(t, "lister", "-kubeconfig", config), 0, "0 ConfigMaps")
}

func TestEveryLineOfAJSONLogIsJSON(t *testing.T) {
	config := kubeconfig(t, serve(t, informertest.NewCluster(t)), "default")
	lines := map[string]int{}
	for program, level := range map[string]string{"lister": "8", "own flag": "0"} {
		cmd := command(t, program, "-kubeconfig", config, "-log-format=json", "-v="+level)
		var log strings.Builder
		cmd.Stderr = &log
		_ = cmd.Run() // The second program fails.
		for line := range strings.Lines(log.String()) {
			var entry struct{ Level, Msg, Err string }
			if err := json.Unmarshal([]byte(line), &entry); err != nil {
				t.Errorf("%q: %v", line, err)
			}
			lines[entry.Msg+entry.Err]++
			lines[program+" "+entry.Level[:4]]++
		}
	}
	if lines["Starting"] != 2 || lines["Exitingcheck: -node is required"] != 1 || lines["lister DEBU"] == 0 || lines["own flag DEBU"] > 0 {
		t.Errorf("the logs have %v", lines)
	}
}

func TestASignalEndsAProgramWhoseSetupIsBlocked(t *testing.T) {
	t.Parallel()
	cmd := command(t, "stuck", "-kubeconfig", kubeconfig(t, serve(t, informertest.NewCluster(t)), "default"))
	await := startCommand(t, cmd)
	await("setting up")
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	await("setup has not returned")
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("it ended with %v", err)
	}
}

// startCommand starts cmd. await waits until it has printed the text, and returns all that it has printed.
func startCommand(t *testing.T, cmd *exec.Cmd) (await func(text string) string) {
	out, err := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err := errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	lines, seen := bufio.NewScanner(out), ""
	return func(text string) string {
		t.Helper()
		for !strings.Contains(seen, text) {
			if !lines.Scan() {
				t.Fatalf("the program never printed %q, but:\n%s", text, seen)
			}
			seen += lines.Text() + "\n"
		}
		return seen
	}
}

func TestTheMonitorAnswersDuringAStopWhichASecondSignalCutsShort(t *testing.T) {
	config := kubeconfig(t, serve(t, informertest.NewCluster(t)), "default")
	cmd := command(t, "slow to stop", "-kubeconfig", config, "-listen=127.0.0.1:0", "-leader-elect")
	await := startCommand(t, cmd)
	monitor := regexp.MustCompile(`url="(.*?)"`).FindStringSubmatch(await("Serving the monitor"))[1]
	await("working")
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	await("stopping")

	for want, path := range map[string]string{
		"own_total 0":                                  "/metrics",
		`workqueue_depth{name="things"} 0`:             "/metrics",
		`leader_election_master_status{name="slow"} 1`: "/metrics",
		"no certificate":                               "/readyz",
	} {
		resp, err := http.Get(monitor + path)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if err != nil || !strings.Contains(string(body), want) {
			t.Errorf("%s lacks %q (%v):\n%s", path, want, err, body)
		}
	}

	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); fmt.Sprint(err) != "signal: terminated" {
		t.Errorf("the second signal gives %v", err)
	}
}
