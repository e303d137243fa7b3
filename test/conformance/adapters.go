package conformance

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/everyshard/everyshard/test/internal/journal"
)

// WriteConfigMaps returns a [Controller.Write] for a controller of the ConfigMaps that have the given labels.
// Each call changes an annotation.
func WriteConfigMaps(labels map[string]string) func(ctx context.Context, site Site, name string) error {
	return func(ctx context.Context, site Site, name string) error {
		configMap := applycorev1.ConfigMap(name, site.Namespace).WithLabels(labels).
			WithAnnotations(map[string]string{"conformance-written": time.Now().Format(time.RFC3339Nano)})
		_, err := site.Client.CoreV1().ConfigMaps(site.Namespace).Apply(ctx, configMap, metav1.ApplyOptions{FieldManager: "conformance", Force: true})
		return err
	}
}

// ParseKnativeLog returns a [Controller.Parse] for a reconciler that logs these two messages, first and
// last, with the logger of its context.
func ParseKnativeLog(started, ended string) func(line string) (Event, bool) {
	parse := journal.KnativeLog(started, ended)
	return func(line string) (Event, bool) {
		e, isEvent := parse(line)
		return Event{Key: e.Key, Ended: e.Kind == journal.Ended, Time: e.Time}, isEvent
	}
}

// ParseOperatorLog is [ParseKnativeLog] for an operator on controller-runtime that logs JSON, through zap or slog.
// With zap's flags, give it --zap-encoder=json and --zap-time-encoding=rfc3339nano.
func ParseOperatorLog(started, ended string) func(line string) (Event, bool) {
	return func(line string) (Event, bool) {
		var entry struct {
			Msg, Namespace, Name string
			TS, Time             time.Time
		}
		if json.Unmarshal([]byte(line), &entry) != nil || entry.Msg != started && entry.Msg != ended {
			return Event{}, false
		}
		return Event{Key: path.Join(entry.Namespace, entry.Name), Ended: entry.Msg == ended, Time: cmp.Or(entry.TS, entry.Time)}, true
	}
}
