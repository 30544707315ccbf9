// Package buckets tests backend buckets through the built binary.
package buckets
