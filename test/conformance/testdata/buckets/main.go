// Buckets prints, as JSON, the in-process results of the knative.dev/pkg that it is built with.
package main

import (
	"encoding/json"
	"log"
	"os"

	"knative.dev/pkg/leaderelection"

	"github.com/everyshard/everyshard/test/conformance"
)

func main() {
	report := conformance.CheckBuckets(conformance.FromEnv(leaderelection.NewStatefulSetBucketAndSet))
	if report.Err != nil {
		log.Fatal(report.Err)
	}
	if err := json.NewEncoder(os.Stdout).Encode(report.Results); err != nil {
		log.Fatal(err)
	}
}
