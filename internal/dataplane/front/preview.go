package front

import "log/slog"

// Previewed is a match of a security policy's rule that isn't enforced.
var Previewed = Cause{"security_policy_preview", slog.LevelInfo}
