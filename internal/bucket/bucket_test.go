package bucket

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/fstest"
	"time"

	"turnout/internal/byterange"
	"turnout/internal/plan"
)

func onDisk(t testing.TB, content []byte) *Bucket {
	root := t.TempDir()
	if err := os.CopyFS(root, fstest.MapFS{"b/a.bin": {Data: content}, "secret": {Data: []byte("secret")}}); err != nil {
		t.Fatal(err)
	}
	return new(Pool).Bucket(&plan.Bucket{Name: "b", Directory: root, MainPage: "a.bin"}, nil)
}

func TestRangesAgreeWithTheStandardLibrary(t *testing.T) {
	content := []byte("01234")
	b := onDisk(t, content)
	positions := []string{"", "0", "1", "4", "5", "6"}
	for _, from := range positions {
		for _, to := range positions {
			asked := fmt.Sprintf("bytes=%s-%s", from, to)
			if byterange.Parse(asked) == nil || asked == "bytes=-0" { // where RFC 9110 leaves a choice, or the library departs from it
				continue
			}
			want, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
			request.Header.Set("Range", asked)
			http.ServeContent(want, request, "", time.Time{}, bytes.NewReader(content))
			got, err := b.Serve(t.Context(), &Request{Path: "/a.bin", Range: asked})
			if err != nil || got.Status != want.Code || got.Fields[len(got.Fields)-1].Value != want.Header().Get("Content-Range") {
				t.Fatalf("%s: got %+v and %v, want %d and %v", asked, got, err, want.Code, want.Header())
			}
			if got.Body != nil {
				if text, err := io.ReadAll(got.Body); err != nil || got.Body.Close() != nil || string(text) != want.Body.String() {
					t.Errorf("%s: got %q and %v, want %q", asked, text, err, want.Body)
				}
			}
		}
	}
}

// The proxy screens a client's dot segments, but a bucket doesn't count on that.
func FuzzNoPathLeavesTheBucket(f *testing.F) {
	b := onDisk(f, []byte("a"))
	for _, path := range []string{"/", "/a.bin", "/../secret", "/%2e%2e/secret", "/..%2fsecret", `/..\secret`, "//secret", "/.", "/./", "/../b/a.bin", "*", ""} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		reply, err := b.Serve(t.Context(), &Request{Path: path})
		if err != nil {
			t.Fatal(err)
		} else if reply.Body == nil {
			return
		}
		defer reply.Body.Close()
		if name, _ := decodePath(path); name != "" && name != "a.bin" {
			t.Errorf("%q is served", path)
		}
	})
}

func BenchmarkDirectory(b *testing.B) {
	for _, size := range []int{1 << 10, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			objects := onDisk(b, make([]byte, size))
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				reply, err := objects.Serve(b.Context(), &Request{Path: "/a.bin"})
				if err != nil {
					b.Fatal(err)
				}
				if _, err := io.Copy(io.Discard, reply.Body); err != nil || reply.Body.Close() != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
