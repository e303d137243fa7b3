// Package caches tries the injected package of that name on a real API server, with client-go's informers.
package caches
