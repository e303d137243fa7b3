package workload

import (
	"bytes"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Edit is the latest time at which a key of a ConfigMap or Secret may have changed.
type Edit struct {
	// Object is the kind and the name.
	Object, Key string
	Time        time.Time
}

// LastEdit returns when the key's writer last changed it or any other of its
// fields, which is all that the server records. It is zero if that is not known.
func LastEdit(managed []metav1.ManagedFieldsEntry, key string) (last time.Time) {
	for _, entry := range managed {
		if entry.Time != nil && entry.Time.After(last) && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(strconv.Quote("f:"+key))) {
			last = entry.Time.Time
		}
	}
	return last
}

// StartedBefore reports whether the named container of pod has been running since before t.
func StartedBefore(pod *corev1.Pod, container string, t time.Time) bool {
	for _, c := range pod.Status.ContainerStatuses {
		if c.Name == container && c.State.Running != nil {
			return c.State.Running.StartedAt.Time.Before(t)
		}
	}
	return false
}
