// Mockoidc is an OpenID Connect provider for tests, on the loopback address that is its argument.
//
// It has any client whose secret is its id and "-secret". Its sign-in page takes
// the claims to sign in with, as JSON; those under "userinfo" come only from that
// endpoint. POST /oidc/token?mint answers with an ID token that has the claims in its body.
package main

import (
	"encoding/json"
	"fmt"
	"html/template"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
)

func main() {
	server, err := mockoidc.NewServer(nil)
	check(err)
	listener, err := net.Listen("tcp", os.Args[1])
	check(err)
	p := &provider{MockOIDC: server}
	check(server.AddMiddleware(p.wrap))
	check(server.Start(listener, nil))
	fmt.Println("serving", server.Issuer())
	select {}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

type provider struct {
	*mockoidc.MockOIDC
	mu sync.Mutex // the library has one client, and no lock
}

var signInPage = template.Must(template.New("").Parse(`<!doctype html><title>Provider</title><h1>Who are you?</h1>
<form method="post" action="{{.}}"><input name="claims"><button>Sign in</button></form>`))

func (p *provider) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if r.URL.Query().Has("mint") {
			p.mint(w, r)
			return
		}
		p.ClientID = r.FormValue("client_id")
		p.ClientSecret = p.ClientID + "-secret"
		if r.URL.Path == mockoidc.AuthorizationEndpoint {
			var someone user
			if r.FormValue("code_challenge_method") != "S256" || r.FormValue("code_challenge") == "" || r.FormValue("nonce") == "" {
				http.Error(w, "PKCE and a nonce are required", http.StatusBadRequest)
				return
			} else if json.Unmarshal([]byte(r.FormValue("claims")), &someone) != nil {
				check(signInPage.Execute(w, r.URL.RequestURI()))
				return
			}
			p.QueueUser(someone)
		}
		next.ServeHTTP(w, r)
	})
}

func (p *provider) mint(w http.ResponseWriter, r *http.Request) {
	claims := jwt.MapClaims{"iss": p.Issuer(), "exp": time.Now().Add(time.Hour).Unix()}
	check(json.NewDecoder(r.Body).Decode(&claims))
	token, err := p.Keypair.SignJWT(claims)
	check(err)
	fmt.Fprint(w, token)
}

type user map[string]any

func (u user) ID() string { return fmt.Sprint(u["sub"]) }

func (u user) Userinfo([]string) ([]byte, error) {
	if info, given := u["userinfo"]; given {
		return json.Marshal(info)
	}
	return json.Marshal(u)
}

func (u user) Claims(_ []string, base *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	claims := jwt.MapClaims{"iss": base.Issuer, "aud": base.Audience, "exp": base.ExpiresAt, "iat": base.IssuedAt, "nonce": base.Nonce}
	maps.Copy(claims, u)
	delete(claims, "userinfo")
	return claims, nil
}
