package podtemplate_test

import (
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/everyshard/everyshard/podtemplate"
)

func ExampleApply() {
	template := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "controller"}}}}

	for range 2 {
		wanted, err := podtemplate.Apply(template, podtemplate.Settings{ReplicaCount: 4})
		if err != nil {
			log.Fatal(err)
		}
		if equality.Semantic.DeepEqual(template, wanted) {
			fmt.Println("nothing to write")
			continue
		}
		template = wanted
		variable := template.Spec.Containers[0].Env[0]
		fmt.Printf("write %s=%s\n", variable.Name, variable.Value)
	}
	// Output:
	// write STATEFUL_REPLICA_COUNT=4
	// nothing to write
}
