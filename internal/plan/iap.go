package plan

// IAP admits only signed-in users.
type IAP struct {
	// First puts it ahead of the target's Policy.
	First bool
}
