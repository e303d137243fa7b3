package proxy

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// IsLease matches every request about Leases.
func IsLease(r *http.Request) bool { return strings.Contains(r.URL.Path, "/leases") }

// IsLeaseWrite matches the requests that change a Lease.
func IsLeaseWrite(r *http.Request) bool { return IsLease(r) && r.Method != http.MethodGet }

// IsLeaseList matches the lists of Leases.
func IsLeaseList(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/leases") && !isWatch(r)
}

// IsHeartbeat matches the reads and writes of a Lease, one of which a patched pod tries in every retry period.
func IsHeartbeat(r *http.Request) bool { return IsLease(r) && !IsShardingWatch(r) }

// IsStatefulSet matches every request about StatefulSets.
func IsStatefulSet(r *http.Request) bool { return strings.Contains(r.URL.Path, "/statefulsets") }

// IsShardingWatch matches the watches of Leases and StatefulSets.
func IsShardingWatch(r *http.Request) bool {
	return isWatch(r) && (IsLease(r) || IsStatefulSet(r))
}

// IsAny matches every request.
func IsAny(*http.Request) bool { return true }

// When applies a fault to the requests that match.
func When(match func(*http.Request) bool, fault Fault) Fault {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if match(r) {
			fault(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	}
}

// BlackHole never answers, like a network that drops packets.
func BlackHole(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	<-r.Context().Done()
	panic(http.ErrAbortHandler)
}

// Unavailable answers 503.
func Unavailable(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	reply(w, http.StatusServiceUnavailable, failure(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable))
}

// Forbid answers 403, as an API server does that has restarted and not yet read its RBAC rules.
func Forbid(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	reply(w, http.StatusForbidden, failure(http.StatusForbidden, metav1.StatusReasonForbidden))
}

// Throttle answers 429, as API priority and fairness does.
func Throttle(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.Header().Set("Retry-After", "1")
	reply(w, http.StatusTooManyRequests, failure(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests))
}

// Answer fails a request with a status that the API server has given to another.
func Answer(status metav1.Status) Fault {
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { reply(w, int(status.Code), &status) }
}

// LoseReply lets the API server carry the request out, and then reports a timeout.
func LoseReply(w http.ResponseWriter, r *http.Request, server http.Handler) {
	server.ServeHTTP(httptest.NewRecorder(), r)
	reply(w, http.StatusGatewayTimeout, failure(http.StatusGatewayTimeout, metav1.StatusReasonTimeout))
}

// OpaqueVersions puts a letter before each resource version in an answer.
func OpaqueVersions(w http.ResponseWriter, r *http.Request, server http.Handler) {
	r.Header.Set("Accept", "application/json")
	r.Header.Del("Accept-Encoding")
	answer := httptest.NewRecorder()
	server.ServeHTTP(answer, r)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(answer.Code)
	_, _ = w.Write(bytes.ReplaceAll(answer.Body.Bytes(), []byte(`"resourceVersion":"`), []byte(`"resourceVersion":"v`))) // The pod may have hung up.
}

// ExpireWatch answers a watch as the API server does when its resource version is too old.
func ExpireWatch(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	reply(w, http.StatusOK, &metav1.WatchEvent{Type: "ERROR", Object: runtime.RawExtension{Object: failure(http.StatusGone, metav1.StatusReasonExpired)}})
}

func failure(code int32, reason metav1.StatusReason) *metav1.Status {
	return &metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: code, Reason: reason, Message: "injected by the test's proxy: " + string(reason),
	}
}

func reply(w http.ResponseWriter, code int, body runtime.Object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // The pod may have hung up.
}
