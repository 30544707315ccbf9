package iap

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"turnout/internal/plan"
)

// ErrAway means that the provider can't be asked, or doesn't answer as one.
var ErrAway = errors.New("the identity provider is unavailable")

// discoveryLife is how long the provider's endpoints and keys are believed without asking again.
const discoveryLife = 10 * time.Minute

// provider is an OpenID Connect provider. It is first contacted when someone needs it.
type provider struct {
	issuer, trustedCA string
	client            *http.Client
	now               func() time.Time

	mu     sync.Mutex
	latest *discovery
}

type discovery struct {
	KeysURL string   `json:"jwks_uri"`
	Scopes  []string `json:"scopes_supported"`

	provider *oidc.Provider
	keys     oidc.KeySet
	at       time.Time
}

// providerOf keeps what is known of a provider from one plan to the next.
func (a *Authority) providerOf(config *plan.IdentityProvider) *provider {
	p := a.provider.Load()
	if p == nil || p.issuer != config.Issuer || p.trustedCA != config.TrustedCA {
		p = &provider{issuer: config.Issuer, trustedCA: config.TrustedCA, client: newClient(config, a.now), now: a.now}
		a.provider.Store(p)
	}
	return p
}

// discover fails with an ErrAway.
func (p *provider) discover(ctx context.Context) (*discovery, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest != nil && p.now().Sub(p.latest.at) < discoveryLife {
		return p.latest, nil
	}
	ctx = oidc.ClientContext(ctx, p.client)
	found := &discovery{at: p.now()}
	var err error
	if found.provider, err = oidc.NewProvider(ctx, p.issuer); err == nil {
		err = found.provider.Claims(found)
	}
	switch {
	case errors.Is(err, ErrAway):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: check oidc.issuer in the Settings: %.300s", ErrAway, err.Error())
	}
	if at := found.provider.Endpoint().AuthURL; !strings.HasPrefix(at, "http") || strings.ContainsFunc(at, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, fmt.Errorf("%w: its authorization_endpoint %.200q is no URL", ErrAway, at)
	}
	found.keys, p.latest = oidc.NewRemoteKeySet(ctx, found.KeysURL), found
	return found, nil
}

// watchedKeys keeps the error that a verifier flattens into text.
type watchedKeys struct {
	oidc.KeySet
	err error
}

func (k *watchedKeys) VerifySignature(ctx context.Context, token string) (payload []byte, err error) {
	payload, k.err = k.KeySet.VerifySignature(ctx, token)
	return payload, k.err
}

// publicKeyAlgorithms leaves out "none" and those with a shared secret, whatever a provider lists.
var publicKeyAlgorithms = []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.EdDSA}

// verify checks an ID token's signature, issuer, audience and times.
func (p *provider) verify(ctx context.Context, clientID, token string) (*oidc.IDToken, error) {
	if strings.Count(token, ".") != 2 { // the provider needn't be asked
		return nil, errors.New("the token is not a JWT, as an ID token is")
	}
	found, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	keys := &watchedKeys{KeySet: found.keys}
	verified, err := oidc.NewVerifier(p.issuer, keys, &oidc.Config{ClientID: clientID, SupportedSigningAlgs: publicKeyAlgorithms, Now: p.now}).Verify(ctx, token)
	switch {
	case errors.Is(keys.err, ErrAway):
		return nil, keys.err
	case err != nil:
		return nil, fmt.Errorf("%.300s", err.Error()) // it may quote the token's header
	}
	return verified, nil
}
