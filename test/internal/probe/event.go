package probe

import (
	"encoding/json"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/everyshard/everyshard/test/internal/journal"
)

// The kinds of event that a probe reports beside its reconciles, and the fields that they set.
const (
	Promoted      journal.Kind = "promoted"       // Controller, Bucket, and its Keys
	PromoteFailed journal.Kind = "promote-failed" // the same
	Demoted       journal.Kind = "demoted"        // the same, with the Keys as Has tells them inside Demote
	Hanging       journal.Kind = "hanging"        // Controller and Key, once per Duration
	Forwarded     journal.Kind = "forwarded"      // Key, and the Bucket that a direct caller would dial for it
	DidJob        journal.Kind = "did-job"        // Key
	Idled         journal.Kind = "idled"          // Key, of one of Settings.IdleJobs
	CleanedUp     journal.Kind = "cleaned-up"     // Key, of a job that the operator has found deleted
	Serving       journal.Kind = "serving"        // URL of the admission webhook
)

// Those that the stand-in for Argo CD reports, each with a server for its Key.
const (
	CacheBuilt   journal.Kind = "cache-built"
	CacheDropped journal.Kind = "cache-dropped"
	// SyncFailed is a step whose cluster was no longer managed when it ended.
	SyncFailed journal.Kind = "sync-failed"
)

// DynamicVariable makes that stand-in take its shard from a ConfigMap entry that is named after its pod.
const DynamicVariable = "ARGOCD_ENABLE_DYNAMIC_CLUSTER_DISTRIBUTION"

// Entries of a cluster's Secret for that stand-in: how many more apps it has, and how long its cache takes to fill.
const (
	AppsEntry     = "apps"
	ListTimeEntry = "list-time"
)

// UnreadableSecret is the name of a Secret that keeps that stand-in from listing its clusters.
const UnreadableSecret = "unreadable"

const eventPrefix = "probe-event "

// Emit reports an event, as of now.
func Emit(event journal.Event) {
	event.Time = time.Now()
	line, err := json.Marshal(event)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s%s\n", eventPrefix, line)
}

// Parse is the [journal.Parser] of a probe's output.
func Parse(line string) (event journal.Event, isEvent bool) {
	text, found := strings.CutPrefix(line, eventPrefix)
	isEvent = found && json.Unmarshal([]byte(text), &event) == nil
	return event, isEvent
}
