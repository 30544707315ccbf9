package trafficlog

import (
	"io"

	"gopkg.in/natefinch/lumberjack.v2"
)

// A file is rotated at this size, and this many older ones are kept.
const (
	fileMiB   = 64
	keptFiles = 3
)

// File returns a sink that appends to a file, which is made at the first line.
func File(path string) io.Writer {
	return file{&lumberjack.Logger{Filename: path, MaxSize: fileMiB, MaxBackups: keptFiles}}
}

type file struct{ *lumberjack.Logger }

// Write opens the file anew, since the other process of an upgrade writes to it too, and may have rotated it.
func (f file) Write(lines []byte) (int, error) {
	defer f.Close() //nolint:errcheck // the write has told of any trouble
	return f.Logger.Write(lines)
}
