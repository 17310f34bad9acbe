package main

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/gpusql/gpusql/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// serve starts an exporter on a free port of the loopback interface, and returns its address and PID.
func serve(t *testing.T, env []string, args ...string) (address string, pid int) {
	c := exec.Command(testenv.Program(t, "gpusql-exporter"), append(args, "--web.listen-address", "127.0.0.1:0")...)
	c.Env = env
	log, err := c.StderrPipe()
	testenv.Must(t, err)
	testenv.Must(t, c.Start())
	t.Cleanup(func() {
		if _ = c.Process.Signal(syscall.SIGTERM); c.Wait() != nil {
			t.Error("SIGTERM is not a clean end")
		}
	})
	line, _ := bufio.NewReader(log).ReadString('\n')
	go func() { _, _ = io.Copy(io.Discard, log) }()
	if address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line); address == "" {
		t.Fatal(line)
	}
	return address, c.Process.Pid
}

func get(t *testing.T, client *http.Client, url string) (status int, body string) {
	t.Helper()
	response, err := client.Get(url)
	testenv.Must(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	testenv.Must(t, err)
	return response.StatusCode, string(content)
}

func TestPrometheusScrapesTwoMachines(t *testing.T) {
	t.Parallel()
	promtool, dir := testenv.Need(t, "promtool"), t.TempDir()
	node, _ := serve(t, testenv.NewMachine(t, "node").Env(), "--queries", testenv.Path("docs/examples/queries.sql"))
	mixed, _ := serve(t, testenv.NewMachine(t, "mixed").Env())
	for _, address := range []string{node, mixed} {
		check := exec.Command(promtool, "check", "metrics")
		_, body := get(t, http.DefaultClient, "http://"+address+"/metrics")
		check.Stdin = strings.NewReader(body)
		testenv.Output(t, check)
	}
	testenv.Run(t, promtool, "check", "rules", testenv.Path("docs/examples/alerts.yml"))

	free, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	testenv.Must(t, free.Close())
	config := testenv.Write(t, dir+"/prometheus.yml", fmt.Sprintf("scrape_configs: [{job_name: gpus, scrape_interval: 2s, static_configs: [{targets: [%q, %q]}]}]", node, mixed))
	prometheus := exec.Command(testenv.Need(t, "prometheus"), "--config.file", config, "--storage.tsdb.path", dir+"/data", "--web.listen-address", free.Addr().String())
	testenv.Must(t, prometheus.Start())
	defer func() { _, _ = prometheus.Process.Kill(), prometheus.Wait() }()
	for query, want := range map[string]string{
		"sum(gpusql_gpu_up)": "11",
		`sum(gpusql_gpu_power_watts * on (instance, gpu_uuid) gpusql_gpu_info{name=~".*RTX.*"})`: "140.25",
		"max(gpusql_gpu_temperature_celsius)":                                                    "74",
	} {
		testenv.Eventually(t, query+" to be "+want, func() bool {
			out, _ := exec.Command(promtool, "query", "instant", "http://"+free.Addr().String(), query).Output()
			return strings.Contains(string(out), "=> "+want+" @")
		})
	}
}

func TestServesAgainAfterADriverFault(t *testing.T) {
	t.Parallel()
	m := testenv.NewMachine(t, "h100")
	address, _ := serve(t, m.Env(), "--driver-timeout", "1s")
	for _, step := range [][2]string{{"#", "1"}, {"nvmlDeviceGetCount_v2 = hang", "0"}, {"#", "1"}, {"nvmlDeviceGetCount_v2 = !999", "0"}, {"#", "1"}} {
		m.Become("h100", step[0])
		if _, body := get(t, http.DefaultClient, "http://"+address+"/metrics"); !strings.Contains(body, "\ngpusql_driver_up "+step[1]) || strings.Contains(body, "70.125") != (step[1] == "1") {
			t.Fatalf("%s:\n%s", step[0], body)
		}
	}
	if status, _ := get(t, http.DefaultClient, "http://"+address+"/query?sql=SELECT+1"); status != http.StatusNotFound {
		t.Error(status)
	}
}

func TestTLSAndBasicAuthentication(t *testing.T) {
	t.Parallel()
	dir, lender := t.TempDir(), httptest.NewTLSServer(nil) // of a certificate, and a client that trusts it
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	testenv.Must(t, err)
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	testenv.Must(t, err)
	testenv.Write(t, dir+"/key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	testenv.Write(t, dir+"/cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	config := testenv.Write(t, dir+"/web.yml", fmt.Sprintf("tls_server_config: {cert_file: cert, key_file: key}\nbasic_auth_users: {scraper: %q}", hash))
	address, _ := serve(t, nil, "--demo", "--web.config.file", config)
	for credentials, want := range map[string]int{"": 401, "scraper:wrong@": 401, "scraper:secret@": 200} {
		if status, _ := get(t, lender.Client(), "https://"+credentials+address+"/metrics"); status != want {
			t.Errorf("%q: %d", credentials, status)
		}
	}
}

// `make soak` sets SOAK, for the full number of scrapes.
func TestSoak(t *testing.T) {
	t.Parallel()
	scrapes := map[bool]int{false: 500, true: 10_000}[os.Getenv("SOAK") != ""]
	m := testenv.NewMachine(t, "h100")
	address, pid := serve(t, m.Env("FAKE_GPU_LOG="))
	run := func(times int) (kib, descriptors int) {
		for range times {
			if _, body := get(t, http.DefaultClient, "http://"+address+"/metrics"); !strings.Contains(body, "70.125") {
				t.Fatal(body)
			}
		}
		if len(m.Workers()) != 1 {
			t.Fatalf("workers: %v", m.Workers())
		}
		for _, process := range []int{pid, m.Workers()[0]} {
			open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", process))
			kib, descriptors = kib+testenv.StatusKiB(process, "VmRSS"), descriptors+len(open)
		}
		return kib, descriptors
	}
	memory, files := run(300)
	laterMemory, laterFiles := run(scrapes)
	if t.Logf("both processes: %d KiB and %d descriptors, then %d and %d", memory, files, laterMemory, laterFiles); laterMemory-memory > 10<<10 || laterFiles > files {
		t.Fail()
	}
}
