package kube

import (
	"net/http"
	"sync/atomic"
	"time"
)

// serverClock keeps the date of the last response that passed through it.
type serverClock struct {
	next http.RoundTripper
	date *atomic.Pointer[time.Time]
}

func (c serverClock) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	if err == nil {
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			c.date.Store(&date)
		}
	}
	return response, err
}

// WrappedRoundTripper lets client-go cancel a request.
func (c serverClock) WrappedRoundTripper() http.RoundTripper { return c.next }

// ServerTime returns the time of the server's last answer, by a clock that is likelier
// to agree with the pods' than this machine's. If no answer had a date, it is the present time.
func (c *Connection) ServerTime() time.Time {
	if date := c.date.Load(); date != nil {
		return *date
	}
	return time.Now()
}
