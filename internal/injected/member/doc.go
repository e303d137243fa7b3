// Package member runs a state machine against the API server. It sends the
// machine's requests, feeds it their answers and the watches, and passes what it
// decides to the process's gates and to the operator.
//
// One goroutine steps the machine, and it never waits for a controller.
package member
