// Package adoption tests the everyshard command as a user meets it: installed,
// on the example controller and the real knative.dev/pkg.
package adoption
