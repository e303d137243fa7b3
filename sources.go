// Package everyshard holds the sources that the everyshard command puts into
// other projects. Controllers import the leaderelection and sharding packages
// instead.
package everyshard

import (
	"embed"

	"github.com/everyshard/everyshard/internal/injected/label"
)

// Version is the release that these sources belong to.
const Version = label.Release

// Sources holds the injected packages, each under its path in this module.
// A pattern cannot leave out their tests; the patcher does.
//
//go:embed sharding/*.go internal/injected/*/*.go internal/injected/*/*/*.go
var Sources embed.FS
