// Package bucket answers requests for the objects of a directory or of an
// S3-compatible store, in the manner of Cloud Storage.
package bucket

import (
	"context"
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"turnout/internal/byterange"
	"turnout/internal/plan"
	"turnout/internal/resolve"
)

// source is where one bucket's objects are. Names have passed IsObjectName.
type source interface {
	// stat returns an object without its content.
	stat(ctx context.Context, name string) (*object, error)
	// open returns the part that want asks for, or else the whole. Where want
	// lies past the end, the object has no content.
	open(ctx context.Context, name string, want *byterange.Range) (*object, error)
	// check returns why no object can be read.
	check(ctx context.Context) error
}

// What a source says of one object. Any other error is a Trouble.
var (
	errNoObject = errors.New("no such object")
	errDenied   = errors.New("the object may not be read")
)

type object struct {
	size     int64
	etag     string    // quoted, or empty
	modified time.Time // in whole seconds, or zero
	metadata []Field

	// content, unless nil, is part. It ends with an error unless all of that came.
	content io.ReadCloser
	part    byterange.Span
	partial bool // part answers a range, though it may be all that there is
}

func (o *object) close() {
	if o.content != nil {
		_ = o.content.Close() // it was only read
	}
}

// Trouble is why a bucket can't be read.
type Trouble struct {
	// Summary names no path or address, so it may be shown to the bucket's project.
	Summary string
	Cause   error // may be nil
}

func (t *Trouble) Error() string {
	if t.Cause == nil {
		return t.Summary
	}
	return t.Summary + ": " + t.Cause.Error()
}

func (t *Trouble) Unwrap() error { return t.Cause }

// Pool holds what buckets share, across plans. The zero value is ready, and is safe for concurrent use.
type Pool struct {
	mu         sync.Mutex
	transports map[string]*http.Transport // by what a connection depends on
	checks     singleflight.Group
}

// Close closes the idle connections.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, transport := range p.transports {
		transport.CloseIdleConnections()
	}
}

// Bucket serves one bucket. It is safe for concurrent use.
type Bucket struct {
	config *plan.Bucket
	source source // nil if the config has a Fault
	pool   *Pool
}

// Bucket reads nothing yet. names finds a store's address.
func (p *Pool) Bucket(config *plan.Bucket, names *resolve.Cache) *Bucket {
	b := &Bucket{config: config, pool: p}
	switch {
	case config.Store != nil:
		b.source = &store{ObjectStore: config.Store, base: storeURL(config), transport: p.transport(config.Store, names)}
	case config.Directory != "":
		b.source = directory{config}
	}
	return b
}

// longestCheck ends a check that nobody waits for any more.
const longestCheck = 10 * time.Second

// Check returns the Trouble that requests would meet now, or nil. Calls for the
// same bucket share one check, so that they don't pile up on a disk that hangs.
func (b *Bucket) Check(ctx context.Context) error {
	if b.source == nil {
		return &Trouble{Summary: b.config.Fault}
	} else if ctx.Err() != nil {
		return &Trouble{Summary: "it wasn't checked, since others took too long"}
	}
	key := Location(b.config)
	if s := b.config.Store; s != nil {
		key += "\x00" + s.KeyID + "\x00" + s.Secret + "\x00" + s.TrustedCA
	}
	select {
	case result := <-b.pool.checks.DoChan(key, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestCheck)
		defer cancel()
		return nil, b.source.check(ctx)
	}):
		return result.Err
	case <-ctx.Done():
		return &Trouble{Summary: "its root didn't answer in time"}
	}
}

// Location returns a bucket's directory or URL, or "" if it leads nowhere.
func Location(config *plan.Bucket) string {
	switch {
	case config.Store != nil:
		return new(storeURL(config)).String()
	case config.Directory != "":
		return filepath.Join(config.Directory, config.Name)
	}
	return ""
}
