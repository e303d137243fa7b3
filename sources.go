// Package everyshard holds the sources that the everyshard command puts into
// other projects. Controllers import the leaderelection and sharding packages
// instead.
package everyshard

import "embed"

// Version is the release that these sources belong to.
const Version = "0.3.0"

// Sources holds the injected packages, each under its path in this module.
// A pattern cannot leave out their tests; the patcher does.
//
//go:embed sharding/*.go internal/injected/*/*.go internal/injected/*/*/*.go
var Sources embed.FS
