//go:build !linux

package opinion

import (
	"context"
	"errors"
	"os/exec"
)

func askPerson(context.Context, Question) (answer, error) { return answer{}, errors.ErrUnsupported }

func endWithChildren(*exec.Cmd) {}
