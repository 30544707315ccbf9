// Package iap is the Identity-Aware Proxy apart from HTTP: signing in with an
// OpenID Connect provider, sessions, access, and the assertion that backends verify.
//
// Every key comes from one secret, and a session is sealed in its cookie. So any
// node with that secret can take any step, and nothing is stored.
package iap

import (
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/crypto/chacha20poly1305"
)

// rememberedBytes bounds the passes that a node keeps.
const rememberedBytes = 32 << 20

// Authority is what a node's gates share. It is safe for concurrent use.
type Authority struct {
	SignOuts SignOuts

	secret   []byte
	aead     cipher.AEAD
	now      func() time.Time
	passes   func() *otter.Cache[passKey, *Pass]
	keys     atomic.Pointer[keyRing]
	provider atomic.Pointer[provider] // the latest
}

// New returns the authority of a secret.
func New(secret []byte) *Authority {
	a := &Authority{secret: secret, now: time.Now}
	// Anyone can have a state sealed, so the nonces must be long enough never to repeat.
	a.aead, _ = chacha20poly1305.NewX(a.derive("sealing")) // the key has the right size
	a.passes = sync.OnceValue(func() *otter.Cache[passKey, *Pass] {
		return otter.Must(&otter.Options[passKey, *Pass]{MaximumWeight: rememberedBytes, Weigher: func(_ passKey, p *Pass) uint32 { return p.size() }})
	})
	return a
}

// derive returns 32 bytes that only the secret's holders can work out.
func (a *Authority) derive(purpose string, inputs ...string) []byte {
	mac := hmac.New(sha256.New, a.secret)
	fmt.Fprintf(mac, "%q%q", purpose, inputs)
	return mac.Sum(nil)
}

var urlSafe = base64.RawURLEncoding.Strict()

// seal returns text that fits a cookie or a URL, and opens only for the same purpose.
func (a *Authority) seal(purpose string, plain []byte) string {
	nonce := make([]byte, a.aead.NonceSize())
	_, _ = rand.Read(nonce) // it never fails
	return urlSafe.EncodeToString(a.aead.Seal(nonce, nonce, plain, []byte(purpose)))
}

// open returns nil for what seal didn't make.
func (a *Authority) open(purpose, text string) []byte {
	sealed, err := urlSafe.DecodeString(text)
	if err != nil || len(sealed) < a.aead.NonceSize() {
		return nil
	}
	plain, _ := a.aead.Open(nil, sealed[:a.aead.NonceSize()], sealed[a.aead.NonceSize():], []byte(purpose))
	return plain
}
