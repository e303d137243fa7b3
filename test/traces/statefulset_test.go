package traces

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// podProcess matches the name of a process: pod-1 is the first of its pod, and pod-1b is a later one.
var podProcess = regexp.MustCompile(`^(pod-([0-9]))[a-z]?$`)

func newStatefulSet() *script {
	f := newFleet[int](format[ordinal.Snapshot]{
		stamp: stampRecord, describe: describeRecord,
		shortName: func(string) string { return "record" }, heartbeat: func(string) bool { return true },
	})
	var statefulSet machine.Event = machine.Tick{}
	publish := func(scaled ordinal.Scaled) {
		statefulSet = scaled
		for _, p := range f.processes {
			p.inputs = append(p.inputs, scaled)
		}
	}

	f.placeholders["NEW-POD"] = func(name string) bool { return podProcess.MatchString(name) && f.fits("NEW-NAME", name) }
	f.define("start NEW-POD [buckets=COUNT] [declared=COUNT] [failover] [lease=DURATION]", func(a arguments) {
		parts := podProcess.FindStringSubmatch(a.words[0])
		m := ordinal.New(ordinal.Config{
			Timings: timings(a), AbsenceGrace: 5 * time.Minute, Pod: parts[1], Ordinal: int(parts[2][0] - '0'), Nonce: a.words[0], Release: "1", Seed: f.seed(),
			Wants: ordinal.Names{Buckets: a.number("buckets", 2)}, Declared: a.number("declared", 0), Failover: a.has("failover"),
		})
		unitName := func(bucket int) string { return bucketName(bucket, m.Names().Buckets) }
		p := f.start(a.words[0], engine[int, ordinal.Snapshot]{m.Step, unitName, m.DrainPatience()}, statefulSet)
		p.watching, p.watched = true, len(f.server.history)
	})
	// The StatefulSet is unsettled while its status counts more pods than its spec. With one-template, every pod is patched.
	f.define("replicas COUNT [unsettled] [one-template]", func(a arguments) {
		replicas, _ := strconv.Atoi(a.words[0])
		publish(ordinal.Scaled{Range: ordinal.Range{End: replicas}, Settled: !a.has("unsettled"), OneTemplate: a.has("one-template")})
	})
	f.define("hide-statefulset", func(arguments) { publish(ordinal.Scaled{Unavailable: true}) })
	f.define("put-record corrupt|later-version", func(a arguments) {
		contents := map[string]ordinal.Content{"corrupt": ordinal.Corrupt, "later-version": ordinal.UnknownVersion}
		f.server.put("", ordinal.Snapshot{Content: contents[a.words[0]]})
	})
	return f.script
}

func bucketName(bucket, buckets int) string { return fmt.Sprintf("%d-of-%d", bucket, buckets) }

func stampRecord(lease ordinal.Snapshot, meta metadata) ordinal.Snapshot {
	if meta.uid != 0 {
		lease.ResourceVersion, lease.Object = meta.version.GetResourceVersion(), meta.version
	}
	return lease
}

// fact is a part of a record, in the form that is printed.
type fact struct{ key, value string }

func describeRecord(before, after ordinal.Snapshot) string {
	old, next := facts(before.Record), facts(after.Record)
	var changes []string
	for _, f := range next {
		if !slices.Contains(old, f) {
			changes = append(changes, f.key+"="+f.value)
		}
	}
	for _, f := range old {
		if !slices.ContainsFunc(next, func(kept fact) bool { return kept.key == f.key }) {
			changes = append(changes, f.key+"=removed")
		}
	}
	return strings.Join(changes, " ")
}

func facts(r *ordinal.Record) (all []fact) {
	if r == nil {
		return nil
	}
	for _, m := range r.Members {
		notes := []string{string(m.State)}
		if m.Live() {
			notes = append(notes, describeCount(m.Count))
		}
		if m.Live() && m.Wants != r.Names {
			notes = append(notes, "wants-buckets:"+strconv.Itoa(m.Wants.Buckets))
		}
		all = append(all, fact{cmp.Or(m.Nonce, m.Pod), strings.Join(notes, ",")})
	}
	all = append(all, fact{"buckets", strconv.Itoa(r.Names.Buckets)}, fact{"holders", strings.ReplaceAll(fmt.Sprint(r.Holders), "-1", "-")})
	if len(r.Awaited) > 0 {
		all = append(all, fact{"awaited", fmt.Sprint(r.Awaited)})
	}
	if len(r.Crashes) > 0 {
		all = append(all, fact{"crashes", strings.TrimPrefix(fmt.Sprint(r.Crashes), "map")})
	}
	if r.Settling != 0 {
		all = append(all, fact{"settling", seconds(time.Duration(r.Settling))})
	}
	if r.Gathering != 0 {
		all = append(all, fact{"gathering", seconds(time.Duration(r.Gathering))})
	}
	return all
}

func describeCount(c ordinal.Count) string {
	switch c.Source {
	case ordinal.StatefulSet:
		return "replicas:" + strconv.Itoa(c.Range.Len())
	case ordinal.Declared:
		return "declared:" + strconv.Itoa(c.Declared)
	}
	return string(c.Source)
}
