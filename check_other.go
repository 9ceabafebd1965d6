//go:build !linux

package cordon

import "context"

func checkAll(context.Context, Policy, []Source) ([]*Verdict, error) { return nil, ErrNeedsLinux }
