package httpproxy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"turnout/internal/http1"
	"turnout/internal/iap"
)

// With a query parameter on any protected URL, a client speaks to IAP itself.
const (
	modeParameter = "gcp-iap-mode"
	flawParameter = "iap-secure-token-test-type"

	signOutMode   = "CLEAR_LOGIN_COOKIE"
	identityMode  = "IDENTITY"
	tokenTestMode = "SECURE_TOKEN_TEST"
	refreshMode   = "DO_SESSION_REFRESH"
	refreshedMode = "SESSION_REFRESHER" // the page that refreshMode ends on

	modes = signOutMode + ", " + identityMode + ", " + refreshMode + " or " + tokenTestMode
)

var refreshField = http1.NameOf("Refresh")

func queryOf(x *exchange) url.Values {
	_, query, _ := bytes.Cut(askedTarget(x), []byte{'?'})
	values, _ := url.ParseQuery(string(query)) // what is malformed is the application's
	return values
}

func modeOf(x *exchange) string {
	if !bytes.Contains(askedTarget(x), []byte(modeParameter)) {
		return ""
	}
	return queryOf(x).Get(modeParameter)
}

// withMode returns the asked target with another mode, or with none for "". The
// rest of the query stays, since a route may match on it.
func withMode(x *exchange, mode string) []byte {
	path, query, _ := bytes.Cut(askedTarget(x), []byte{'?'})
	target, joint := bytes.Clone(path), byte('?')
	for pair := range bytes.SplitSeq(query, []byte{'&'}) {
		if len(pair) > 0 && !bytes.HasPrefix(pair, []byte(modeParameter+"=")) {
			target, joint = append(append(target, joint), pair...), '&'
		}
	}
	if mode != "" {
		target = append(append(target, joint), modeParameter+"="+mode...)
	}
	return target
}

func showIdentity(x *exchange, pass *iap.Pass) *response {
	content, _ := json.Marshal(struct { // strings always encode
		Email   string `json:"email,omitempty"`
		Subject string `json:"sub"`
	}{string(pass.Email), string(pass.ID)})
	reply := x.answer(http.StatusOK, content)
	reply.header.Set(http1.ContentType, jsonType)
	markAsIAPs(reply.header)
	return reply
}

// showRefreshed has a window sign in again before the session ends, for as long as it is open.
func showRefreshed(x *exchange, sessionLife time.Duration) *response {
	reply := showPage(x, http.StatusOK, iapPage{Title: "Signed in", Text: "Leave this page open to stay signed in."})
	reply.header.AddNamed(refreshField, fmt.Appendf(nil, "%.0f; url=%s", sessionLife.Seconds()*3/4, onSite(x, withMode(x, refreshMode))))
	return reply
}

func refuseParameter(x *exchange, name, known string) (*response, *failure) {
	err := fmt.Errorf("%s is unknown: use %s", name, known)
	return turnAway(x, http.StatusBadRequest, err, iapPage{Text: "The value of " + err.Error() + "."})
}
