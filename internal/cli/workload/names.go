package workload

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Host returns the first label of the host name that a pod's processes see. On the
// host's network that is the node's, which is usually, but not always, the Node's name.
func Host(pod *corev1.Pod) string {
	name := cmp.Or(pod.Spec.Hostname, pod.Name)
	if pod.Spec.HostNetwork {
		name = pod.Spec.NodeName
	}
	return ShortHost(strings.TrimRight(name[:min(len(name), validation.DNS1123LabelMaxLength)], "-."))
}

// ShortHost returns the first label of a host name, in lower case.
func ShortHost(host string) string {
	label, _, _ := strings.Cut(host, ".")
	return strings.ToLower(label)
}

// HolderHost returns the short host name in the identity of a Lease's holder, which is HOSTNAME_ANYTHING.
func HolderHost(identity string) string {
	host, _, _ := strings.Cut(identity, "_")
	return ShortHost(host)
}

// QuotedHost bounds and quotes a holder's host name, which can be any text.
func QuotedHost(identity string) string { return fmt.Sprintf("%.63q", HolderHost(identity)) }

// Controller returns the name of the object of that kind that controls pod, or "".
// The server accepts any text there, so what cannot be a name is passed over.
func Controller(pod *corev1.Pod, kind string) string {
	if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == kind && len(validation.IsDNS1123Subdomain(owner.Name)) == 0 {
		return owner.Name
	}
	return ""
}

// DeploymentOf returns the name of the Deployment that made pod's ReplicaSet, or "". It may have been deleted since.
func DeploymentOf(pod *corev1.Pod) string {
	if name, ok := strings.CutSuffix(Controller(pod, "ReplicaSet"), "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok {
		return name
	}
	return ""
}

// Kubernetes makes template hashes and random suffixes of these characters. It cuts
// a pod's name so that the suffix fits in 63.
const (
	generated     = "[bcdfghjklmnpqrstvwxz2456789]"
	longestPrefix = 58
)

var (
	hashAndSuffix    = regexp.MustCompile("^" + generated + "{1,10}-" + generated + "{5}$")
	cutHashAndSuffix = regexp.MustCompile("^" + generated + "{6,15}$")
)

// CouldBePodOf reports whether the named Deployment would give a pod that name.
func CouldBePodOf(pod, deployment string) bool {
	rest, prefixed := strings.CutPrefix(pod, deployment+"-")
	if prefixed && hashAndSuffix.MatchString(rest) {
		return true
	}
	return len(pod) == validation.DNS1123LabelMaxLength &&
		(prefixed && cutHashAndSuffix.MatchString(rest) || strings.HasPrefix(deployment+"-", pod[:longestPrefix]))
}

// Revision returns the hash by which Kubernetes tells a pod's template from the workload's others, or "".
func Revision(pod *corev1.Pod) string {
	label := cmp.Or(pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], pod.Labels[appsv1.StatefulSetRevisionLabel])
	return label[strings.LastIndexByte(label, '-')+1:]
}

var imageVersion = regexp.MustCompile(`(:[^/@]*)?(@.*)?$`)

// Repository returns an image's name without its tag and its digest.
func Repository(image string) string { return imageVersion.ReplaceAllString(image, "") }
