package proc

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpusql/gpusql/internal/testenv"
)

var (
	id      = strings.Repeat("0a1b", 16)
	pod     = "6f1c2a7e-0b3d-4c58-9e21-5d7a8b90c4f3"
	podUnit = "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + strings.ReplaceAll(pod, "-",
		"_") + ".slice"

	cgroups = map[string]Origin{
		"0::/user.slice/user-1000.slice/session-3.scope\n":                         {},
		"0::/system.slice/docker-" + id + ".scope\n":                               {ContainerID: id},
		"12:cpuset:/\n11:devices:/docker/" + id + "\n":                             {ContainerID: id},
		"0::/machine.slice/libpod-" + id + ".scope/container":                      {ContainerID: id},
		"0::/machine.slice/libpod-conmon-" + id + ".scope":                         {},
		"0::" + podUnit + "/cri-containerd-" + id + ".scope":                       {ContainerID: id, PodUID: pod},
		"0::" + podUnit + "/crio-" + id + ".scope":                                 {ContainerID: id, PodUID: pod},
		"3:cpu:/system.slice" + podUnit + ":cri-containerd:" + id:                  {ContainerID: id, PodUID: pod},
		"4:memory:/kubepods/besteffort/pod" + pod + "/" + id:                       {ContainerID: id, PodUID: pod},
		"7:devices:/slurm/uid_1000/job_4242/step_0/task_0":                         {SlurmJobID: 4242},
		"0::/system.slice/slurmstepd.scope/job_77/step_batch/user/task_0":          {SlurmJobID: 77},
		"0::/../../job_124/step_0/user/task_0":                                     {SlurmJobID: 124},
		"0::/system.slice/slurmstepd.scope/sAB12CD34EF500/step_0/user/task_0":      {SlurmSLUID: "sAB12CD34EF500"},
		"0::/../../sAB12CD34EF500/step_batch":                                      {SlurmSLUID: "sAB12CD34EF500"},
		"0::/system.slice/sAB12CD34EF500":                                          {},
		"0::/system.slice/job_5":                                                   {},
		"0::/docker/" + strings.Repeat("f", 64) + "/kubepods/pod" + pod + "/" + id: {ContainerID: id, PodUID: pod},
	}
)

func TestParseCgroup(t *testing.T) {
	for content, want := range cgroups {
		if got := parseCgroup(content); got != want {
			t.Errorf("%s: %+v", content, got)
		}
	}
}

func FuzzParseCgroup(f *testing.F) {
	for content := range cgroups {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		got := parseCgroup(content)
		if !strings.Contains(content, got.ContainerID) || len(got.ContainerID)%64 != 0 ||
			strings.Trim(got.PodUID, "0123456789abcdef-") != "" || got.SlurmJobID < 0 {
			t.Errorf("%+v", got)
		}
	})
}

// view is the real /proc of one process, as seen from the host's namespace or from a container's.
func view(t *testing.T, pid, namespace string) string {
	root := t.TempDir()
	testenv.Must(t, os.MkdirAll(root+"/self/ns", 0o755))
	for link, target := range map[string]string{"self/ns/pid": namespace, pid: "/proc/" + pid, "stat": "/proc/stat"} {
		testenv.Must(t, os.Symlink(target, filepath.Join(root, link)))
	}
	return root
}

func TestLookupOfARealProcess(t *testing.T) {
	program := filepath.Join(t.TempDir(), "a) S (\xff")
	testenv.Must(t, os.Symlink("/bin/sh", program))
	child := exec.Command(program, "-c", "read line")
	input, err := child.StdinPipe()
	testenv.Must(t, err)
	testenv.Must(t, child.Start())
	pid := child.Process.Pid
	host := view(t, strconv.Itoa(pid), hostNamespace)
	me, err := user.Current()
	testenv.Must(t, err)

	testenv.Eventually(t, "its command line", func() bool {
		return strings.HasSuffix(Lookup(host, pid).Command(4096), " -c read line")
	})
	if p := Lookup(host, pid); p.Name != "a) S (\uFFFD" || UserName(p.UID) != me.Username ||
		time.Since(p.Started).Abs() > time.Minute {
		t.Errorf("%+v", p)
	}
	if p := Lookup(view(t, strconv.Itoa(pid), "pid:[4026532999]"), pid); p != (Process{}) {
		t.Errorf("in a container, a process with no GPU was believed: %+v", p)
	}
	living := Lookup(host, pid)
	_, _ = input.Close(), child.Wait()
	if p := Lookup(host, pid); p != (Process{}) || living.Command(4096) != "" {
		t.Errorf("after its exit: %+v", p)
	}
}

func TestLookupOfAnUnreadableProcess(t *testing.T) {
	root := view(t, "1", hostNamespace)
	testenv.Write(t, root+"/42/comm", "python\n")
	testenv.Write(t, root+"/42/status", "Uid:\t3999999\t0\n")
	testenv.Must(t, os.Mkdir(root+"/42/cmdline", 0o755)) // which even root cannot read
	if p := Lookup(root, 42); p.Name != "python" || p.Command(4096) != "" || !p.Started.IsZero() ||
		UserName(p.UID) != "3999999" {
		t.Errorf("%+v", p)
	}
}

func TestLongCommandLineIsCut(t *testing.T) {
	root := view(t, "1", hostNamespace)
	for content, want := range map[string]string{
		"ab\x00cdefg\x00":                  "ab cdefg",
		"ab\x00cdefgh":                     "ab cd…",
		"abcdefgh\x00more":                 "abcde…",
		"abcdé" + strings.Repeat("x", 5e6): "abcd…",
		"\xffa\xffb\xffc":                  "\uFFFDa…",
	} {
		testenv.Write(t, root+"/42/cmdline", content)
		if got := Lookup(root, 42).Command(8); got != want {
			t.Errorf("%.20q: got %q, want %q", content, got, want)
		}
	}
}

func TestJobOfSLUID(t *testing.T) {
	root := t.TempDir()
	process := func(pid, parent, uid int, name, title, environment string) {
		dir := fmt.Sprint(root, "/", pid)
		testenv.Write(t, dir+"/status", fmt.Sprintf("Name:\t%s\nPPid:\t%d\nUid:\t%d\t%[3]d\n", name, parent, uid))
		testenv.Write(t, dir+"/cmdline", title)
		testenv.Write(t, dir+"/environ", environment)
	}
	process(10, 1, 0, "slurmstepd", "slurmstepd: [4242.batch]", "")
	process(11, 10, 1000, "slurmstepd", "slurmstepd: [1.0]", "") // a user's program may call itself anything
	process(12, 11, 1000, "python", "python", "SLURM_JOB_ID=2\x00")
	process(20, 1, 1000, "python", "python", "OLD_SLURM_JOB_ID=3\x00SLURM_JOB_ID=77\x00")
	process(30, 30, 1000, "python", "python", "SLURM_JOB_ID=99999999999999\x00")
	for pid, want := range map[int]int64{12: 4242, 20: 77, 30: 0, 40: 0} {
		if got := (Process{root: root, pid: pid}).JobOfSLUID(); got != want {
			t.Errorf("process %d has the job %d", pid, got)
		}
	}
}
