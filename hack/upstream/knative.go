package main

import (
	"go/ast"
	"io/fs"
	"regexp"
	"strings"
)

// knativeSeries takes the engine's tests from ours, this project's checkout.
func knativeSeries(ours fs.FS) series {
	later := leaseMode{}
	return series{"knative-pkg", []commit{
		{"replica-count", addReplicaCount},
		{"multi-bucket", func(t *tree) {
			addEngine(t, ours)
			later.holdBack(t)
		}},
		{"lease-mode", later.add},
	}}
}

const (
	electorFile = "leaderelection/context.go"
	logProblems = "logStatefulSetProblems(logger, err)"
)

// problemFiles declare and test the function that logProblems calls.
var problemFiles = []string{"problems.go", "problems_test.go"}

func addReplicaCount(t *tree) {
	t.splice(electorFile, "the check of the ordinal against buckets", within[*ast.IfStmt]("NewStatefulSetBucketAndSet", "buckets").before,
		`// A malformed count is treated as absent. WithDynamicLeaderElectorBuilder reports it.
if replicas, _ := declaredReplicas(); replicas > 0 && buckets > 0 {
	bkt, bs := bucketAndSetOfPods(min(buckets, replicas), ssc)
	return bkt, bs, nil
}

`)
	t.splice(electorFile, "the choice of mode", within[*ast.AssignStmt]("WithDynamicLeaderElectorBuilder", "NewStatefulSetBucketAndSet").after,
		"\n"+logProblems)
	t.replace(electorFile, "\nfunc NewStatefulSetBucketAndSet(", `
//
// If STATEFUL_REPLICA_COUNT is set, the set holds only the buckets of Pods that
// exist, and a Pod that has none gets an empty Bucket under its own address.
func NewStatefulSetBucketAndSet(`)

	for _, name := range append([]string{"replicas.go", "replicas_test.go"}, problemFiles...) {
		t.add("leaderelection/"+name, licensed(t, file(name)))
	}
}

// licensed returns a Go file under the header that knative/pkg puts on each of its own.
func licensed(t *tree, source string) string {
	header := t.read("hack/boilerplate/boilerplate.go.txt")
	return strings.TrimSpace(copyrightYear.ReplaceAllString(string(header), "Copyright "+year)) + "\n\n" + source
}

// year is that of the code, and not today's, so that the patches do not change with the day.
const year = "2026"

var copyrightYear = regexp.MustCompile(`Copyright \d{4}`)
