package iap

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// mostGroups keeps a cookie within the 4,096 bytes that browsers store.
const mostGroups = 240

// session is the start of a cookie's content. The user's three claims follow,
// each ended by a line feed, and then the groups.
type session struct {
	Realm          realm
	ID             uint64
	Began, Expires int64
}

const sessionPurpose = "session 1" // the number is the layout's

func (g *Gate) newSession(u user) (cookie string) {
	groups := u.groups
	if len(groups) > mostGroups { // keep those that matter now
		groups = slices.Concat(slices.DeleteFunc(slices.Clone(groups), func(id group) bool { return !g.groups[id] }), groups)[:mostGroups]
	}
	now := g.now()
	// These types all have a fixed size.
	plain, _ := binary.Append(nil, binary.BigEndian, session{g.realm, rand.Uint64(), now.Unix(), now.Add(g.config.SessionLife).Unix()})
	plain = append(plain, strings.Join([]string{u.Subject, u.Email, u.HostedDomain, ""}, "\n")...)
	plain, _ = binary.Append(plain, binary.BigEndian, groups)
	return g.seal(sessionPurpose, plain)
}

// openSession returns nil for a cookie that no node made.
func (a *Authority) openSession(cookie []byte) *Pass {
	plain, s := a.open(sessionPurpose, string(cookie)), new(session)
	n, err := binary.Decode(plain, binary.BigEndian, s)
	if err != nil {
		return nil
	}
	parts := bytes.SplitN(plain[n:], []byte{'\n'}, 4)
	u := user{string(parts[0]), string(parts[1]), string(parts[2]), make([]group, len(parts[3])/binary.Size(group(0)))}
	_, _ = binary.Decode(parts[3], binary.BigEndian, u.groups) // it has their size
	p := newPass(u, time.Unix(s.Expires, 0))
	p.session = s
	return p
}

// Session returns the pass of a cookie, or nil unless that is a live session with this service.
func (g *Gate) Session(cookie []byte) *Pass {
	key := passKey{g.realm, false, sha256.Sum256(cookie)}
	p, known := g.passes().GetIfPresent(key)
	if !known {
		if p = g.openSession(cookie); p == nil || p.session.Realm != g.realm {
			return nil
		}
		g.passes().Set(key, p)
	}
	if now := g.now(); !now.Before(p.expires) || now.Sub(time.Unix(p.session.Began, 0)) >= g.config.SessionLife || g.SignOuts.has(p.session.ID) {
		return nil
	}
	return p
}

// SignOut ends the session in a cookie, of any service, for every copy of that cookie.
func (a *Authority) SignOut(cookie []byte) {
	if p := a.openSession(cookie); p != nil {
		a.SignOuts.Add(SignOut{p.session.ID, p.session.Expires}, a.now())
	}
}
