package commands

import (
	"fmt"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// claim is what a test writes in a Lease.
type claim struct {
	holder  string
	seconds int32
	age     time.Duration
}

// Nothing renews these, so they last longer than any test.
const longLease = 3600

func stockClaim(host string) claim {
	return claim{holder: host + "_0b5c1f0e-6b1d-4c57-9d0a-3f1f6c1f2a11", seconds: longLease}
}

func patchedIdentity(host string) string { return host + "_everyshard1-k3j2h.1" }

func patchedClaim(host string) claim {
	return claim{holder: patchedIdentity(host), seconds: 5 * longLease}
}

// released is how an unpatched pod leaves a Lease.
var released = claim{seconds: 1}

func (c claim) aged(age time.Duration) claim {
	c.age = age
	return c
}

func bucketLease(reconciler string, index, count int) string {
	return fmt.Sprintf("%s.%02d-of-%02d", reconciler, index, count)
}

// writeLease creates or replaces a Lease.
func (s *site) writeLease(meta metav1.ObjectMeta, c claim) {
	s.Helper()
	leases := s.client.CoordinationV1().Leases(s.Namespace)
	lease := &coordinationv1.Lease{ObjectMeta: meta, Spec: coordinationv1.LeaseSpec{
		HolderIdentity: &c.holder, LeaseDurationSeconds: &c.seconds, RenewTime: &metav1.MicroTime{Time: time.Now().Add(-c.age)},
	}}
	_, err := leases.Create(s.Context(), lease, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		s.must(leases.Delete(s.Context(), meta.Name, metav1.DeleteOptions{}))
		_, err = leases.Create(s.Context(), lease, metav1.CreateOptions{})
	}
	s.must(err)
}

// hold writes all of a reconciler's Leases, one for each claim.
func (s *site) hold(reconciler string, claims ...claim) {
	s.Helper()
	for i, c := range claims {
		meta := metav1.ObjectMeta{Name: bucketLease(reconciler, i, len(claims))}
		if strings.Contains(c.holder, "_everyshard1-") {
			meta.Annotations = map[string]string{"everyshard/claim": fmt.Sprintf(`{"family":"%s.","size":%d,"leaseDurationSeconds":%d}`, reconciler, len(claims), longLease)}
		}
		s.writeLease(meta, c)
	}
}

// heartbeat writes the slot of a patched pod that runs one reconciler.
func (s *site) heartbeat(slot int, host, reconciler string, count int) {
	s.Helper()
	s.writeLease(metav1.ObjectMeta{
		Name:   fmt.Sprint("everyshard-member-", slot),
		Labels: map[string]string{"app.kubernetes.io/managed-by": "everyshard"},
		Annotations: map[string]string{"everyshard/member": fmt.Sprintf(
			`{"identity":%q,"state":"running","leaseDurationSeconds":%d,"container":"0a1b","groups":[{"family":"%s.","size":%d}]}`, patchedIdentity(host), longLease, reconciler, count)},
	}, claim{holder: "member_" + patchedIdentity(host), seconds: longLease})
}

// elect does once what a running pod does: it takes the Leases that are missing, free or expired, and no others.
func (s *site) elect(pod, reconciler string, count int) {
	s.Helper()
	for i := range count {
		name := bucketLease(reconciler, i, count)
		lease, err := s.client.CoordinationV1().Leases(s.Namespace).Get(s.Context(), name, metav1.GetOptions{})
		if !apierrors.IsNotFound(err) {
			s.must(err)
			if spec := lease.Spec; *spec.HolderIdentity != "" && time.Since(spec.RenewTime.Time) < time.Duration(*spec.LeaseDurationSeconds)*time.Second {
				continue
			}
		}
		s.writeLease(metav1.ObjectMeta{Name: name}, stockClaim(pod))
	}
}

// launchDeployment starts a parallel test with a Deployment named ctl, and returns its pods, which are reported as running.
func launchDeployment(t *testing.T, w rig.Workload) (*site, []string) {
	t.Helper()
	w.Deployment = true
	s := launch(t, w)
	return s, s.awaitPods("ctl", int(w.Replicas))
}

// addWorkload launches another workload in the site's namespace.
func (s *site) addWorkload(name string, w rig.Workload) {
	s.Helper()
	w.Namespace, w.Name = s.Namespace, name
	if w.Image == "" {
		w.Image = s.Image
	}
	_, err := s.plane.ServiceAccountConfig(s.Context(), s.Namespace, name)
	s.must(err)
	s.must(w.Launch(s.Context(), s.plane))
}

func loads(fleet *report.Fleet) map[string]int {
	found := map[string]int{}
	for _, pod := range fleet.Pods {
		if pod.Load != nil {
			found[pod.Name] = *pod.Load
		}
	}
	return found
}
