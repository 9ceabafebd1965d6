//go:build !linux

package cordon

import "context"

func run(context.Context, Policy, Command) (*Result, error) { return nil, ErrNeedsLinux }

func doctor(context.Context) ([]Diagnosis, error) { return nil, ErrNeedsLinux }
