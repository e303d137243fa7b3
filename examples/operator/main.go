// Operator is a small controller-runtime operator, laid out as Kubebuilder would. It annotates each ConfigMap
// that has the label checksum.example.com/enabled with a checksum of the data, and with the pod that did it.
//
// It has no sharding code of its own.
package main

import (
	"log"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

func main() {
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, nil)))
	namespace := os.Getenv("SYSTEM_NAMESPACE")
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		LeaderElection: true, LeaderElectionID: "checksum.example.com", LeaderElectionNamespace: namespace, LeaderElectionReleaseOnCancel: true,
		Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
		// Many copies of this program share one machine, so it listens on nothing.
		Metrics: server.Options{BindAddress: "0"},
	})
	if err == nil {
		err = (&checksummer{mgr.GetClient()}).setupWithManager(mgr)
	}
	if err == nil {
		err = mgr.Start(ctrl.SetupSignalHandler())
	}
	if err != nil {
		log.Fatal(err)
	}
}
