package schema

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/internal/testenv"
	"github.com/gpusql/gpusql/schema/internal/proc"
	"github.com/gpusql/gpusql/schema/table"
)

var update = flag.Bool("update", false, "rewrite the demo machines and docs/tables.md")

var demoTime = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

// demoProc writes a /proc with the processes that the simulated machines name.
func demoProc(t *testing.T) string {
	root := t.TempDir()
	testenv.Write(t, root+"/stat", fmt.Sprintln("btime", demoTime.Add(-24*time.Hour).Unix()))
	add := func(pid, uid int, age time.Duration, cgroup, command string) {
		dir, name := fmt.Sprint(root, "/", pid), strings.Fields(command)[0]
		testenv.Write(t, dir+"/comm", name+"\n")
		testenv.Write(t, dir+"/cmdline", strings.ReplaceAll(command, " ", "\x00")+"\x00")
		testenv.Write(t, dir+"/status", fmt.Sprintf("Uid:\t%d\n", uid))
		testenv.Write(t, dir+"/cgroup", "0::"+cgroup+"\n")
		testenv.Write(t, dir+"/stat", fmt.Sprintf("%d (%s) S%s %d", pid, name, strings.Repeat(" 0", 18), (24*time.Hour-age).Milliseconds()/10))
		testenv.Must(t, os.Mkdir(dir+"/fd", 0o755))
		testenv.Must(t, os.Symlink("/dev/nvidiactl", dir+"/fd/3"))
	}
	for rank := range 4 {
		add(41200+rank, 1, 2*time.Hour, "/system.slice/slurmstepd.scope/job_88412/step_0/user/task_0", fmt.Sprint("python train.py --rank ", rank))
	}
	add(38114, 2, 19*time.Hour, "/kubepods.slice/kubepods-pod6f1c2a7e_0b3d_4c58_9e21_5d7a8b90c4f3.slice/cri-containerd-"+strings.Repeat("3fa9", 16)+".scope", "python -m server --port 8000")
	add(52977, 3, 25*time.Minute, "/user.slice", "python -m ipykernel")
	add(53410, 3, 4*time.Minute, "/system.slice/docker-"+strings.Repeat("c07d", 16)+".scope", "python eval.py")
	return root
}

func TestDemosAreCurrent(t *testing.T) {
	for name, origin := range demos {
		t.Run(name, func(t *testing.T) {
			machine := testenv.Play(t, name)
			source := Live(func(l *live) {
				l.procRoot, l.now = demoProc(t), func() time.Time { return demoTime }
				l.hostname = func() (string, error) { return "demo-" + name, nil }
				l.userName = func(p proc.Process) string { return map[string]string{"1": "train", "2": "serve", "3": "lab"}[p.UID] }
			})
			want, err := snapshot.Take(t.Context(), source, snapshot.Recordable(source.Schema()), true)
			testenv.Must(t, err)
			for i, v := range want.Tables["gpu_driver"].Rows[0].Values {
				if file, ok := strings.CutPrefix(v.String(), machine.Libraries()+"/"); ok {
					want.Tables["gpu_driver"].Rows[0].Values[i] = table.TextValue(file)
				}
			}
			if *update {
				packed, err := want.Pack()
				testenv.Must(t, err)
				testenv.Must(t, os.WriteFile(filepath.Join("demo", name+".gz"), packed, 0o644))
				return
			}
			demo, err := Demo(name)
			testenv.Must(t, err)
			got, err := demo.(replay).snapshot()
			testenv.Must(t, err)
			if diff := cmp.Diff(want.Tables, got.Tables, cmp.Comparer(func(a, b table.Value) bool { return a == b }), cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("out of date; run go generate ./schema. -want +got:\n%.2000s", diff)
			}
			if row := scan(t, demo, "gpu_driver", "host source"); row[0] != "demo-"+name+"|"+origin {
				t.Errorf("gpu_driver = %s", row)
			}
		})
	}
}
