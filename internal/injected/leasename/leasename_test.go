package leasename

import (
	"strings"
	"testing"

	"github.com/everyshard/everyshard/internal/injected/claims"
)

func FuzzParseUndoesOf(f *testing.F) {
	f.Add("ctl.queue", uint16(3), uint16(10))
	f.Add("ctl.v2.01-of-07", uint16(100), uint16(1024))
	f.Fuzz(func(t *testing.T, prefix string, bucket, buckets uint16) {
		want := claims.GroupID{Family: prefix + ".", Size: int(buckets)}
		if group, got := Parse(Of(want, int(bucket))); !strings.Contains(prefix, "\n") && (group != want || got != int(bucket)) {
			t.Errorf("got bucket %d of %+v, want %d of %+v", got, group, bucket, want)
		}
	})
}
