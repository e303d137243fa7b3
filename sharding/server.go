package sharding

import (
	"regexp"
	"strings"
	"unicode"
)

// CanonicalServer returns the spelling by which duplicates are recognised:
// whitespace trimmed, scheme and host in lower case, and the default port, the
// host's trailing dot and trailing slashes dropped. User info, path and query
// are kept, since a path or a query can name different clusters behind one
// proxy. No scheme is added and no name is resolved.
//
// It accepts any text, and its result is its own canonical form.
func CanonicalServer(server string) string {
	var buffer [serverBufferSize]byte
	canonical := appendCanonical(buffer[:0], server)
	if string(canonical) == server {
		return server
	}
	return string(canonical)
}

// serverBufferSize is the longest server that is canonicalised on the stack.
const serverBufferSize = 512

func appendCanonical(out []byte, server string) []byte {
	server = strings.TrimRightFunc(strings.TrimSpace(server), func(r rune) bool { return r == '/' || unicode.IsSpace(r) })
	url := splitServer(server)
	out = appendLower(out, url.scheme)
	out = append(out, url.user...)

	host, port, ok := splitHostPort(url.hostPort)
	if ok {
		out = appendLower(out, host)
		if !isDefaultPort(url.scheme, port) {
			out = append(append(out, ':'), port...)
		}
	} else {
		out = appendLower(out, url.hostPort)
	}
	out = append(out, strings.TrimRight(url.path, "/")...)
	return append(out, url.query...)
}

// serverParts concatenate to the text they came from, delimiters included.
// net/url will not do: it rejects servers that Argo CD shards, and re-escapes others.
type serverParts struct {
	scheme, user, hostPort, path, query string
}

func splitServer(server string) serverParts {
	var url serverParts
	if end := strings.Index(server, "://"); end > 0 && consistsOf(server[:end], "+-.") {
		url.scheme, server = server[:end+3], server[end+3:]
	}
	if start := strings.IndexAny(server, "?#"); start >= 0 {
		server, url.query = server[:start], server[start:]
	}
	if start := strings.IndexByte(server, '/'); start >= 0 {
		server, url.path = server[:start], server[start:]
	}
	hostStart := strings.LastIndexByte(server, '@') + 1
	url.user, url.hostPort = server[:hostStart], server[hostStart:]
	return url
}

// splitHostPort returns the host without trailing dots, and the port. It
// reports false for anything but a name or a bracketed address, with an
// optional numeric port.
func splitHostPort(hostPort string) (host, port string, ok bool) {
	host = hostPort
	if colon := strings.LastIndexByte(hostPort, ':'); colon > strings.LastIndexByte(hostPort, ']') {
		host, port = hostPort[:colon], hostPort[colon+1:]
	}
	if strings.ContainsFunc(port, func(r rune) bool { return r < '0' || r > '9' }) {
		return "", "", false
	}
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		return host, port, true
	}
	host = strings.TrimRight(host, ".")
	return host, port, host != "" && !strings.ContainsFunc(host, func(r rune) bool { return r == ':' || unicode.IsSpace(r) })
}

func isDefaultPort(scheme, port string) bool {
	return port == "" ||
		port == "443" && strings.EqualFold(scheme, "https://") ||
		port == "80" && strings.EqualFold(scheme, "http://")
}

// consistsOf reports whether text has only ASCII letters, digits and the given punctuation.
func consistsOf(text, punctuation string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !alphanumeric && !strings.ContainsRune(punctuation, r)
	})
}

// appendLower folds ASCII only, so that no shard depends on the Unicode tables of a Go release.
func appendLower(out []byte, text string) []byte {
	for i := range len(text) {
		b := text[i]
		if 'A' <= b && b <= 'Z' {
			b += 'a' - 'A'
		}
		out = append(out, b)
	}
	return out
}

const redacted = "xxxxx"

var secretParameter = regexp.MustCompile(`(?i)([?&#][^=&]*(?:token|secret|password|key|signature|auth)[^=&]*=)[^&]*`)

// RedactServer returns a server fit to be shown: its user info, and the values
// of query parameters named like credentials, are masked. Text that is no URL,
// such as the name "admin@prod", is returned as it is.
func RedactServer(server string) string {
	trimmed := strings.TrimLeftFunc(server, unicode.IsSpace)
	url := splitServer(trimmed)
	rest := url.hostPort + url.path + url.query
	hasUser := url.user != "" && (url.scheme != "" || strings.Contains(url.user, ":"))
	if _, _, ok := splitHostPort(url.hostPort); !ok && strings.Contains(rest, "@") {
		// A password with an unescaped "/" or "?" ends the authority early.
		hasUser, rest = true, rest[strings.LastIndexByte(rest, '@')+1:]
	}
	if hasUser {
		server = url.scheme + redacted + "@" + rest
	}
	return secretParameter.ReplaceAllString(server, "${1}"+redacted)
}
