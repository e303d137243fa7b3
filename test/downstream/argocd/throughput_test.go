package argocd

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var hotApps = flag.Int("hot-apps", 0, "measure a sync of so many apps of one cluster, split and not; use with -parallel 1")

// cpuTicks returns the time that each running pod has spent on a processor, its children included, in hundredths of a second.
func (i *install) cpuTicks() (ticks []int) {
	for _, p := range i.Processes() {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))
		i.Must(err)
		total := 0
		for _, field := range strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))[11:15] {
			n, err := strconv.Atoi(field)
			i.Must(err)
			total += n
		}
		ticks = append(ticks, total)
	}
	return ticks
}

// This gives figures, and like any scenario fails on a wrong result. It does not judge the times.
func TestSyncOfOneHotCluster(t *testing.T) {
	if *hotApps == 0 {
		t.Skip("needs -hot-apps")
	}
	for name, s := range map[string]struct {
		replicas, processors int
		split                bool
	}{"whole": {3, 1, false}, "split": {3, 1, true}, "one replica": {1, 3, false}} {
		t.Run(name, func(t *testing.T) {
			args := []string{fmt.Sprint("--operation-processors=", s.processors)}
			onPatched(t, setup{replicas: s.replicas, apps: *hotApps, unpinned: true, manual: true, args: args, applyTime: 500 * time.Millisecond}, func(i *install) {
				await := func(status string, behind int) {
					if !i.Within(time.Duration(i.apps)*5*time.Second, func() bool { time.Sleep(time.Second / 4); return len(i.unlike(status, behind)) == 0 }) {
						i.Wrong("%s", i.unlike(status, behind)[0])
					}
				}
				i.split(s.split)
				await("OutOfSync", 1)
				time.Sleep(20 * time.Second) // The refreshes that follow a gain are over by then.
				i.Figure("the replicas hold %v apps", i.awaitSplit(s.split))

				before, start := i.cpuTicks(), time.Now()
				i.sync()
				await("Synced", 0)
				took, used, total := time.Since(start), i.cpuTicks(), 0
				for pod := range used {
					used[pod] -= before[pod]
					total += used[pod]
				}
				i.Figure("synced in %v, with %.1f s of CPU, %d%% of it in one replica", took.Round(100*time.Millisecond), float64(total)/100, 100*slices.Max(used)/total)
			})
		})
	}
}
