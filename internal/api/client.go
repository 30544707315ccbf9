package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// The causes of a call that got no reply.
var (
	ErrNoServer = errors.New("no server is running") // nothing took the connection
	ErrNoAnswer = errors.New("no answer")            // a write may have been stored all the same
)

// longestRead bounds a read. The server bounds a write, by its operation deadline.
const longestRead = 2 * time.Minute

// Client calls the API of a node. A refusal is an *Error.
type Client struct {
	URL   string // such as "http://127.0.0.1:7070"
	Token string
	HTTP  *http.Client
}

// Status asks the node what it is serving, in every project that the token sees.
func (c *Client) Status(ctx context.Context) (Status, error) { return c.ProjectStatus(ctx, "") }

// ProjectStatus is Status for one project.
func (c *Client) ProjectStatus(ctx context.Context, project string) (Status, error) {
	return get[Status](ctx, c, "status", Query{Project: project})
}

// Resources returns the resources that a query chooses.
func (c *Client) Resources(ctx context.Context, query Query) ([]Resource, error) {
	return get[[]Resource](ctx, c, "resources", query)
}

// Describe is Resources, with the state of each one's traffic.
func (c *Client) Describe(ctx context.Context, query Query) ([]Description, error) {
	return get[[]Description](ctx, c, "descriptions", query)
}

// Apply writes files, and waits until the change is serving.
func (c *Client) Apply(ctx context.Context, apply Apply, options WriteOptions) (Result, error) {
	return post[Result](ctx, c, "apply"+options.encode(), apply)
}

// Put is Apply for one resource. If that has changed meanwhile, the refusal has the status 412.
func (c *Client) Put(ctx context.Context, put Put, options WriteOptions) (Result, error) {
	return post[Result](ctx, c, "put"+options.encode(), put)
}

// Delete removes resources, and waits until the change is serving.
func (c *Client) Delete(ctx context.Context, deletion Delete, options WriteOptions) (Result, error) {
	return post[Result](ctx, c, "delete"+options.encode(), deletion)
}

// History returns the commits that are kept, oldest first. project may be "".
func (c *Client) History(ctx context.Context, project string) ([]Commit, error) {
	return get[[]Commit](ctx, c, "history", Query{Project: project})
}

// Changes returns what one commit did. project may be "".
func (c *Client) Changes(ctx context.Context, revision int64, project string) ([]Change, error) {
	return get[[]Change](ctx, c, fmt.Sprint("history/", revision), Query{Project: project})
}

// Rollback commits the resources as they were at a revision.
func (c *Client) Rollback(ctx context.Context, revision int64, options WriteOptions) (Result, error) {
	return post[Result](ctx, c, fmt.Sprint("history/", revision, "/rollback", options.encode()), struct{}{})
}

// Backup copies a backup to w, and counts the resources in it that hold a secret.
func (c *Client) Backup(ctx context.Context, w io.Writer) (secrets int, err error) {
	response, err := c.send(ctx, http.MethodGet, "backup", nil, nil)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if secrets, err = strconv.Atoi(response.Header.Get(SecretsHeader)); err != nil {
		return 0, fmt.Errorf("the reply of %s is not a backup", c.URL)
	}
	if _, err := io.Copy(w, response.Body); err != nil {
		return 0, fmt.Errorf("copying the backup: %w", err)
	}
	return secrets, nil
}

// Restore commits the state in a backup. key is that of the server which made
// it, or "" for this server's own.
func (c *Client) Restore(ctx context.Context, backup io.Reader, key string, options WriteOptions) (Result, error) {
	return receive[Result](c.send(ctx, http.MethodPost, "restore"+options.encode(), http.Header{KeyHeader: {key}}, backup)) //nolint:bodyclose // receive closes it
}

// Tokens lists the tokens that the caller may revoke.
func (c *Client) Tokens(ctx context.Context) ([]Token, error) {
	return get[[]Token](ctx, c, "tokens", Query{})
}

// CreateToken makes a token, and returns it with its secret.
func (c *Client) CreateToken(ctx context.Context, token Token) (Token, error) {
	return post[Token](ctx, c, "tokens", token)
}

// RevokeToken ends a token at once.
func (c *Client) RevokeToken(ctx context.Context, name string) (Token, error) {
	return post[Token](ctx, c, "tokens/"+url.PathEscape(name)+"/revoke", struct{}{})
}

func (o WriteOptions) encode() string {
	return "?" + url.Values{"project": {o.Project}, "zone": {o.Zone}, "dryRun": {strconv.FormatBool(o.DryRun)}, "diff": {strconv.FormatBool(o.Diff)}}.Encode()
}

func get[Reply any](ctx context.Context, c *Client, route string, q Query) (Reply, error) {
	return getWith[Reply](ctx, c, route, url.Values{"project": {q.Project}, "kind": {q.Kind}, "name": {q.Name}, "scope": {q.Scope}})
}

func getWith[Reply any](ctx context.Context, c *Client, route string, query url.Values) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, longestRead)
	defer cancel()
	return receive[Reply](c.send(ctx, http.MethodGet, route+"?"+query.Encode(), nil, nil)) //nolint:bodyclose // receive closes it
}

func post[Reply, Request any](ctx context.Context, c *Client, route string, request Request) (reply Reply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	return receive[Reply](c.send(ctx, http.MethodPost, route, nil, bytes.NewReader(body))) //nolint:bodyclose // receive closes it
}

func receive[Reply any](response *http.Response, failure error) (reply Reply, err error) {
	if failure != nil {
		return reply, failure
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return reply, fmt.Errorf("the reply of %s is not one of Turnout's: %w", response.Request.URL.Host, err)
	}
	return reply, nil
}

func (c *Client) send(ctx context.Context, method, route string, header http.Header, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+Root+route, body)
	if err != nil {
		return nil, err
	}
	if header != nil {
		request.Header = header
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	response, err := c.HTTP.Do(request)
	if err != nil {
		return nil, c.explain(err)
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // the status says enough by itself
	var refusal ErrorBody
	if json.Unmarshal(text, &refusal) != nil || refusal.Error == nil {
		return nil, fmt.Errorf("%s answered %s: %.200q", c.URL, response.Status, bytes.TrimSpace(text))
	}
	return nil, refusal.Error
}

// explain words why a request got no reply.
func (c *Client) explain(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if socket, ok := errors.AsType[*net.OpError](err); ok && socket.Op == "dial" {
		return fmt.Errorf("%w at %s: start `turnout serve`, or name it with --api: %w", ErrNoServer, c.URL, err)
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return fmt.Errorf("%s is not trusted: %w: give --api a name in its certificate, and --ca-file the authority that signed it", c.URL, err)
	}
	return fmt.Errorf("%w from %s: %w", ErrNoAnswer, c.URL, err)
}
