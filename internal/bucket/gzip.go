package bucket

import (
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// isGzipped reports whether an object is stored compressed, and may be sent either way.
func (o *object) isGzipped() bool {
	return o.size > 0 && strings.EqualFold(o.field("Content-Encoding"), "gzip") && !strings.Contains(strings.ToLower(o.field("Cache-Control")), "no-transform")
}

func (r *Request) decodes(o *object) bool { return !r.AcceptsGzip && o.isGzipped() }

// gunzipped reads nothing until it is read.
type gunzipped struct {
	source  io.ReadCloser
	decoder *gzip.Reader
}

func (g *gunzipped) Read(p []byte) (n int, err error) {
	if g.decoder == nil {
		if g.decoder, err = gzip.NewReader(g.source); errors.Is(err, io.EOF) {
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
	}
	return g.decoder.Read(p)
}

func (g *gunzipped) Close() error { return g.source.Close() }
