package fencename

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Pods of different releases must agree on these.
func TestOf(t *testing.T) {
	const want = "everyshard-cluster.east-example-com.68575e198e05"
	for _, server := range []string{"https://east.example.com", " HTTPS://East.example.com.:443/"} {
		if got := Of(server); got != want {
			t.Errorf("%q: got %s, want %s", server, got, want)
		}
	}
	if Of("https://rancher/k8s/clusters/a") == Of("https://rancher/k8s/clusters/b") {
		t.Error("two paths on one host share a Lease")
	}
	for _, server := range []string{"https://admin:hunter2@c1", "https://hunter2@c1", "hunter2:x@c1", "https://hunter2:1/2@c1", "https://c1?token=hunter2"} {
		if got := Of(server); strings.Contains(got, "hunter2") {
			t.Errorf("%s shows a credential", got)
		}
	}
}

func FuzzOf(f *testing.F) {
	for _, server := range []string{"", "https://[::1]:6443", "https://bücher.example", "%", "https://" + strings.Repeat("a.", 200), "https://-"} {
		f.Add(server)
	}
	f.Fuzz(func(t *testing.T, server string) {
		if problems := validation.IsDNS1123Subdomain(Of(server)); len(problems) > 0 {
			t.Errorf("%q is no name for a Lease: %v", Of(server), problems)
		}
	})
}
