package bucket

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"knative.dev/pkg/hash"
)

// podNames returns the names that stock gives to the buckets of Tekton's controller.
func podNames(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("http://tekton-pipelines-controller-%d.tekton-pipelines-controller.tekton-pipelines.svc.cluster.local:80", i)
	}
	return names
}

// twin returns a name other than name that starts with it and has the same point for every key.
func twin(name string, rng *rand.Rand) string {
	for {
		other := fmt.Sprint(name, rng.Uint32())
		if (advance(fnvOffset, other)^advance(fnvOffset, name))&pointMask == 0 {
			return other
		}
	}
}

func randomText(rng *rand.Rand, longest int) string {
	text := make([]byte, rng.IntN(longest+1))
	for i := range text {
		text[i] = byte(rng.Uint32())
	}
	return string(text)
}

func mustSet(tb testing.TB, names []string) *Set {
	tb.Helper()
	set, err := NewSet(names)
	if err != nil {
		tb.Fatal(err)
	}
	return set
}

// agree fails unless every way of looking key up gives stock's answer.
func agree(t *testing.T, set *Set, stock *hash.BucketSet, key types.NamespacedName) {
	t.Helper()
	want := stock.Owner(key.String())
	for i, name := range set.names {
		// Asking every bucket of a large set is quadratic.
		if (i < 12 || name == want) && set.Bucket(i).Has(key) != (name == want) {
			t.Fatalf("%d buckets: bucket %q: Has(%q) = %t, but stock gives the key to %q", set.Len(), name, key, name != want, want)
		}
	}
	for _, text := range []string{key.String(), key.Name} {
		if got, want := set.names[set.Owner(text)], stock.Owner(text); got != want {
			t.Fatalf("%d buckets: Owner(%q) = %q, stock has %q", set.Len(), text, got, want)
		}
	}
}

func TestLookupEqualsStock(t *testing.T) {
	kinds := map[string]func(n int, rng *rand.Rand) []string{
		"pod names": func(n int, _ *rand.Rand) []string { return podNames(n) },
		"random bytes": func(n int, rng *rand.Rand) (names []string) {
			for range n {
				names = append(names, randomText(rng, 20))
			}
			return names
		},
		"colliding names": func(n int, rng *rand.Rand) []string {
			names := podNames(n)
			for range min(n-1, 6) {
				names[1+rng.IntN(n-1)] = twin(names[rng.IntN(min(n, 2))], rng)
			}
			return names
		},
	}
	sizes := []int{511, Max}
	for n := 1; n <= 256; n++ {
		sizes = append(sizes, n)
	}
	for kind, makeNames := range kinds {
		t.Run(kind, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, 2))
			for _, n := range sizes {
				names := makeNames(n, rng)
				set, stock := mustSet(t, names), hash.NewBucketSet(sets.New(names...))
				if diff := cmp.Diff(stock.BucketList(), set.Names()); diff != "" {
					t.Fatalf("Names() (-stock +ours):\n%s", diff)
				}
				for i := range 4 + 2000/n {
					key := types.NamespacedName{Name: randomText(rng, 70)}
					if i%4 != 0 {
						key.Namespace = randomText(rng, 20)
					}
					agree(t, set, stock, key)
				}
			}
		})
	}
}

// With many keys, a rehashed name also lands on earlier names, on later ones
// and on other rehashed ones, and hashes with leading zeros turn up.
func TestRehashEqualsStock(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for twins := 1; twins <= 3; twins++ {
		names := podNames(10 - twins)
		for range twins {
			names = append(names, twin(names[3], rng))
		}
		set, stock := mustSet(t, names), hash.NewBucketSet(sets.New(names...))
		for _, key := range runKeys(10_000) {
			agree(t, set, stock, key)
		}
	}
}

func FuzzLookupEqualsStock(f *testing.F) {
	f.Add("a,b,c", uint8(0), "default", "run")
	f.Add("", uint8(255), "", "cluster-scoped")
	f.Add("a,"+twin("a", rand.New(rand.NewPCG(5, 6))), uint8(8), "\xff", "")
	f.Fuzz(func(t *testing.T, list string, pods uint8, namespace, name string) {
		names := append(strings.SplitN(list, ",", 256), podNames(int(pods))...)
		agree(t, mustSet(t, names), hash.NewBucketSet(sets.New(names...)), types.NamespacedName{Namespace: namespace, Name: name})
	})
}

func TestNewSetRefusesBadCounts(t *testing.T) {
	for _, n := range []int{0, Max + 1, 5000} {
		_, err := NewSet(podNames(n))
		if want := fmt.Sprintf("cannot use %d buckets", n); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("NewSet(%d names) = %v, want an error with %q", n, err, want)
		}
	}
}

func TestSetSharesNoSlice(t *testing.T) {
	given := []string{"b", "a", "b"}
	set := mustSet(t, given)
	if !slices.Equal(given, []string{"b", "a", "b"}) {
		t.Errorf("NewSet changed its argument to %q", given)
	}
	given[0], set.Names()[0] = "x", "y"
	if got := set.Names(); !slices.Equal(got, []string{"a", "b"}) || set.Bucket(1).Name() != "b" {
		t.Errorf("Names() = %q, want a and b", got)
	}
}

func TestLookupDoesNotAllocate(t *testing.T) {
	key := runKeys(1)[0]
	for _, n := range []int{1, 10, Max} {
		set := mustSet(t, podNames(n))
		if got := testing.AllocsPerRun(10, func() { set.Bucket(0).Has(key); set.Owner(key.Name) }); got != 0 {
			t.Errorf("%d buckets: %v allocations", n, got)
		}
	}
}

// runKeys returns keys like those of Tekton's runs, about 40 bytes long.
func runKeys(n int) []types.NamespacedName {
	keys := make([]types.NamespacedName, n)
	for i := range keys {
		keys[i] = types.NamespacedName{Namespace: fmt.Sprintf("team-%02d-ci", i%50), Name: fmt.Sprintf("build-and-deploy-run-%08x", uint32(i)*2654435761)}
	}
	return keys
}

// BenchmarkHas compares Has with stock's at 10 buckets. Stock's cache holds
// 1,000 keys and misses 100,000.
func BenchmarkHas(b *testing.B) {
	colliding := podNames(9)
	colliding = append(colliding, twin(colliding[3], rand.New(rand.NewPCG(7, 8))))
	for _, names := range []struct {
		kind string
		list []string
	}{{"distinct", podNames(10)}, {"colliding", colliding}} {
		for _, n := range []int{1000, 100_000} {
			keys := runKeys(n)
			for _, impl := range []struct {
				name string
				has  func(types.NamespacedName) bool
			}{
				{"stock", hash.NewBucketSet(sets.New(names.list...)).Buckets()[0].Has},
				{"everyshard", mustSet(b, names.list).Bucket(0).Has},
			} {
				b.Run(fmt.Sprintf("names=%s/keys=%d/%s", names.kind, n, impl.name), func(b *testing.B) {
					b.ReportAllocs()
					for _, key := range keys[len(keys)-1000:] {
						impl.has(key) // fills stock's cache
					}
					for i := 0; b.Loop(); i++ {
						if i == len(keys) {
							i = 0
						}
						impl.has(keys[i])
					}
				})
			}
		}
	}
}

// Up to ten buckets, pod names differ in one byte only, so they never take the slower path.
func TestTenPodNamesDoNotCollide(t *testing.T) {
	if mustSet(t, podNames(10)).ring.collides {
		t.Error("two of the names share a point")
	}
}
