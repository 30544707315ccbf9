package health

import (
	"fmt"
	"time"

	"turnout/internal/plan"
)

// Status is what the probes of one endpoint have shown.
type Status struct {
	// Known is false until the first result. An unknown endpoint isn't healthy.
	Known   bool
	Healthy bool
	// Since is when Healthy last changed, and Checked when the last probe ended.
	Since, Checked time.Time
	// LastResult words the last probe, and says so if that disagrees with Healthy.
	LastResult string
	// Report is the load report in the last probe's reply, if it had one.
	Report Report
	// Weight is the last one reported, if the check asks for one.
	Weight plan.Weight

	streak int // results in a row that disagree with Healthy
}

// result is the outcome of one probe.
type result struct {
	passed bool
	// inconclusive marks a probe that failed through this machine's fault.
	inconclusive bool
	words        string
	report       Report
	weight       plan.Weight
}

// record takes a result, and reports whether the verdict changed. The first
// result decides at once, so that a new endpoint serves after one success.
func (s *Status) record(r result, check plan.HealthCheck, now time.Time) (changed bool) {
	s.Checked, s.LastResult, s.Report = now, r.words, r.report
	if r.inconclusive {
		return false
	}
	if s.Known && r.passed == s.Healthy {
		s.streak = 0
		return false
	}
	threshold := check.UnhealthyThreshold
	if r.passed {
		threshold = check.HealthyThreshold
	}
	if s.streak++; s.Known && s.streak < threshold {
		s.LastResult += fmt.Sprintf(" (%d of the %d in a row that change its health)", s.streak, threshold)
		return false
	}
	s.Known, s.Healthy, s.Since, s.streak = true, r.passed, now, 0
	return true
}
