package patch

import (
	"github.com/everyshard/everyshard/internal/patch/argocd"
	"github.com/everyshard/everyshard/internal/patch/graft"
)

// inPlaceTargets recognise, by its module path, a checkout that is patched where it stands.
var inPlaceTargets = []func(module string) (graft.Target, bool){argocd.Recognize}
