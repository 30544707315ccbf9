package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"turnout/internal/byterange"
	"turnout/internal/plan"
)

// directory is opened anew for each request, so that a rename or a link can swap all of it at once.
type directory struct{ *plan.Bucket }

// CheckDirectory returns the Trouble that keeps a bucket's directory from opening, or nil.
func CheckDirectory(config *plan.Bucket) error {
	root, err := directory{config}.root()
	if err != nil {
		return err
	}
	return root.Close()
}

func (d directory) check(context.Context) error { return CheckDirectory(d.Bucket) }

func (d directory) root() (*os.Root, error) {
	// The final dots fail on a FIFO, where opening it would wait.
	outer, err := os.OpenRoot(d.Directory + "/.")
	if err != nil {
		return nil, directoryTrouble("its root's directory", d.Directory, err)
	}
	defer func() { _ = outer.Close() }()
	root, err := outer.OpenRoot(d.Name + "/.")
	if err != nil {
		return nil, directoryTrouble("its directory", Location(d.Bucket), err)
	}
	return root, nil
}

func directoryTrouble(what, path string, err error) *Trouble {
	if errors.Is(err, fs.ErrNotExist) {
		return &Trouble{what + " doesn't exist", fmt.Errorf("create %s", path)}
	}
	return &Trouble{what + " can't be opened", fmt.Errorf("%s: %w", path, cmp.Or(errors.Unwrap(err), err))}
}

func (d directory) stat(ctx context.Context, name string) (*object, error) {
	o, err := d.open(ctx, name, nil)
	if err == nil {
		o.close()
		o.content = nil
	}
	return o, err
}

func (d directory) open(_ context.Context, name string, want *byterange.Range) (*object, error) {
	content, err := d.openFile(name)
	if err != nil {
		return nil, err
	}
	was := &content.was
	modified := time.Unix(min(was.Mtim.Sec, time.Now().Unix()), 0) // RFC 9110 section 8.8.2.1
	o := &object{
		size: was.Size, modified: modified, metadata: []Field{{"Content-Type", typeOf(name)}},
		// Builds and archives give different contents the same time of modification, but nothing sets the time of change.
		etag:    fmt.Sprintf(`"%x-%x"`, uint64(was.Ctim.Nano())^was.Ino<<32, was.Size),
		content: content, part: byterange.Span{End: was.Size},
	}
	if want != nil {
		o.part, o.partial = want.Within(o.size), true
	}
	content.left = o.part
	return o, nil
}

// openFile opens only a regular file, since opening a device may have an effect.
func (d directory) openFile(name string) (*fileContent, error) {
	root, err := d.root()
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	if info, err := root.Stat(name); err != nil {
		return nil, fileError(err)
	} else if !info.Mode().IsRegular() {
		return nil, errNoObject
	}
	// The name may have become something else since.
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, fileError(err)
	}
	content := &fileContent{file: file}
	if err = unix.Fstat(int(file.Fd()), &content.was); err != nil {
		err = fileError(err)
	} else if content.was.Mode&unix.S_IFMT != unix.S_IFREG {
		err = errNoObject
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return content, nil
}

// fileError tells a name that leads to no object from a failure of the machine.
func fileError(err error) error {
	// A link that leads out of the root has no errno.
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case 0, syscall.ENOENT, syscall.ENOTDIR, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.ENXIO:
		return errNoObject
	case syscall.EACCES, syscall.EPERM:
		return errDenied
	}
	return &Trouble{"a file can't be opened", err}
}

var errFileChanged = errors.New("the file changed while it was being sent: replace files by renaming")

// fileContent withholds its last piece if the file was written meanwhile.
type fileContent struct {
	file *os.File
	was  unix.Stat_t
	left byterange.Span
}

func (c *fileContent) Read(p []byte) (int, error) {
	if c.left.Len() == 0 {
		return 0, io.EOF
	}
	n, err := c.file.ReadAt(p[:min(int64(len(p)), c.left.Len())], c.left.Start)
	if errors.Is(err, io.EOF) {
		return 0, errFileChanged
	} else if err != nil {
		return 0, err
	}
	if int64(n) == c.left.Len() {
		var now unix.Stat_t
		if err := unix.Fstat(int(c.file.Fd()), &now); err != nil {
			return 0, err
		} else if now.Size != c.was.Size || now.Mtim != c.was.Mtim {
			return 0, errFileChanged
		}
	}
	c.left.Start += int64(n)
	return n, nil
}

func (c *fileContent) Close() error { return c.file.Close() }

const unknownType = "application/octet-stream"

// webTypes are those that a site needs, and that a machine's own table may lack or mistake.
var webTypes = map[string]string{
	".js": "text/javascript; charset=utf-8", ".mjs": "text/javascript; charset=utf-8", ".md": "text/markdown; charset=utf-8",
	".map": "application/json", ".webmanifest": "application/manifest+json",
	".woff": "font/woff", ".woff2": "font/woff2", ".ttf": "font/ttf", ".otf": "font/otf",
	".m3u8": "application/vnd.apple.mpegurl", ".mpd": "application/dash+xml", ".ts": "video/mp2t", ".m4s": "video/iso.segment",
}

func typeOf(name string) string {
	extension := strings.ToLower(path.Ext(name))
	if known := webTypes[extension]; known != "" {
		return known
	}
	return cmp.Or(mime.TypeByExtension(extension), unknownType)
}
