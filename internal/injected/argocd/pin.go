package argocd

import (
	"bytes"
	"maps"
)

// TrimPin returns a cluster Secret's data without whitespace round the pin,
// such as the newline that `echo 1 | base64` leaves. It does not change its argument.
func TrimPin(data map[string][]byte) map[string][]byte {
	pin := bytes.TrimSpace(data["shard"])
	if len(pin) == len(data["shard"]) || Disabled() {
		return data
	}
	trimmed := maps.Clone(data)
	trimmed["shard"] = pin
	return trimmed
}
