//go:build !linux

package main

import (
	"context"
	"errors"
)

func run(context.Context, options) error {
	return errors.New("this benchmark reads the CPU time of another process, and needs Linux")
}
