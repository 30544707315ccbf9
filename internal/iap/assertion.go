package iap

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	assertionIssuer = "https://cloud.google.com/iap"
	assertionLife   = 10 * time.Minute
	// assertionReuse leaves every assertion that is sent at least half its life.
	assertionReuse = assertionLife / 2
)

type assertion struct {
	text   []byte
	issued int64
}

type assertionClaims struct {
	Issuer   string `json:"iss"`
	Audience string `json:"aud"`
	Issued   int64  `json:"iat"`
	Expires  int64  `json:"exp"`
	user
}

func (g *Gate) claimsOf(p *Pass, now time.Time) assertionClaims {
	c := assertionClaims{assertionIssuer, g.config.Audience, now.Unix(), now.Add(assertionLife).Unix(), p.user}
	c.Subject = string(p.ID)
	return c
}

func sign(signer jose.Signer, c assertionClaims) []byte {
	payload, _ := json.Marshal(c)     // it is strings and numbers
	signed, _ := signer.Sign(payload) // only a lack of randomness would fail it
	text, _ := signed.CompactSerialize()
	return []byte(text)
}

// Assertion returns the JWT that tells a backend who has a pass of this gate's. The caller must not change it.
func (g *Gate) Assertion(p *Pass) []byte {
	now := g.now()
	made := p.assertion.Load()
	if made == nil || now.Unix() < made.issued || now.Unix()-made.issued >= int64(assertionReuse.Seconds()) {
		made = &assertion{sign(g.ring(now).signer, g.claimsOf(p, now)), now.Unix()}
		p.assertion.Store(made)
	}
	return made.text
}

// Flaws are Google's names for what TestAssertion can get wrong.
const Flaws = "NOT_SET, FUTURE_ISSUE, PAST_EXPIRATION, ISSUER, AUDIENCE or SIGNATURE"

// TestAssertion returns one with a flaw, for which a backend should refuse it. It returns nil for an unknown flaw.
func (g *Gate) TestAssertion(p *Pass, flaw string) []byte {
	now := g.now()
	c, signer := g.claimsOf(p, now), g.ring(now).signer
	switch flaw {
	case "", "NOT_SET", "SIGNATURE":
	case "FUTURE_ISSUE":
		c.Issued = now.Add(assertionLife / 2).Unix()
	case "PAST_EXPIRATION":
		c = g.claimsOf(p, now.Add(-2*assertionLife))
	case "ISSUER":
		c.Issuer = "https://issuer.invalid"
	case "AUDIENCE":
		c.Audience = "/projects/0/global/backendServices/0"
	default:
		return nil
	}
	text := sign(signer, c)
	if flaw == "SIGNATURE" { // another message's is well formed
		other := sign(signer, assertionClaims{})
		copy(text[bytes.LastIndexByte(text, '.'):], other[bytes.LastIndexByte(other, '.'):])
	}
	return text
}
