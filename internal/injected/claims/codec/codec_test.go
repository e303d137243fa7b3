package codec

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/utils/ptr"
	"knative.dev/pkg/test/ha"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/leasename"
)

const (
	bucketLease = "ctl.queue.00-of-02"
	slotLease   = "everyshard-member-0"
	ourIdentity = "ctl-5d8f-x2k_everyshard1-k3j2h.1"

	// Pods of later releases must go on reading these.
	storedTiedClaim = `{"leaseDurationSeconds":60,"tied":true}`
	storedShard     = `{"identity":"` + ourIdentity + `","state":"running","leaseDurationSeconds":60,"shard":{"index":1,"of":3,"wants":"0a1b unknown"}}`
	storedMarks     = `{"versions":{"0a1b2c3d4e5f":812},"waitMillis":1500}`
	storedClaim     = `{"family":"ctl.queue.","size":2,"leaseDurationSeconds":60}`
	storedMember    = `{"identity":"` + ourIdentity + `","state":"running","leaseDurationSeconds":60,"container":"0a1b","groups":[{"family":"ctl.queue.","size":2}]}`
)

var queueGroup = claims.GroupID{Family: "ctl.queue.", Size: 2}

var decodeLease = Codec{GroupOf: leasename.GroupOf}.Decode

func encodeLease(lease claims.Lease) (*coordinationv1.Lease, error) {
	object := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: lease.Name}}
	if base, exists := lease.Object.(*coordinationv1.Lease); exists {
		object = base.DeepCopy()
	}
	return object, Codec{}.Encode(lease, lease.Marks, object)
}

func storedLease(name, holder string, seconds int32, annotations map[string]string) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: "uid", ResourceVersion: "7", Annotations: annotations},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: &seconds, LeaseTransitions: ptr.To[int32](3)},
	}
}

func TestStoredLeasesOpenWholeAndAreWrittenAlike(t *testing.T) {
	for _, test := range []struct {
		stored *coordinationv1.Lease
		claim  claims.Claim
		member *claims.Member
	}{
		{
			stored: storedLease(bucketLease, ourIdentity, 300, map[string]string{"everyshard/claim": storedClaim, "theirs": "kept"}),
			claim:  claims.Claim{Holder: ourIdentity, Duration: 5 * time.Minute, Transitions: 3, Group: queueGroup, MaxSilence: time.Minute},
		},
		{
			stored: storedLease(bucketLease, "", 2, map[string]string{claimAnnotation: `{"family":"ctl.queue.","size":2,"successor":"` + ourIdentity + `"}`}),
			claim:  claims.Claim{Duration: 2 * time.Second, Transitions: 3, Group: queueGroup, Successor: ourIdentity},
		},
		{
			stored: storedLease(slotLease, "member_"+ourIdentity, 60, map[string]string{"everyshard/member": storedMember}),
			claim:  claims.Claim{Holder: "member_" + ourIdentity, Duration: time.Minute, Transitions: 3},
			member: &claims.Member{Identity: ourIdentity, State: claims.Running, LeaseDurationSeconds: 60, Container: "0a1b", Groups: []claims.GroupID{queueGroup}},
		},
		{
			stored: storedLease(bucketLease, "", 2, map[string]string{claimAnnotation: `{"family":"ctl.queue.","size":2,"marks":` + storedMarks + `}`}),
			claim:  claims.Claim{Duration: 2 * time.Second, Transitions: 3, Group: queueGroup, Marks: storedMarks},
		},
		{
			stored: storedLease(slotLease, "member_"+ourIdentity, 60, map[string]string{
				memberAnnotation: `{"identity":"` + ourIdentity + `","state":"running","leaseDurationSeconds":60,"revision":"2c3d"}`,
			}),
			claim:  claims.Claim{Holder: "member_" + ourIdentity, Duration: time.Minute, Transitions: 3},
			member: &claims.Member{Identity: ourIdentity, State: claims.Running, LeaseDurationSeconds: 60, Revision: "2c3d"},
		},
		{
			stored: storedLease("everyshard-cluster.c1.0a1b", ourIdentity, 60, map[string]string{claimAnnotation: storedTiedClaim}),
			claim:  claims.Claim{Holder: ourIdentity, Duration: time.Minute, Transitions: 3, MaxSilence: time.Minute, Tied: true},
		},
		{
			stored: storedLease(slotLease, "member_"+ourIdentity, 60, map[string]string{memberAnnotation: storedShard}),
			claim:  claims.Claim{Holder: "member_" + ourIdentity, Duration: time.Minute, Transitions: 3},
			member: &claims.Member{Identity: ourIdentity, State: claims.Running, LeaseDurationSeconds: 60, Shard: &claims.Shard{Index: 1, Of: 3, Wants: "0a1b unknown"}},
		},
	} {
		lease := decodeLease(test.stored)
		want := claims.Lease{Name: test.stored.Name, UID: "uid", ResourceVersion: 7, Claim: test.claim, Member: test.member, Object: test.stored}
		if diff := cmp.Diff(want, lease, cmpopts.IgnoreFields(claims.Claim{}, "Renewed")); diff != "" {
			t.Errorf("read (-want +got):\n%s", diff)
		}
		written, err := encodeLease(lease)
		if err != nil {
			t.Fatal(err)
		}
		written.Labels, written.Spec.RenewTime = nil, nil
		if diff := cmp.Diff(test.stored, written); diff != "" {
			t.Errorf("written (-want +got):\n%s", diff)
		}
	}
}

func TestClaimIsDatedNowOrLater(t *testing.T) {
	for _, ahead := range []time.Duration{-2 * time.Hour, -time.Hour, 0, time.Hour} {
		now := time.Now()
		stored := storedLease(bucketLease, "ctl-0_6b1d", 60, nil)
		stored.Spec.RenewTime = &metav1.MicroTime{Time: now.Add(ahead).Truncate(time.Microsecond)}
		before := decodeLease(stored)
		written, err := encodeLease(before)
		if err != nil {
			t.Fatal(err)
		}
		if before.Abandoned != (ahead < -claims.MaxSkew) {
			t.Errorf("%s ahead: abandoned is %t", ahead, before.Abandoned)
		}
		if got, want := decodeLease(written).Renewed, max(now.UnixMicro(), before.Renewed); got < want || got > max(want, time.Now().UnixMicro()) {
			t.Errorf("%s ahead: renewed at %d, want %d", ahead, got, want)
		}
	}
}

func TestAnnotationThatAnUnpatchedPodLeftInPlaceMeansNothing(t *testing.T) {
	lease := decodeLease(storedLease(bucketLease, "ctl-0_6b1d", 60, map[string]string{claimAnnotation: storedClaim}))
	if lease.MaxSilence != 0 || lease.Group != queueGroup {
		t.Errorf("got %+v, want an unpatched claim in the group that its name shows", lease.Claim)
	}
}

func TestKnativesHATestsFindOneLeaderForEachHeldBucket(t *testing.T) {
	client := fake.NewClientset()
	for _, lease := range []claims.Lease{
		{Name: slotLease, Member: &claims.Member{Identity: ourIdentity, State: claims.Running}},
		{Name: bucketLease, Claim: claims.Claim{Holder: ourIdentity}},
		{Name: "ctl.queue.01-of-02", Claim: claims.Claim{Successor: ourIdentity}},
	} {
		object, err := encodeLease(lease)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := client.CoordinationV1().Leases("ns").Create(t.Context(), object, metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	leaders, err := ha.GetLeaders(t.Context(), t, client, "ctl", "ns")
	if want := []string{"ctl-5d8f-x2k"}; err != nil || !slices.Equal(leaders, want) {
		t.Errorf("got %q, %v; want %q", leaders, err, want)
	}
}

func FuzzDecodeLease(f *testing.F) {
	f.Add(bucketLease, ourIdentity, int32(300), storedClaim)
	f.Add(slotLease, "member_"+ourIdentity, int32(60), storedMember)
	f.Add("x.1-of-99999999999999999999", "", int32(-1), `{"leaseDurationSeconds":-5}`)
	f.Fuzz(func(t *testing.T, name, holder string, seconds int32, text string) {
		lease := decodeLease(storedLease(name, holder, seconds, map[string]string{claimAnnotation: text, memberAnnotation: text}))
		if lease.MaxSilence < 0 || lease.Member != nil && (lease.Member.LeaseDurationSeconds <= 0 || !claims.IsSlot(name)) {
			t.Fatalf("got %+v", lease)
		}
		written, err := encodeLease(lease)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(lease.Member, decodeLease(written).Member); diff != "" {
			t.Errorf("the member changed in a rewrite:\n%s", diff)
		}
	})
}
