package armor

import (
	"fmt"
	"net/http"

	"turnout/internal/armor/waf"
	"turnout/internal/ratelimit"
)

// Decision is what a policy made of a request.
type Decision struct {
	Enforced Verdict
	// Preview is of the first rule in preview that matched, if that comes before the enforced one.
	Preview Verdict
}

// Verdict is what one rule made of a request. As an error it describes itself.
type Verdict struct {
	Rule *Rule // nil if there is none
	// Finding is the signature that matched, if one did.
	Finding *waf.Finding
	// Key is what a rate limit counted by. It lasts as long as the request's Header.
	Key      []byte
	Standing ratelimit.Standing // 0 without a rate limit
	Outcome  Outcome
	// Unjudged says that the rule couldn't be evaluated within the cost limit, which denies.
	Unjudged bool
}

// Outcome is what becomes of a request.
type Outcome uint8

// The outcomes.
const (
	Accept Outcome = iota
	Deny
	Redirect
)

// String returns the name in Google's logs.
func (o Outcome) String() string { return [...]string{"ACCEPT", "DENY", "REDIRECT"}[o] }

// RateOutcome returns the name that Google's logs have for the standing, or "".
func (v Verdict) RateOutcome() string {
	return [...]string{
		ratelimit.Conforms: "RATE_LIMIT_THRESHOLD_CONFORM", ratelimit.Exceeds: "RATE_LIMIT_THRESHOLD_EXCEED", ratelimit.Banned: "BAN_THRESHOLD_EXCEED",
	}[v.Standing]
}

// Status is that of the answer to a request that isn't accepted.
func (v Verdict) Status() int {
	if v.Unjudged {
		return http.StatusForbidden
	}
	return v.Rule.Refusal.Status
}

// IsNoteworthy reports whether a rule matched, other than a rate limit that was kept to.
func (v Verdict) IsNoteworthy() bool { return v.Rule != nil && v.Standing != ratelimit.Conforms }

// Error leaves out the key, which may be a secret.
func (v Verdict) Error() string {
	text := fmt.Sprintf("%v: %v", v.Rule, v.Outcome)
	switch {
	case v.Rule.broken != nil:
		text += ", since the rule can't run: " + v.Rule.broken.Error()
	case v.Unjudged:
		text += ", since the request is over the cost limit"
	case v.Standing != 0:
		text += ", " + v.RateOutcome()
	}
	if f := v.Finding; f != nil {
		if text += ", signature " + f.Signature; f.Field != "" {
			text += fmt.Sprintf(" in %s %q", f.Field, f.Value)
		}
	}
	return text
}
