package main

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/everyshard/everyshard/test/internal/probe"
)

// job returns the informer's copy of the job with that key, or nil.
func (c *controller) job(key string) *corev1.ConfigMap {
	object, _, _ := c.jobs.GetStore().GetByKey(key)
	if job, found := object.(*corev1.ConfigMap); found && metav1.HasLabel(job.ObjectMeta, probe.JobLabel) {
		return job
	}
	return nil
}

func (c *controller) queueJob(object any) {
	if key := cache.MetaObjectToName(object.(*corev1.ConfigMap)).String(); c.job(key) != nil {
		c.operations.Add(key)
	}
}

func (c *controller) ListApps() *rest.Request {
	return c.pod.Client.CoreV1().RESTClient().Get().Namespace(c.pod.Namespace).Resource("configmaps").Param("labelSelector", probe.JobLabel)
}

func (c *controller) Version(key string) string {
	if job := c.job(key); job != nil {
		return job.ResourceVersion
	}
	return ""
}

// Forget has nothing to drop. The patch's fixture is the stand-in that remembers diffs.
func (*controller) Forget() {}
