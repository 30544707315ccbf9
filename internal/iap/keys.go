package iap

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// keyLife is how long a key signs. It is published for as long before that, and after.
const keyLife = 7 * 24 * time.Hour

// KeysCacheControl goes with the published keys.
const KeysCacheControl = "public, max-age=3600"

// keyRing is the keys of one period.
type keyRing struct {
	period    int64
	signer    jose.Signer
	published map[string][]byte
}

// PublicKeys returns the JSON document that Google gives a name, or nil:
// "public_key-jwk" is a JWK set, and "public_key" has PEM by key id.
func (a *Authority) PublicKeys(name string) []byte { return a.ring(a.now()).published[name] }

func (a *Authority) ring(now time.Time) *keyRing {
	period := now.Unix() / int64(keyLife.Seconds())
	if ring := a.keys.Load(); ring != nil && ring.period == period {
		return ring
	}
	// Nothing here can fail with a P-256 key.
	ring, set, pems := &keyRing{period: period}, jose.JSONWebKeySet{}, map[string]string{}
	for _, of := range []int64{period - 1, period, period + 1} {
		key := a.signingKey(of)
		if of == period {
			ring.signer, _ = jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, new(jose.SignerOptions).WithType("JWT"))
		}
		public := key.Public()
		der, _ := x509.MarshalPKIXPublicKey(public.Key)
		set.Keys, pems[key.KeyID] = append(set.Keys, public), string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
	}
	asJWK, _ := json.Marshal(set)
	asPEM, _ := json.Marshal(pems)
	ring.published = map[string][]byte{"public_key-jwk": asJWK, "public_key": asPEM}
	a.keys.Store(ring)
	return ring
}

func (a *Authority) signingKey(period int64) jose.JSONWebKey {
	for try := 0; ; try++ { // one draw in 2^32 is no scalar of the curve
		if key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), a.derive("signing key", fmt.Sprint(period, try))); err == nil {
			id := urlSafe.EncodeToString(a.derive("key id", fmt.Sprint(period))[:6])
			return jose.JSONWebKey{Key: key, KeyID: id, Algorithm: string(jose.ES256), Use: "sig"}
		}
	}
}
