// Package report tells the operator what a member does, in the log and in metrics.
// Its words are for someone who has not read about the protocol.
package report
