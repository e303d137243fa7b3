// Package adoption tests the everyshard command as a user meets it: installed,
// on the examples and the real knative.dev/pkg and controller-runtime.
package adoption
