// Package exit lets a command choose the status that the process ends with.
package exit

import (
	"errors"
	"fmt"
)

// Statuses shared by every command.
const (
	// Problem means that the command ran and found something wrong, or refused to act.
	Problem = 1
	// Unknown means that the command could not find out.
	Unknown = 2
)

// Error carries an exit status. With a nil Err the command has already
// explained itself, and nothing more is printed.
type Error struct {
	Status int
	Err    error
}

func (e *Error) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("exit status %d", e.Status)
	}
	return e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// Describe returns the status to end with after err, and the message to print, if any.
func Describe(err error) (status int, message string) {
	var chosen *Error
	switch {
	case err == nil:
		return 0, ""
	case !errors.As(err, &chosen):
		return Problem, err.Error()
	case chosen.Err == nil:
		return chosen.Status, ""
	default:
		return chosen.Status, err.Error()
	}
}
