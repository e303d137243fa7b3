package workload

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Source names the resource to edit in place of an object that an operator would
// overwrite. It is empty if no controller owns the object.
func Source(object metav1.Object) string {
	switch owner := metav1.GetControllerOf(object); {
	case owner == nil:
		return ""
	case owner.Kind == "TektonInstallerSet":
		// The Tekton operator overwrites its installer sets too.
		return "the Tekton operator's TektonConfig"
	default:
		return owner.Kind + "/" + owner.Name
	}
}
