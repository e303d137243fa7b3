package planclusters

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

var keep = flag.String("keep", "", "directory to write BenchmarkRead's inputs to")

// largeList returns a List as kubectl prints it, in which each Application manages ten resources.
func largeList(clusters, apps int) []byte {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	var items []string
	for i := range clusters {
		items = append(items, fmt.Sprintf(`{"apiVersion":"v1","kind":"Secret","type":"Opaque",
			"metadata":{"name":"cluster-%d","namespace":"argocd","uid":"%08[1]x-6d0a-4b55-9d5e-0a4c1f6e8a01","labels":{%q:"cluster"}},
			"data":{"name":%q,"server":%q,"config":%q}}`, i, secretTypeLabel, encode(fmt.Sprint("c", i)), encode(fmt.Sprintf("https://c%d.example.com", i)),
			encode(fmt.Sprintf(`{"bearerToken":%q,"tlsClientConfig":{"caData":%q}}`, strings.Repeat("t", 900), encode(strings.Repeat("c", 1100))))))
	}
	resources := strings.Repeat(`,{"group":"apps","version":"v1","kind":"Deployment","namespace":"shop","name":"web","status":"Synced","health":{"status":"Healthy"}}`, 10)[1:]
	for i := range apps {
		items = append(items, fmt.Sprintf(`{"apiVersion":"argoproj.io/v1alpha1","kind":"Application","metadata":{"name":"app-%d","namespace":"argocd"},
			"spec":{"project":"default","source":{"repoURL":"https://git.example.com/apps.git","path":"app-%[1]d"},"destination":{"server":"https://c%d.example.com","namespace":"shop"}},
			"status":{"sync":{"status":"Synced"},"health":{"status":"Healthy"},"resources":[%s]}}`, i, i%clusters, resources))
	}
	var list bytes.Buffer
	if err := json.Indent(&list, []byte(`{"apiVersion":"v1","items":[`+strings.Join(items, ",")+`],"kind":"List"}`), "", "    "); err != nil {
		panic(err)
	}
	return list.Bytes()
}

// allocated returns all the memory that reading takes, freed or not, as a multiple of the input's size.
func allocated(t testing.TB, input []byte, apps int) float64 {
	var before, after runtime.MemStats
	var inventory Inventory
	runtime.ReadMemStats(&before)
	err := inventory.Read("list", bytes.NewReader(input))
	runtime.ReadMemStats(&after)
	if err != nil || len(inventory.applications) != apps {
		t.Fatalf("read %d of %d Applications: %v", len(inventory.applications), apps, err)
	}
	return float64(after.TotalAlloc-before.TotalAlloc) / float64(len(input))
}

func TestJSONTakesLittleMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("the short tests run under the race detector, which nearly doubles what is allocated")
	}
	if times := allocated(t, largeList(100, 1000), 1000); times > 3.5 {
		t.Errorf("reading allocates %.1f times the size of the input", times)
	}
}

func TestALongYAMLListIsNeverWhollyInMemory(t *testing.T) {
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	text := must(yaml.JSONToYAML(largeList(100, 1000)))
	before, count := live(), 0
	for root, err := range documents(text) {
		if err != nil || root.items == nil {
			t.Fatal("the items were not cut out:", err)
		}
		for range root.items {
			if count++; count%500 != 0 {
				continue
			}
			if held := live() - before; held > len(text) {
				t.Errorf("at item %d of a text of %d bytes, %d more are held", count, len(text), held)
			}
		}
	}
	if count != 1100 {
		t.Errorf("got %d items", count)
	}
}

func BenchmarkRead(b *testing.B) {
	const apps = 10_000
	list := largeList(1000, apps)
	for format, input := range map[string][]byte{"json": list, "yaml": must(yaml.JSONToYAML(list))} {
		if *keep != "" {
			if err := os.WriteFile(filepath.Join(*keep, "list."+format), input, 0o600); err != nil {
				b.Fatal(err)
			}
		}
		b.Run(format, func(b *testing.B) {
			b.SetBytes(int64(len(input)))
			for b.Loop() {
				b.ReportMetric(allocated(b, input, apps), "allocated/input")
			}
		})
	}
}
